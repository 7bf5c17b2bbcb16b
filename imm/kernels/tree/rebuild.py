"""Rebuilding a tree from a file's arrays, while checking that its counts agree with its tokens.

The caller has checked every number's range. What is checked here is how they fit together.
"""

from imm.kernels.tree.dishes import append_dish, dish_at, dish_count, find_dish, move_row
from imm.kernels.tree.gibbs import new_node, occupy, retrace
from imm.kernels.tree.layout import BLOCK, ROOT, Tree
from imm.kernels.tree.path import context_word, is_last
from imm.kernels.tree.prefetch import look_ahead
from streams.kernels.arrays import Array
from streams.kernels.index import combine, insert
from streams.kernels.jit.decorators import entry, kernel
from streams.kernels.pool import size_class_for


@entry
def plant(tree: Tree, nodes: Array, dishes: Array, keys: Array) -> bool:
    """Make the nodes (parent, word, dishes), the root first, with their dishes (word, customers, tables,
    first bin). `keys` is scratch, one a node."""
    first = 0
    for number in range(ROOT, ROOT + len(nodes)):
        parent, word, count = nodes[number - ROOT, 0], nodes[number - ROOT, 1], nodes[number - ROOT, 2]
        keys[number] = 0
        if number != ROOT:
            keys[number] = combine(keys[parent], word)
            insert(tree.children, keys[number], new_node(tree, parent, word))
            tree.census[0].nodes += 1
        if count:
            move_row(tree, number, size_class_for(count))
        for rank in range(count):
            dish = dishes[first + rank]
            if find_dish(tree, number, dish[0]) >= 0 or (rank and dish[1] > dishes[first + rank - 1, 1]):
                return False
            append_dish(tree, number, dish[0], dish[1], dish[2])
            dish_at(tree, tree.nodes.cells[number], rank).bins = dish[3]
        first += count
    return True


@kernel
def _arrive(tree: Tree, number: int, word: int, customers: int, arrivals: Array) -> bool:
    """Count customers that a node's dish must have. False if the node lacks the dish."""
    rank = find_dish(tree, number, word)
    if rank >= 0:
        arrivals[tree.nodes.cells[number].row + rank] += customers
    return rank >= 0


@kernel
def _reoccupy(tree: Tree, position: int, depth: int, arrivals: Array) -> bool:
    for above in range(depth):
        if is_last(tree, above, context_word(tree.words, position, above) if above else 0):
            return False
    steps, chain = retrace(tree, position, depth)
    if chain:
        return False
    last = occupy(tree, position, steps, depth)
    return _arrive(tree, tree.path[last].node, tree.words[position], 1, arrivals)


@entry
def repopulate(tree: Tree, depths: Array, start: int, nodes: int, arrivals: Array) -> bool:
    """Recount stops, passes and chains from the tokens' depths. `arrivals` is zeroed scratch, one a dish."""
    for block in range(start, len(depths), BLOCK):
        stop = min(block + BLOCK, len(depths))
        look_ahead(tree, tree.words, block, stop, False)
        for position in range(block, stop):
            if depths[position] and not _reoccupy(tree, position, int(depths[position]) - 1, arrivals):
                return False
    for number in range(ROOT + nodes - 1, ROOT - 1, -1):  # children first
        node = tree.nodes.cells[number]
        for rank in range(dish_count(node)):
            dish = dish_at(tree, node, rank)
            if dish.customers != arrivals[node.row + rank]:
                return False
            if number != ROOT and not _arrive(tree, node.parent, dish.word, dish.tables, arrivals):
                return False
    return True
