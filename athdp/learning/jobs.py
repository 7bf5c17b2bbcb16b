"""The sampler's work written out as a list of visits to posts, so that it can be divided."""

from typing import NamedTuple

import numpy as np

from athdp.kernels.banquet.schedule import plan_sweep
from athdp.kernels.banquet.state import CURSOR, Banquet
from streams.kernels.arrays import Array

NO_DRAWS = np.empty(0, np.int32)


class Jobs(NamedTuple):
    cursors: Array  # where each visit starts
    steps: Array  # how long it goes round and round its post. Work done is taken off
    largest_table: int
    draws: Array = NO_DRAWS  # topics drawn beforehand, by token

    def some(self, chosen: Array) -> "Jobs":
        return self._replace(cursors=self.cursors.take(chosen), steps=self.steps[chosen])


def next_in_sweep(banquet: Banquet, steps: int, largest_table: int) -> Jobs:
    """The next steps of the running sweep, which counts them as taken."""
    posts, tokens = int(banquet.status[0].posts), int(banquet.status[0].tokens)
    most = min(steps, (steps // (posts + tokens) + 2) * posts) if posts else 0
    cursors, lengths = np.empty(most, CURSOR), np.empty(most, np.int64)
    count = plan_sweep(banquet.nodes.cells, banquet.cursor, steps if posts else 0, cursors, lengths)
    return Jobs(cursors[:count], lengths[:count], largest_table)


def with_new_posts(sweep: Jobs, posts: Array, steps: Array) -> Jobs:
    """Visits to these posts, each followed by its share of the sweep."""
    cursors = np.zeros(len(posts), CURSOR)
    cursors["post"] = posts
    turns = [(np.cumsum(part) - part) / max(1, part.sum()) for part in (steps, sweep.steps)]
    both = sweep._replace(
        cursors=np.concatenate([cursors, sweep.cursors]).view(CURSOR), steps=np.append(steps, sweep.steps)
    )
    return both.some(np.argsort(np.concatenate(turns), kind="stable"))
