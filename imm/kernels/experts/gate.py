"""The gate: a softmax regression from what is known of a context to the experts' weights.

Each value of each feature adds to every expert's logit, and so does each embedding of the context. The gate
never sees the word being predicted, so the mixture is a distribution.

For every WIDTH experts, an input has a row of weights, and then a row of their summed squared gradients.
"""

from typing import NamedTuple

import numpy as np

from imm.kernels.experts.embeddings import INPUTS, Embeddings, first_row, summed
from imm.kernels.experts.layers import HIDDEN_ROWS
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import kernel
from streams.kernels.jit.simd import (
    WIDTH,
    Lanes,
    at_most,
    every,
    load,
    new_rows,
    rough_exp,
    rough_inverse_root,
    store,
)

_HEAD_START = 2.0  # of the first expert, which is the tree
_RATE, _LEAST_SQUARES = 0.1, 0.03
_MOST_SQUARES = 1e4  # keeps the steps large enough to follow an endless stream


class Gate(NamedTuple):
    firsts: Array  # each feature's first input
    rows: Array  # of all those inputs
    activity: Array  # scratch, for each expert


@kernel
def rows_for(experts: int) -> int:
    """Those of one input."""
    return 2 * ((experts + WIDTH - 1) // WIDTH)


def new_gate(experts: int, features: list[int]) -> Gate:
    """`features` are the numbers of their values."""
    rows = new_rows(sum(features) * rows_for(experts))
    rows.reshape(sum(features), -1)[: features[0], 0] = _HEAD_START
    return Gate(np.cumsum([0, *features]), rows, new_rows(rows_for(experts) // 2))


@kernel
def clear_input(gate: Gate, experts: int, feature: int, value: int) -> None:
    for row in range(rows_for(experts)):
        store(gate.rows, (gate.firsts[feature] + value) * rows_for(experts) + row, every(0))


@kernel
def weigh(gate: Gate, inputs: Embeddings, features: Array, opinions: Array, weights: Array) -> float:
    """Write the experts' weights, which sum to 1, and return the mixture of their opinions."""
    rows = rows_for(len(opinions))
    for row in range(0, rows, 2):
        logits = summed(inputs, HIDDEN_ROWS + row)
        for feature in range(len(features)):
            logits = logits + load(gate.rows, (gate.firsts[feature] + features[feature]) * rows + row)
        store(gate.activity, row // 2, rough_exp(logits))
    whole = mixed = 0.0
    for expert in range(len(opinions)):
        weights[expert] = float(gate.activity[expert]) * int(opinions[expert] >= 0)
        whole, mixed = whole + weights[expert], mixed + weights[expert] * opinions[expert]
    scale = 1 / whole
    for expert in range(len(opinions)):
        weights[expert] *= scale
    return mixed * scale


@kernel
def _step(rows: Array, row: int, errors: Lanes) -> None:
    """AdaGrad. Each weight has its own rate, so that an expert with hardly any weight can still come back."""
    squares = at_most(load(rows, row + 1) + errors * errors, every(_MOST_SQUARES))
    store(rows, row + 1, squares)
    store(
        rows,
        row,
        load(rows, row) + errors * every(_RATE) * rough_inverse_root(squares + every(_LEAST_SQUARES)),
    )


@kernel
def train(
    gate: Gate,
    inputs: Embeddings,
    features: Array,
    opinions: Array,
    weights: Array,
    mixed: float,
    pace: float,
) -> None:
    """After `weigh`, one step up the gradient of log p. By a logit, that is its posterior less its weight."""
    rows, inverse = rows_for(len(opinions)), 1 / mixed
    for expert in range(WIDTH * rows // 2):
        is_real = expert < len(opinions)
        gate.activity[expert] = pace * weights[expert] * (opinions[expert] * inverse - 1) if is_real else 0.0
    for row in range(0, rows, 2):
        errors = load(gate.activity, row // 2)
        for feature in range(len(features)):
            _step(gate.rows, (gate.firsts[feature] + features[feature]) * rows + row, errors)
        for number in range(INPUTS):
            first = first_row(inputs, number)
            _step(inputs.weights, first + HIDDEN_ROWS + row, errors * every(int(first > 0)))
