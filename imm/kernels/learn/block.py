"""Taking a list of the history's tokens through one tree."""

import numpy as np

from imm.kernels.experts.layout import Mixer
from imm.kernels.experts.mixture import consult_tree, note_rarity
from imm.kernels.learn.tasks import SEAT, UNSEAT
from imm.kernels.shards.frozen_root import defer, is_frozen
from imm.kernels.tree.capacity import has_room, has_room_to_remove
from imm.kernels.tree.gibbs import add_token, remove_token
from imm.kernels.tree.hyperparameters import adapt
from imm.kernels.tree.layout import BLOCK, MAIN, Tree
from imm.kernels.tree.path import pass_shares_up, share_by_order, walk
from imm.kernels.tree.prefetch import look_ahead_at
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import entry, kernel, subroutine

_SETTLED = 200_000  # nodes; in a larger tree, a quarter of the tokens are enough to learn the buckets from


@kernel
def _adapt_buckets(tree: Tree, steps: int, probability: float) -> None:
    """Move each discount and strength on the path up the gradient of log p, before the token is seated.

    dP_n/dd = (t P_{n-1} - t_w) / (theta + c) and dP_n/dtheta = (P_{n-1} - P_n) / (theta + c).
    """
    if tree.census[0].nodes > _SETTLED and tree.random[0] & np.uint64(3):
        return
    share_by_order(tree, steps, 1 / probability)
    pass_shares_up(tree, steps)
    for depth in range(steps):
        step = tree.path[depth]
        factor = step.share * step.scale
        by_discount = factor * (step.tables * step.parent - step.dish_tables)
        adapt(tree.buckets[step.bucket], by_discount, factor * (step.parent - step.probability))


@subroutine
def reseat(
    tree: Tree,
    closed_size: int,
    opcode: int,
    positions: Array,
    done: int,
    mixer: Mixer | None,
    which: int,
    scores: Array,
) -> int:
    """UNSEAT or SEAT each token from `positions[done]` on, or both. Return how far there was room to go.

    The n-th token's probability goes to `scores[n]`, and the opinions of the tree, which is number `which`
    of the model's, to the mixer's n-th row.
    """
    if mixer is not None:
        mixer.bookmarks[0].queried = 0  # the last query's words were rated by the tree as it was
    frozen = is_frozen(tree)
    top = 1 if frozen else 0
    for block in range(done, len(positions), BLOCK):
        stop = min(block + BLOCK, len(positions))
        look_ahead_at(tree, tree.words, positions[block:stop], opcode & SEAT != 0)
        for row in range(block, stop):
            position = positions[row]
            word = tree.words[position]
            if opcode & UNSEAT and tree.depths[position]:
                if not has_room_to_remove(tree, position, frozen):
                    return row
                depth = int(tree.depths[position]) - 1
                reaches_root = remove_token(tree, position, top)
                if frozen:
                    defer(tree, word, -1, depth, reaches_root)
            if opcode & SEAT:
                steps, probability = walk(tree, tree.words, position, word, closed_size)
                if not has_room(tree, steps, top):
                    return row
                if not opcode & UNSEAT:
                    if which == MAIN:
                        scores[row] = probability
                        note_rarity(mixer, tree, position, probability)
                    consult_tree(mixer, row, tree, which, steps, probability)
                _adapt_buckets(tree, steps, probability)
                reaches_root = add_token(tree, position, steps, probability, top)
                if frozen:
                    defer(tree, word, 1, int(tree.depths[position]) - 1, reaches_root)
    return len(positions)


reseat_all = entry(reseat)  # the same, for Python to call
