"""The recent text: the end of the history without its gaps, and then a query's own words.

It lies in a ring of cells, which are numbered as they are written. The caches depend on the last REACH cells
alone, so they are never saved, and a forgotten message leaves no trace in them.
"""

from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array, Record, record, zeros
from streams.kernels.jit.decorators import kernel

RECENT = 4096  # the cells that can vote
SIGNED = 7  # the words in a signature
REACH = RECENT + SIGNED
RING = 2 * RECENT

CELL = record(
    word=np.int32,
    rarity=np.int32,  # see `word_cache`
    signature=np.int64,  # a byte of each word before it, the nearest highest, to compare contexts at a glance
)
# Numbers of cells, but for the last two. See `recall`.
MARKS = record(
    now=np.int64,  # the next to be written
    oldest=np.int64,  # the first that is still right
    held=np.int64,  # the one after the history's; 0 if those are lost
    query=np.int64,  # that of the last query's first word; 0 if there is none
    stop=np.int64,  # the position in the history that `held` stands for
    top=np.int64,  # no token of the history lies beyond
)


class RecentText(NamedTuple):
    cells: Array
    positions: Array  # of each cell's word in the history, or -1
    marks: Array


def new_recent_text(top: int) -> RecentText:
    recent = RecentText(zeros(RING, CELL), zeros(RING, np.int32), zeros(1, MARKS))
    recent.marks["top"] = top
    return recent


@kernel
def in_ring(number: int) -> int:
    return number & RING - 1


@kernel
def cell_at(recent: RecentText, number: int) -> Record:
    return recent.cells[in_ring(number)]


@kernel
def signature_at(recent: RecentText, number: int) -> int:
    """Of a cell that may not be written yet. It goes back no further than the start of its message."""
    before = cell_at(recent, number - 1)
    return int(before.signature) * int(before.word >= 0) >> 8 | (int(before.word) & 0xFF) << 8 * (SIGNED - 1)
