"""A stretch of a sweep: exact, on several threads, or with topics drawn on a device."""

from typing import TYPE_CHECKING

from athdp.forum.forum import Forum
from athdp.learning.jobs import next_in_sweep
from athdp.learning.posts import STEPS_AT_ONCE
from athdp.parallel.threads import work_side_by_side

if TYPE_CHECKING:
    from athdp.dense.counts import Rows

LARGEST_TABLE = 1 << 16
_SHORTEST_ROUND, LONGEST_ROUND = 1 << 20, 1 << 23  # steps between two exchanges of counts


def sweep_some(forum: Forum, most: int, workers: int, rows: "Rows | None") -> int:
    """Take up to so many steps, few enough to hold the lock for, and return their number."""
    if not forum.status.posts:
        return most
    if rows is None and workers == 1:
        forum.sweep(steps := min(most, STEPS_AT_ONCE), LARGEST_TABLE)
        return steps
    sweep = forum.steps_a_sweep()
    steps = min(most, LONGEST_ROUND, sweep if rows else max(sweep, min(4 * sweep, _SHORTEST_ROUND)))
    jobs = next_in_sweep(forum.banquet, steps, LARGEST_TABLE)
    if rows:
        from athdp.dense.sample import draw_topics

        jobs = jobs._replace(draws=draw_topics(rows, jobs.cursors["post"]))
        forum.version += 1  # the device has just seen the counts that are about to change
    work_side_by_side(forum, jobs, workers)
    return steps
