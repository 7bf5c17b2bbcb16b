"""Whole pools at once, in NumPy: reading many blocks, and laying many out."""

import numpy as np

from streams.kernels.arrays import Array


def lay_out(lengths: Array) -> tuple[Array, Array, int]:
    """The starts and size classes of blocks packed into a new pool, and the cells that the pool needs."""
    size_classes = np.frexp(np.maximum(lengths, 1) - 1)[1].astype(np.int64)
    ends = 1 + np.cumsum(1 << size_classes)
    return ends - (1 << size_classes), size_classes, int(ends.max(initial=1))
