"""The softmax layers of the class network, over its rectified hidden units.

A layer has two rows of WIDTH outputs for each hidden unit, and then two for the bias. About half of the units
are 0 and are passed over: `active` has a bit for each of the others. `activity` is scratch, and holds the
hidden units, their blame, and outputs.
"""

import numpy as np

from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import kernel
from streams.kernels.jit.intrinsics import bit_length
from streams.kernels.jit.simd import WIDTH, Lanes, every, load, rough_exp, store, total

UNITS, LAYER_OUTPUTS = 48, 2 * WIDTH
HIDDEN_ROWS = UNITS // WIDTH
BLAME, OUTPUTS = HIDDEN_ROWS, 2 * HIDDEN_ROWS  # the first rows of each in `activity`


@kernel
def _row(layer: int, unit: int) -> int:
    return 2 * (layer * (UNITS + 1) + unit)


@kernel
def odds(weights: Array, layer: int, active: int, activity: Array) -> tuple[Lanes, Lanes]:
    """A layer's outputs, before they are divided by their sum."""
    low, high = load(weights, _row(layer, UNITS)), load(weights, _row(layer, UNITS) + 1)
    while active:
        unit, active = bit_length(active & -active) - 1, active & active - 1
        low = low + every(activity[unit]) * load(weights, _row(layer, unit))
        high = high + every(activity[unit]) * load(weights, _row(layer, unit) + 1)
    return rough_exp(low), rough_exp(high)


@kernel
def _step(weights: Array, row: int, size: Lanes, low: Lanes, high: Lanes) -> float:
    """Add `size` times the errors to two rows. Return the blame of the unit that they belong to."""
    old_low, old_high = load(weights, row), load(weights, row + 1)
    store(weights, row, old_low + size * low)
    store(weights, row + 1, old_high + size * high)
    return total(old_low * low + old_high * high)


@kernel
def train_layer(weights: Array, layer: int, active: int, activity: Array, row: int, rate: float) -> None:
    """One step of gradient ascent. The layer's errors begin at a row of `activity`."""
    low, high = load(activity, row), load(activity, row + 1)
    _step(weights, _row(layer, UNITS), every(rate), low, high)
    while active:
        unit, active = bit_length(active & -active) - 1, active & active - 1
        blame = _step(weights, _row(layer, unit), every(np.float32(rate) * activity[unit]), low, high)
        activity[WIDTH * BLAME + unit] += np.float32(blame)


@kernel
def clear_output(weights: Array, output: int) -> None:
    for unit in range(UNITS + 1):
        weights[WIDTH * _row(output // LAYER_OUTPUTS, unit) + output % LAYER_OUTPUTS] = 0
