"""Keeping a shard's history thin, and finding tokens in it. See `imm.kernels.shards.thin_history`."""

import numpy as np

from imm.kernels.query.occurrences import Occurrences
from imm.kernels.shards.thin_history import STRIDE, locate, set_anchors, thin
from imm.kernels.tree.layout import LEAD, START
from imm.memory import Memory
from streams.kernels.arrays import Array, with_length, zeros
from streams.storage.modelfile import require, within

_SLACK = 1 << 16  # cells
OPENING = np.full(LEAD, START, np.int32)  # no context can run off the front of a history that begins so


class ThinHistory:
    """Owns the anchors that lead from places in the whole model's history to positions in a shard's.

    Places never change. Positions do, in `thin` and so in `append`.
    """

    def __init__(self, memory: Memory, top: int = 0) -> None:
        self._memory, self._anchors = memory, zeros(1, np.int64)
        self.top = self.end = 0  # the position, and the place, after the last cell
        self._thin_top, self.dropped = top, 0  # the top after the last thinning, and tokens unseated since
        self._extend_to(top)

    def append(self, words: Array) -> int:
        """Add the next cells of the whole history. Return the position of the first."""
        # Thinning reads the whole index, so it waits until a good part of the cells can go.
        if self.top - self._thin_top + self.dropped > self._thin_top // 4 + _SLACK:
            self.thin()
        start = self.top
        self._memory.write_history(start, words)
        self._extend_to(start + len(words))
        return start

    def find(self, places: Array, sizes: Array) -> tuple[Array, Array]:
        """The positions of the shard's tokens in these stretches, and their numbers among all in them."""
        anchors = np.searchsorted(self._anchors[: (self.top - 1) // STRIDE + 1], places, "right") - 1
        stretches, found = np.column_stack([places, sizes, anchors]), np.empty((sizes.sum(), 2), np.int32)
        count = locate(self._memory.tree, self.top, self._anchors, stretches, found)
        return found[:count, 0].copy(), found[:count, 1].copy()

    def occurrences(self) -> Occurrences:
        self._memory.top = self.top
        return self._memory.occurrences()

    def thin(self) -> None:
        memory = self._memory
        gaps, depths = memory.spacing.gaps, memory.tree.depths[: len(memory.spacing.gaps)]
        own, gaps[:], memory.index = gaps[depths > 0], 0, None
        top = thin(memory.tree, self.top, np.empty(self.top, np.int32))
        gaps[depths > 0] = own  # the shard's tokens have moved, but kept their order
        self.top, self.end, self._thin_top, self.dropped = 0, 0, top, 0
        self._extend_to(top)

    def _extend_to(self, top: int) -> None:
        self._anchors = with_length(self._anchors, top // STRIDE + 1)
        self.end = set_anchors(self._memory.history, self.top, top, self.end, self._anchors)
        self.top = top


def check_thin_history(words: Array, word_limit: int) -> None:
    is_opened = np.array_equal(words[:LEAD], OPENING)
    require(is_opened and within(words, -(2**30) - 2, word_limit - 1), "the history")
