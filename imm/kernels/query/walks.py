"""The tree's probabilities of a block of tokens, which walk down it side by side, a depth at a time.

They are just those of `path.walk`. But each stage fetches the memory of a later one, and the tokens are
sorted into lists by what they need next, so that a cache miss or a wrongly guessed branch is rare.
"""

from typing import NamedTuple

import numpy as np

from imm.kernels.tree.dishes import dish_count, find_dish, is_indexed
from imm.kernels.tree.layout import ROOT, Tree
from imm.kernels.tree.path import (
    TINY,
    base_probability,
    context_word,
    describe_step,
    is_last,
    knows_end,
    walk,
)
from imm.kernels.tree.prefetch import prefetch_child
from imm.kernels.tree.restaurant import discounted
from streams.kernels.arrays import Array, Record, record
from streams.kernels.index import combine, first_match, prefetch_key, value_at
from streams.kernels.jit.decorators import kernel, subroutine
from streams.kernels.jit.intrinsics import prefetch

_LONGEST_SEARCHED = 8  # dishes of a row that is not indexed
WALKER = record(
    position=np.int32,
    word=np.int32,
    node=np.int32,  # as in a STEP
    parent=np.int32,
    key=np.int32,  # of its next context
    dish=np.int32,  # first the key, and then the cell, of its word's dish in a long row
    depth=np.int32,
    is_known=np.bool_,  # the root serves its word,
    is_served=np.bool_,  # and so has each restaurant since
    is_lost=np.bool_,  # it has followed a hash that matched by chance
    padding=np.bool_,
    discount=np.float64,
    scale=np.float64,
    probability=np.float64,  # P_n
    prior=np.float64,  # pi_n
    reach=np.float64,  # the prior of all deeper n
    total=np.float64,  # the sum of pi_n P_n above this depth
)
# The n-th record has the n-th walker of each list. To append without a branch is to write and maybe count.
LISTS = record(going=np.int32, chained=np.int32, long=np.int32, short=np.int32)


class Walks(NamedTuple):
    """Scratch. `lists` is longer by one."""

    walkers: Array
    lists: Array


def new_walks(tokens: int) -> Walks:
    return Walks(np.empty(tokens, WALKER), np.empty(tokens + 1, LISTS))


@kernel
def _enter(walker: Record, step: Record, goes_on: bool) -> None:
    """Go down to the step's restaurant, as if that lacked the word."""
    walker.total += walker.prior * walker.probability
    walker.probability *= step.escape
    stop = step.stop * goes_on
    walker.prior = walker.reach * stop
    walker.reach *= 1 - stop
    walker.discount, walker.scale = step.discount, step.scale


@kernel
def _serve(tree: Tree, walker: Record, cell: int, is_served: bool) -> None:
    walker.probability += discounted(tree.dishes.cells[cell], walker.discount) * walker.scale * is_served
    walker.is_served = is_served


@kernel
def _start(tree: Tree, closed_size: int, walks: Walks, words: Array, positions: Array) -> None:
    for number in range(len(positions)):
        walker = walks.walkers[number]
        walker.position, walker.word = positions[number], words[positions[number]]
        walker.key = combine(0, context_word(words, walker.position, 1))
        prefetch_key(tree.children, walker.key)
        prefetch_key(tree.ranks, combine(ROOT, walker.word))
    step, has_end, row = tree.path[0], knows_end(tree), tree.nodes.cells[ROOT].row
    step.node = ROOT
    describe_step(tree, step, 0)
    for number in range(len(positions)):
        walker = walks.walkers[number]
        rank = find_dish(tree, ROOT, walker.word)
        walker.node, walker.is_known, walker.is_lost = ROOT, rank >= 0, False
        walker.probability = base_probability(closed_size, rank >= 0, has_end)
        walker.prior, walker.reach, walker.total = 0.0, 1.0, 0.0
        _enter(walker, step, tree.max_depth > 0)
        _serve(tree, walker, row + max(rank, 0), rank >= 0)
        walks.lists[number].going = number


@kernel
def _find_children(tree: Tree, walks: Walks, going: int, chained: int, depth: int) -> tuple[int, int]:
    """Keep those going that seem to have a node at this depth, and list those that seem to meet a chain."""
    lists, kept = walks.lists, 0
    for at in range(going):
        number = lists[at].going
        walker = walks.walkers[number]
        child = value_at(tree.children, first_match(tree.children, walker.key))
        prefetch_child(tree, child)
        walker.parent, walker.node, walker.depth = walker.node, child, depth
        lists[kept].going = lists[chained].chained = number
        kept += child > 0
        chained += child < 0
    return kept, chained


@kernel
def _enter_nodes(tree: Tree, walks: Walks, words: Array, going: int, depth: int) -> tuple[int, int, int]:
    """Keep those that may go deeper, and list those that must look for their dish in a long or short row."""
    lists, step, kept, long, short = walks.lists, tree.path[0], 0, 0, 0
    for at in range(going):
        number = lists[at].going
        walker = walks.walkers[number]
        node, word = tree.nodes.cells[walker.node], context_word(words, walker.position, depth)
        walker.is_lost |= (node.parent != walker.parent) | (node.word != word)
        step.node = max(walker.node, ROOT)  # which spares the test for a chain
        describe_step(tree, step, depth)
        goes_on = not is_last(tree, depth, word)
        _enter(walker, step, goes_on)
        walker.key = combine(walker.key, context_word(words, walker.position, depth + 1))
        prefetch_key(tree.children, walker.key)
        lists[kept].going = lists[long].long = lists[short].short = number
        kept += goes_on & (node.passes > 0)
        long += walker.is_served & is_indexed(node)
        short += walker.is_served & (not is_indexed(node))
    return kept, long, short


@kernel
def _find_dishes(tree: Tree, walks: Walks, long: int, short: int) -> None:
    walkers, lists, dishes, found = walks.walkers, walks.lists, tree.dishes.cells, 0
    for at in range(long):
        walker = walkers[lists[at].long]
        walker.dish = combine(walker.node, walker.word)
        prefetch_key(tree.ranks, walker.dish)
    for at in range(short):
        node = tree.nodes.cells[walkers[lists[at].short].node]
        prefetch(dishes, node.row)
        prefetch(dishes, node.row + dish_count(node) - 1)
    for at in range(long):
        number = lists[at].long
        walker = walkers[number]
        node = tree.nodes.cells[walker.node]
        rank = value_at(tree.ranks, first_match(tree.ranks, walker.dish)) - 1
        walker.dish, walker.is_served = node.row + min(rank, dish_count(node) - 1), False
        prefetch(dishes, walker.dish)
        lists[found].long = number
        found += rank >= 0
    for at in range(short):
        walker = walkers[lists[at].short]
        node = tree.nodes.cells[walker.node]
        cell, last = 0, node.row + max(dish_count(node) - 1, 0)
        for rank in range(_LONGEST_SEARCHED):
            here = min(node.row + rank, last)
            cell = here if dishes[here].word == walker.word else cell
        _serve(tree, walker, cell, cell > 0)
    for at in range(found):
        walker = walkers[lists[at].long]
        walker.is_lost |= dishes[walker.dish].word != walker.word
        _serve(tree, walker, walker.dish, True)


@kernel
def _follow_chain(tree: Tree, walker: Record, words: Array) -> None:
    step, token, depth = tree.path[0], -int(walker.node), int(walker.depth)
    for back in range(1, depth + 1):
        walker.is_lost |= tree.words[max(token - back, 0)] != context_word(words, walker.position, back)
    goes_on, is_served = not walker.is_lost, tree.words[token] == walker.word
    while goes_on:
        step.node = min(-token, -1)
        describe_step(tree, step, depth)
        goes_on = not is_last(tree, depth, context_word(words, walker.position, depth))
        _enter(walker, step, goes_on)
        walker.probability += (1 - step.discount) * step.scale * is_served
        depth += 1
        is_same = context_word(tree.words, token, depth) == context_word(words, walker.position, depth)
        goes_on &= (tree.depths[token] > depth) & is_same


@subroutine
def walk_together(
    tree: Tree, closed_size: int, walks: Walks, words: Array, positions: Array, probabilities: Array
) -> None:
    """Write p(word | context) for each position. `walks` must have a walker for each."""
    _start(tree, closed_size, walks, words, positions)
    going, chained, depth = len(positions) if tree.max_depth else 0, 0, 0
    while going:
        depth += 1
        going, chained = _find_children(tree, walks, going, chained, depth)
        going, long, short = _enter_nodes(tree, walks, words, going, depth)
        _find_dishes(tree, walks, long, short)
    for at in range(chained):
        _follow_chain(tree, walks.walkers[walks.lists[at].chained], words)
    for number in range(len(positions)):
        walker = walks.walkers[number]
        total = walker.total + walker.prior * walker.probability + walker.reach * walker.probability
        probabilities[number] = max(total, TINY)
        if walker.is_lost:
            probabilities[number] = walk(tree, words, walker.position, walker.word, closed_size)[1]
