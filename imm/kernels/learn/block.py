"""Taking a list of the history's tokens through one tree."""

from imm.kernels.experts.layout import Mixer
from imm.kernels.experts.mixture import consult_tree, note_rarity
from imm.kernels.tree.gibbs import adapt_levels, add_token, has_room, has_room_to_remove, remove_token
from imm.kernels.tree.layout import BLOCK, Tree
from imm.kernels.tree.path import walk
from imm.kernels.tree.prefetch import look_ahead_at
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import entry, subroutine

UNSEAT = 2
SEAT = 4
RESAMPLE = UNSEAT | SEAT


@subroutine
def reseat(
    tree: Tree,
    closed_size: int,
    steps: int,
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
    for block in range(done, len(positions), BLOCK):
        stop = min(block + BLOCK, len(positions))
        look_ahead_at(tree, tree.words, positions[block:stop], steps & SEAT != 0)
        for row in range(block, stop):
            position = positions[row]
            if steps & UNSEAT and tree.depths[position]:
                if not has_room_to_remove(tree, position):
                    return row
                remove_token(tree, position)
            if steps & SEAT:
                length, probability = walk(tree, tree.words, position, tree.words[position], closed_size)
                if not has_room(tree, length):
                    return row
                if not steps & UNSEAT:
                    if not which:
                        scores[row] = probability
                        note_rarity(mixer, tree, position, probability)
                    consult_tree(mixer, row, tree, which, length, probability)
                adapt_levels(tree, length, probability)
                add_token(tree, position, length, probability)
    return len(positions)


reseat_all = entry(reseat)  # the same, for Python to call
