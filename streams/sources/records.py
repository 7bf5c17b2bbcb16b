"""From blocks of bytes to events, keeping count of how far into the text they reach."""

import codecs
import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from streams.errors import BadValue, SourceError
from streams.events import Event
from streams.formats.base import LONGEST_RECORD, TOO_LONG, Format
from streams.sources.context import Context

BLOCK = 2**18  # bytes read at a time


class Mark(NamedTuple):
    """A beginning of a text, by which a file is recognised whatever it is called by now."""

    length: int = 0
    checksum: int = 0

    def after(self, text: str) -> "Mark":
        checksum = zlib.crc32(text.encode("utf-8", "surrogatepass"), self.checksum)
        return Mark(self.length + len(text), checksum)


def decoded(blocks: Iterable[bytes], encoding: str, name: str) -> Iterator[str]:
    """Text with plain line ends. An empty block, from a source with nothing new, gives empty text."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("surrogateescape"), True)
    try:
        for block in blocks:
            if (text := decoder.decode(block)) or not block:
                yield text
        if text := decoder.decode(b"", final=True):
            yield text
    except UnicodeError as error:
        raise SourceError(f"{name} is not {encoding} text ({error}): check --encoding") from None


class Records:
    """Reads one text from `start` on. `mark` is the end of the last record that was given out."""

    def __init__(self, name: str, format: Format, context: Context, start: int = 0) -> None:
        self.mark = Mark()
        self._name, self._format, self._context, self._start = name, format, context, start
        self._pending = ""
        self._line = 1
        self._overlong = False  # the beginning of the pending record was thrown away

    def read(self, texts: Iterable[str]) -> Iterator[list[Event]]:
        """Lists of events; an empty one when the source is idle."""
        try:
            for text in texts:
                if not text:
                    yield []
                elif text := self._skip(text):
                    self._pending += text
                    yield from self._parse(final=False)
                    if len(self._pending) > LONGEST_RECORD:
                        self._drop_overlong()
            yield from self._parse(final=True)
        except SourceError as error:
            raise (error if self._name in str(error) else SourceError(f"{self._name}: {error}")) from None

    def _skip(self, text: str) -> str:
        if (left := self._start - self.mark.length) <= 0:
            return text
        for record in self._format.records(text[:left], False) if not self.mark.length else ():
            if not self._format.needs_header:
                break
            with suppress(ValueError):
                self._format.event(record)
        self._pass(text[:left])
        return text[left:]

    def _parse(self, final: bool) -> Iterator[list[Event]]:
        events: list[Event] = []
        used, event_of = 0, self._format.event
        for record in self._format.records(self._pending, final):
            try:
                if self._overlong:
                    self._overlong = False
                elif len(record) > LONGEST_RECORD:
                    raise BadValue(TOO_LONG)
                elif event := event_of(record):
                    events.append(event)
            except SourceError:
                raise
            except ValueError as error:
                self._consume(used)  # so that a rerun on the mended file resumes at this record
                if events:
                    yield events
                events, used = [], 0
                self._refuse(error)
            used += len(record)
        self._consume(used)
        if events:
            yield events

    def _drop_overlong(self) -> None:
        if not self._overlong:
            self._refuse(TOO_LONG)
        self._overlong = True
        self._consume(len(self._pending) - 1)

    def _refuse(self, reason: object) -> None:
        self._context.refuse(f"{self._name}, line {self._line}", reason)

    def _consume(self, length: int) -> None:
        self._pass(self._pending[:length])
        self._pending = self._pending[length:]

    def _pass(self, text: str) -> None:
        self.mark = self.mark.after(text)
        self._line += text.count("\n")
