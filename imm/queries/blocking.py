"""What must not be written: tokens, which are never drawn, and phrases, which are looked for in a draft."""

import unicodedata
from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import regex

from streams import checks
from streams.errors import BadValue
from streams.text.tokenizers import Tokenizer
from streams.text.words import UNSPACED

_LETTER = rf"[\w--[{UNSPACED}]]"


class Blocked:
    """The checked `blocked` argument. With `whole_tokens`, no phrase is looked for inside a token."""

    def __init__(self, blocked: Iterable[Any], tokenizer: Tokenizer, whole_tokens: bool) -> None:
        self.tokens: list[Any] = []
        self._phrases: list[tuple[Any, ...] | str] = []
        self._tokenizer = tokenizer
        self._letter = r"\S" if whole_tokens and tokenizer.name == "whitespace" else _LETTER
        for each in checks.plural("blocked", blocked):
            if isinstance(each, str):
                if not each:
                    raise BadValue("blocked holds an empty token")
                tokenizer.pack(each, "blocked")
                self._phrases.append(each)
                self.tokens += () if tokenizer.size else (each, each.lower(), each.upper(), each.capitalize())
            elif isinstance(each, Sequence) or (isinstance(each, np.ndarray) and each.ndim):
                self._phrases.append(tuple(tokenizer.tokens(tokenizer.pack(each, "blocked"))))
            else:
                self.tokens.append(each)
        tokenizer.pack(self.tokens, "blocked")
        sizes = (len(each) * (3 if isinstance(each, str) else 16) for each in self._phrases)
        self._reach = 16 + max(sizes, default=0)  # characters before a text in which a phrase may begin

    @property
    def has_phrases(self) -> bool:
        return bool(self._phrases)

    def ends(self, before: list[Any], token: Any) -> bool:
        """Whether the token is blocked, or ends a blocked phrase after the tokens `before`."""
        if token in self.tokens:
            return True
        text = self._tokenizer.continuation("", before[-self._reach :])
        return self.is_in(text, self._tokenizer.continuation(text, [token]))

    def is_in(self, before: Any, piece: Any) -> bool:
        """Whether a blocked phrase ends in a piece of text, or of ids, that is to follow `before`."""
        return self.has_phrases and self.first_in(before[-self._reach :], [piece], None) is not None

    def first_in(self, before: str | list[int], pieces: list[Any], limit: int | None) -> int | None:
        """The piece in which the first phrase begins, looking only at `limit` characters of them.

        `before` is the prompt's text, or its ids if the pieces are not text. A phrase may begin there.
        """
        is_text = isinstance(before, str)
        if not isinstance(before, str):
            before, pieces = _numerals(before), list(map(_numerals, pieces))
        pattern = _pattern(self._tokenizer, tuple(self._phrases), is_text, self._letter)
        for match in pattern.finditer(before + "".join(pieces)[:limit], overlapped=True):
            if match.end() > len(before):
                return bisect(list(accumulate(map(len, pieces))), match.start() - len(before))
        return None


def blocked_of(blocked: Iterable[Any], tokenizer: Tokenizer) -> Blocked | None:
    """For suggestions. An application sends the same list with every key press, so it is checked once."""
    items = tuple(checks.plural("blocked", blocked))
    if not items:
        return None
    return (_blocked_texts if {*map(type, items)} == {str} else Blocked)(items, tokenizer, False)


_blocked_texts = lru_cache(8)(Blocked)


def _numerals(ids: Iterable[int]) -> str:
    return "".join(f" {id}" for id in ids)


@lru_cache(8)
def _pattern(
    tokenizer: Tokenizer, phrases: tuple[Any, ...], is_text: bool, letter: str
) -> regex.Pattern[str]:
    if is_text:
        texts = (it if isinstance(it, str) else tokenizer.continuation("", list(it)) for it in phrases)
    else:
        texts = (_numerals(tokenizer.pack(it).tolist()) for it in phrases)
    forms = {unicodedata.normalize(form, text) for text in texts if text.strip() for form in ("NFC", "NFD")}
    longest_first = sorted(forms, key=len, reverse=True)
    choices = "|".join(r"\s+".join(map(regex.escape, text.split())) for text in longest_first)
    choices = regex.sub("['’]", "['’]", choices)
    edge = f"(?:(?<!{letter})|(?!{letter}))"  # anywhere but inside a word
    return regex.compile(f"{edge}(?:{choices or '(?!)'}){edge}", regex.V1 | regex.IGNORECASE)
