"""The tree of sections, threads and posts. Its links serve the tree of tables too."""

import numpy as np

from athdp.kernels.banquet.state import POST, ROOT_NODE, THREAD, Banquet
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import entry, kernel
from streams.kernels.pool import Pool, allocate


@kernel
def or_else(cell: int, own: int) -> np.uint64:
    """`cell`, or `own` if there is none, so that a neighbour's link can be written without a branch.

    The caller then writes over its own link. Cell 0 would do too, but workers would contend for its line.
    """
    return np.uint64(cell if cell else own)


@kernel
def link(cells: Array, child: int, parent: int) -> None:
    """Make `child` the first child of `parent`."""
    following = cells[parent].first_child
    cells[or_else(following, child)].previous_sibling = cells[parent].first_child = child
    cells[child].parent, cells[child].next_sibling, cells[child].previous_sibling = parent, following, 0


@kernel
def unlink(cells: Array, child: int) -> None:
    previous, following = cells[child].previous_sibling, cells[child].next_sibling
    cells[or_else(following, child)].previous_sibling = previous
    if previous:
        cells[previous].next_sibling = following
    else:
        cells[cells[child].parent].first_child = following


@entry
def add_node(nodes: Pool, parent: int, kind: int) -> int:
    number = allocate(nodes, 0)
    node = nodes.cells[number]
    node.kind, node.depth = kind, nodes.cells[parent].depth + 1
    node.first_child = node.customers = node.author = node.start = node.length = 0
    link(nodes.cells, number, parent)
    return number


@kernel
def next_node(nodes: Array, node: int) -> int:
    """The node after this one in depth-first order, and the root after the last."""
    if nodes[node].first_child:
        return int(nodes[node].first_child)
    while node != ROOT_NODE and not nodes[node].next_sibling:
        node = nodes[node].parent
    return ROOT_NODE if node == ROOT_NODE else int(nodes[node].next_sibling)


@kernel
def next_post(nodes: Array, node: int) -> int:
    """The next post, and the first after the last. Neighbours in this order share most of their path."""
    node = next_node(nodes, node)
    while nodes[node].kind != POST:
        node = next_node(nodes, node)
    return node


@kernel
def document_of(banquet: Banquet, post: int) -> int:
    """The restaurant in which a post's tokens sit."""
    parent = banquet.nodes.cells[post].parent
    shared = banquet.nodes.cells[parent].kind == THREAD and not banquet.status[0].posts_are_documents
    return int(parent) if shared else post
