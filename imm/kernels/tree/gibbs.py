"""Adding a token of the history to a tree at a sampled depth, and taking it out again."""

import numpy as np

from imm.kernels.tree.dishes import MOST_RANKS_A_DISH, append_dish, cells_to_append
from imm.kernels.tree.hyperparameters import adapt, prior_at, stop_probability
from imm.kernels.tree.layout import ROOT, Tree
from imm.kernels.tree.path import context_word, find_child, is_last, pass_shares_up, share_by_order
from imm.kernels.tree.restaurant import add_customer, remove_customer
from streams.kernels.index import combine, index_room, insert, remove, replace
from streams.kernels.jit.decorators import kernel
from streams.kernels.pool import allocate, pool_room, release
from streams.kernels.random import uniform

_SETTLED = 200_000  # nodes; in a larger tree, a quarter of the tokens are enough to learn the levels from


@kernel
def _first_open_depth(tree: Tree) -> int:
    """1 while the root is frozen."""
    return min(len(tree.errands), 1)


@kernel
def _owe_root(tree: Tree, word: int, change: int, depth: int, reaches_root: bool) -> None:
    """Note what a token that comes (1) or goes (-1) would have done to the frozen root."""
    census = tree.census[0]
    census.root_stops += change * (depth == 0)
    census.root_passes += change * (depth != 0)
    if reaches_root and census.errands and tree.errands[census.errands - 1] == -change * word:
        census.errands -= 1  # a resampled token is back, so its customer stays where it sat
    elif reaches_root:
        tree.errands[census.errands] = change * word
        census.errands += 1


@kernel
def room_for_path(steps: int) -> tuple[int, int, int]:
    """The most nodes, ranks and bins that one token on a path of this length can take."""
    return steps + 1, steps * MOST_RANKS_A_DISH, steps + 1


@kernel
def has_room(tree: Tree, steps: int) -> bool:
    """Whether a token on the current path is sure to fit. The census notes the dishes that it may need."""
    nodes, ranks, bins = room_for_path(steps)
    dishes = 0
    for depth in range(_first_open_depth(tree), steps):
        node = tree.path[depth].node
        dishes += cells_to_append(tree.nodes.cells[node]) if node > 0 else 3
    tree.census[0].dishes_wanted = dishes
    return (
        (min(pool_room(tree.nodes), index_room(tree.children)) >= nodes)
        & (pool_room(tree.dishes) >= dishes)
        & (index_room(tree.ranks) >= ranks)
        & (pool_room(tree.bins) >= bins)
    )


@kernel
def has_room_to_remove(tree: Tree, position: int) -> bool:
    """A table that shrinks may need a bin, and shards note what they take out of the indexes."""
    noted = room_for_path(int(tree.depths[position]))[1]
    can_note = not _first_open_depth(tree) or min(index_room(tree.children), index_room(tree.ranks)) >= noted
    return can_note and pool_room(tree.bins) > 0


@kernel
def adapt_levels(tree: Tree, steps: int, probability: float) -> None:
    """Move each level on the path up the gradient of log p, before the token is seated.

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
        adapt(tree.levels[step.level], by_discount, factor * (step.parent - step.probability))


@kernel
def _draw_depth(tree: Tree, position: int, steps: int, probability: float) -> int:
    """Draw n in proportion to pi_n P_n(w). Below the known nodes the prior alone decides."""
    point = uniform(tree.random) * probability
    for depth in range(steps):
        step = tree.path[depth]
        point -= step.reach * step.stop * step.probability
        if point < 0 or step.stop == 1:
            return depth
    depth = steps
    while not is_last(tree, depth, context_word(tree, tree.words, position, depth)):
        if uniform(tree.random) < stop_probability(prior_at(tree, depth), 0, 0):
            break
        depth += 1
    return depth


@kernel
def new_node(tree: Tree, parent: int, word: int) -> int:
    number = allocate(tree.nodes, 0)
    node = tree.nodes.cells[number]
    node.parent, node.word = parent, word
    node.stops = node.passes = node.customers = node.tables = node.row = node.extent = 0
    return number


@kernel
def _unfold(tree: Tree, depth: int) -> None:
    """Make the first node of the chain at `path[depth]` real. The rest of the chain hangs under it."""
    step = tree.path[depth]
    position = -step.node
    step.node = new_node(tree, tree.path[depth - 1].node, context_word(tree, tree.words, position, depth))
    replace(tree.children, step.key, -position, step.node)
    append_dish(tree, step.node, tree.words[position], 1, 1)
    if tree.depths[position] == depth + 1:
        tree.nodes.cells[step.node].stops = 1
    else:
        tree.nodes.cells[step.node].passes = 1
        insert(
            tree.children, combine(step.key, context_word(tree, tree.words, position, depth + 1)), -position
        )


@kernel
def occupy(tree: Tree, position: int, steps: int, depth: int) -> int:
    """Record that the token stops at `depth`, with a chain for the nodes that the path lacks.

    Return the deepest real node's depth, where its customer, or the chain's proxy, belongs.
    """
    last = min(depth, steps - 1)
    for above in range(_first_open_depth(tree), last + 1):
        if tree.path[above].node < 0:
            _unfold(tree, above)
        node = tree.nodes.cells[tree.path[above].node]
        node.stops += above == depth
        node.passes += above != depth
    if depth > last:
        key = combine(tree.path[last].key, context_word(tree, tree.words, position, steps))
        insert(tree.children, key, -position)
        tree.census[0].nodes += depth - last
    tree.census[0].deepest = max(tree.census[0].deepest, depth)
    tree.depths[position] = depth + 1
    return last


@kernel
def add_token(tree: Tree, position: int, steps: int, probability: float) -> None:
    """Seat the token whose path has been walked, given that the tree `has_room`."""
    depth = _draw_depth(tree, position, steps, probability)
    above = occupy(tree, position, steps, depth)
    while above >= _first_open_depth(tree) and add_customer(tree, tree.path[above], tree.words[position]):
        above -= 1
    if _first_open_depth(tree):
        _owe_root(tree, tree.words[position], 1, depth, above == 0)


@kernel
def retrace(tree: Tree, position: int, depth: int) -> tuple[int, int]:
    """Put the real nodes on a token's way to `depth` in the path.

    Return their number, and what comes next: a chain, or 0.
    """
    node, key = ROOT, 0
    for above in range(depth + 1):
        if above:
            key = combine(key, context_word(tree, tree.words, position, above))
            node = find_child(tree, node, key, tree.words, position, above)
        tree.path[above].node, tree.path[above].key = node, key
        if node <= 0:
            return above, node
    return depth + 1, 0


@kernel
def remove_token(tree: Tree, position: int) -> None:
    """Undo `add_token`, given that the tree `has_room_to_remove`, and free the nodes that are left empty."""
    depth = int(tree.depths[position]) - 1
    steps, chain = retrace(tree, position, depth)
    if chain:
        remove(tree.children, tree.path[steps].key, chain)
        tree.census[0].nodes -= depth + 1 - steps
    leaving = True
    for above in range(steps - 1, _first_open_depth(tree) - 1, -1):
        step = tree.path[above]
        leaving = leaving and remove_customer(tree, step.node, tree.words[position])
        node = tree.nodes.cells[step.node]
        node.stops -= above == depth
        node.passes -= above != depth
        if above and not node.customers:
            remove(tree.children, step.key, step.node)
            release(tree.nodes, step.node, 0)
            tree.census[0].nodes -= 1
    if _first_open_depth(tree):
        _owe_root(tree, tree.words[position], -1, depth, leaving)
    tree.depths[position] = 0
