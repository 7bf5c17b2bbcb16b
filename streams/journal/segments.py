"""The changes since the last save, written down before they are made.

A line of the journal is a checksum and the JSON of a `Change`. A save starts a new segment, which is a file
of its own, and notes its number in the model, so earlier segments can go once the save is done.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from streams.journal.change import Change
from streams.storage.modelfile import damage_reported, parse_json, require
from streams.storage.sidecars import all_beside, beside

_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_TRUNC | getattr(os, "O_BINARY", 0)


class JournalPlace(NamedTuple):
    """The end of the entries that a model holds."""

    segment: int
    offset: int = 0  # of the last of them
    line: bytes = b""  # that entry, by which a reader notices that the writer has taken it back


class Retracted(Exception):
    """An entry that was read is no longer in the journal."""


def segment_path(model_path: Path, segment: int) -> Path:
    return beside(model_path, f"journal.{segment}")


def segment_numbers(model_path: Path) -> list[int]:
    suffixes = (path.suffix[1:] for path in all_beside(model_path, "journal.*"))
    return sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())


def entries_after(model_path: Path, place: JournalPlace) -> list[tuple[Any, JournalPlace]]:
    """The JSON of each entry in the rest of a segment, with its place. Nothing if the segment is missing."""
    path, entries = segment_path(model_path, place.segment), []
    with suppress(FileNotFoundError), open(path, "rb") as file, damage_reported(path):
        file.seek(place.offset)
        if file.read(len(place.line)) != place.line:
            raise Retracted
        for line in file:
            if not line.endswith(b"\n") or b"\0" in line:  # cut short by a crash, or by a power cut
                break
            place = JournalPlace(place.segment, place.offset + len(place.line), line)
            text = line.partition(b" ")[2][:-1]
            require(line == signed(text), f"the checksum at byte {place.offset:,}")
            entries.append((parse_json(text), place))
    return entries


def signed(text: bytes) -> bytes:
    return b"%08x %b\n" % (zlib.crc32(text), text)


class Journal:
    """The writing end of one model file's journal."""

    def __init__(self, model_path: Path, segment: int) -> None:
        self._model_path, self.segment = model_path, segment
        self._descriptor: int | None = None
        self._length = self._previous_length = 0

    def append(self, change: Change) -> None:
        data, written = signed(change.to_json()), 0
        self._previous_length = self._length
        try:
            while written < len(data):
                written += os.write(self._open(), data[written:])
        except OSError as error:
            self.retract()
            raise OSError(error.errno, error.strerror, str(self._model_path)) from None
        self._length += len(data)

    def retract(self) -> None:
        """Take back the last entry."""
        if self._descriptor is not None:
            os.ftruncate(self._descriptor, self._previous_length)
        self._length = self._previous_length

    def sync(self) -> None:
        """A written entry outlasts the process. This makes it outlast a power cut."""
        if self._descriptor is not None:
            os.fsync(self._descriptor)

    def next_segment(self, create: bool) -> None:
        self._open()  # a reader takes a gap in the numbers for the journal's end
        self.close()
        self.segment += 1
        if create:
            self._open()

    def keep_only(self, first: int) -> None:
        """Delete the segments before `first`, and any that belong to another state of the model."""
        for number in segment_numbers(self._model_path):
            if not first <= number <= self.segment:
                segment_path(self._model_path, number).unlink()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor, self._length, self._previous_length = None, 0, 0

    def _open(self) -> int:
        if self._descriptor is None:
            self._descriptor = os.open(segment_path(self._model_path, self.segment), _FLAGS, 0o600)
        return self._descriptor
