"""From stretches of a text's tokens to stretches of its characters."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

Span: TypeAlias = tuple[int, int]  # a start and a stop


def joined(each: Sequence[Span], stretches: list[Span]) -> list[Span]:
    """Given the span of each token."""
    return [(each[start][0], each[stop - 1][1]) for start, stop in stretches]


def of_strings(text: str, tokens: list[str]) -> list[Span]:
    """The span of each token, which stands in the text as it is, or in another case."""
    spans, stop = [], 0
    for token in tokens:
        start = text.find(token, stop)
        if start < 0 or text[stop:start].strip():
            found = re.compile(re.escape(token), re.IGNORECASE).search(text, stop)
            start, stop = found.span() if found else (stop, stop)
        else:
            stop = start + len(token)
        spans.append((start, stop))
    return spans


def of_bytes(utf8: list[int], stretches: list[Span]) -> list[Span]:
    """A stretch that holds a part of a character gets all of it."""
    begun = np.cumsum(np.array(utf8) >> 6 != 2)  # the characters that have begun, at each byte
    return [(int(begun[start]) - 1, int(begun[stop - 1])) for start, stop in stretches]


def by_decoding(
    text: str, tokens: list[Any], stretches: list[Span], decode: Callable[[list[Any]], str]
) -> list[Span]:
    """For a tokenizer that tells no offsets. White space is not counted, as decoding often changes it."""
    shown, whole = [found.start() for found in re.finditer(r"\S", text)], "".join(decode(tokens).split())

    def shown_before(token: int) -> int:
        head = "".join(decode(tokens[:token]).split())
        is_cut = not whole.startswith(head)  # within a character, which then decodes to another
        return min(len(head) - is_cut, len(shown))

    spans = []
    for start, stop in stretches:
        first, last = shown_before(start), shown_before(stop)
        end = shown[last - 1] + 1 if last else 0
        spans.append((shown[first] if first < last else end, end))
    return spans
