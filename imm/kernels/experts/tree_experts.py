"""Experts that are read off the tree's path.

Beside the whole tree they are its restaurants at depths 2 and 3, and at the *fork*, which is the deepest that
has more than one dish. The base lets the gate learn where new words come. The longest match puts all on the
*favourite*: the commonest word of the deepest restaurant.
"""

import numpy as np

from imm.kernels.blend import Blend, add_loose
from imm.kernels.experts import ABSTAINS
from imm.kernels.tree.dishes import dish_at, dish_count
from imm.kernels.tree.hyperparameters import BANDS, DEPTHS
from imm.kernels.tree.layout import Tree
from imm.kernels.tree.path import share_by_order
from streams.kernels.arrays import Array, Record, record
from streams.kernels.jit.decorators import kernel

EXPERTS = 6
_WHOLE, _SECOND, _THIRD, _FORK, _BASE, _MATCH = range(EXPERTS)
_LONGEST_COMPARED = 32
FEATURES = (DEPTHS * BANDS, _LONGEST_COMPARED + 1, BANDS + 1, 9 * 16)

# What the tree says of a token. The tree may be ahead of the other experts, so it writes this down.
VERDICT = record(
    probability=np.float64,
    at_second=np.float64,
    at_third=np.float64,
    at_fork=np.float64,
    at_base=np.float64,
    favourite=np.int32,  # 0 in an empty tree
    fork=np.int16,  # its depth
    bucket=np.int16,  # of the deepest restaurant
    matched=np.int16,  # if that is in a chain: the words that its one token shares with the context
    band=np.int16,  # of the restaurant at depth 3, plus one; 0 if there is none
    certainty=np.int16,  # of the fork: its first dish's eighths, whether it is the favourite, its height
    reached_root=np.int16,  # whether seating the token gave the root a customer
)


@kernel
def _shared_words(history: Array, other: int, words: Array, position: int, length: int) -> int:
    """How many words the contexts of two tokens share, given that it is `length` or more."""
    while (
        length < _LONGEST_COMPARED
        and words[position - length] >= 0
        and words[position - length - 1] == history[other - length - 1]
    ):
        length += 1
    return min(length, _LONGEST_COMPARED)


@kernel
def write_verdict(verdict: Record, tree: Tree, words: Array, position: int, steps: int, score: float) -> None:
    """After the `walk` that gave `steps` and the probability `score`."""
    path, nodes, last, fork = tree.path, tree.nodes.cells, steps - 1, 0
    for depth in range(1, steps):
        fork = depth if dish_count(nodes[max(path[depth].node, 0)]) > 1 else fork
    verdict.probability, verdict.at_fork, verdict.at_base = score, path[fork].probability, path[0].parent
    verdict.at_second, verdict.at_third = path[min(2, last)].probability, path[min(3, last)].probability
    verdict.fork, verdict.bucket = fork, path[last].bucket
    verdict.band = (path[min(3, last)].bucket % BANDS + 1) * int(last >= 3)
    verdict.favourite = verdict.matched = verdict.certainty = 0
    if path[last].node < 0:
        verdict.favourite = tree.words[-path[last].node]
        verdict.matched = _shared_words(tree.words, -path[last].node, words, position, last)
    elif nodes[path[last].node].customers:
        verdict.favourite = dish_at(tree, nodes[path[last].node], 0).word
    if verdict.favourite:
        first = dish_at(tree, nodes[path[fork].node], 0)
        eighths = int(8.0 * first.customers / nodes[path[fork].node].customers)
        verdict.certainty = eighths << 4 | int(first.word == verdict.favourite) << 3 | min(last - fork, 7)


@kernel
def consult(verdict: Record, word: int, opinions: Array, features: Array) -> None:
    opinions[_WHOLE], opinions[_SECOND], opinions[_THIRD] = (
        verdict.probability,
        verdict.at_second,
        verdict.at_third,
    )
    opinions[_FORK], opinions[_BASE] = verdict.at_fork, verdict.at_base
    opinions[_MATCH] = int(verdict.favourite == word) if verdict.favourite else ABSTAINS
    features[0], features[1], features[2], features[3] = (
        verdict.bucket,
        verdict.matched,
        verdict.band,
        verdict.certainty,
    )


@kernel
def share(verdict: Record, tree: Tree, steps: int, weights: Array, blend: Blend) -> float:
    """The restaurants' weights go to the steps of the path. Return the weight of the base."""
    share_by_order(tree, steps, weights[_WHOLE])
    tree.path[min(2, steps - 1)].share += weights[_SECOND]
    tree.path[min(3, steps - 1)].share += weights[_THIRD]
    tree.path[verdict.fork].share += weights[_FORK]
    add_loose(blend, verdict.favourite, weights[_MATCH])
    return float(weights[_BASE])
