"""How many of each author's passages have each feature: an inverted index, kept in a language model's tree.

The tree's history alternates a feature and its passage's author. So a feature is a context, with a restaurant
whose dishes are authors and whose customers are passages, and one look-up answers for every author at once. A
feature that only one passage has needs no node, and points into the history. Each dish keeps to one table, so
nothing depends on chance or on order.
"""

from imm.kernels.tree.capacity import has_room
from imm.kernels.tree.dishes import find_dish
from imm.kernels.tree.gibbs import occupy, remove_token, retrace
from imm.kernels.tree.layout import Tree
from imm.kernels.tree.prefetch import prefetch_child
from imm.kernels.tree.restaurant import add_customer
from streams.kernels.arrays import Array
from streams.kernels.index import combine, first_match, prefetch_key, value_at
from streams.kernels.jit.decorators import entry, kernel
from streams.kernels.jit.intrinsics import prefetch

_AHEAD = 8  # positions


@kernel
def _likely_child(tree: Tree, feature: int) -> int:
    return value_at(tree.children, first_match(tree.children, combine(0, feature)))


@kernel
def fetch_ahead(tree: Tree, words: Array, position: int, stop: int) -> None:
    """Prefetch in three stages, each of which needs the last: a feature's slot, its node, and its row."""
    if position + 3 * _AHEAD < stop:
        prefetch_key(tree.children, combine(0, words[position + 3 * _AHEAD - 1]))
        prefetch_child(tree, _likely_child(tree, words[position + 2 * _AHEAD - 1]))
        child = _likely_child(tree, words[position + _AHEAD - 1])
        prefetch(tree.dishes.cells, tree.nodes.cells[max(child, 0)].row)


@entry
def count_features(tree: Tree, start: int, stop: int) -> int:
    """Seat the authors at every other position from `start`. Return where room ran out, or `stop`."""
    for position in range(start, stop, 2):
        fetch_ahead(tree, tree.words, position, stop)
        length, chain = retrace(tree, position, 1)
        length += int(chain < 0)
        if not has_room(tree, length):
            return position
        author = tree.words[position]
        for depth in range(occupy(tree, position, length, 1), -1, -1):
            step = tree.path[depth]
            # With no probability from the parent, `add_customer` never opens a second table for a dish.
            step.rank, step.probability, step.scale = find_dish(tree, step.node, author), 0.0, 1.0
            if not add_customer(tree, step, author):
                break
    return stop


@entry
def uncount_features(tree: Tree, start: int, stop: int) -> None:
    for position in range(start, stop, 2):
        fetch_ahead(tree, tree.words, position, stop)
        if tree.depths[position]:
            remove_token(tree, position)
