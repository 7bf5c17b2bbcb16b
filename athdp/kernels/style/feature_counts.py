"""How many of each author's posts have each feature: an inverted index, kept in a language model's tree.

The tree's history alternates a feature and its post's author. So a feature is a context, with a restaurant
whose dishes are authors and whose customers are posts, and one look-up answers for every author at once. A
feature that only one post has needs no node, and points into the history. Each dish keeps to one table, so
nothing depends on chance or on order.
"""

import math

import numpy as np

from athdp.kernels.style.features import KIND_BITS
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

BANDS = 6  # features are binned by how many posts have them
LOG_RATIO, SHARE, USED = range(3)  # the three sums of `_sum_evidence`
# A post to sum the evidence for. `words[start:stop]` has its features; `_sum_evidence` explains the rest.
QUERY = record(start=np.int64, stop=np.int64, own=np.int64, hidden=np.bool_)
_OWN_WEIGHT = 8  # of an author's own counts, against everyone's
_BAND_OF = np.searchsorted([2, 4, 16, 64, 256], np.arange(257), side="right")
_MOST_AUTHORS = 128  # a feature that more have used is slow to read, and tells little
_AHEAD = 8  # positions


@kernel
def _likely_child(tree: Tree, feature: int) -> int:
    return value_at(tree.children, first_match(tree.children, combine(0, feature)))


@kernel
def _fetch_ahead(tree: Tree, words: Array, position: int, stop: int) -> None:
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
        _fetch_ahead(tree, tree.words, position, stop)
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
        _fetch_ahead(tree, tree.words, position, stop)
        if tree.depths[position]:
            remove_token(tree, position)


@kernel
def _add_use(sums: Array, row: int, column: int, uses: int, inverse: float, rarity: float) -> None:
    sums[row, LOG_RATIO, column] += math.log(np.float32(1 + _OWN_WEIGHT * uses * inverse * rarity))
    sums[row, SHARE, column] += uses * inverse
    sums[row, USED, column] += 1


@kernel
def _sum_evidence(
    tree: Tree,
    words: Array,
    own: int,
    hidden: bool,
    rows: Array,
    rarities: Array,
    sums: Array,
    features: Array,
) -> None:
    """Add up what a post's features say of each author, by kind and band. `words` is like the history.

    With c posts that have a feature, c_a of them by author a, and r_a = 1 / p(a), `sums[rows[a]]` gets
    log(1 + 8 r_a c_a / c), c_a / c and [c_a > 0]. The first is the log-likelihood ratio of the author's own
    model, backing off to everyone's. `features` counts the features of each kind that were known.

    `own` is 0 for a new post. For one that the tree holds it is the author, and the post is left out of the
    counts. If `hidden`, all of that author's posts are left out.
    """
    for position in range(1, len(words), 2):
        _fetch_ahead(tree, words, position, len(words))
        feature = words[position - 1]
        found = find_child(tree, ROOT, combine(0, feature), words, position, 1)
        first = (feature & KIND_BITS) * BANDS
        if found < 0 and not own:
            row = rows[tree.words[-found]]
            _add_use(sums, row, first, 1, 1.0, rarities[row])
            features[feature & KIND_BITS] += 1
        if found <= 0 or dish_count(tree.nodes.cells[found]) > _MOST_AUTHORS:
            continue
        node = tree.nodes.cells[found]
        left_out = dish_at(tree, node, find_dish(tree, found, own)).customers if hidden else int(own > 0)
        posts = node.customers - left_out
        if not posts:
            continue
        column, inverse = first + _BAND_OF[min(posts, len(_BAND_OF) - 1)], 1 / posts
        features[feature & KIND_BITS] += 1
        for rank in range(dish_count(node)):
            dish = dish_at(tree, node, rank)
            uses, row = dish.customers - (left_out if dish.word == own else 0), rows[dish.word]
            if uses:
                _add_use(sums, row, column, uses, inverse, rarities[row])


@entry
def sum_evidence(
    tree: Tree, words: Array, queries: Array, rows: Array, rarities: Array, sums: Array, features: Array
) -> None:
    """Run `_sum_evidence` for each QUERY, which has a row of its own in the last three arrays."""
    for number, query in enumerate(queries):
        post = words[query.start : query.stop]
        _sum_evidence(
            tree, post, query.own, query.hidden, rows, rarities[number], sums[number], features[number]
        )
