"""What must not be written: tokens, which are never drawn, and phrases, which are looked for in a draft."""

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

    @property
    def has_phrases(self) -> bool:
        return bool(self._phrases)

    def ends(self, before: list[Any], token: Any) -> bool:
        """Whether the token is blocked, or ends a blocked phrase after the tokens `before`."""
        if token in self.tokens:
            return True
        text = self._tokenizer.continuation("", before)
        piece = self._tokenizer.continuation(text, [token])
        return self.has_phrases and self.first_in(text, [piece], None) is not None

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
    longest_first = sorted(filter(str.strip, texts), key=len, reverse=True)
    choices = "|".join(r"\s+".join(map(regex.escape, text.split())) for text in longest_first)
    edge = f"(?:(?<!{letter})|(?!{letter}))"  # anywhere but inside a word
    return regex.compile(f"{edge}(?:{choices or '(?!)'}){edge}", regex.V1 | regex.IGNORECASE)
