"""Deltas: how a copy of the counts has changed, and bringing another copy up to date with that."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from athdp.forum import allocation
from athdp.kernels.banquet.state import Banquet
from athdp.kernels.shards.deltas import CHANGE, add_changes, list_changes, settle_topics
from streams.kernels.arrays import Array
from streams.kernels.pool import pool_room, pool_with_room


class TopicDelta(NamedTuple):
    """The arrays are indexed by slot."""

    tokens: Array  # gained or lost
    ids: Array
    made: int  # no id is larger


def changes_between(old_cells: Array, old_rows: Array, cells: Array, rows: Array) -> Array:
    """A CHANGE for each count that differs between two versions of some rows, each with its pool's cells."""
    changes = np.empty(int(old_rows["length"].sum() + rows["length"].sum()), CHANGE)
    return changes[: list_changes(old_cells, old_rows, cells, rows, changes)]


def topic_delta(old_tokens: Array, banquet: Banquet) -> TopicDelta:
    tokens, ids = banquet.topic_tokens.copy(), banquet.topic_ids.copy()
    tokens[: len(old_tokens)] -= old_tokens
    return TopicDelta(tokens, ids, max(int(banquet.status[0].topics_made), int(ids.max())))


def with_changes(banquet: Banquet, rows: Array, changes: Array) -> Banquet:
    """Apply changes to `rows`, which are the banquet's words, authors or menus."""
    return with_rows_grown(banquet, lambda grown, rest: add_changes(grown.dishes, rows, rest), changes)


def with_rows_grown(banquet: Banquet, write: Callable[[Banquet, Array], int], items: Array) -> Banquet:
    """Call a kernel that says how many items it had room for, until it has had room for all."""
    while len(items := items[write(banquet, items) :]):
        banquet = banquet._replace(
            dishes=pool_with_room(banquet.dishes, 2 * pool_room(banquet.dishes) + 1024)
        )
    return banquet


def with_topic_deltas(banquet: Banquet, deltas: list[TopicDelta]) -> Banquet:
    """Add other shards' deltas. A slot that was emptied and filled again takes the newer id."""
    status = banquet.status[0]
    used = [banquet.topic_ids, *(part.ids for part in deltas), *(part.tokens for part in deltas)]
    width = max(int(np.flatnonzero(array).max(initial=0)) for array in used) + 1
    banquet = allocation.with_topics(banquet, width + int(status.shards))
    status.topics_made = max([status.topics_made, banquet.topic_ids.max(), *(part.made for part in deltas)])
    for tokens, ids, _ in deltas:
        known = slice(min(width, len(ids)))
        banquet.topic_tokens[known] += tokens[known]
        banquet.topic_ids[known] = np.maximum(banquet.topic_ids[known], ids[known])
    settle_topics(banquet)
    return banquet
