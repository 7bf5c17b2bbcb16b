"""The events since the last save, written down before they are learned.

A save starts a new segment and notes its number in the model, so earlier segments can go once it is done.
"""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from streams.durable.files import all_beside, beside
from streams.events import Chunk, Delete, DeleteAuthor, Fragment, Post
from streams.storage.modelfile import damage_reported, require

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Post, Delete, DeleteAuthor, Fragment)}
_VALUES = {
    kind: attrgetter("__class__.__name__", *(f.name for f in fields(kind))) for kind in _KINDS.values()
}
_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_TRUNC | getattr(os, "O_BINARY", 0)


class Entry(NamedTuple):
    segment: int
    line: int
    chunk: Chunk
    direct: bool  # a call of `learn`, and not a source's chunk


def entries(model_path: Path) -> Iterator[Entry]:
    """The journal of a model file, oldest first."""
    for segment, path in _segments(model_path):
        with suppress(FileNotFoundError), open(path, "rb") as file, damage_reported(path):
            for number, line in enumerate(file):
                if not line.endswith(b"\n") or b"\0" in line:  # cut short by a crash, or by a power cut
                    break
                text = line.partition(b" ")[2][:-1]
                require(line == signed(text), f"the checksum of line {number + 1}")
                direct, events, *origin = json.loads(text)
                chunk = Chunk([_KINDS[kind](*rest) for kind, *rest in events], *origin)
                require(type(chunk.source) is type(chunk.scope) is str, f"line {number + 1}")
                yield Entry(segment, number, chunk, direct)


def signed(text: bytes) -> bytes:
    """A line of the journal: a checksum, and the JSON of an entry."""
    return b"%08x %b\n" % (zlib.crc32(text), text)


def _segments(model_path: Path) -> list[tuple[int, Path]]:
    found = all_beside(model_path, "journal.*")
    return sorted((int(path.suffix[1:]), path) for path in found if path.suffix[1:].isdecimal())


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, Sequence) else str(value)


class Journal:
    """The writing end. Each model file has a copy beside it, so that it can be loaded alone."""

    def __init__(self, model_paths: Sequence[Path], segment: int) -> None:
        self._model_paths, self._segment = model_paths, segment
        self._descriptors: list[int] = []
        self._length = self._previous_length = 0

    def append(self, chunk: Chunk, direct: bool) -> None:
        events = [_VALUES.get(type(event), _VALUES[Post])(event) for event in chunk.events]
        data = signed(json.dumps([direct, events, *chunk[1:]], default=_plain).encode())
        self._previous_length = self._length
        try:
            for path in self._model_paths[len(self._descriptors) :]:
                self._descriptors.append(os.open(beside(path, f"journal.{self._segment}"), _FLAGS, 0o600))
            for descriptor in self._descriptors:
                written = 0
                while written < len(data):
                    written += os.write(descriptor, data[written:])
        except OSError as error:
            self.retract()
            raise OSError(error.errno, error.strerror, str(self._model_paths[0])) from None
        self._length += len(data)

    def retract(self) -> None:
        """Take back the last entry."""
        for descriptor in self._descriptors:
            os.ftruncate(descriptor, self._previous_length)
        self._length = self._previous_length

    def sync(self) -> None:
        """A written entry outlasts the process. This makes it outlast a power cut."""
        for descriptor in self._descriptors:
            os.fsync(descriptor)

    def next_segment(self) -> int:
        self.close()
        self._segment += 1
        return self._segment

    def discard(self, before: float) -> None:
        for model_path in self._model_paths:
            for number, path in _segments(model_path):
                if number < before:
                    path.unlink()

    def close(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)
        self._descriptors, self._length, self._previous_length = [], 0, 0
