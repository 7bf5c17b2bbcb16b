"""The softmax layers of the class network, over its rectified hidden units.

Weights are rows of WIDTH numbers. A layer has a *tile* for every WIDTH outputs: a row for each hidden unit,
and then the bias. `activity` is scratch: the hidden units, their blame, and outputs.
"""

import numpy as np

from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import kernel
from streams.kernels.jit.intrinsics import bit_length
from streams.kernels.jit.simd import WIDTH, Lanes, every, load, rough_exp, store, total

UNITS = 32
HIDDEN_ROWS = UNITS // WIDTH
BLAME, OUTPUTS = HIDDEN_ROWS, 2 * HIDDEN_ROWS  # the first rows of each in `activity`


@kernel
def odds(weights: Array, tile: int, activity: Array) -> Lanes:
    """A tile's outputs, before they are divided by the layer's sum."""
    first = tile * (UNITS + 1)
    even, odd = load(weights, first + UNITS), every(0)  # two sums, so that neither waits for the other
    for unit in range(0, UNITS, 2):
        even = even + every(activity[unit]) * load(weights, first + unit)
        odd = odd + every(activity[unit + 1]) * load(weights, first + unit + 1)
    return rough_exp(even + odd)


@kernel
def clear_output(weights: Array, output: int) -> None:
    for row in range(UNITS + 1):
        weights[(output // WIDTH * (UNITS + 1) + row) * WIDTH + output % WIDTH] = 0


@kernel
def active_units(activity: Array) -> int:
    """A bit for each hidden unit that is not 0. Only those learn. Their blame starts from nothing."""
    active = 0
    for unit in range(UNITS):
        active |= int(activity[unit] > 0) << unit
        activity[WIDTH * BLAME + unit] = 0
    return active


@kernel
def train_layer(
    weights: Array, first: int, tiles: int, active: int, activity: Array, row: int, rate: float
) -> None:
    """A step of gradient ascent for the tiles from `first` on. Their errors begin at a row of `activity`."""
    for tile in range(tiles):
        bias = (first + tile) * (UNITS + 1) + UNITS
        store(weights, bias, load(weights, bias) + every(rate) * load(activity, row + tile))
    while active:
        unit, blame = bit_length(active) - 1, every(0)
        active ^= 1 << unit
        step = every(np.float32(rate) * activity[unit])
        for tile in range(tiles):
            at, errors = (first + tile) * (UNITS + 1) + unit, load(activity, row + tile)
            blame = blame + load(weights, at) * errors
            store(weights, at, load(weights, at) + step * errors)
        activity[WIDTH * BLAME + unit] += np.float32(total(blame))
