"""Sharding one tree by the last word of the context. Threads and Ray's workers share this scheme.

Subtrees under different last words meet only in the root. So for one round the root is frozen: each shard
reads it, seats its own tokens below it, and lists in `Tree.deferred` the customers that it would have sent
to the root (a word) or taken from it (minus a word). `imm.parallel.round` leads the round.
"""

from imm.kernels.tree.dishes import find_dish
from imm.kernels.tree.layout import BLOCK, LEAD, ROOT, Tree
from imm.kernels.tree.path import walk
from imm.kernels.tree.prefetch import look_ahead
from imm.kernels.tree.restaurant import add_customer, remove_customer
from streams.kernels.arrays import Array
from streams.kernels.index import combine
from streams.kernels.jit.decorators import entry, kernel


@kernel
def is_frozen(tree: Tree) -> bool:
    return len(tree.deferred) > 0


@kernel
def defer(tree: Tree, word: int, change: int, depth: int, reaches_root: bool) -> None:
    """Note what a token that comes (1) or goes (-1) would have done to the frozen root."""
    census = tree.census[0]
    census.root_stops += change * (depth == 0)
    census.root_passes += change * (depth != 0)
    if reaches_root and census.deferred and tree.deferred[census.deferred - 1] == -change * word:
        census.deferred -= 1  # a resampled token is back, so its customer stays where it sat
    elif reaches_root:
        tree.deferred[census.deferred] = change * word
        census.deferred += 1


@entry
def find_shards(words: Array, positions: Array, shards: int, owners: Array) -> None:
    """Write the shard of the token at each position."""
    for number, position in enumerate(positions):
        owners[number] = combine(0, words[position - 1]) * shards >> 31


@entry
def find_new_words(tree: Tree, words: Array, seen: Array, found: Array) -> int:
    """List where each word that the root lacks first occurs, and return their number. `seen` is zeroed."""
    firsts = count = 0
    for number, word in enumerate(words):
        found[firsts] = number
        firsts += int(not seen[word])
        seen[word] = True
    for number in found[:firsts]:
        found[count] = number
        count += int(find_dish(tree, ROOT, words[number]) < 0)
    return count


@entry
def apply_deferred(root: Tree, closed_size: int, deferred: Array) -> None:
    """Seat and remove the deferred customers, which follow LEAD zeros. All arrivals go before any departure.

    `root` is the tree with a `max_depth` of 0, and with room for the arrivals.
    """
    for start in range(LEAD, len(deferred), BLOCK):
        stop = min(start + BLOCK, len(deferred))
        look_ahead(root, deferred, start, stop, True)
        for position in range(start, stop):
            if deferred[position] > 0:
                walk(root, deferred, position, deferred[position], closed_size)
                add_customer(root, root.path[0], deferred[position])
    for word in deferred:
        if word < 0:
            remove_customer(root, ROOT, -word)
