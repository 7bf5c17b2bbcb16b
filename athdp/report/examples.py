"""Choosing the posts that show a topic, an author or a section best."""

from athdp.report.counts import Counts
from athdp.themes.tally import ranked
from athdp.themes.themes import SHORT_POST
from streams.kernels.arrays import Array

_FOR_A_NAME = 3  # the most that an author or a section adds


def examples_of_topics(counts: Counts, most: int) -> list[list[int]]:
    """For each topic, its cells of `by_topic`, the best first."""
    return _best(counts, counts.by_topic.cells.columns, len(counts.topics), most)


def posts_of_names(counts: Counts, most: int) -> set[int]:
    """A few posts by each author, and from each section."""
    posts, most = counts.by_topic.cells.rows, min(most, _FOR_A_NAME)
    by_author = _best(counts, counts.author_of[posts], len(counts.authors), most)
    by_section = _best(counts, counts.section_of[posts], len(counts.sections), most)
    return {int(posts[cell]) for cells in by_author + by_section for cell in cells}


def _best(counts: Counts, groups: Array, count: int, most: int) -> list[list[int]]:
    """A post scores by its different words in a topic, for its length. Copies go, and filler comes last."""
    posts, topics, _ = counts.by_topic.cells
    scores = counts.variety / (counts.lengths[posts] + SHORT_POST) - counts.is_filler[topics]
    best = []
    for cells in ranked(groups, scores, count):
        chosen: dict[frozenset[object], int] = {}
        for cell in cells:
            if len(chosen) == most:
                break
            chosen.setdefault(frozenset(counts.posts[posts[cell]].tokens), int(cell))
        best.append(list(chosen.values()))
    return best
