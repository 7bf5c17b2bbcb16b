"""The options of generation, checked once for every sampler."""

import os
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np

from imm.kernels.generate.sample import OPTIONS
from imm.queries.blocking import Blocked
from streams import checks
from streams.errors import BadType, BadValue
from streams.kernels.arrays import Array
from streams.kernels.batch import Batch
from streams.kernels.lexicon import Lexicon
from streams.text.tokenizers import Tokenizer
from streams.text.vocabulary import words_of

_MOST_TOKENS = 10**7
_NO_WORDS = np.empty(0, np.int32)


class Origin(TypedDict, total=False):
    """The keywords that say who writes a message, and where."""

    author: str | None
    section: str | None
    thread: str | None


class Asking(Origin, total=False):
    """The keywords of `predict`."""

    blocked: Collection[Any]


class Keywords(Asking, total=False):
    """The keywords of generation."""

    stop: str | Collection[str] | None
    min_tokens: int
    max_copy: int | None
    max_chars: int | None
    smoothed: bool


class SamplingOptions(NamedTuple):
    """Made by `sampling_options`. `top_k` and `max_copy` are 0 when unused."""

    seed: int
    max_tokens: int
    temperature: float
    top_k: int
    top_p: float
    stops: tuple[str, ...]
    min_tokens: int
    blocked: Blocked | None
    barred: Batch | None  # the tokens that are never drawn
    max_copy: int
    max_chars: int | None
    smoothed: bool
    finishes_word: bool = True  # if the prompt stops inside one

    def for_kernel(self) -> Array:
        """A new OPTIONS record, in which the smoothed sampler counts `min_tokens` down."""
        return np.array([(self.temperature, self.top_k, self.top_p, self.min_tokens, self.max_copy)], OPTIONS)

    def blocked_words(self, lexicon: Lexicon) -> Array:
        return _NO_WORDS if self.barred is None else words_of(lexicon, self.barred)

    def blocking(self, tokens: list[Any], tokenizer: Tokenizer) -> Self:
        """The same options, with these tokens barred besides the blocked ones."""
        tokens = [*tokens, *(self.blocked.tokens if self.blocked else ())]
        return self._replace(barred=tokenizer.batch([tokenizer.pack(tokens)]))


def sampling_options(
    tokenizer: Tokenizer, max_tokens: Any, temperature: Any, top_k: Any, top_p: Any, seed: Any, more: Keywords
) -> SamplingOptions:
    max_tokens = checks.integer("max_tokens", max_tokens, 0, _MOST_TOKENS)
    temperature = checks.number("temperature", temperature, 0)
    top_k = 0 if top_k is None else checks.integer("top_k", top_k, 1)
    if temperature < 1e-6:
        temperature, top_k = 1.0, 1
    smoothed = "smoothed" in more and checks.flag("smoothed", more["smoothed"])
    options = SamplingOptions(
        int.from_bytes(os.urandom(8)) if seed is None else checks.integer("seed", seed, 0, 2**64 - 1),
        max_tokens,
        temperature,
        top_k,
        1.0 if top_p is None else checks.number("top_p", top_p, 1e-12, 1),
        () if more.get("stop") is None else _stop_strings(more["stop"]),
        checks.integer("min_tokens", more["min_tokens"], 0, max_tokens) if "min_tokens" in more else 0,
        Blocked(more["blocked"], tokenizer, smoothed) if "blocked" in more else None,
        None,
        0 if more.get("max_copy") is None else checks.integer("max_copy", more["max_copy"], 1, 1000),
        None if more.get("max_chars") is None else checks.integer("max_chars", more["max_chars"], 1),
        smoothed,
    )
    return options.blocking([], tokenizer) if options.blocked else options


def check_keywords(caller: str, given: Iterable[str], allowed: Collection[str]) -> None:
    for name in given:
        if name not in allowed:
            raise BadType(f"{caller}() got an unexpected keyword {name!r}")


def _stop_strings(stop: Any) -> tuple[str, ...]:
    stops = (stop,) if isinstance(stop, str) else tuple(checks.plural("stop", stop))
    if not all(isinstance(text, str) and text for text in stops):
        raise BadValue("stop must be one string or several, none of them empty")
    return stops
