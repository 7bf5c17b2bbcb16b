"""Scoring a text stretch by stretch, to see how the model does along it."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from imm.model import InfiniteMarkovModel
from streams.errors import BadValue
from streams.kernels.arrays import Array

_STRETCHES = 60


class Curve(NamedTuple):
    tokens: Array  # of each stretch
    losses: Array  # of each stretch: minus its log-probability
    orders: Array  # orders[n - 1] is the expected share of the tokens at Markov order n

    @property
    def perplexity(self) -> float:
        return math.exp(self.losses.sum() / self.tokens.sum())


def trace(lm: InfiniteMarkovModel, messages: Sequence[str], learn: bool) -> Curve:
    """With `learn`, a stretch's orders are those just before it is learned."""
    if not messages:
        raise BadValue("messages is empty, so it has no perplexity")
    tokens, losses, orders = [], [], [0.0]
    for stretch in _stretches(messages):
        count = 0
        for message in stretch:
            for explanation in lm.explain(message):
                count += 1
                orders += [0.0] * (len(explanation.orders) - len(orders))
                for depth, share in enumerate(explanation.orders):
                    orders[depth] += share
        tokens.append(count)
        losses.append(count * math.log(lm.perplexity(stretch, learn)))
    return Curve(np.array(tokens), np.array(losses), np.array(orders) / sum(tokens))


def _stretches(messages: Sequence[str]) -> Iterator[Sequence[str]]:
    """Runs of whole messages, with about as many characters each."""
    ends = np.cumsum([len(message) + 1 for message in messages])
    cuts = np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], _STRETCHES + 1)[1:]) + 1).tolist()
    return (messages[start:end] for start, end in zip([0, *cuts], cuts, strict=False))
