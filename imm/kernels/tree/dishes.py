"""A node's dishes, side by side and ordered by their customers, most first.

The order lets top-k stop early, and lets sampling bound a whole stretch by its first dish. A short row is
searched; a long one has its words in `Tree.ranks`.
"""

import numpy as np

from imm.kernels.tree.layout import PAGE, Tree
from streams.kernels.arrays import Array, Record
from streams.kernels.index import combine, first_match, insert, next_match, remove, replace, value_at
from streams.kernels.jit.decorators import kernel, subroutine
from streams.kernels.pool import allocate, pool_room, release

# A node's `extent` is its number of dishes, above five bits for the size class of their block.
_CLASS_BITS = 5
_ONE_DISH = 1 << _CLASS_BITS
_LONGEST_SEARCHED = 3  # as a size class
SHORT_RUN = 16  # dishes with equally many customers; only rare words form longer runs
MOST_RANKS_A_DISH = (1 << _LONGEST_SEARCHED) + 1  # what one new dish can add to `Tree.ranks`


def dish_counts(nodes: Array) -> Array:
    extents: Array = nodes["extent"]
    return extents >> _CLASS_BITS


def room_for_rows(counts: Array) -> tuple[int, int]:
    """The cells and the ranks that new rows of these lengths take."""
    size_classes = np.ceil(np.log2(np.maximum(counts, 1))).astype(np.int64)
    return int((1 << size_classes).sum()), int(counts[size_classes > _LONGEST_SEARCHED].sum())


@kernel
def dish_count(node: Record) -> int:
    return int(node.extent >> _CLASS_BITS)


@kernel
def _size_class(node: Record) -> int:
    return int(node.extent & _ONE_DISH - 1)


@kernel
def is_indexed(node: Record) -> bool:
    return _size_class(node) > _LONGEST_SEARCHED


@kernel
def dish_at(tree: Tree, node: Record, rank: int) -> Record:
    return tree.dishes.cells[node.row + rank]


@kernel
def find_dish(tree: Tree, number: int, word: int) -> int:
    """The word's rank in the row, or -1."""
    node = tree.nodes.cells[number]
    if not is_indexed(node):
        for rank in range(dish_count(node)):
            if dish_at(tree, node, rank).word == word:
                return rank
        return -1
    key = combine(number, word)
    slot = first_match(tree.ranks, key)
    while value_at(tree.ranks, slot):
        rank = value_at(tree.ranks, slot) - 1
        if rank < dish_count(node) and dish_at(tree, node, rank).word == word:
            return rank
        slot = next_match(tree.ranks, key, slot)
    return -1


@kernel
def _fill(tree: Tree, cell: int, word: int, customers: int, tables: int, bins: int) -> None:
    if cell < PAGE * len(tree.changed):
        tree.changed[cell // PAGE] = 1
    dish = tree.dishes.cells[cell]
    dish.word, dish.customers, dish.tables, dish.bins = word, customers, tables, bins


@kernel
def move_row(tree: Tree, number: int, size_class: int) -> None:
    """Give the row a block of another size."""
    node = tree.nodes.cells[number]
    block = allocate(tree.dishes, size_class)
    indexed = size_class > _LONGEST_SEARCHED
    for rank in range(dish_count(node)):
        dish = dish_at(tree, node, rank)
        _fill(tree, block + rank, dish.word, dish.customers, dish.tables, dish.bins)
        if indexed and not is_indexed(node):
            insert(tree.ranks, combine(number, dish.word), rank + 1)
        elif is_indexed(node) and not indexed:
            remove(tree.ranks, combine(number, dish.word), rank + 1)
    if node.row:
        release(tree.dishes, node.row, _size_class(node))
    node.row = block
    node.extent += size_class - _size_class(node)


@kernel
def cells_to_append(node: Record) -> int:
    """The block that one more dish would need, or 0."""
    if not node.row:
        return 1
    return 2 * dish_count(node) if dish_count(node) == 1 << _size_class(node) else 0


@kernel
def append_dish(tree: Tree, number: int, word: int, customers: int, tables: int) -> None:
    node = tree.nodes.cells[number]
    rank = dish_count(node)
    if cells_to_append(node):
        move_row(tree, number, _size_class(node) + 1 if rank else 0)
    _fill(tree, node.row + rank, word, customers, tables, 0)
    node.extent += _ONE_DISH
    node.customers += customers
    node.tables += tables
    if is_indexed(node):
        insert(tree.ranks, combine(number, word), rank + 1)


@subroutine
def drop_last_dish(tree: Tree, number: int) -> None:
    node = tree.nodes.cells[number]
    node.extent -= _ONE_DISH
    count, size_class = dish_count(node), _size_class(node)
    if is_indexed(node):
        remove(tree.ranks, combine(number, dish_at(tree, node, count).word), count + 1)
    if not count:
        release(tree.dishes, node.row, size_class)
        node.row = node.extent = 0
    elif 4 * count <= 1 << size_class <= 2 * pool_room(tree.dishes):  # optional, so forgetting needs no room
        move_row(tree, number, size_class - 1)


@kernel
def search_span(dishes: Array, cell: int, end: int, direction: int) -> int:
    """How many cells, from this one towards `end` in `direction` (1 or -1), may have as many customers."""
    span = (end - cell) * direction
    for near in (1, SHORT_RUN):
        if near >= span or dishes[cell + near * direction].customers != dishes[cell].customers:
            return min(near, span)
    return span


@kernel
def halve_span(dishes: Array, cell: int, span: int, direction: int) -> tuple[int, int]:
    """One step of the search for the furthest that has. It has no branch, as none could be predicted."""
    half = span >> 1
    is_equal = dishes[cell + half * direction].customers == dishes[cell].customers
    return cell + half * direction * is_equal, span - half


@kernel
def _last_equal(tree: Tree, node: Record, rank: int, direction: int) -> int:
    """The furthest rank in `direction` whose dish has as many customers."""
    cell, end = node.row + rank, node.row + (dish_count(node) if direction > 0 else -1)
    span = search_span(tree.dishes.cells, cell, end, direction)
    while span > 1:
        cell, span = halve_span(tree.dishes.cells, cell, span, direction)
    return int(cell - node.row)


@kernel
def count_customer(tree: Tree, number: int, rank: int, change: int) -> None:
    """Add `change` (1 or -1) to a dish's customers, and keep the row in order."""
    node = tree.nodes.cells[number]
    target = _last_equal(tree, node, rank, -change)
    dish, other = dish_at(tree, node, rank), dish_at(tree, node, target)
    word, customers, tables, bins = dish.word, dish.customers, dish.tables, dish.bins
    if target != rank:
        if is_indexed(node):
            replace(tree.ranks, combine(number, word), rank + 1, target + 1)
            replace(tree.ranks, combine(number, other.word), target + 1, rank + 1)
        _fill(tree, node.row + rank, other.word, other.customers, other.tables, other.bins)
    _fill(tree, node.row + target, word, customers + change, tables, bins)
    node.customers += change
