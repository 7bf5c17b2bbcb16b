"""A pool hands out blocks of 2**size_class records from one array, and reuses those given back.

Cell 0 is never handed out, so 0 means "none". A block comes with whatever it last held.
A thread allocates from a *branch*: a pool with the same cells, which is stocked from the main one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from streams.kernels.arrays import LONGEST_ARRAY, Array, record, with_length, zeros
from streams.kernels.jit.decorators import entry, kernel

_TOP = 32  # in `Pool.free`, after the size classes: the first cell that was never handed out
_END = 33  # and the end of a branch's stretch of such cells


class Pool(NamedTuple):
    cells: Array
    free: Array  # the first free block of each size class, and then the top and the end


def pooled_record(**fields: DTypeLike) -> np.dtype[Any]:
    """A record type for a pool. While a block is free, its first four bytes link to the next one."""
    packed: Any = record(**fields).fields
    return np.dtype((np.record, {**packed, "next_free": (np.dtype(np.int32), 0)}))


def new_pool(dtype: np.dtype[Any], reserved: int = 1) -> Pool:
    """A pool whose first `reserved` cells are already taken."""
    free = new_branch()
    free[_TOP], free[_END] = reserved, LONGEST_ARRAY
    return Pool(zeros(reserved, dtype), free)


def new_branch() -> Array:
    """The `free` of a branch that has nothing yet."""
    return zeros(_END + 1, np.int64)


def pool_with_room(pool: Pool, cells: int) -> Pool:
    """`pool` if so many more cells fit above its top, or else a larger copy."""
    return Pool(with_length(pool.cells, pool_top(pool) + cells), pool.free)


@kernel
def pool_top(pool: Pool) -> int:
    """The first cell that was never handed out."""
    return int(pool.free[_TOP])


@kernel
def pool_room(pool: Pool) -> int:
    """The cells above the top. Free blocks are not counted, since their sizes may not fit."""
    return int(min(len(pool.cells), pool.free[_END]) - pool_top(pool))


@kernel
def size_class_for(cells: int) -> int:
    size_class = 0
    while 1 << size_class < cells:
        size_class += 1
    return size_class


@kernel
def allocate(pool: Pool, size_class: int) -> int:
    """The first cell of a block. The caller has made sure of the room."""
    block = int(pool.free[size_class])
    if block:
        pool.free[size_class] = pool.cells[block].next_free
        return block
    pool.free[_TOP] += 1 << size_class
    return pool_top(pool) - (1 << size_class)


@kernel
def release(pool: Pool, block: int, size_class: int) -> None:
    pool.cells[block].next_free = pool.free[size_class]
    pool.free[size_class] = block


@kernel
def _move_blocks(source: Pool, target: Pool, size_class: int, most: int) -> None:
    while most and source.free[size_class]:
        release(target, allocate(source, size_class), size_class)
        most -= 1


@entry
def stock(pool: Pool, branch: Pool, cells: int, supply: int) -> None:
    """Make sure that the branch has room for `cells`, and pass it free blocks of the sizes that it lacks.

    So that this is seldom needed, it gets `supply` cells to spare, and up to `supply` cells of each size. The
    pool must have room for `cells + supply`.
    """
    for size_class in range(_TOP):
        if not branch.free[size_class]:
            _move_blocks(pool, branch, size_class, max(1, supply >> size_class))
    if pool_room(branch) < cells:
        for cell in range(pool_top(branch), branch.free[_END]):
            release(branch, cell, 0)
        branch.free[_TOP] = pool_top(pool)
        pool.free[_TOP] = branch.free[_END] = pool_top(pool) + cells + supply


@entry
def take_back(pool: Pool, branch: Pool) -> None:
    """Return the branch's free blocks to the pool. It keeps its room."""
    for size_class in range(_TOP):
        _move_blocks(branch, pool, size_class, LONGEST_ARRAY)
