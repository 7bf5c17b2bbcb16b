"""A round of sampling on several workers. Before and after it the forum is an ordinary one.

Each worker moves the tokens of its own documents, in place, against a private copy of the counts. It sees the
others' tokens as they were when the round began.
"""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from athdp.forum import allocation
from athdp.forum.forum import Forum
from athdp.kernels.banquet.capacity import TABLES_PER_STEP
from athdp.kernels.banquet.schedule import Visits, advance
from athdp.kernels.banquet.state import Banquet
from athdp.kernels.shards import divide
from athdp.parallel.deltas import (
    changes_between,
    topic_delta,
    with_changes,
    with_rows_grown,
    with_topic_deltas,
)
from streams.kernels.arrays import Array
from streams.kernels.pool import pool_top, pool_with_room, take_back
from streams.kernels.random import spawned
from streams.runtime.interrupts import Uninterrupted
from streams.runtime.threads import side_by_side

_FEWEST_STEPS = 1 << 12  # that are worth a worker
_STEPS_A_VISIT, _LEVELS_A_STEP = 10, 10  # the fixed cost of a visit in steps, and of a step in levels
_COPIES_A_STEP = 8  # a worker that copies more tokens' counts than this for each of its steps gains nothing


def sample_side_by_side(forum: Forum, visits: Visits, workers: int) -> None:
    """Do the visits on as many of the workers as they are worth."""
    worth = max(_FEWEST_STEPS, int(forum.status.tokens) // (_COPIES_A_STEP * workers))
    if (count := min(workers, int(visits.steps.sum()) // worth)) < 2:
        forum.sample(visits)
        return
    with Uninterrupted():
        unfinished = Round(forum, visits, count).run()
        for rest in unfinished:
            forum.sample(rest)


def _costs(banquet: Banquet, visits: Visits) -> Array:
    """A step takes longer in a deep post, and each visit begins by laying the path."""
    depths = banquet.nodes.cells["depth"][visits.cursors["post"]]
    return np.asarray((visits.steps + _STEPS_A_VISIT) * (depths + _LEVELS_A_STEP))


class _Changes(NamedTuple):
    words: Array
    authors: Array


class _Shard:
    """One worker's part of a round: its visits, and its own copy of the counts.

    It shares the forum's tokens and tables, but writes only to those of the nodes that it owns.
    """

    def __init__(self, whole: Banquet, visits: Visits, owners: Array, number: int) -> None:
        self.banquet = allocation.private_copy(whole)
        self.visits = visits.subset(np.flatnonzero(owners[visits.cursors["post"]] == number))
        self.twins = np.zeros(len(whole.tables.cells), np.int32)

    def sample(self) -> None:
        """Stop early if tables or memory run out. What is left of the visits is done after the round."""
        with suppress(MemoryError):
            while not advance(self.banquet, self.visits):
                if self.banquet.status[0].free_tables < TABLES_PER_STEP:
                    break
                self.banquet = allocation.with_room_in_rows(self.banquet)


class Round:
    """Owns the shards of one round, and all the memory that joining them will take.

    Making one may raise MemoryError, and changes no count. It must then be run, before anything else touches
    the forum. The same forum, visits and number of shards give the same result, whatever the timing.
    """

    def __init__(self, forum: Forum, visits: Visits, count: int) -> None:
        whole, nodes = forum.banquet, pool_top(forum.banquet.nodes)
        self.forum, self.owners = forum, np.full(nodes, divide.UNOWNED, np.int32)
        divide.deal_nodes(
            whole, visits.cursors, _costs(whole, visits), count, np.zeros(nodes, np.int64), self.owners
        )
        self.shared = np.flatnonzero(self.owners == divide.SHARED)
        self.shared_tables = self._tables_shared(whole)

        # A token that is seated for the first time opens a table or two. Later moves close about as many.
        steps, unseated = int(visits.steps.sum()), int(forum.status.tokens - whole.topic_tokens.sum())
        self.loan = len(self.shared_tables) + 8 * TABLES_PER_STEP + (3 * unseated + steps // 32) // count
        forum.adopt(allocation.with_topics(whole, int(forum.status.width) + count))
        forum.adopt(allocation.with_room_for_subtree(forum.banquet, visits.largest_table))
        forum.adopt(whole := allocation.with_free_tables(forum.banquet, count * self.loan))
        self.shards = side_by_side(partial(_Shard, whole, visits, self.owners), range(count))
        self._reserve = np.empty(2 * count * whole.dishes.cells.nbytes, np.uint8)  # freed for the join to use

    def run(self) -> list[Visits]:
        """Return what was left undone."""
        self._lend()
        changes = side_by_side(self._work, self.shards)
        self.forum.adopt(self._joined(changes))
        return [shard.visits for shard in self.shards if shard.visits.steps.any()]

    def _lend(self) -> None:
        """Give each shard a random state, and a `loan` of free tables."""
        whole, count = self.forum.banquet, len(self.shards)
        seeds = spawned(whole.random, count)
        for number, shard in enumerate(self.shards):
            status, shard.banquet.random[:] = shard.banquet.status[0], seeds[number]
            status.shard, status.shards, status.free_tables = number, count, self.loan
            divide.lend_tables(whole.tables, shard.banquet.tables, self.loan)

    def _work(self, shard: _Shard) -> _Changes | None:
        """The first shard returns no changes: the others' are added to its counts, which the forum adopts."""
        old, shard.banquet = self.forum.banquet, with_topic_deltas(shard.banquet, [])
        divide.detach(shard.banquet, self.owners, self.shared, shard.twins)
        shard.sample()
        self._reserve, new = self._reserve[:0].copy(), shard.banquet
        if shard is self.shards[0]:
            return None
        return _Changes(
            changes_between(old.dishes.cells, old.words, new.dishes.cells, new.words),
            changes_between(old.dishes.cells, old.authors, new.dishes.cells, new.authors),
        )

    def _joined(self, changes: list[_Changes | None]) -> Banquet:
        old, parts = self.forum.banquet, [shard.banquet for shard in self.shards]
        seated = np.concatenate(list(map(self._tables_shared, parts)))
        whole, status = parts[0]._replace(tables=old.tables, random=old.random), parts[0].status[0]
        divide.release_tables(old.tables, self.shared_tables)
        for part in parts:
            take_back(old.tables, part.tables)
        opened = sum(self.loan - int(part.status[0].free_tables) for part in parts)
        status.free_tables = old.status[0].free_tables + len(self.shared_tables) - opened
        status.shards = 1

        for number, (words, authors) in enumerate(filter(None, changes), 1):
            whole = with_changes(with_changes(whole, whole.words, words), whole.authors, authors)
            owned = np.flatnonzero(self.owners == number)
            whole = with_rows_grown(whole, partial(divide.copy_menus, parts[number]), owned)
        whole = with_topic_deltas(whole, [topic_delta(old.topic_tokens, part) for part in parts[1:]])
        cells = 4 * min(len(seated), len(self.shared) * int(status.width))
        whole = whole._replace(dishes=pool_with_room(whole.dishes, cells))
        divide.attach(whole, self.shared, seated)
        return whole

    def _tables_shared(self, banquet: Banquet) -> Array:
        tables = np.empty(int(banquet.nodes.cells["customers"][self.shared].sum()), np.int32)
        return tables[: divide.list_tables(banquet, self.shared, tables)]
