"""One file with its rotations. Its position is a list of marks, which belong to contents, not to names."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import index
from pathlib import Path

from streams.errors import SourceError
from streams.events import Chunk, Part
from streams.formats.choice import uncompressed
from streams.runtime.log import log
from streams.sources import blocks, paths
from streams.sources.context import Context
from streams.sources.records import Mark, Records, decoded

_SETTLING_SECONDS = 0.1  # for an editor to fill a file that it has just emptied


class _Rotated(Exception):
    """The files have changed names since they were matched with their marks."""


class LogFile:
    """`wanted` are the files that were asked for. Following a log also reads the rotations that it missed."""

    def __init__(self, path: Path, name: str, wanted: set[Path], context: Context) -> None:
        self._path, self._name, self._wanted, self._context = path, name, wanted, context
        try:
            self._marks = [Mark(index(size), index(crc)) for size, crc in context.positions.get(name) or ()]
        except (TypeError, ValueError):
            raise SourceError(f"the model's position in {path} is corrupted") from None
        self._follows = context.follow and uncompressed(path) == path
        self._lost: Mark | None = None  # of the text read last, if no file begins with that any more
        self._position = self._marked()
        self._inodes: set[int] | None = None  # of the files in the latest plan
        self._family: list[tuple[Path, int]] = []
        self._members: list[Path] = []  # the files that `_marks` belong to

    def chunks(self) -> Iterator[Chunk]:
        """A chunk without a source means that there is nothing new for now."""
        while True:
            try:
                for slot in self._plan():
                    yield from self._read(slot)
                if not (self._follows and self._path in self._wanted):
                    return
                self._wanted = {self._path}
            except blocks.Truncated:  # if it was copied first, its last record is finished from the copy
                self._wanted = {self._path}
                self._context.closed.wait(_SETTLING_SECONDS)
            except (_Rotated, FileNotFoundError):
                if not (self._follows or self._path.exists()):
                    raise FileNotFoundError(f"{self._path} was removed while it was read") from None
            yield Chunk([])
            while self._follows and not self._path.exists():
                yield Chunk([])

    def _plan(self) -> list[int]:
        """Give each file the mark that it begins with. Return the places of those to read."""
        family, before = paths.family(self._path), [mark for mark in self._marks if mark.length]
        members, unclaimed = list(family), list(before)
        marks = [self._claim(path, unclaimed) for path, _ in members]
        if len(members) > 1 and not all(mark.length for mark in marks[-2:]) and self._is_copy(members[-2][0]):
            del members[-2]  # the log is about to be truncated, and is read alone until then
            unclaimed = list(before)
            marks = [self._claim(path, unclaimed) for path, _ in members]
        self._family = family
        self._require_same_family()
        self._lost = before[-1] if before and before[-1] in unclaimed else None
        self._members, self._marks = [path for path, _ in members], marks

        missed = len(members)
        if self._follows and self._path in self._wanted:
            missed = max((slot for slot, mark in enumerate(marks) if mark.length), default=missed)
            if self._lost and self._inodes and len(members) > 1 and members[-2][1] not in self._inodes:
                missed = min(missed, len(members) - 2)  # a copy that lacks the log's last lines
        self._inodes = {inode for _, inode in members}
        wanted = set(map(uncompressed, self._wanted))
        return [
            slot for slot, path in enumerate(self._members) if uncompressed(path) in wanted or slot >= missed
        ]

    def _is_copy(self, rotation: Path) -> bool:
        """Whether the log begins with all that this rotation holds."""
        with suppress(FileNotFoundError), open(self._path, "rb") as original:
            with suppress(SourceError):  # a compressed copy may be unfinished
                if any(block != original.read(len(block)) for block in blocks.whole(rotation)):
                    return False
            return original.tell() > 0
        return False

    def _require_same_family(self) -> None:
        if paths.family(self._path) != self._family:
            raise _Rotated

    def _claim(self, path: Path, unclaimed: list[Mark]) -> Mark:
        """Take from `unclaimed` the longest mark that the file begins with."""
        best, reached, waiting = Mark(), Mark(), sorted(unclaimed)
        with suppress(SourceError, FileNotFoundError):
            for text in self._text(path, blocks.whole(path)) if waiting else ():
                while waiting and waiting[0].length <= reached.length + len(text):
                    mark = waiting.pop(0)
                    if reached.after(text[: mark.length - reached.length]) == mark:
                        best = mark
                if not waiting:
                    break
                reached = reached.after(text)
        if best in unclaimed:
            unclaimed.remove(best)
        return best

    def _read(self, slot: int) -> Iterator[Chunk]:
        path = self._members[slot]
        data = blocks.growing(path) if self._follows and path == self._path else blocks.whole(path)
        first = list(islice(data, 1))
        self._require_same_family()  # now that the file is open, its name no longer matters
        format = self._context.reading.format_for(self._path.name)
        records = Records(str(path), format, self._context, self._marks[slot].length)
        part = self._first_part(slot)
        # Until a changed file is read out, the old position stands, so that a restart sees the change too.
        is_rereading = part == "changed"
        for events in chain(records.read(self._text(path, chain(first, data))), [[]]):
            ends_rereading = is_rereading and not events and records.mark.length > 0
            if events or ends_rereading:
                is_rereading &= not ends_rereading
                self._marks[slot] = records.mark
                self._position = self._position if is_rereading else self._marked()
                yield Chunk(events, self._name, self._position, part=part)
                part = "more"
            if not events:
                yield Chunk([])

    def _first_part(self, slot: int) -> Part:
        path = self._members[slot]
        if not self._lost or self._marks[slot].length:
            return "more" if self._marks[slot].length else "new"
        if self._follows and path == self._path and 2 * path.stat().st_size < self._lost.length:
            return "new"  # a log that was emptied, whose lines may well be like its old ones
        if not self._follows:
            log.warning("%s has changed since it was learned, so it is searched for new messages", path)
        return "changed"

    def _marked(self) -> list[list[int]]:
        return [list(mark) for mark in self._marks if mark.length]

    def _text(self, path: Path, data: Iterator[bytes]) -> Iterator[str]:
        return decoded(data, self._context.reading.encoding, str(path))
