"""Plain text: a message a line, a message a paragraph, or words as they come."""

import re
from collections.abc import Callable, Iterable

from streams.events import Fragment, Post
from streams.formats.base import Format, cut

_BLANK_LINE = re.compile(r"\n[^\S\n]*+\n")
_LAST_GAP = re.compile(r".*[\s。、！？]", re.DOTALL)


class _Plain(Format):
    def __init__(self, clean: Callable[[str], str]) -> None:
        self._clean = clean


class Lines(_Plain):
    name = "text"

    def parse(self, record: str) -> Post | None:
        text = self._clean(record.removesuffix("\n").removeprefix("\ufeff"))
        return Post(text) if text.strip() else None


class Paragraphs(_Plain):
    """Hard-wrapped text, in which a blank line ends a message."""

    name = "paragraphs"

    def records(self, text: str, final: bool) -> Iterable[str]:
        return cut(text, _BLANK_LINE, final)

    def parse(self, record: str) -> Post | None:
        text = " ".join(map(str.strip, self._clean(record).strip().split("\n")))
        return Post(text) if text else None


class Tokens(_Plain):
    """Text that need never end, passed on as soon as a word is complete."""

    name = "tokens"

    def records(self, text: str, final: bool) -> Iterable[str]:
        *lines, rest = super().records(text + "\n", False)
        if final:
            return [*lines, rest[:-1]] if rest[:-1] else lines
        words = _LAST_GAP.match(rest[:-1])
        return [*lines, words.group()] if words else lines

    def parse(self, record: str) -> Fragment:
        return Fragment(self._clean(record))
