"""All that the kernels know of a model."""

from typing import NamedTuple

import numpy as np

from imm.kernels.experts.layout import Mixer, new_verdicts, weight_matrix, with_own_recall
from imm.kernels.tree.layout import BLOCK, Tree, with_own_scratch
from streams.kernels.arrays import Array, zeros
from streams.kernels.lexicon import Lexicon


class State(NamedTuple):
    trees: tuple[Tree, ...]  # MAIN, and then the adaptive model's skip trees
    mixer: Mixer | None  # None in the plain model
    lexicon: Lexicon  # empty if the vocabulary is closed
    spelling: Array
    closed_size: int  # 0 if the vocabulary is open
    positions: Array  # scratch: a block of tokens
    scores: Array  # scratch: their probabilities


def for_another_thread(state: State) -> State:
    """The same state with scratch of its own, for a second thread to query until the next change."""
    mixer = state.mixer
    if mixer:
        opinions, signs = new_verdicts(BLOCK)
        mixer = with_own_recall(mixer)._replace(
            opinions=opinions, signs=signs, scratch=weight_matrix(len(mixer.scratch))
        )
    trees = tuple(map(with_own_scratch, state.trees))
    positions, scores = zeros(BLOCK, np.int32), zeros(BLOCK, np.float64)
    return state._replace(trees=trees, mixer=mixer, positions=positions, scores=scores)
