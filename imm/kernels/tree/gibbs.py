"""The Gibbs sampler of Mochihashi and Sumita (2007): `remove_token`, then `walk`, then `add_token`.

A token's depth n, its Markov order less one, is latent. The token is a customer of the restaurant at that
depth of its context, and each table that opens sends a proxy customer to the parent. A function that takes
`top` leaves the nodes above that depth as they are.
"""

from imm.kernels.tree.dishes import append_dish
from imm.kernels.tree.hyperparameters import prior_at, stop_probability
from imm.kernels.tree.layout import ROOT, Tree
from imm.kernels.tree.path import context_word, find_child, is_last
from imm.kernels.tree.restaurant import add_customer, remove_customer
from streams.kernels.index import combine, insert, remove, replace
from streams.kernels.jit.decorators import kernel
from streams.kernels.pool import allocate, release
from streams.kernels.random import uniform


@kernel
def add_token(tree: Tree, position: int, steps: int, probability: float, top: int) -> bool:
    """Seat a token, given the results of its `walk`, and that the tree `has_room`.

    Return whether a customer is left over for the node above `top`.
    """
    depth = occupy(tree, position, steps, _draw_depth(tree, position, steps, probability), top)
    while depth >= top and add_customer(tree, tree.path[depth], tree.words[position]):
        depth -= 1
    return depth < top


@kernel
def remove_token(tree: Tree, position: int, top: int = 0) -> bool:
    """Undo `add_token`, given that the tree `has_room_to_remove`, and free the nodes that are left empty.

    Return whether a customer has to leave the node above `top` as well.
    """
    depth = int(tree.depths[position]) - 1
    steps, chain = retrace(tree, position, depth)
    if chain:
        remove(tree.children, tree.path[steps].key, chain)
        tree.census[0].nodes -= depth + 1 - steps
    leaving = True
    for above in range(steps - 1, top - 1, -1):
        step = tree.path[above]
        leaving = leaving and remove_customer(tree, step.node, tree.words[position])
        node = tree.nodes.cells[step.node]
        node.stops -= above == depth
        node.passes -= above != depth
        if above and not node.customers:
            remove(tree.children, step.key, step.node)
            release(tree.nodes, step.node, 0)
            tree.census[0].nodes -= 1
    tree.depths[position] = 0
    return leaving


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
    while not is_last(tree, depth, context_word(tree.words, position, depth)):
        if uniform(tree.random) < stop_probability(prior_at(tree, depth), 0, 0):
            break
        depth += 1
    return depth


@kernel
def occupy(tree: Tree, position: int, steps: int, depth: int, top: int = 0) -> int:
    """Count a stop at `depth` and a pass at each node above. The nodes that the path lacks become a chain.

    Return the deepest real node's depth, where its customer, or the chain's proxy, belongs.
    """
    last = min(depth, steps - 1)
    for above in range(top, last + 1):
        if tree.path[above].node < 0:
            _unfold(tree, above)
        node = tree.nodes.cells[tree.path[above].node]
        node.stops += above == depth
        node.passes += above != depth
    if depth > last:
        key = combine(tree.path[last].key, context_word(tree.words, position, steps))
        insert(tree.children, key, -position)
        tree.census[0].nodes += depth - last
    tree.census[0].deepest = max(tree.census[0].deepest, depth)
    tree.depths[position] = depth + 1
    return last


@kernel
def retrace(tree: Tree, position: int, depth: int) -> tuple[int, int]:
    """Put the real nodes on a token's way to `depth` in the path.

    Return their number, and what comes next: a chain, or 0.
    """
    node, key = ROOT, 0
    for above in range(depth + 1):
        if above:
            key = combine(key, context_word(tree.words, position, above))
            node = find_child(tree, node, key, tree.words, position, above)
        tree.path[above].node, tree.path[above].key = node, key
        if node <= 0:
            return above, node
    return depth + 1, 0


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
    step.node = new_node(tree, tree.path[depth - 1].node, context_word(tree.words, position, depth))
    replace(tree.children, step.key, -position, step.node)
    append_dish(tree, step.node, tree.words[position], 1, 1)
    if tree.depths[position] == depth + 1:
        tree.nodes.cells[step.node].stops = 1
    else:
        tree.nodes.cells[step.node].passes = 1
        key = combine(step.key, context_word(tree.words, position, depth + 1))
        insert(tree.children, key, -position)
