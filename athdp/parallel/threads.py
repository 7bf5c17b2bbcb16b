"""A round of sampling on several threads. Before and after it the forum is an ordinary one.

Each thread moves the tokens of its own documents, in place, against a private copy of the counts. It sees the
others' tokens as they were when the round began.
"""

from contextlib import suppress
from functools import partial

import numpy as np

from athdp.forum import memory
from athdp.forum.forum import Forum
from athdp.kernels.banquet.schedule import TABLES_A_STEP, advance
from athdp.kernels.banquet.state import Banquet
from athdp.kernels.shards import divide as kernels
from athdp.learning.jobs import Jobs
from athdp.parallel.deltas import changes_between, topic_news, with_changes, with_rows_grown, with_topic_news
from streams.kernels.arrays import Array
from streams.kernels.pool import pool_top, pool_with_room, take_back
from streams.kernels.random import spawned
from streams.runtime.interrupts import Uninterrupted
from streams.runtime.threads import side_by_side

_FEWEST_STEPS = 1 << 12  # that are worth a thread
_STEPS_A_VISIT, _LEVELS_A_STEP = 10, 10  # fixed costs, in those units
_COPIES_A_STEP = 8  # a thread that copies more tokens' counts than this for each of its steps gains nothing


def work_side_by_side(forum: Forum, jobs: Jobs, workers: int) -> None:
    """Do the jobs on as many of the workers as they are worth."""
    worth = max(_FEWEST_STEPS, int(forum.status.tokens) // (_COPIES_A_STEP * workers))
    if (count := min(workers, int(jobs.steps.sum()) // worth)) < 2:
        forum.work(jobs)
        return
    with Uninterrupted():
        unfinished = Round(forum, jobs, count).run()
        for rest in unfinished:
            forum.work(rest)


def _costs(banquet: Banquet, jobs: Jobs) -> Array:
    """A step takes longer in a deep post, and each visit begins by laying the path."""
    depths = banquet.nodes.cells["depth"][jobs.cursors["post"]]
    return np.asarray((jobs.steps + _STEPS_A_VISIT) * (depths + _LEVELS_A_STEP))


class Shard:
    def __init__(self, whole: Banquet, jobs: Jobs, owners: Array, number: int) -> None:
        self.banquet = memory.private_copy(whole)
        self.jobs = jobs.some(np.flatnonzero(owners[jobs.cursors["post"]] == number))
        self.twins = np.zeros(len(whole.tables.cells), np.int32)

    def sample(self) -> None:
        """Stop early if tables or memory run out. What is left of the jobs is done after the round."""
        cursors, steps, largest_table, draws = self.jobs
        with suppress(MemoryError):
            while not advance(self.banquet, cursors, steps, False, largest_table, draws):
                if self.banquet.status[0].free_tables < TABLES_A_STEP:
                    break
                self.banquet = memory.with_room_in_rows(self.banquet)


class Round:
    """Making one takes the memory and changes nothing. It must then be run."""

    def __init__(self, forum: Forum, jobs: Jobs, count: int) -> None:
        whole, nodes = forum.banquet, pool_top(forum.banquet.nodes)
        self.forum, self.owners = forum, np.full(nodes, kernels.NOBODY, np.int32)
        kernels.deal_nodes(
            whole, jobs.cursors, _costs(whole, jobs), count, np.zeros(nodes, np.int64), self.owners
        )
        self.shared = np.flatnonzero(self.owners == kernels.SHARED)
        self.shared_tables = self._tables_shared(whole)

        # A token that is seated for the first time opens a table or two. Later moves close about as many.
        steps, unseated = int(jobs.steps.sum()), int(forum.status.tokens - whole.topic_tokens.sum())
        self.loan = len(self.shared_tables) + 8 * TABLES_A_STEP + (3 * unseated + steps // 32) // count
        forum.banquet = memory.with_topics(whole, int(forum.status.width) + count)
        forum.banquet = memory.with_block(forum.banquet, jobs.largest_table)
        forum.banquet = whole = memory.with_free_tables(forum.banquet, count * self.loan)
        self.shards = side_by_side(partial(Shard, whole, jobs, self.owners), range(count))
        self._reserve = np.empty(2 * count * whole.dishes.cells.nbytes, np.uint8)  # the join must not fail

    def run(self) -> list[Jobs]:
        """Return what was left undone."""
        self._lend()
        changes = side_by_side(self._work, self.shards)
        self.forum.banquet = self._joined(changes)
        return [shard.jobs for shard in self.shards if shard.jobs.steps.any()]

    def _lend(self) -> None:
        whole, count = self.forum.banquet, len(self.shards)
        seeds = spawned(whole.random, count)
        for number, shard in enumerate(self.shards):
            status, shard.banquet.random[:] = shard.banquet.status[0], seeds[number]
            status.shard, status.shards, status.free_tables = number, count, self.loan
            kernels.lend_tables(whole.tables, shard.banquet.tables, self.loan)

    def _work(self, shard: Shard) -> tuple[Array, ...]:
        """Return the changes to words and authors. The first shard has none: the forum adopts its counts."""
        old, shard.banquet = self.forum.banquet, with_topic_news(shard.banquet, [])
        kernels.detach(shard.banquet, self.owners, self.shared, shard.twins)
        shard.sample()
        self._reserve, new = self._reserve[:0].copy(), shard.banquet
        if shard is self.shards[0]:
            return ()
        pairs = (old.words, new.words), (old.authors, new.authors)
        return tuple(
            changes_between(old.dishes.cells, before, new.dishes.cells, after) for before, after in pairs
        )

    def _joined(self, changes: list[tuple[Array, ...]]) -> Banquet:
        old, parts = self.forum.banquet, [shard.banquet for shard in self.shards]
        seated = np.concatenate(list(map(self._tables_shared, parts)))
        whole, status = parts[0]._replace(tables=old.tables, random=old.random), parts[0].status[0]
        kernels.release_tables(old.tables, self.shared_tables)
        for part in parts:
            take_back(old.tables, part.tables)
        opened = sum(self.loan - int(part.status[0].free_tables) for part in parts)
        status.free_tables = old.status[0].free_tables + len(self.shared_tables) - opened
        status.shards = 1

        for number, (words, authors) in enumerate(changes[1:], 1):
            whole = with_changes(with_changes(whole, whole.words, words), whole.authors, authors)
            owned = np.flatnonzero(self.owners == number)
            whole = with_rows_grown(whole, partial(kernels.copy_menus, parts[number]), owned)
        whole = with_topic_news(whole, [topic_news(old.topic_tokens, part) for part in parts[1:]])
        cells = 4 * min(len(seated), len(self.shared) * int(status.width))
        whole = whole._replace(dishes=pool_with_room(whole.dishes, cells))
        kernels.attach(whole, self.shared, seated)
        return whole

    def _tables_shared(self, banquet: Banquet) -> Array:
        tables = np.empty(int(banquet.nodes.cells["customers"][self.shared].sum()), np.int32)
        return tables[: kernels.list_tables(banquet, self.shared, tables)]
