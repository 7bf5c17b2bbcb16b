"""The Infinite Markov Model: a Bayesian ∞-gram language model that learns, and unlearns, as text arrives."""

from imm.learning.writer import Writer
from imm.model import InfiniteMarkovModel
from imm.queries.cursor import Cursor
from imm.results import END, UNKNOWN, Completion, Copy, Explanation, Match, Phrase, Prediction, Score, Stats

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
