"""The adaptive mixture at work on a block of tokens. The trees go first, each through the whole block.

Every function takes None for a mixer, and then compiles to nothing.
"""

import numpy as np

from imm.kernels.experts.gate import mixed_probability, pair_input, train_gate, weigh_experts, word_input
from imm.kernels.experts.layout import DEEPEST, LAST_WORDS, TREE_EXPERTS, WHOLE, Mixer
from imm.kernels.experts.longest_match import (
    consult_matches,
    index_token,
    prefetch_match,
    prefetch_matched,
    unindex_token,
)
from imm.kernels.experts.recency_cache import consult_recent, forget_copy, rarity, recall_history
from imm.kernels.tree.hyperparameters import BANDS
from imm.kernels.tree.layout import BLOCK, Tree
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.jit.intrinsics import prefetch
from streams.kernels.jit.simd import WIDTH

EXPERT_TREES, EXPERT_DEPTHS = (np.array(column) for column in zip(*TREE_EXPERTS, strict=True))
FIRST_EXPERTS = np.searchsorted(EXPERT_TREES, np.arange(EXPERT_TREES[-1] + 2))  # of each tree
MATCH, POLL, TEACH = range(3)  # stages
_AHEAD = 4  # tokens between a fetch and its use


@kernel
def consult_tree(
    mixer: Mixer | None, row: int, tree: Tree, which: int, steps: int, probability: float
) -> None:
    """Note the opinions and the signs of one tree's experts, from its path."""
    if mixer is not None:
        for expert in range(FIRST_EXPERTS[which], FIRST_EXPERTS[which + 1]):
            depth = EXPERT_DEPTHS[expert]
            step = tree.path[min(max(depth, 0), steps - 1)]
            mixer.opinions[row, expert] = probability if depth == WHOLE else step.probability
            sign = step.bucket % BANDS + 1 if 0 < depth < steps else 0
            mixer.signs[row, expert] = step.bucket if depth == DEEPEST else sign


@kernel
def note_rarity(mixer: Mixer | None, tree: Tree, position: int, probability: float) -> None:
    if mixer is not None:
        mixer.rarities[position] = rarity(tree, probability)


@kernel
def _prefetch_inputs(mixer: Mixer, words: Array, position: int) -> None:
    prefetch(mixer.input_squares, word_input(words[position - 1], 0))
    prefetch(mixer.inputs, WIDTH * pair_input(words, position))
    for back in range(LAST_WORDS):
        prefetch(mixer.inputs, WIDTH * word_input(words[position - 1], back))


@kernel
def prefetch_block(mixer: Mixer | None, words: Array, start: int, stop: int) -> None:
    if mixer is not None:
        for position in range(start, stop):
            prefetch_match(mixer, words, position)
            _prefetch_inputs(mixer, words, position)


@kernel
def _note_growth(mixer: Mixer, start: int, stop: int, is_new: bool) -> None:
    marks = mixer.bookmarks[0]
    marks.top = max(marks.top, stop)
    if not is_new or start < marks.stop:
        forget_copy(mixer, stop)


@subroutine
def _match_tokens(mixer: Mixer, history: Array, positions: Array) -> None:
    """Ask the longest match about each token, and then index it."""
    for row in range(-2 * _AHEAD, len(positions)):
        if row + 2 * _AHEAD < len(positions):
            prefetch_match(mixer, history, positions[row + 2 * _AHEAD])
        if 0 <= row + _AHEAD < len(positions):
            prefetch_matched(mixer, history, positions[row + _AHEAD])
        if row >= 0:
            consult_matches(mixer, row, history, history, positions[row], history[positions[row]])
            index_token(mixer, history, positions[row])


@subroutine
def _poll_recent(mixer: Mixer, history: Array, positions: Array) -> None:
    """Count the votes on each token. The positions rise, with no gap of zeros between them."""
    copied = shift = 0
    for row, position in enumerate(positions):
        if position >= copied:
            copied = min(position + BLOCK, positions[-1] + 1)
            shift = recall_history(mixer, history, copied) - copied
        consult_recent(mixer, row, position + shift, history[position])


@subroutine
def _teach_gate(mixer: Mixer, history: Array, positions: Array, scores: Array) -> None:
    """Once all experts have been heard: score each token, and then learn from it."""
    for row in range(-_AHEAD, len(positions)):
        if row + _AHEAD < len(positions):
            _prefetch_inputs(mixer, history, positions[row + _AHEAD])
        if row >= 0:
            weights = weigh_experts(mixer, row, history, positions[row])
            scores[row] = mixed_probability(mixer, row, weights)
            train_gate(mixer, row, history, positions[row], weights, scores[row])


@kernel
def admit_block(mixer: Mixer | None, history: Array, positions: Array, is_new: bool, scores: Array) -> None:
    """Take in tokens that the trees have just seated. New ones are scored, and teach the gate."""
    if mixer is not None and len(positions):
        _note_growth(mixer, positions[0], positions[-1] + 1, is_new)
        _match_tokens(mixer, history, positions)
        if is_new:
            _poll_recent(mixer, history, positions)
            _teach_gate(mixer, history, positions, scores)


@entry
def run_stage(stage: int, mixer: Mixer, history: Array, positions: Array, scores: Array) -> None:
    """One part of `admit_block`, for a thread."""
    if stage == MATCH:
        _note_growth(mixer, positions[0], positions[-1] + 1, True)
        _match_tokens(mixer, history, positions)
    elif stage == POLL:
        _poll_recent(mixer, history, positions)
    else:
        _teach_gate(mixer, history, positions, scores)


@kernel
def dismiss_block(mixer: Mixer | None, history: Array, positions: Array, stop: int) -> None:
    if mixer is not None:
        forget_copy(mixer, stop)
        for position in positions:
            prefetch_match(mixer, history, position)
        for position in positions:
            unindex_token(mixer, history, position)
            mixer.rarities[position] = 0


@kernel
def mix_block(
    mixer: Mixer | None, history: Array, words: Array, positions: Array, cell: int, scores: Array
) -> None:
    """Score a query's tokens, which the trees have been asked about. The first is in the copy's `cell`."""
    if mixer is not None:
        for row, position in enumerate(positions):
            consult_recent(mixer, row, cell + row, words[position])
            consult_matches(mixer, row, history, words, position, words[position])
            scores[row] = mixed_probability(mixer, row, weigh_experts(mixer, row, words, position))
