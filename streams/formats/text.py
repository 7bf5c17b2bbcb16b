"""Plain text: a message a line, a paragraph or a sentence, or words as they come."""

import re
from collections.abc import Callable, Iterable
from textwrap import dedent

from streams.events import Fragment, Post
from streams.formats.base import Format, cut
from streams.formats.cleanup.wrapping import BLANK_LINE, WIDEST, unwrapped, wraps
from streams.text.sentences import sentences

_END_OF_PROSE = re.compile(rf"{BLANK_LINE.pattern}|\n(?<=[^\n]{{{WIDEST}}}\n)")  # no page is so wide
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
    """Text in which a blank line ends a message. Wraps become spaces, and other line breaks stay."""

    name = "paragraphs"

    def description(self) -> str:
        return "paragraphs, with the wraps as spaces (--format text takes each line as a message)"

    def records(self, text: str, final: bool) -> Iterable[str]:
        return cut(text, BLANK_LINE, final)

    def parse(self, record: str) -> Post | None:
        lines = dedent(self._clean(record.removeprefix("\ufeff"))).strip("\n").rstrip().split("\n")
        parts = [lines[0].strip()]
        for is_wrap, line in zip(wraps(lines), lines[1:], strict=True):
            parts.append(unwrapped(parts[-1], line) if is_wrap else f"\n{line.rstrip()}")
        return Post(text) if (text := "".join(parts).strip()) else None


class Sentences(_Plain):
    """Prose, wrapped or not. A heading or a list's item counts as a sentence."""

    name = "sentences"

    def records(self, text: str, final: bool) -> Iterable[str]:
        for block in cut(text, _END_OF_PROSE, final):
            lines, start, stop = block.rstrip().split("\n"), 0, 0
            for is_wrap, line, after in zip(wraps(lines), lines, lines[1:], strict=False):
                stop += len(line) + 1
                if not (is_wrap or after.lstrip()[:1].islower()):
                    yield from _cut_into_sentences(block[start:stop])
                    start = stop
            yield from _cut_into_sentences(block[start:])

    def parse(self, record: str) -> Post | None:
        lines = self._clean(record.removeprefix("\ufeff")).strip().split("\n")
        text = "".join([lines[0].strip(), *map(unwrapped, lines, lines[1:])])
        return Post(text) if text else None


def _cut_into_sentences(text: str) -> Iterable[str]:
    start = 0
    for sentence in sentences(text.replace("\n", " ")):
        yield text[start : (start := start + len(sentence))]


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
