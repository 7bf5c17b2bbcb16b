"""Perplexity, for every model."""

import math

from streams.errors import BadValue

_LARGEST_EXPONENT = 700  # of a finite float


def perplexity(log_probability: float, tokens: int, lack: str = "messages is empty") -> float:
    """`lack` tells the caller why there are no tokens, if there are none."""
    if not tokens:
        raise BadValue(f"{lack}, so it has no perplexity")
    return math.exp(min(-log_probability / tokens, _LARGEST_EXPONENT))
