"""The memory of one suffix tree of Pitman-Yor restaurants.

A node is a context, read backwards from the latest word. Most deep contexts are seen by one token only.
Such a *chain* of nodes is not stored: its parent's index points at the token in the history, which tells
all there is to know about it. It is unfolded into real nodes when a second token arrives.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array, record, zeros
from streams.kernels.index import Index, index_with_room, new_index
from streams.kernels.jit.decorators import kernel
from streams.kernels.pool import Pool, new_pool, pool_with_room, pooled_record

ROOT = 1  # its node's number
LONGEST_ORDER = 4096

# In the history, a message is LEAD markers and then its words. A context ends at a marker.
START = -1
CUT = -2  # a window has dropped the beginning
LEAD = 3

NODE = pooled_record(
    parent=np.int32,
    word=np.int32,  # what this context adds to its parent's
    stops=np.int32,
    passes=np.int32,
    customers=np.int32,
    tables=np.int32,
    row=np.int32,  # the block of its dishes
    extent=np.int32,  # its number of dishes, and the size of their block: see `dishes`
)
DISH = pooled_record(word=np.int32, customers=np.int32, tables=np.int32, bins=np.int32)
BIN = pooled_record(seats=np.int32, tables=np.int32, smaller=np.int32)  # tables of one size
CENSUS = record(
    nodes=np.int64,  # those of chains included
    deepest=np.int64,  # no token is deeper
    dishes_wanted=np.int64,
    # While the root is frozen: the stops and passes that it has missed, and the length of `Tree.deferred`.
    root_stops=np.int64,
    root_passes=np.int64,
    deferred=np.int64,
)

# One node on the way down a context, with all that the formulas need of it.
STEP = record(
    node=np.int32,  # or, in a chain, minus the position of its token
    key=np.int32,
    bucket=np.int32,
    tables=np.int32,
    discount=np.float64,
    scale=np.float64,  # 1 / (strength + customers)
    escape=np.float64,  # the weight of the parent's probability
    reach=np.float64,  # the prior probability of getting this deep
    stop=np.float64,  # and of stopping, once here
    share=np.float64,  # the weight of this node's probability in the whole, its descendants' use included
    probability=np.float64,  # of the word in question
    parent=np.float64,  # its probability one step up
    rank=np.int32,  # of that word's dish in the row, or -1
    dish_tables=np.int32,
)

PAGE = 64  # the dishes that one cell of `Tree.changed` stands for
BLOCK = 128  # the tokens whose memory is fetched together
VISIT = record(position=np.int32, key=np.int32, node=np.int32, cell=np.int32, span=np.int32)


class Tree(NamedTuple):
    words: Array  # the history: the word number of every learned token
    depths: Array  # of each token in the history, plus one; 0 where none is seated
    nodes: Pool
    children: Index  # a context's key -> its node, or minus the position of its chain's token
    dishes: Pool
    ranks: Index  # (node, word) -> rank + 1, for long rows
    bins: Pool
    changed: Array  # 1 for each page of dishes written since a device copied it; it may cover none
    priors: Array  # see `hyperparameters`
    buckets: Array
    max_depth: int
    census: Array
    deferred: Array  # empty, unless the root is frozen: see `imm.kernels.shards.frozen_root`
    random: Array
    path: Array  # scratch: a STEP for each depth
    visits: Array  # scratch: see `prefetch`


def new_tree(words: Array, priors: Array, buckets: Array, max_depth: int, random: Array) -> Tree:
    census = zeros(1, CENSUS)
    census[0].nodes = 1
    return Tree(
        words=words,
        depths=zeros(len(words), np.uint16),
        nodes=new_pool(NODE, reserved=ROOT + 1),
        children=new_index(),
        dishes=new_pool(DISH),
        ranks=new_index(),
        bins=new_pool(BIN),
        changed=zeros(0, np.uint8),
        priors=priors,
        buckets=buckets,
        max_depth=max_depth,
        census=census,
        deferred=zeros(0, np.int32),
        random=random,
        path=zeros(max_depth + 1, STEP),
        visits=zeros(9 * BLOCK, VISIT),
    )


def tree_with_room(
    tree: Tree, nodes: int, dishes: int, ranks: int, bins: int, clear: Callable[[Array], None] | None = None
) -> Tree:
    return tree._replace(
        nodes=pool_with_room(tree.nodes, nodes),
        children=index_with_room(tree.children, nodes, clear),
        dishes=pool_with_room(tree.dishes, dishes),
        ranks=index_with_room(tree.ranks, ranks, clear),
        bins=pool_with_room(tree.bins, bins),
    )


def with_own_scratch(tree: Tree) -> Tree:
    """The same tree, for another thread to walk."""
    return tree._replace(path=zeros(len(tree.path), STEP), visits=zeros(len(tree.visits), VISIT))


def nodes_in_order(tree: Tree) -> tuple[Array, Array]:
    """`breadth_first`, for the tree's real nodes."""
    children = tree.children.slots["value"]
    return breadth_first(tree.nodes.cells, np.sort(children[children > 0]))


def breadth_first(cells: Array, remaining: Array) -> tuple[Array, Array]:
    """The root and these NODE cells by depth, parent and word; and each cell's number in that order."""
    place = np.zeros(len(cells), np.int64)
    layers, count = [np.array([ROOT])], 0
    while len(layers[-1]):
        place[layers[-1]] = ROOT + count + np.arange(len(layers[-1]))
        count += len(layers[-1])
        parents = place[cells["parent"][remaining]]
        layer, remaining = remaining[parents > 0], remaining[parents == 0]
        layers.append(layer[np.argsort((parents[parents > 0] << 32) + cells["word"][layer])])
    return np.concatenate(layers), place.astype(np.int32)


@kernel
def token_positions(words: Array, start: int, stop: int, least: int, positions: Array) -> int:
    """List the positions between these two whose word is at least `least`, and return their number."""
    count = 0
    for position in range(start, stop):
        positions[count] = position
        count += int(words[position] >= least)
    return count
