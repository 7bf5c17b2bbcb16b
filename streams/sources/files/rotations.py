"""Where a log's text went when it was rotated. Names and inodes suggest files, and content decides."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from streams.formats.choice import uncompressed
from streams.provenance.bookmarks import Bookmark

_COUNTER = re.compile(r"[._-](?:\d[\d_T-]*(?<![_T-])|old)(?=\.|$)")
_BACKUP = re.compile(r"(?:~|\.bak|\.orig)$")  # an editor's, so the file itself is a new version of it


def logs_of(path: Path) -> list[str]:
    """What this could be a rotation of: app.log for app.log.1.gz, app-2027-01-02.log or app.log.old."""
    name = uncompressed(path).name
    return [name[: found.start()] + name[found.end() :] for found in _COUNTER.finditer(name) if found.start()]


def is_numbered_log(rotation: Path, log: Path) -> bool:
    """Whether a program has rotated a log, and not a person set an old export aside."""
    name = uncompressed(rotation).name
    is_log = log.suffix in ("", ".log") or name.startswith(log.name)
    return is_log and log.name in logs_of(rotation) and not name.endswith((".old", f".old{log.suffix}"))


def in_order(paths: list[Path]) -> list[Path]:
    """The same files, but with the rotations that follow a log's name put before it, oldest first."""
    places = {path: place for place, path in enumerate(paths)}

    def key(path: Path) -> tuple[int, bool, tuple[int, int]]:
        logs = [path.with_name(name) for name in logs_of(path) if "." in name and path.name.startswith(name)]
        log = next(filter(places.__contains__, logs), None)
        return (places[log], False, age(path)) if log else (places[path], True, (0, 0))

    return sorted(paths, key=key)


def age(rotation: Path) -> tuple[int, int]:
    """Lower for the older. Where the clock cannot tell, app.log.2 comes before app.log.1."""
    counters = re.findall(r"\.(\d{1,3})(?=\.|$)", rotation.name)
    with suppress(FileNotFoundError):
        return rotation.stat().st_mtime_ns, -int(counters[-1] if counters else 0)
    return 0, 0


class Neighbours:
    """The files in a folder and in its sub-folders, listed once for all the logs there."""

    def __init__(self, folder: Path) -> None:
        self._by_inode: dict[int, Path] = {}
        self._by_log: dict[str, list[Path]] = defaultdict(list)
        entries = _listed(folder)
        for entry in [*entries, *(each for sub in entries if sub.is_dir() for each in _listed(sub.path))]:
            if entry.is_file(follow_symlinks=False):
                self._by_inode[entry.inode()] = path = Path(entry.path)
                for log in logs_of(path) + [uncompressed(path).name] * (uncompressed(path) != path):
                    self._by_log[log].append(path)

    def candidates(self, log: Path, inode: int) -> list[Path]:
        """The files that may hold what `log` held when it had this inode, the likeliest first."""
        renamed = [self._by_inode[inode]] if inode in self._by_inode else []
        return [
            path
            for path in renamed + sorted(self._by_log[log.name], key=age)[::-1]
            if path != log and not _BACKUP.search(path.name)
        ]

    def written_since(self, log: Path, bookmark: Bookmark) -> list[Path]:
        """The rotations that are surely the log's, and have changed since it was read, oldest first."""
        sure = [
            path
            for path in self._by_log[log.name]
            if is_numbered_log(path, log)
            and (path.name.startswith(log.name) or path == self._by_inode.get(bookmark.inode))
        ]
        return sorted((path for path in sure if 0 < bookmark.modified <= age(path)[0]), key=age)

    def later_than(self, rotation: Path, log: Path) -> list[Path]:
        """The rotations that have come and gone since this one, oldest first."""
        since, pattern = age(rotation), _pattern(rotation)
        return sorted(
            (it for it in self._by_log[log.name] if _pattern(it) == pattern and age(it) > since), key=age
        )


def _pattern(path: Path) -> Path:
    return path.with_name(re.sub(r"\d+", "0", uncompressed(path).name))


def _listed(folder: str | Path) -> list[os.DirEntry[str]]:
    with suppress(OSError):
        return [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
    return []
