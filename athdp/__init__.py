"""The Author Tree-structured Hierarchical Dirichlet Process: a forum's topics, updated with each post."""

from athdp.model import ATHDP
from athdp.results import Assignment, Attribution, Clue, LearnedPost, Similarity, Stats, Subject, Theme, Topic
from athdp.simulation import Simulation
from athdp.themes.themes import Themes
from athdp.watch import Alert, Watcher
from imm import UNKNOWN

__all__ = [
    "ATHDP",
    "UNKNOWN",
    "Alert",
    "Assignment",
    "Attribution",
    "Clue",
    "LearnedPost",
    "Similarity",
    "Simulation",
    "Stats",
    "Subject",
    "Theme",
    "Themes",
    "Topic",
    "Watcher",
]
