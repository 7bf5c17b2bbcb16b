"""Fetching the memory that a block of tokens is about to need. It changes no result.

One token's walk is a series of cache misses, each waiting for the last. Here the tokens of a block go down
the tree side by side, so their misses overlap. Matches go unchecked: a wrong guess only wastes a fetch.
"""

from imm.kernels.tree.dishes import SHORT_RUN, dish_count, halve_span, is_indexed, search_span
from imm.kernels.tree.layout import BLOCK, LEAD, ROOT, Tree
from imm.kernels.tree.path import context_word, is_last
from streams.kernels.arrays import Array
from streams.kernels.index import combine, first_match, prefetch_key, value_at
from streams.kernels.jit.decorators import kernel, subroutine
from streams.kernels.jit.intrinsics import prefetch

_USUAL_DEPTH = 4


@kernel
def prefetch_context(tree: Tree, words: Array, position: int) -> None:
    """For a lone token: a context's keys follow from its words, so its first depths are fetched together."""
    key = 0
    for depth in range(1, min(tree.max_depth, _USUAL_DEPTH) + 1):
        word = context_word(words, position, depth)
        key = combine(key, word)
        prefetch_key(tree.children, key)
        if word < 0:
            break


@kernel
def prefetch_child(tree: Tree, child: int) -> None:
    prefetch(tree.nodes.cells, max(child, 0))
    prefetch(tree.words, max(-child, 0) - 1)
    prefetch(tree.depths, max(-child, 0))


@kernel
def look_ahead(tree: Tree, words: Array, start: int, stop: int, to_seat: bool) -> None:
    for position in range(start, stop):
        tree.visits[position - start].position = position
    _fetch(tree, words, stop - start, to_seat)


@kernel
def look_ahead_at(tree: Tree, words: Array, positions: Array, to_seat: bool) -> None:
    for number in range(len(positions)):
        tree.visits[number].position = positions[number]
    _fetch(tree, words, len(positions), to_seat)


@subroutine
def _fetch(tree: Tree, words: Array, tokens: int, to_seat: bool) -> None:
    visits, chains = _fetch_nodes(tree, words, tokens)
    long_rows = _fetch_dishes(tree, words, visits)
    if to_seat:
        _fetch_unfoldings(tree, chains)
        _fetch_swaps(tree, _fetch_tables(tree, words, long_rows))


@kernel
def _fetch_nodes(tree: Tree, words: Array, count: int) -> tuple[int, int]:
    """Add the nodes on the paths of the tokens in `visits`, a depth at a time, and list the chains that the
    paths end in at its far end. Return how many there are of each."""
    visits, first, chains = tree.visits, 0, 0
    for number in range(count):
        visit = visits[number]
        visit.node = ROOT
        visit.key = combine(0, context_word(words, visit.position, 1))
        prefetch_key(tree.children, visit.key)

    # The visits from `first` on hold the keys of their children, which are on their way. Whether there is a
    # child cannot be predicted, so the loop does the same either way.
    depth = 1
    while first < count and 2 * count - first < len(visits) - 2 * BLOCK and depth <= tree.max_depth:
        last = count
        for number in range(first, last):
            position, key = visits[number].position, visits[number].key
            child = value_at(tree.children, first_match(tree.children, key)) * (key != 0)
            node, chain = max(child, 0), max(-child, 0)
            prefetch_child(tree, child)
            visit = visits[len(visits) - 1 - chains]
            visit.position, visit.key, visit.cell, visit.span = position, key, chain, depth
            chains += chain > 0
            goes_on = (node > 0) & (not is_last(tree, depth, context_word(words, position, depth)))
            visit = visits[count]
            visit.position, visit.node = position, node
            visit.key = combine(key, context_word(words, position, depth + goes_on)) * goes_on
            prefetch_key(tree.children, visit.key)
            count += node > 0
        first, depth = last, depth + 1
    return count, chains


@kernel
def _fetch_dishes(tree: Tree, words: Array, count: int) -> int:
    """Keep the visits to long rows, each with the cell that should hold its word. Return their number."""
    visits, long_rows = tree.visits, 0
    for number in range(count):
        position, node_number = visits[number].position, visits[number].node
        node = tree.nodes.cells[node_number]
        indexed = is_indexed(node)
        key = combine(node_number, words[position]) * indexed
        prefetch_key(tree.ranks, key)
        prefetch(tree.dishes.cells, node.row * (not indexed))
        prefetch(tree.dishes.cells, (node.row + dish_count(node) - 1) * (not indexed))
        visit = visits[long_rows]
        visit.position, visit.key, visit.node = position, key, node_number
        long_rows += indexed
    for number in range(long_rows):
        visit = visits[number]
        node = tree.nodes.cells[visit.node]
        rank = value_at(tree.ranks, first_match(tree.ranks, visit.key)) - 1
        last = dish_count(node) - 1  # a new word goes after it
        visit.cell = node.row + (rank if 0 <= rank <= last else last)
        prefetch(tree.dishes.cells, visit.cell)
    return long_rows


@kernel
def _fetch_unfoldings(tree: Tree, chains: int) -> None:
    """Where the rest of each chain will be indexed, and the token's own."""
    for visit in tree.visits[len(tree.visits) - chains :]:
        for position in visit.cell, visit.position:
            word = context_word(tree.words, max(position, visit.span + LEAD), visit.span + 1)
            prefetch_key(tree.children, combine(visit.key, word))


@kernel
def _fetch_tables(tree: Tree, words: Array, count: int) -> int:
    """Keep the visits whose dish would change places if it got a customer. Return their number."""
    visits, dishes, movers = tree.visits, tree.dishes.cells, 0
    for number in range(count):
        position, node, cell = visits[number].position, visits[number].node, visits[number].cell
        prefetch(tree.bins.cells, dishes[cell].bins)
        is_tied = dishes[cell - 1].customers == dishes[cell].customers
        moves = (dishes[cell].word == words[position]) & is_tied
        visit = visits[movers]
        visit.node, visit.cell = node, cell
        prefetch(dishes, cell - SHORT_RUN * moves)
        movers += moves
    return movers


@kernel
def _fetch_swaps(tree: Tree, count: int) -> None:
    """Search side by side for the dishes that they would change places with, and fetch their ranks."""
    visits, dishes = tree.visits, tree.dishes.cells
    for visit in visits[:count]:
        visit.span = search_span(dishes, visit.cell, tree.nodes.cells[visit.node].row - 1, -1)
        prefetch(dishes, visit.cell - (visit.span >> 1))
    while count:
        going = 0
        for number in range(count):
            node = visits[number].node
            cell, span = halve_span(dishes, visits[number].cell, visits[number].span, -1)
            prefetch(dishes, cell - (span >> 1))
            prefetch_key(tree.ranks, combine(node, dishes[cell].word) * (span <= 1))
            visit = visits[going]
            visit.node, visit.cell, visit.span = node, cell, span
            going += span > 1
        count = going
