"""One pass over one file, from a bookmark to its end."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from streams.errors import SourceError
from streams.events import Event, Post
from streams.provenance.bookmarks import Bookmark, Prefix
from streams.sources import blocks
from streams.sources.chunk import Chunk, Opening
from streams.sources.options import ReadOptions
from streams.sources.records import Records, decoded


class LogFile:
    """A file as it is under its name now. A live one is read for as long as it grows."""

    def __init__(self, path: Path, name: str, options: ReadOptions, is_live: bool = False) -> None:
        self.path, self.name, self.is_live, self._options = path, name, is_live, options
        self.status = path.stat()

    def texts(self, follow: bool = False) -> Iterator[str]:
        data = blocks.growing(self.path) if follow else blocks.whole(self.path)
        return decoded(data, self._options.reading.encoding, str(self.path))

    def beginning(self) -> Iterator[str]:
        """As much of the text as can be read. It is for the reading itself to report what cannot."""
        with suppress(SourceError, FileNotFoundError):
            yield from self.texts()

    def begins_with(self, prefix: Prefix) -> bool:
        return prefix.matches(Prefix.of(_cut(self.beginning(), prefix.length)))

    def survey(self) -> Iterator[Event]:
        with suppress(SourceError):
            texts = self._records(Prefix(), quietly=True).read(self.beginning(), ends=not self.is_live)
            yield from chain.from_iterable(texts)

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
        )
        if opening.transcribes:
            texts = _cut(texts, since.prefix.length)
        records = self._records(reached.prefix, reached.unfinished, quietly=opening.transcribes)
        first: Event | None = None
        is_announced = False
        for events in records.read(texts):
            if events:
                finished = events[: len(events) - bool(records.unfinished)]
                first = first or events[0]
                reached = reached._replace(
                    prefix=records.prefix,
                    records=reached.records + len(finished),
                    posts=reached.posts + sum(type(event) is Post for event in finished),
                    unfinished=len(records.unfinished),
                    varied=reached.varied or events.count(first) < len(events),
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

    def _records(self, start: Prefix, unfinished: int = 0, quietly: bool = False) -> Records:
        options = replace(self._options, skips_bad=True, on_bad=id) if quietly else self._options
        format = options.reading.format_for(self.path.name)
        return Records(str(self.path), format, options, start.length - unfinished, may_grow=True)


def _cut(texts: Iterator[str], length: int) -> Iterator[str]:
    for text in texts:
        yield text[:length]
        if (length := length - len(text)) <= 0:
            return
