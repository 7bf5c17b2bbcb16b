"""Telling the line breaks that a page's width forced from those that the writer meant."""

import re
from itertools import pairwise
from unicodedata import east_asian_width

import regex

from streams.text.words import UNSPACED

BLANK_LINE = re.compile(r"\n[^\S\n]*+\n")
NARROWEST, WIDEST = 40, 132  # columns of a page
_FULL = 0.75  # of the width; people wrap less evenly than programs
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,2}[.)])\s")
_SENTENCE_END = re.compile(r"[.!?:…。！？।؟]\W*$")
_UNSPACED_WRAP = regex.compile(rf"\S[-—]\n|[{UNSPACED}、。，]\n[{UNSPACED}]")


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(it) in "WF") for it in text)


def _is_full(line: str, following: str, width: int) -> bool:
    """Whether the next word would hardly have fitted."""
    word = "".join(following.split(None, 1)[:1])[:20]
    return _width(line.rstrip()) + 1 + len(word) >= max(_FULL * width, NARROWEST)


def wraps(lines: list[str]) -> list[bool]:
    """For each break in a block, whether it is a wrap. Verse, lists and short lines have none."""
    if all(len(line.split()) < 2 for line in lines):  # there is no layout to keep
        return [True] * (len(lines) - 1)
    if len(lines) > 3 and all(line.lstrip(" \t\"'“‘(")[:1].isupper() for line in lines):
        return [False] * (len(lines) - 1)
    width = sorted(map(_width, lines))[len(lines) * 3 // 4]  # one long address does not set it
    return [_is_full(line, after, width) and not _LIST_ITEM.match(after) for line, after in pairwise(lines)]


def unwrapped(line: str, following: str) -> str:
    """What the following line adds. It needs no space after "good-", or in a script that has none."""
    following = following.strip()
    return " " * (not _UNSPACED_WRAP.search(f"{line.rstrip()[-2:]}\n{following[:1]}")) + following


def is_hard_wrapped(text: str) -> bool:
    """Whether it has blocks between blank lines, whose lines fill one width and break in mid-sentence."""
    blocks = [block.strip("\n").split("\n") for block in BLANK_LINE.split(text) if block.strip()]
    breaks, long = [pair for block in blocks for pair in pairwise(block)], [it for it in blocks if it[1:]]
    if len(long) < 2 or not len(blocks) / 4 <= len(breaks) <= 50 * len(blocks):
        return False
    width = sorted(_width(line) for line, _ in breaks)[len(breaks) * 9 // 10]
    full = [(line, after.lstrip()[:1]) for line, after in breaks if _is_full(line, after, width)]
    broken = sum(it.isalpha() and not (it.isupper() or _SENTENCE_END.search(line[-9:])) for line, it in full)
    ended = sum(bool(_SENTENCE_END.search(block[-1].rstrip()[-9:])) for block in long)
    return width <= WIDEST and min(len(full) / 0.7, broken / 0.35) >= len(breaks) and 2 * ended >= len(long)
