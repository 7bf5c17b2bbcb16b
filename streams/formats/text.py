"""Plain text: a message a line, a message a paragraph, or words as they come."""

import re
from collections.abc import Iterable

from streams.events import Fragment, Post
from streams.formats.base import Format, cut

_BLANK_LINE = re.compile(r"\n[^\S\n]*+\n")
_LAST_GAP = re.compile(r".*[\s。、！？]", re.DOTALL)


class Lines(Format):
    def parse(self, record: str) -> Post | None:
        return None if record.isspace() else Post(record.removesuffix("\n").removeprefix("\ufeff"))


class Paragraphs(Format):
    """Hard-wrapped text, in which a blank line ends a message."""

    def records(self, text: str, final: bool) -> Iterable[str]:
        return cut(text, _BLANK_LINE, final)

    def parse(self, record: str) -> Post | None:
        text = " ".join(map(str.strip, record.strip().split("\n")))
        return Post(text) if text else None


class Tokens(Format):
    """Text that need never end, passed on as soon as a word is complete."""

    def records(self, text: str, final: bool) -> Iterable[str]:
        *lines, rest = super().records(text + "\n", False)
        if final:
            return [*lines, rest[:-1]] if rest[:-1] else lines
        words = _LAST_GAP.match(rest[:-1])
        return [*lines, words.group()] if words else lines

    def parse(self, record: str) -> Fragment:
        return Fragment(record)
