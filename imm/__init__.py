"""The Infinite Markov Model: a Bayesian ∞-gram language model that learns, and unlearns, as text arrives."""

from typing import TYPE_CHECKING

from imm.results import END, UNKNOWN, Completion, Copy, Explanation, Match, Phrase, Prediction, Score, Stats
from streams.runtime.lazy import lazy_names

if TYPE_CHECKING:
    from imm.learning.writer import Writer
    from imm.model import InfiniteMarkovModel
    from imm.queries.cursor import Cursor
else:
    __getattr__ = lazy_names(
        __name__, {"learning.writer": "Writer", "model": "InfiniteMarkovModel", "queries.cursor": "Cursor"}
    )

__all__ = [
    "END",
    "UNKNOWN",
    "Completion",
    "Copy",
    "Cursor",
    "Explanation",
    "InfiniteMarkovModel",
    "Match",
    "Phrase",
    "Prediction",
    "Score",
    "Stats",
    "Writer",
]
