"""A git repository's log, oldest first. A commit's section is the folder that holds all it changed."""

import posixpath
import re
import secrets
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from streams.errors import SourceError
from streams.events import Post
from streams.formats.base import Format, cut
from streams.formats.fields import values
from streams.sources.chunk import Chunk
from streams.sources.files.folders import source_name
from streams.sources.options import ReadOptions
from streams.sources.records import BLOCK, Records, decoded

_POLL_SECONDS = 1.0
_LOG = ["log", "--reverse", "--topo-order", "--no-merges", "--no-renames", "--no-show-signature"]


def is_repository(source: str) -> bool:
    """In a worktree or a submodule, `.git` is a file that names the folder."""
    path = Path(source)
    return path.name.endswith(".git") and (path.is_dir() or (path.name == ".git" and path.is_file()))


def git_chunks(folder: str, options: ReadOptions) -> Iterator[Chunk]:
    name = source_name(Path(folder).resolve(), options) + ":git"
    latest = options.positions.get(name)
    if latest is not None and not (isinstance(latest, str) and latest.isalnum()):
        raise SourceError(f"the model's position in {folder} is corrupted")
    while True:
        format = _Commits()
        output = decoded(_log(folder, latest, format.separator), "utf-8", folder)
        for events in Records(f"the log of {folder}", format, options).read(output):
            if events and isinstance(last := events[-1], Post):
                latest = last.id
                yield Chunk(events, name, latest)
        if not options.follow or options.closed.wait(_POLL_SECONDS):
            return


def _log(folder: str, after: object, separator: str) -> Iterator[bytes]:
    layout = f"--format={separator}%H%x00%aN%x00%at%x00%B%x00"
    seen = [f"^{after}"] if after else []
    path = Path(folder).absolute()
    work_tree = path.parent if path.name == ".git" else path  # only there does git read the .mailmap
    command = ["git", "-C", str(work_tree), *_LOG, "--encoding=UTF-8", "--name-only", "-z", layout]
    command += ["--ignore-missing", "HEAD", *seen, "--"]  # the history may be empty, or rewritten
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as git:
        assert git.stdout and git.stderr  # noqa: PT018
        while block := git.stdout.read(BLOCK):
            yield block
        complaint = git.stderr.read().decode(errors="replace").strip()
    if git.returncode:
        raise SourceError(f"git cannot read the log of {folder}: {complaint}")


class _Commits(Format):
    name = "git"

    def __init__(self) -> None:
        self.separator = secrets.token_hex(16)  # a commit message may hold any fixed one
        self._boundary = re.compile(f"\0(?={self.separator})")

    def records(self, text: str, final: bool) -> Iterable[str]:
        return cut(text, self._boundary, final)

    def event(self, record: str) -> Post:
        """Git keeps names as bytes, and old commits too, so one that is not UTF-8 is no error."""
        return self.parse(record.encode(errors="surrogateescape").decode(errors="replace"))

    def parse(self, record: str) -> Post:
        commit, author, time, message, *names = record.removeprefix(self.separator).split("\0")
        folders = [posixpath.dirname(name.lstrip("\n")) for name in names if name.strip()]
        section = values.section(posixpath.commonpath(folders) if folders else "")
        return Post(message.strip(), commit, author or None, section, None, values.time(time))
