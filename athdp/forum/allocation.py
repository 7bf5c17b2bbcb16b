"""Allocating a banquet's arrays, and growing them between kernel calls.

A `with_` function returns a banquet to use in place of the one that it was given.
"""

from typing import Any

import numpy as np

from athdp.kernels.banquet.capacity import TABLES_PER_STEP, cells_per_step, slots_wanted
from athdp.kernels.banquet.state import (
    CURSOR,
    LEVEL,
    NODE,
    PRIOR,
    ROOT_NODE,
    STATUS,
    TABLE,
    TOKEN,
    Banquet,
    Path,
    Subtree,
)
from athdp.kernels.banquet.topic_counts import DISH, ROW
from athdp.settings import Settings
from streams.kernels.arrays import CACHE_LINE, Array, with_length, zeros
from streams.kernels.pool import Pool, new_branch, new_pool, pool_with_room
from streams.kernels.random import random_state


def new_banquet(settings: Settings) -> Banquet:
    status = zeros(1, STATUS)
    status["author_weight"] = settings.author_weight
    status["posts_are_documents"], status["width"] = settings.documents == "posts", 1
    status["shards"], width = 1, 16
    return Banquet(
        nodes=new_pool(NODE, reserved=ROOT_NODE + 1),
        tables=new_pool(TABLE),
        tokens=new_pool(TOKEN),
        dishes=new_pool(DISH),
        menus=zeros(ROOT_NODE + 1, ROW),
        words=zeros(1, ROW),
        authors=zeros(1, ROW),
        topic_tokens=zeros(width, np.float64),
        topic_ids=zeros(width, np.int64),
        priors=np.array([(0, *prior) for prior in settings.priors()], PRIOR),
        status=status,
        cursor=zeros(1, CURSOR),
        random=random_state(settings.seed),
        path=_new_path(1, width),
        subtree=_new_subtree(1, width),
    )


def with_room_for_posts(
    banquet: Banquet, depth: int, nodes: int, tokens: int, words: int, authors: int
) -> Banquet:
    """Room for more nodes and tokens down to this depth, and rows for all these word and author numbers."""
    if depth >= len(banquet.path.levels):
        banquet = _with_scratch(banquet, depth, len(banquet.topic_ids))
    pool = pool_with_room(banquet.nodes, nodes)
    return banquet._replace(
        nodes=pool,
        menus=with_length(banquet.menus, len(pool.cells)),
        tokens=pool_with_room(banquet.tokens, 2 * tokens + nodes),
        words=with_length(banquet.words, words),
        authors=with_length(banquet.authors, authors),
    )


def with_room_to_move(banquet: Banquet) -> Banquet:
    """Room for the step at which `advance` stopped."""
    return with_free_tables(with_room_in_rows(banquet), TABLES_PER_STEP)


def with_room_in_rows(banquet: Banquet) -> Banquet:
    status = banquet.status[0]
    banquet = with_topics(banquet, slots_wanted(banquet))
    cells, status.cells_wanted = cells_per_step(banquet) + int(status.cells_wanted), 0
    return banquet._replace(dishes=pool_with_room(banquet.dishes, cells))


def with_free_tables(banquet: Banquet, count: int) -> Banquet:
    """Call this last in making room, and keep its result: the old banquet's status counts the new tables."""
    old, status = banquet.tables, banquet.status[0]
    cells = with_length(old.cells, len(old.cells) + count - int(status.free_tables))
    status.free_tables += len(cells) - len(old.cells)
    return banquet._replace(tables=old._replace(cells=cells))


def private_copy(banquet: Banquet) -> Banquet:
    """A banquet with the same tables and tokens, and its own copy of everything that is counted from them."""
    names = "menus", "words", "authors", "topic_tokens", "topic_ids", "status", "random"
    copies: dict[str, Any] = {name: copy_of(getattr(banquet, name)) for name in names}
    return _with_scratch(banquet, len(banquet.path.levels) - 1, len(banquet.topic_ids))._replace(
        nodes=banquet.nodes._replace(cells=copy_of(banquet.nodes.cells)),
        tables=banquet.tables._replace(free=new_branch()),
        dishes=Pool(*map(copy_of, banquet.dishes)),
        **copies,
    )


def copy_of(array: Array) -> Array:
    """A copy on cache lines of its own, so that no two workers write to one."""
    memory = np.empty(array.nbytes + 2 * CACHE_LINE, np.uint8)
    copy = memory[-memory.ctypes.data % CACHE_LINE :][: array.nbytes]
    copy[:] = array.view(np.uint8)
    return copy.view(array.dtype)


def with_topics(banquet: Banquet, width: int) -> Banquet:
    if width <= len(banquet.topic_ids):
        return banquet
    ids, tokens = with_length(banquet.topic_ids, width), with_length(banquet.topic_tokens, width)
    return _with_scratch(banquet, len(banquet.path.levels) - 1, len(ids))._replace(
        topic_ids=ids, topic_tokens=tokens
    )


def with_room_for_subtree(banquet: Banquet, largest_table: int) -> Banquet:
    if largest_table < len(banquet.subtree.tables):
        return banquet
    return banquet._replace(subtree=_new_subtree(largest_table + 1, len(banquet.topic_ids)))


def _with_scratch(banquet: Banquet, depth: int, width: int) -> Banquet:
    return banquet._replace(
        path=_new_path(depth, width), subtree=_new_subtree(len(banquet.subtree.tables), width)
    )


def _new_path(depth: int, width: int) -> Path:
    by_level = (
        zeros((depth + 1) * width, dtype).reshape(depth + 1, width) for dtype in (np.float64, np.uint32)
    )
    customers, first_table = by_level
    return Path(zeros(depth + 1, LEVEL), customers, first_table, *_arrays(3, width, np.float64))


def _new_subtree(length: int, width: int) -> Subtree:
    return Subtree(*_arrays(3, length, np.int32), *_arrays(3, width, np.float64))


def _arrays(count: int, length: int, dtype: type) -> list[Array]:
    return [zeros(length, dtype) for _ in range(count)]
