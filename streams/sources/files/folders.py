"""Files, folders and globs, read once or followed.

A file is resumed at a bookmark that its text begins with, whichever file that was made in. If it no longer
begins with its own, the text has gone into a rotation, whose rest is read first, or else it was edited. Then
it is read whole, and `feed` picks out what is new.
"""

import errno
import glob
import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from streams.errors import SourceError
from streams.formats.choice import uncompressed
from streams.provenance.bookmarks import Bookmark, Prefix
from streams.runtime.log import log
from streams.sources.blocks import Changed
from streams.sources.chunk import Chunk, Opening
from streams.sources.files import rotations
from streams.sources.files.archives import is_archive
from streams.sources.files.bookshelf import Bookshelf
from streams.sources.files.containers import BINARY
from streams.sources.files.logfile import LogFile
from streams.sources.options import ReadOptions

_POLL_SECONDS = 0.01
_RESCAN_SECONDS = 0.5
_SETTLING_SECONDS = 0.1  # for an editor to fill a file that it has just emptied
_CLOCK_TIME = re.compile(r"\d\d:\d\d|\d{10}")


def expand(source: str) -> list[Path]:
    """Hidden files are left out of folders and globs, as the shell does. An archive counts as a file."""
    if is_archive(source):
        return [Path(source)]
    if os.path.isdir(source):
        names = glob.glob(os.path.join(glob.escape(source), "**"), recursive=True)
    elif os.path.exists(source):
        return [Path(source)]
    else:
        names = glob.glob(source, recursive=True)
    return [Path(name) for name in sorted(names) if os.path.isfile(name)]


def require_files(source: str) -> None:
    if not expand(source):
        reason = "the folder has no files" if os.path.isdir(source) else os.strerror(errno.ENOENT)
        raise FileNotFoundError(errno.ENOENT, reason, source)


def source_name(path: Path, options: ReadOptions) -> str:
    """Relative, so that it tells nothing of the folders above."""
    located = path.parent.resolve() / path.name
    return os.path.relpath(located, options.home) if located.drive == options.home.drive else str(located)


class Files:
    """Reads all the files that some names stand for, and owns the bookmarks that it has reached in them."""

    def __init__(self, sources: list[str], options: ReadOptions) -> None:
        self._sources, self._options = sources, options
        self._shelf = Bookshelf(options.bookmarks)
        # A program that only reads wants both of two equal files.
        self._skips_copies = options.resumes or options.follow
        self._listed: dict[Path, str] = {}  # each with the source that stands for it
        self._done: dict[
            tuple[int, int], tuple[int, int] | None
        ] = {}  # by inode: size and time, or None if live
        self._neighbours = cache(rotations.Neighbours)

    def chunks(self) -> Iterator[Chunk]:
        readers: dict[Path, Iterator[Chunk]] = {}
        scanned = -_RESCAN_SECONDS
        while True:
            if time.monotonic() > scanned + _RESCAN_SECONDS:
                self._listed = {path: source for source in self._sources for path in expand(source)}
                for path in rotations.in_order(list(self._listed)):
                    readers.setdefault(path, self._of_path(path))
                scanned = time.monotonic()
            for path, reader in list(readers.items()):
                for chunk in reader:
                    if not chunk.source:
                        break
                    yield chunk
                else:
                    del readers[path]
            if not self._options.follow or self._options.closed.wait(_POLL_SECONDS):
                return

    def _of_path(self, path: Path) -> Iterator[Chunk]:
        options = self._options
        is_live = options.follow and uncompressed(path) == path and not self._listed_logs(path)
        while True:
            try:
                if self._is_done(path.stat()) or path.resolve() in options.own:
                    return
                file = self._file(path, is_live)
                if file.container.kind == BINARY and path != Path(self._listed.get(path, "")):
                    options.reading.warner(str(path))(
                        BINARY, "it is not text, so it and its like are left out"
                    )
                    self._done[file.status.st_dev, file.status.st_ino] = _state(file.status)
                    return
                yield from self._with_rotations(file)
                if not file.is_live:  # or else it has been replaced
                    return
            except Changed:
                options.closed.wait(_SETTLING_SECONDS)
            except FileNotFoundError:
                if options.follow:
                    return
                if not path.exists():
                    raise FileNotFoundError(f"{path} was removed while it was read") from None
            self._neighbours.cache_clear()

    def _with_rotations(self, file: LogFile) -> Iterator[Chunk]:
        since, previous = self._resume_point(file), self._shelf.by_name.get(file.name)
        is_same_file = since is not None and since.inode == file.status.st_ino
        if not since and self._is_being_copied(file):
            return
        if since and previous and is_same_file:
            is_untouched = since == previous and since.modified == file.status.st_mtime_ns
            previous = None if is_untouched or previous.inode != since.inode else previous  # or only renamed
        if previous and (rotation := self._rotation(file, previous)):
            is_new_log = _is_new_log(file, rotation, previous)
            if is_new_log or not is_same_file:
                later = self._neighbours(file.path.parent).later_than(rotation.path, file.path)
                yield from self._read_all([rotation, *map(self._file, later)])
                opening = Opening(file.survey, None if is_new_log else since, new_log=is_new_log)
                yield from self._read(file, opening)
                return
        elif previous and not is_same_file:  # its old text was empty, or is gone
            later = self._neighbours(file.path.parent).written_since(file.path, previous)
            yield from self._read_all(map(self._file, later))
        elif not (previous or since or file.status.st_size):  # so that its next rotation is looked for
            empty = Bookmark(file.name, inode=file.status.st_ino, modified=file.status.st_mtime_ns)
            yield from self._noted(iter([Chunk([], file.name, empty, Opening(file.survey), is_last=True)]))
        # An edited file may still begin with an earlier bookmark.
        edited = (
            previous if previous and (not since or since.prefix.length < previous.prefix.length) else None
        )
        if edited and edited.prefix.length and not self._options.follow:
            log.warning("%s has changed since it was learned, so it is searched for new messages", file.path)
        is_new_log = bool(since and since.new_log and is_same_file)
        yield from self._read(file, Opening(file.survey, since, edited, new_log=is_new_log))

    def _resume_point(self, file: LogFile) -> Bookmark | None:
        found, length = self._shelf.begun_with(file)
        logs = {uncompressed(file.path).name, *rotations.logs_of(file.path)} - {file.path.name}

        def rank(bookmark: Bookmark) -> tuple[bool, int, bool]:
            return bookmark.inode == file.status.st_ino, bookmark.prefix.length, bookmark.source == file.name

        def is_its_text(bookmark: Bookmark) -> bool:
            """A few lines, or one line many times, may well be the beginning of another file too."""
            if bookmark.inode == file.status.st_ino or bookmark.source == file.name:
                return True
            is_moved = bookmark.prefix.length == length and not self._is_still_there(bookmark)
            return self._skips_copies and (bookmark.varied or is_moved or Path(bookmark.source).name in logs)

        return max(filter(is_its_text, found), key=rank, default=None)

    def _rotation(self, file: LogFile, previous: Bookmark) -> LogFile | None:
        """Another file that has the text which this one had."""
        if self._options.follow:
            self._neighbours.cache_clear()
        neighbours = self._neighbours(file.path.parent)
        candidates = neighbours.candidates(file.path, previous.inode) if previous.prefix.length else []
        return next((it for it in map(self._file, candidates) if it.begins_with(previous.prefix)), None)

    def _read_all(self, rotated: Iterable[LogFile]) -> Iterator[Chunk]:
        for file in rotated:
            if not self._is_done(file.status):
                yield from self._read(file, Opening(file.survey, self._resume_point(file)))

    def _read(self, file: LogFile, opening: Opening) -> Iterator[Chunk]:
        since, status, key = opening.since, file.status, (file.status.st_dev, file.status.st_ino)
        file.keep_format(since.format if since else "")
        known = since or self._shelf.by_name.get(file.name)
        if not (self._options.follow or (known and known.prefix.length)):
            file.notice_wraps()
        # A log keeps its bookmark until it has a new one, so that its rotations can still be found by it.
        is_renamed = since and Path(since.source).name not in rotations.logs_of(file.path)
        if since and (since.source == file.name or (is_renamed and not self._is_still_there(since))):
            opening = replace(opening, outdates=since)
        if since and not since.is_transcribed:
            yield from self._noted(file.chunks(replace(opening, transcribes=True)))
            since = self._shelf.by_name.get(file.name)
            opening = (
                Opening(file.survey, since, outdates=since)
                if since and since.is_transcribed
                else Opening(file.survey)
            )
        self._done[key] = None
        try:
            yield from self._noted(file.chunks(opening))
        except SourceError as error:
            if not (self._options.follow and (file.container.kind or uncompressed(file.path) != file.path)):
                raise
            if time.time() > file.path.stat().st_mtime + _RESCAN_SECONDS * 4:
                log.warning("%s; it is read again when it changes", error)
            else:
                return  # it is still being written
        finally:
            del self._done[key]
        if not file.is_live:
            self._done[key] = _state(status)

    def _noted(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        reached = None
        for chunk in chunks:
            if chunk.opening and chunk.position:
                self._shelf.add(chunk.position, [reached] if reached else chunk.opening.outdated)
                reached = chunk.position
            yield chunk

    def _file(self, path: Path, is_live: bool = False) -> LogFile:
        name, source = source_name(path, self._options), Path(self._listed.get(path, path))
        folder = source if source in path.parents else Path(os.path.commonpath([source, path.parent]))
        known = self._shelf.by_name.get(name)
        return LogFile(path, name, self._options, is_live, folder, known.format if known else "")

    def _is_done(self, status: os.stat_result) -> bool:
        """Whether this very file has been read as it is, or is being read, perhaps under another name."""
        state = self._done.get((status.st_dev, status.st_ino), ())
        return state in (None, _state(status))

    def _is_still_there(self, bookmark: Bookmark) -> bool:
        path = self._options.home / bookmark.source
        return path.exists() and path.stat().st_ino == bookmark.inode

    def _listed_logs(self, path: Path) -> list[Path]:
        return [log for log in map(path.with_name, rotations.logs_of(path)) if log in self._listed]

    def _is_being_copied(self, file: LogFile) -> bool:
        """Whether this is the start of a log that is about to be truncated. Until then, the log is read."""
        logs = self._listed_logs(file.path) if self._skips_copies else []
        return any(self._file(log).begins_with(Prefix.of(file.beginning())) for log in logs if log.exists())


def _state(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _is_new_log(file: LogFile, rotation: LogFile, previous: Bookmark) -> bool:
    """Whether a file that begins like the log which it has replaced is a new day's, and no copy of that."""
    new, old = (next(each.beginning(), "").partition("\n")[0] for each in (file, rotation))
    if (
        new not in ("", old)
        or _CLOCK_TIME.search(old)
        or not rotations.is_numbered_log(rotation.path, file.path)
    ):
        return False
    if rotation.status.st_ino == previous.inode:
        return True
    if file.begins_with(Prefix.of(rotation.beginning())):
        return False
    if file.begins_with(previous.prefix):
        return rotation.status.st_mtime_ns > previous.modified  # or it is an older one with the same lines
    return rotation.begins_with(Prefix.of(file.beginning()))
