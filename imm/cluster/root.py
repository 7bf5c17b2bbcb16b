"""The root, of which the driver and every shard hold a replica. All take the same changes in one order."""

import zlib

import numpy as np

from imm.kernels.shards.thin_history import replace_root
from imm.kernels.tree.dishes import MOST_RANKS_A_DISH, dish_count
from imm.kernels.tree.layout import ROOT, Tree, tree_with_room
from imm.memory import Memory
from imm.parallel.round import Report, seat_at_root, settle
from imm.storage.tree import check_bins, export_tree, restore_tree
from streams.kernels.arrays import LONGEST_ARRAY, Array
from streams.kernels.batch import END_WORD
from streams.kernels.index import new_index
from streams.storage.modelfile import Contents, require, within


def introduce(memory: Memory, words: Array) -> None:
    """Give the root its first customer of each of these words."""
    if len(words):
        memory.replace_tree(_with_room(memory.tree, len(words), 0))
        seat_at_root(memory.tree, memory.closed_size, words)


def catch_up(memory: Memory, report: Report | None) -> None:
    """Take in what all shards did in a round."""
    if report is not None:
        memory.replace_tree(tree_with_room(memory.tree, 0, 0, 0, len(report.deferred) + 1))
        settle(memory.tree, memory.closed_size, [report])


def export_root(tree: Tree) -> dict[str, Array]:
    root = tree.nodes.cells[ROOT]
    alone = tree._replace(children=new_index(), nodes=tree.nodes._replace(cells=tree.nodes.cells[: ROOT + 1]))
    return {**export_tree(alone, "root", 0), "root.visits": np.array([root.stops, root.passes], np.int32)}


def root_checksum(tree: Tree) -> int:
    return zlib.crc32(b"".join(array.tobytes() for array in export_root(tree).values()))


def restore_root(contents: Contents, memory: Memory, tree: Tree, word_limit: int) -> None:
    """Give the memory this tree, with the saved root in place of the tree's own, which has no bins."""
    dishes, bins = (contents.array(f"root.{name}", np.int32, None, 3).copy() for name in ("dishes", "bins"))
    visits, (words, customers, tables) = contents.array("root.visits", np.int32, 2), dishes.T
    require(within(words, END_WORD, word_limit - 1) and len(np.unique(words)) == len(words), "a root's word")
    sound = within(tables, 1, customers if memory.closed_size else 1) and (tables <= customers).all()
    require(sound and (np.diff(customers) <= 0).all() and customers.sum() <= LONGEST_ARRAY, "the root")
    require((visits >= 0).all(), "the root's stops")
    check_bins(bins, dishes)
    tree = _with_room(tree, len(dishes), len(bins))
    replace_root(tree, dishes, bins)
    tree.nodes.cells[ROOT].stops, tree.nodes.cells[ROOT].passes = visits
    memory.replace_tree(tree)


def restore_lone_root(contents: Contents, memory: Memory) -> None:
    """Give an empty memory a tree that is nothing but the saved root."""
    nothing = {name: array for name, array in export_root(memory.tree).items() if array.dtype == np.int32}
    bare = Contents({}, contents.arrays | nothing)  # with the saved hyperparameters and random state
    tree = restore_tree(bare, "root", memory.history, memory.tree, not memory.closed_size)
    restore_root(contents, memory, tree, memory.word_limit())


def _with_room(tree: Tree, words: int, bins: int) -> Tree:
    """Room for so many more words at the root, whose row may move to a larger block several times."""
    dishes = 4 * (dish_count(tree.nodes.cells[ROOT]) + words)
    return tree_with_room(tree, 0, dishes + 1, words + MOST_RANKS_A_DISH, bins + 1)
