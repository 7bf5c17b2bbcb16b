"""All that the kernels know of a model."""

from typing import NamedTuple

import numpy as np

from imm.kernels.experts import mixture
from imm.kernels.experts.mixture import Mixer
from imm.kernels.tree.layout import BLOCK, Tree, with_own_scratch
from streams.kernels.arrays import Array, zeros
from streams.kernels.lexicon import Lexicon


class State(NamedTuple):
    tree: Tree
    mixer: Mixer | None  # None in the plain model
    lexicon: Lexicon  # empty if the vocabulary is closed
    spelling: Array
    closed_size: int  # 0 if the vocabulary is open
    positions: Array  # scratch: a block of tokens
    scores: Array  # scratch: their probabilities


def for_another_thread(state: State) -> State:
    """The same state with scratch of its own, for a second thread to query until the next change."""
    tree, mixer = with_own_scratch(state.tree), state.mixer and mixture.with_own_scratch(state.mixer)
    positions, scores = zeros(BLOCK, np.int32), zeros(BLOCK, np.float64)
    return state._replace(tree=tree, mixer=mixer, positions=positions, scores=scores)
