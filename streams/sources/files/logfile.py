"""One pass over one file, from a bookmark to its end."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from streams.errors import InputError, SourceError
from streams.events import Event, Post
from streams.formats.cleanup.wrapping import is_hard_wrapped
from streams.formats.fields.lookup import Record
from streams.formats.fields.mapping import Mapper
from streams.formats.fields.presets import FILE
from streams.formats.text import Lines, Paragraphs
from streams.provenance.bookmarks import Bookmark, Prefix
from streams.sources import blocks
from streams.sources.chunk import Chunk, Opening
from streams.sources.files.containers import Container, container_of_file
from streams.sources.options import ReadOptions
from streams.sources.records import Records, decoded

_TELLING = 2**16  # characters that show whether a text is wrapped
_LONG_TEXT = 256  # characters; two files that are one message each, and as long, are not equal by chance


class LogFile:
    """A file as it is under its name now. A live one is read for as long as it grows.

    `folder` is the source in which it was found, and `format` the one in which its name was last read.
    """

    def __init__(
        self, path: Path, name: str, options: ReadOptions, follows: bool, folder: Path, format: str
    ) -> None:
        self.path, self.name, self._options, self._follows, self._folder = (
            path,
            name,
            options,
            follows,
            folder,
        )
        self._reading = options.reading.defaulting_to(format)
        self.status = path.stat()

    @cached_property
    def container(self) -> Container:
        return container_of_file(self.path, self._reading)

    @property
    def is_live(self) -> bool:
        return self._follows and not self.container.kind

    def keep_format(self, format: str) -> None:
        """Go on as the text that this file begins with was read."""
        self._reading = self._options.reading.defaulting_to(format) if format else self._reading

    def notice_wraps(self) -> None:
        """Read hard-wrapped prose as paragraphs, if it would otherwise be taken for a message a line."""
        reading, name = self._reading, str(self.path)
        if reading.format or self.container.kind:
            return
        head = "".join(_cut(self.beginning(), _TELLING))
        if is_hard_wrapped(head):
            format = reading.format_for(name, reading.mapper(None))
            with suppress(InputError):
                format.records(head, False)  # which makes it choose
                self.keep_format(Paragraphs.name if format.description() == Lines.name else "")

    def texts(self, follow: bool = False) -> Iterator[str]:
        if follow:
            return decoded(blocks.growing(self.path), self._reading.encoding, str(self.path))
        return self.container.texts()

    def beginning(self) -> Iterator[str]:
        """As much of the text as can be read. It is for the reading itself to report what cannot."""
        with suppress(SourceError, FileNotFoundError):
            yield from self.texts()

    def begins_with(self, prefix: Prefix) -> bool:
        return prefix.matches(Prefix.of(_cut(self.beginning(), prefix.length)))

    def survey(self, mapper: Mapper | None = None) -> Iterator[Event]:
        with suppress(SourceError):
            records = self._records(Prefix(), quietly=True, mapper=mapper)
            yield from chain.from_iterable(records.read(self.beginning(), ends=not self.is_live))

    def chunks(self, opening: Opening) -> Iterator[Chunk]:
        """A chunk without a source means that there is nothing new for now."""
        since = opening.since or Bookmark(self.name)
        texts = self._checked(self.texts(self.is_live and not opening.transcribes), since.prefix)
        reached = Bookmark(self.name) if opening.transcribes else since
        reached = reached._replace(
            source=self.name,
            inode=self.status.st_ino,
            modified=self.status.st_mtime_ns,
            new_log=opening.new_log,
            format=self._reading.format or "",
        )
        if opening.transcribes:
            texts = _cut(texts, since.prefix.length)
        records = self._records(reached.prefix, reached.unfinished, quietly=opening.transcribes)
        first: Event | None = None
        is_whole = self._reading.format == FILE
        is_announced = False
        for events in records.read(texts):
            if events:
                finished = events[: len(events) - bool(records.unfinished)]
                first = first or events[0]
                reached = reached._replace(
                    prefix=records.prefix,
                    records=reached.records + len(finished),
                    posts=reached.posts + sum(type(event) is Post for event in finished),
                    unfinished=records.unfinished_length,
                    varied=reached.varied
                    or events.count(first) < len(events)
                    or (is_whole and records.prefix.length > _LONG_TEXT),
                )
            if events or not is_announced:
                id = getattr(events[-1], "id", None) if events else None
                is_id_cut = id is not None and records.unfinished.endswith(str(id))
                position = reached if reached.prefix.length and not opening.transcribes else None
                yield Chunk(events, self.name, position, opening, is_id_cut=is_id_cut)
                is_announced = True
            if not events:
                yield Chunk([])
        yield Chunk([], self.name, reached if reached.prefix.length else None, opening, is_last=True)

    def _checked(self, texts: Iterator[str], prefix: Prefix) -> Iterator[str]:
        """The file may have been rotated or rewritten since it was matched with its bookmark."""
        texts, reached = chain(list(islice(texts, 1)), texts), Prefix()
        if not os.path.samestat(self.path.stat(), self.status):  # once it is open, its name no longer matters
            raise blocks.Changed
        while reached.length < prefix.length:
            text = next(texts, "")
            reached = reached.after(text[: prefix.length - reached.length])
            if not text or (reached.length == prefix.length and not prefix.matches(reached)):
                raise blocks.Changed
            yield text
        yield from texts

    def _records(
        self, start: Prefix, unfinished: int = 0, quietly: bool = False, mapper: Mapper | None = None
    ) -> Records:
        options = (
            replace(self._options, skips_bad=True, on_bad=id, on_format=None) if quietly else self._options
        )
        reading, name = self._reading.defaulting_to(self.container.preset), str(self.path)
        constants = self._path_fields() if reading.format == FILE else None
        mapper = mapper or reading.mapper(None if quietly else name, self.survey, constants)
        format = self.container.format_for(name, reading, mapper)
        may_grow = not self.container.format  # what is spelled out from a container has only whole records
        return Records(name, format, options, start.length - unfinished, may_grow)

    def _path_fields(self) -> Record:
        path, pattern = self.path, self._reading.pattern
        below = path.relative_to(self._folder)
        found = pattern.search(below.as_posix()) if pattern else None
        return {
            "path": Path(self.name).as_posix(),
            "folders": "/".join(below.parts[:-1]),
            "folder": path.absolute().parent.name,
            "name": path.stem,
            "prefix": path.stem.replace(" - ", "_").partition("_")[0],
            **(found.groupdict() if found else {}),
        }


def _cut(texts: Iterator[str], length: int) -> Iterator[str]:
    for text in texts:
        yield text[:length]
        if (length := length - len(text)) <= 0:
            return
