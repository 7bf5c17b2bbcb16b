"""Sharding one tree by the last word of the context. Threads and Ray's workers share this scheme.

Subtrees under different last words meet only in the root. So for one round the root is frozen: each shard
reads it, seats its own tokens below it, and lists *errands*: the customers that it would have sent to the
root (a word) or taken from it (minus a word). See `imm.parallel.round` for the round itself.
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
def shard_of(last_word: int, shards: int) -> int:
    return combine(0, last_word) * shards >> 31


@entry
def find_shards(words: Array, positions: Array, shards: int, owners: Array) -> None:
    """Write the shard of the token at each position."""
    for number, position in enumerate(positions):
        owners[number] = shard_of(words[position - 1], shards)


@entry
def find_newcomers(tree: Tree, words: Array, seen: Array, found: Array) -> int:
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
def run_errands(root: Tree, closed_size: int, errands: Array) -> None:
    """`root` is the tree with a `max_depth` of 0, and room. The errands come after LEAD zeros.

    Arrivals go first, so that no dish is missed.
    """
    for start in range(LEAD, len(errands), BLOCK):
        stop = min(start + BLOCK, len(errands))
        look_ahead(root, errands, start, stop, True)
        for position in range(start, stop):
            if errands[position] > 0:
                walk(root, errands, position, errands[position], closed_size)
                add_customer(root, root.path[0], errands[position])
    for word in errands:
        if word < 0:
            remove_customer(root, ROOT, -word)
