"""The Author Tree-structured Hierarchical Dirichlet Process: a forum's topics, updated with each post."""

from typing import TYPE_CHECKING

from athdp.results import Assignment, Attribution, Clue, LearnedPost, Similarity, Stats, Subject, Theme, Topic
from imm import UNKNOWN
from streams.runtime.lazy import lazy_names

if TYPE_CHECKING:
    from athdp.model import ATHDP
    from athdp.simulation import Simulation
    from athdp.themes.themes import Themes
    from athdp.watch import Alert, Watcher
else:
    __getattr__ = lazy_names(
        __name__,
        {"model": "ATHDP", "simulation": "Simulation", "themes.themes": "Themes", "watch": "Alert Watcher"},
    )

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
