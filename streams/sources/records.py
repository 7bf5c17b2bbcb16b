"""From blocks of bytes to events, keeping count of how far into the text they reach."""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress

from streams.errors import BadValue, InputError, SourceError
from streams.events import Event
from streams.formats.base import LONGEST_RECORD, TOO_LONG, Format
from streams.provenance.bookmarks import Prefix
from streams.sources.options import ReadOptions

BLOCK = 2**18  # bytes read at a time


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
    """Reads one text from `start` on. `prefix` ends with the last record that was given out.

    In a file, which `may_grow`, a last record without its end is given out too, and is then `unfinished`.
    """

    def __init__(
        self, name: str, format: Format, options: ReadOptions, start: int = 0, may_grow: bool = False
    ) -> None:
        self.prefix, self.unfinished, self.unfinished_length = Prefix(), "", 0
        self._name, self._format, self._options, self._start = name, format, options, start
        self._may_grow = may_grow
        self._pending = ""
        self._line = 1
        self._overlong = False  # the beginning of the pending record was thrown away
        self._abridged, self._abridged_from = "", 0  # or it was shortened to this, from so many characters

    def read(self, texts: Iterable[str], ends: bool = True) -> Iterator[list[Event]]:
        """Lists of events; an empty one when the source is idle."""
        try:
            for text in texts:
                if not text:
                    yield []
                elif text := self._skip(text):
                    self._pending += text
                    yield from self._parse(final=False)
                    if len(self._pending) > LONGEST_RECORD:
                        self._shorten_pending()
            if ends:
                yield from self._parse(final=True)
        except SourceError as error:
            raise (error if self._name in str(error) else SourceError(f"{self._name}: {error}")) from None

    def _skip(self, text: str) -> str:
        if (left := self._start - self.prefix.length) <= 0:
            return text
        for record in self._format.records(text[:left], False) if not self.prefix.length else ():
            if not self._format.needs_header:
                break
            with suppress(InputError):
                self._format.event(record)
        self._format.pass_over(text[:left])
        self._pass(text[:left])
        return text[left:]

    def _parse(self, final: bool) -> Iterator[list[Event]]:
        events: list[Event] = []
        used, event_of = 0, self._format.event
        for record in self._format.records(self._pending, final):
            is_unfinished = final and self._may_grow and used + len(record) == len(self._pending)
            whole, length = record, len(record) + self._abridged_from
            if self._abridged_from or length > LONGEST_RECORD:
                whole, self._abridged, self._abridged_from = (
                    self._abridged + self._format.abridged(record),
                    "",
                    0,
                )
            try:
                if self._overlong:
                    self._overlong = False
                elif len(whole) > LONGEST_RECORD:
                    raise BadValue(TOO_LONG)
                elif event := event_of(whole):
                    if not events:
                        self._options.announce(self._name, self._format.description())
                    events.append(event)
                    self.unfinished, self.unfinished_length = (record, length) if is_unfinished else ("", 0)
                elif is_unfinished:
                    break
            except SourceError:
                raise
            except InputError as error:
                self._consume(used)  # so that a rerun on the mended file resumes at this record
                if events:
                    yield events
                if is_unfinished and self._options.resumes and not record.endswith("\n"):
                    self._options.leave(self._place(), error)
                    return
                events, used = [], 0
                self._refuse(error)
            used += len(record)
        self._consume(used)
        if events:
            yield events

    def _shorten_pending(self) -> None:
        lines = self._pending[: max(self._pending.rfind("\n"), 0)]  # the line break may be part of its end
        kept = self._abridged + self._format.abridged(lines)
        if not self._overlong and len(kept) + len(self._pending) - len(lines) <= LONGEST_RECORD // 2:
            self._abridged, self._abridged_from = kept, self._abridged_from + len(lines)
            self._consume(len(lines))
            return
        self._abridged, self._abridged_from = "", 0
        if not self._overlong:
            self._refuse(TOO_LONG)
        self._overlong = True
        self._consume(len(self._pending) - 1)

    def _refuse(self, reason: object) -> None:
        self._options.refuse(self._place(), reason)

    def _place(self) -> str:
        return f"{self._name}, {self._format.unit} {self._line}"

    def _consume(self, length: int) -> None:
        self._pass(self._pending[:length])
        self._pending = self._pending[length:]

    def _pass(self, text: str) -> None:
        self.prefix = self.prefix.after(text)
        self._line += text.count("\n")
