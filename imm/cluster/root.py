"""The root, of which the driver and every shard hold a replica. All take the same changes in one order."""

import zlib

import numpy as np

from imm.kernels.shards.thin_history import replace_root
from imm.kernels.tree.dishes import MOST_RANKS_A_DISH, dish_count
from imm.kernels.tree.layout import ROOT, Tree, tree_with_room
from imm.learning.memory import Memory
from imm.parallel import round as shards
from imm.storage.tree import check_bins, export_tree, restore_tree
from streams.kernels.arrays import LONGEST_ARRAY, Array, zeros
from streams.kernels.batch import END_WORD
from streams.kernels.index import new_index
from streams.storage.modelfile import Contents, require, within


def introduce(memory: Memory, words: Array) -> None:
    """Give the root its first customer of each of these words."""
    if len(words):
        memory.replace_tree(0, _with_room(memory.state.trees[0], len(words), 0))
        shards.seat_at_root(memory.state.trees[0], memory.state.closed_size, words)


def settle(memory: Memory, report: shards.Report | None) -> None:
    """Take in what all shards did in a round."""
    if report is not None:
        memory.replace_tree(0, tree_with_room(memory.state.trees[0], 0, 0, 0, len(report.errands) + 1))
        shards.settle(memory.state.trees[0], memory.state.closed_size, [report])


def export_root(tree: Tree) -> dict[str, Array]:
    root = tree.nodes.cells[ROOT]
    alone = tree._replace(children=new_index(), nodes=tree.nodes._replace(cells=tree.nodes.cells[: ROOT + 1]))
    return {**export_tree(alone, "root", 0), "root.visits": np.array([root.stops, root.passes], np.int32)}


def root_checksum(tree: Tree) -> int:
    return zlib.crc32(b"".join(array.tobytes() for array in export_root(tree).values()))


def restore_root(contents: Contents, tree: Tree, word_limit: int, open_vocabulary: bool) -> Tree:
    """Put the saved root in place of the tree's, which has no bins."""
    dishes, bins = (contents.array(f"root.{name}", np.int32, None, 3).copy() for name in ("dishes", "bins"))
    visits, (words, customers, tables) = contents.array("root.visits", np.int32, 2), dishes.T
    require(within(words, END_WORD, word_limit - 1) and len(np.unique(words)) == len(words), "a root's word")
    sound = within(tables, 1, 1 if open_vocabulary else customers) and (tables <= customers).all()
    require(sound and (np.diff(customers) <= 0).all() and customers.sum() <= LONGEST_ARRAY, "the root")
    require((visits >= 0).all(), "the root's stops")
    check_bins(bins, dishes)
    tree = _with_room(tree, len(dishes), len(bins))
    replace_root(tree, dishes, bins)
    tree.nodes.cells[ROOT].stops, tree.nodes.cells[ROOT].passes = visits
    return tree


def restore_lone_root(contents: Contents, empty: Tree, word_limit: int, open_vocabulary: bool) -> Tree:
    """A tree that is nothing but the saved root. `empty` is a new one of the same shape."""
    nothing = {name: array for name, array in export_root(empty).items() if array.dtype == np.int32}
    bare = Contents({}, contents.arrays | nothing)  # with the saved levels and random state
    tree = restore_tree(bare, "root", zeros(0, np.int32), empty, open_vocabulary)
    return restore_root(contents, tree, word_limit, open_vocabulary)


def _with_room(tree: Tree, words: int, bins: int) -> Tree:
    """The row may double several times over, and halve on the way."""
    dishes = 4 * (dish_count(tree.nodes.cells[ROOT]) + words)
    return tree_with_room(tree, 0, dishes + 1, words + MOST_RANKS_A_DISH, bins + 1)
