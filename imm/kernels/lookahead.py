"""Fetching the memory that a block of tokens is about to need. It changes no result.

One token's walk is a series of cache misses, each waiting for the last. Here the tokens of a block go down
the tree side by side, so their misses overlap. Matches go unchecked: a wrong guess only wastes a fetch.
"""

from imm.kernels.path import context_word, is_last
from imm.kernels.rows import dish_count, is_indexed
from imm.kernels.tree import ROOT, Tree
from streams.kernels.arrays import Array
from streams.kernels.index import combine, first_match, prefetch_key, value_at
from streams.kernels.jit import kernel, subroutine
from streams.kernels.machine import prefetch

_USUAL_DEPTH = 4


@kernel
def prefetch_context(tree: Tree, words: Array, position: int) -> None:
    """For a lone token: a context's keys follow from its words, so its first depths are fetched together."""
    key = 0
    for depth in range(1, min(tree.max_depth, _USUAL_DEPTH) + 1):
        word = context_word(tree, words, position, depth)
        key = combine(key, word)
        prefetch_key(tree.children, key)
        if word < 0:
            break


@kernel
def look_ahead(tree: Tree, words: Array, start: int, stop: int) -> None:
    for position in range(start, stop):
        tree.visits[position - start].position = position
    _fetch(tree, words, stop - start)


@kernel
def look_ahead_at(tree: Tree, positions: Array) -> None:
    for number in range(len(positions)):
        tree.visits[number].position = positions[number]
    _fetch(tree, tree.words, len(positions))


@subroutine
def _fetch(tree: Tree, words: Array, tokens: int) -> None:
    _fetch_dishes(tree, words, _fetch_nodes(tree, words, tokens))


@kernel
def _fetch_nodes(tree: Tree, words: Array, count: int) -> int:
    """Add the nodes on the paths of the tokens in `visits`, a depth at a time. Return the new count."""
    visits, first = tree.visits, 0
    for number in range(count):
        visit = visits[number]
        visit.node = ROOT
        visit.key = combine(0, context_word(tree, words, visit.position, 1))
        prefetch_key(tree.children, visit.key)

    # The visits from `first` on hold the keys of their children, which are on their way. Whether there is a
    # child cannot be predicted, so the loop does the same either way.
    depth = 1
    while first < count and 2 * count - first < len(visits) and depth <= tree.max_depth:
        last = count
        for number in range(first, last):
            position, key = visits[number].position, visits[number].key
            child = value_at(tree.children, first_match(tree.children, key))
            node, chain = max(child, 0), max(-child, 0)
            prefetch(tree.nodes.cells, node)
            prefetch(tree.words, chain - 1)
            prefetch(tree.depths, chain)
            goes_on = (node > 0) & (not is_last(tree, depth, context_word(tree, words, position, depth)))
            visit = visits[count]
            visit.position, visit.node = position, node
            visit.key = combine(key, context_word(tree, words, position, depth + goes_on)) * goes_on
            prefetch_key(tree.children, visit.key)
            count += node > 0
        first, depth = last, depth + 1
    return count


@kernel
def _fetch_dishes(tree: Tree, words: Array, count: int) -> None:
    visits, long_rows = tree.visits, 0
    for number in range(count):
        visit = visits[number]
        node = tree.nodes.cells[visit.node]
        indexed = is_indexed(node)
        key = combine(visit.node, words[visit.position]) * indexed
        prefetch_key(tree.ranks, key)
        prefetch(tree.dishes.cells, node.row * (not indexed))
        prefetch(tree.dishes.cells, (node.row + dish_count(node) - 1) * (not indexed))
        visits[long_rows].key, visits[long_rows].node = key, visit.node
        long_rows += indexed
    for number in range(long_rows):
        rank = value_at(tree.ranks, first_match(tree.ranks, visits[number].key)) - 1
        prefetch(tree.dishes.cells, tree.nodes.cells[visits[number].node].row + rank)
