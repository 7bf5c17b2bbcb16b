"""The likeliest stochastic phrases: a context and a word, by p(w, n | h) = pi_n P_n(w) at its own depth."""

from imm.kernels.query.top_k import mass_to_beat, offer, sort_best_first
from imm.kernels.state import State
from imm.kernels.tree.dishes import dish_at, dish_count
from imm.kernels.tree.layout import ROOT, Tree
from imm.kernels.tree.path import walk
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.kernels.jit.decorators import entry, kernel


@kernel
def write_context(tree: Tree, number: int, words: Array, stop: int) -> int:
    """Write a node's context so that it ends before `words[stop]`. Return its length."""
    depth, above = 0, number
    while above != ROOT:
        depth, above = depth + 1, tree.nodes.cells[above].parent
    for position in range(stop - depth, stop):
        words[position], number = tree.nodes.cells[number].word, tree.nodes.cells[number].parent
    words[stop - depth - 1] = 0  # an unknown word, which ends the walk here
    return depth


@entry
def best_phrases(state: State, nodes: Array, words: Array, best: Array) -> int:
    """Fill `best` from the dishes of `nodes`, naming each `place in nodes << 32 | word`. Return how many."""
    tree, count, stop = state.tree, 0, len(words) - 1
    for place, number in enumerate(nodes):
        node = tree.nodes.cells[number]
        if not node.stops or (node.word < 0 and node.parent == ROOT):  # no token's order, or no context
            continue
        depth = write_context(tree, number, words, stop)
        walk(tree, words, stop, UNKNOWN_WORD, state.closed_size)
        step = tree.path[depth]
        for rank in range(dish_count(node)):
            dish = dish_at(tree, node, rank)
            bound = step.reach * step.stop * (dish.customers * step.scale + step.escape)
            if bound < mass_to_beat(best, count, len(best)):
                break
            if dish.word != END_WORD:
                walk(tree, words, stop, dish.word, state.closed_size)
                mass = step.reach * step.stop * step.probability
                count = offer(best, count, len(best), place << 32 | int(dish.word), mass)
    sort_best_first(best, count)
    return count
