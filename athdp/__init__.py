"""The Author Tree-structured Hierarchical Dirichlet Process: a forum's topics, updated with each post."""

from athdp.model import ATHDP
from athdp.results import Attribution, Clue, LearnedPost, Similarity, Stats, Topic
from athdp.simulation import Simulation
from imm import UNKNOWN

__all__ = [
    "ATHDP",
    "UNKNOWN",
    "Attribution",
    "Clue",
    "LearnedPost",
    "Similarity",
    "Simulation",
    "Stats",
    "Topic",
]
