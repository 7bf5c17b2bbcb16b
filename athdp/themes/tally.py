"""Sparse counts of pairs, and rankings within groups."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array


class Tally(NamedTuple):
    """The cells of a sparse matrix that are not 0. `tally` orders them by row, and then by column."""

    rows: Array
    columns: Array
    counts: Array

    def dense(self, height: int, width: int) -> Array:
        matrix = np.zeros((height, width))
        matrix[self.rows, self.columns] = self.counts
        return matrix


def tally(rows: Array, columns: Array) -> Tally:
    """Count each pair of a row and a column."""
    width = int(columns.max(initial=0)) + 1
    cells, counts = np.unique(rows.astype(np.int64) * width + columns, return_counts=True)
    return Tally(cells // width, cells % width, counts)


def ranked(groups: Array, scores: Array, count: int) -> Iterator[Array]:
    """For each of `count` groups, the positions of its members from the highest score down."""
    order = np.lexsort((-scores, groups))
    return (order[start:end] for start, end in pairwise(np.searchsorted(groups[order], np.arange(count + 1))))
