"""Stretches of arrays and lists."""

import numpy as np

from streams.kernels.arrays import Array


def ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of `range(start, start + length)`."""
    before = np.cumsum(lengths, dtype=np.int64) - lengths
    return np.asarray(np.repeat(starts - before, lengths) + np.arange(lengths.sum(), dtype=np.int64))


def slices(length: int, at_once: int) -> list[slice]:
    return [slice(start, start + at_once) for start in range(0, length, at_once)]
