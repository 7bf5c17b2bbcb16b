"""Joining the shards into the arrays of an ordinary model file."""

import numpy as np

from imm.cluster.root import export_root
from imm.cluster.rounds import read_back
from imm.cluster.shard import Subtrees
from imm.kernels.tree.layout import LEAD, NODE, ROOT, START, breadth_first
from imm.memory import Memory
from streams.cluster import ShardGroup
from streams.kernels.arrays import LONGEST_ARRAY, Array, zeros
from streams.kernels.errors import SizeLimitReached
from streams.provenance.ledger import Entry, Ledger
from streams.runtime.spans import ranges
from streams.text.vocabulary import export_lexicon


def merged(group: ShardGroup, memory: Memory, ledger: Ledger) -> tuple[dict[str, Array], list[int]]:
    """The arrays, and each message's place in their history."""
    if ledger.tokens + LEAD * len(ledger.entries) > LONGEST_ARRAY:
        raise SizeLimitReached(f"one model file holds at most {LONGEST_ARRAY:,} tokens and markers")
    history, depths, gaps, places = _history(group, list(ledger.entries.values()))
    arrays = {name.replace("root", "tree0"): array for name, array in export_root(memory.tree).items()}
    parts = [Subtrees(*(arrays[f"tree0.{name}"] for name in Subtrees._fields))]
    parts += (group.ask("subtrees", {number: ()})[0] for number in range(group.count))
    tree = _in_order(_joined(parts))
    arrays |= {f"tree0.{name}": array for name, array in tree._asdict().items()}
    arrays |= {"history": history, "tree0.depths": depths, **export_lexicon(memory.lexicon, "vocabulary")}
    if memory.keeps_gaps:
        arrays |= {"gaps": gaps, **export_lexicon(memory.spacing.lexicon, "gaps")}
    return arrays, places.tolist()


def _history(group: ShardGroup, entries: list[Entry]) -> tuple[Array, ...]:
    words, *others = read_back(group, entries)
    sizes = np.array([entry.size for entry in entries], np.int64)
    starts = np.repeat(np.cumsum(sizes) - sizes, LEAD)
    depths, gaps = (np.insert(column, starts, 0) for column in others)
    return np.insert(words, starts, START), depths, gaps, np.cumsum(sizes + LEAD) - sizes


def _joined(parts: list[Subtrees]) -> Subtrees:
    """The first part is the root. The others' nodes and dishes are numbered on from it."""
    nodes, dishes = 0, len(parts[0].dishes)
    for part in parts[1:]:
        parents = part.nodes[:, 0]
        parents[parents > ROOT] += nodes
        part.bins[:, 0] += dishes
        nodes, dishes = nodes + len(part.nodes) - 1, dishes + len(part.dishes)
    if max(nodes, dishes) >= LONGEST_ARRAY:
        raise SizeLimitReached("the tree is too large for one model file")
    return Subtrees(
        np.concatenate([parts[0].nodes, *(part.nodes[1:] for part in parts[1:])]),
        np.concatenate([part.dishes for part in parts]),
        np.concatenate([part.bins for part in parts]),
    )


def _in_order(tree: Subtrees) -> Subtrees:
    """Put the nodes in the order of a file, and their dishes and bins with them."""
    cells = zeros(ROOT + len(tree.nodes), NODE)
    cells["parent"][ROOT:], cells["word"][ROOT:], counts = tree.nodes.T
    order, renumbered = breadth_first(cells, np.arange(ROOT + 1, len(cells)))
    nodes = tree.nodes[order - ROOT]
    nodes[:, 0] = renumbered[nodes[:, 0]]

    rows = ranges((np.cumsum(counts) - counts)[order - ROOT], nodes[:, 2])
    moved_to = np.empty(len(rows), np.int32)
    moved_to[rows] = np.arange(len(rows))
    tree.bins[:, 0] = moved_to[tree.bins[:, 0]]
    return Subtrees(nodes, tree.dishes[rows], tree.bins[np.argsort(tree.bins[:, 0], kind="stable")])
