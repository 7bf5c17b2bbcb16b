"""A stretch of a sweep: exact, on several workers, or with topics drawn on a device."""

from typing import TYPE_CHECKING

import numpy as np

from athdp.forum.forum import Forum
from athdp.learning.posts import STEPS_AT_ONCE
from athdp.parallel.workers import sample_side_by_side
from streams.kernels.random import spawned

if TYPE_CHECKING:
    from athdp.dense.counts import DenseCounts

LARGEST_TABLE = 1 << 16
_SHORTEST_ROUND, LONGEST_ROUND = 1 << 20, 1 << 23  # steps between two exchanges of counts


def sweep_some(forum: Forum, most: int, dense: "DenseCounts | None") -> int:
    """Take up to so many steps, few enough to hold the lock for, and return their number.

    With `dense`, the tokens' topics are drawn on its device.
    """
    if not forum.status.posts:
        return most
    workers = forum.settings.workers
    if dense is None and workers == 1:
        forum.sweep(steps := min(most, STEPS_AT_ONCE), LARGEST_TABLE)
        return steps
    sweep = forum.steps_per_sweep()
    steps = min(most, LONGEST_ROUND, sweep if dense else max(sweep, min(4 * sweep, _SHORTEST_ROUND)))
    visits = forum.next_in_sweep(steps, LARGEST_TABLE)
    if dense:
        from athdp.dense.sample import draw_topics

        random = np.random.default_rng(spawned(forum.banquet.random, 1)[0])
        visits = visits._replace(draws=draw_topics(dense, visits.cursors["post"], random))
    sample_side_by_side(forum, visits, workers)
    return steps
