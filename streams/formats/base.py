"""A format cuts text into records, and makes an event of each."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TypeAlias

from streams.errors import BadValue
from streams.events import Event

Warn: TypeAlias = Callable[[str, str], object]  # takes a topic and a message; each topic is shown once
LONGEST_RECORD = 2**24  # characters
FIRST_RELEASE = "0.1"  # as a format: whichever that version chose, with no markup taken out
TOO_LONG = f"the record is longer than the limit of {LONGEST_RECORD:,} characters"
_UNDECODED = re.compile("[\udc80-\udcff]")  # what errors="surrogateescape" leaves of a bad byte


class Format(ABC):
    name, unit = "", "line"  # what messages call it, and what they count in it
    needs_header = False

    def description(self) -> str:
        return self.name

    def pass_over(self, text: str) -> None:  # noqa: B027
        """Note a part of the text that was read in an earlier run."""

    def abridged(self, text: str) -> str:
        """Whole lines of a record that is too long, without those that its event does not depend on."""
        return text

    def records(self, text: str, final: bool) -> Iterable[str]:
        """The complete records that `text` begins with, nothing left out. If `final`, no more follows."""
        *lines, rest = text.split("\n")
        return [line + "\n" for line in lines] + [rest] * (final and bool(rest))

    def event(self, record: str) -> Event | None:
        """What a record stands for, if anything. A bad one raises BadValue."""
        if not record.isascii() and _UNDECODED.search(record):
            raise BadValue(
                "it has bytes that are not text in this encoding; if the source is not UTF-8, "
                "name its encoding, as in --encoding cp1252 or --encoding utf-16"
            )
        return self.parse(record)

    @abstractmethod
    def parse(self, record: str) -> Event | None: ...


def cut(text: str, boundary: re.Pattern[str], final: bool) -> Iterable[str]:
    """Records that end where a match of `boundary` ends."""
    start = 0
    for match in boundary.finditer(text):
        yield text[start : match.end()]
        start = match.end()
    if final and start < len(text):
        yield text[start:]
