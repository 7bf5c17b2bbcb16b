"""Who has used each mark, kept in one of the language model's trees.

The tree's history alternates a mark and its post's author. So a mark is a context, with a restaurant whose
dishes are authors and whose customers are posts, and one look-up answers for every author at once. A mark
that one post has is a chain. Each dish keeps to one table, so nothing depends on chance or on order.
"""

import math

import numpy as np

from athdp.kernels.style.marks import KIND_BITS
from imm.kernels.tree.capacity import has_room
from imm.kernels.tree.dishes import dish_at, dish_count, find_dish
from imm.kernels.tree.gibbs import occupy, remove_token, retrace
from imm.kernels.tree.layout import ROOT, Tree
from imm.kernels.tree.path import find_child
from imm.kernels.tree.prefetch import prefetch_child
from imm.kernels.tree.restaurant import add_customer
from streams.kernels.arrays import Array, record
from streams.kernels.index import combine, first_match, prefetch_key, value_at
from streams.kernels.jit.decorators import entry, kernel
from streams.kernels.jit.intrinsics import prefetch

BANDS = 6  # of marks, by the posts that have them
LIFT, SHARE, USED = range(3)  # the sums kept for a band
TRIAL = record(start=np.int64, stop=np.int64, own=np.int64, hidden=np.bool_)  # a post; see `_sum_evidence`
_TRUST = 8  # in an author's own counts, against everyone's
_BAND_OF = np.searchsorted([2, 4, 16, 64, 256], np.arange(257), side="right")
_MOST_AUTHORS = 128  # a mark that more have used is slow to read, and tells little
_AHEAD = 8  # positions


@kernel
def _likely_child(tree: Tree, mark: int) -> int:
    return value_at(tree.children, first_match(tree.children, combine(0, mark)))


@kernel
def _fetch_ahead(tree: Tree, words: Array, position: int, stop: int) -> None:
    """A mark's slot, then its node or chain, and then its row, each a few marks before the next is read."""
    if position + 3 * _AHEAD < stop:
        prefetch_key(tree.children, combine(0, words[position + 3 * _AHEAD - 1]))
        prefetch_child(tree, _likely_child(tree, words[position + 2 * _AHEAD - 1]))
        child = _likely_child(tree, words[position + _AHEAD - 1])
        prefetch(tree.dishes.cells, tree.nodes.cells[max(child, 0)].row)


@entry
def seat_marks(tree: Tree, start: int, stop: int) -> int:
    """Seat the authors at every other position from `start`. Return where room ran out, or `stop`."""
    for position in range(start, stop, 2):
        _fetch_ahead(tree, tree.words, position, stop)
        steps, chain = retrace(tree, position, 1)
        steps += int(chain < 0)
        if not has_room(tree, steps):
            return position
        author = tree.words[position]
        for depth in range(occupy(tree, position, steps, 1), -1, -1):
            step = tree.path[depth]
            step.rank, step.probability, step.scale = find_dish(tree, step.node, author), 0.0, 1.0
            if not add_customer(tree, step, author):
                break
    return stop


@entry
def unseat_marks(tree: Tree, start: int, stop: int) -> None:
    for position in range(start, stop, 2):
        _fetch_ahead(tree, tree.words, position, stop)
        if tree.depths[position]:
            remove_token(tree, position)


@kernel
def _add_use(sums: Array, row: int, column: int, uses: int, inverse: float, rarity: float) -> None:
    sums[row, LIFT, column] += math.log(np.float32(1 + _TRUST * uses * inverse * rarity))
    sums[row, SHARE, column] += uses * inverse
    sums[row, USED, column] += 1


@kernel
def _sum_evidence(
    tree: Tree, words: Array, own: int, hidden: bool, rows: Array, rarities: Array, sums: Array, marks: Array
) -> None:
    """Add up what a post's marks say of each author, by kind and band. `words` is laid out like the history.

    With c posts that have a mark, c_a of them by author a, and r_a = 1 / p(a), `sums[rows[a]]` gets
    log(1 + 8 r_a c_a / c), c_a / c and [c_a > 0]. The first is the log-likelihood ratio of the author's own
    model, backing off to everyone's. `marks` counts the marks of each kind that were known.
    A post that the tree holds names its `own` author and is left out, or if `hidden`, that author is.
    """
    for position in range(1, len(words), 2):
        _fetch_ahead(tree, words, position, len(words))
        mark = words[position - 1]
        found = find_child(tree, ROOT, combine(0, mark), words, position, 1)
        first = (mark & KIND_BITS) * BANDS
        if found < 0 and not own:
            row = rows[tree.words[-found]]
            _add_use(sums, row, first, 1, 1.0, rarities[row])
            marks[mark & KIND_BITS] += 1
        if found <= 0 or dish_count(tree.nodes.cells[found]) > _MOST_AUTHORS:
            continue
        node = tree.nodes.cells[found]
        left_out = dish_at(tree, node, find_dish(tree, found, own)).customers if hidden else int(own > 0)
        posts = node.customers - left_out
        if not posts:
            continue
        column, inverse = first + _BAND_OF[min(posts, len(_BAND_OF) - 1)], 1 / posts
        marks[mark & KIND_BITS] += 1
        for rank in range(dish_count(node)):
            dish = dish_at(tree, node, rank)
            uses, row = dish.customers - (left_out if dish.word == own else 0), rows[dish.word]
            if uses:
                _add_use(sums, row, column, uses, inverse, rarities[row])


@entry
def sum_evidence(
    tree: Tree, words: Array, trials: Array, rows: Array, rarities: Array, sums: Array, marks: Array
) -> None:
    """For each TRIAL, with a row of its own in the last three arrays."""
    for number, trial in enumerate(trials):
        post = words[trial.start : trial.stop]
        _sum_evidence(
            tree, post, trial.own, trial.hidden, rows, rarities[number], sums[number], marks[number]
        )
