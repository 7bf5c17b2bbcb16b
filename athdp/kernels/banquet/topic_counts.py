"""Sparse rows of counts by topic. Words, authors and restaurants each have one; a restaurant's is its menu.

A row is sorted by topic, so its layout depends on the counts alone and not on their history.
"""

import numpy as np

from streams.kernels.arrays import Array, Record, record
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.pool import Pool, allocate, pooled_record, release, size_class_for

# `repeats` is scratch for the table move, and zero outside it.
ROW = record(start=np.uint32, length=np.int32, size_class=np.int32, repeats=np.int32)
# In a restaurant's row, `count` is the dish's customers and `table` the first table that serves it.
# In other rows `table` means nothing.
DISH = pooled_record(topic=np.uint32, count=np.int32, table=np.int32)


@kernel
def seek(dishes: Pool, row: Record, topic: int) -> int:
    """The cell where the topic is or belongs."""
    cell = int(row.start)
    for dish in dishes.cells[row.start : row.start + row.length]:
        cell += int(dish.topic < topic)
    return cell


@kernel
def find_or_add(dishes: Pool, row: Record, topic: int) -> int:
    """The topic's cell, added with a count of zero if the row lacks it."""
    cell = seek(dishes, row, topic)
    if cell < row.start + row.length and dishes.cells[cell].topic == topic:
        return cell
    if not row.length or row.length == 1 << row.size_class:
        cell += _grow(dishes, row)
    for later in range(row.start + row.length, cell, -1):
        _copy(dishes.cells[np.uint64(later - 1)], dishes.cells[np.uint64(later)])
    row.length += 1
    dish = dishes.cells[cell]
    dish.topic, dish.count, dish.table = topic, 0, 0
    return cell


@kernel
def drop_if_empty(dishes: Pool, row: Record, cell: int) -> None:
    if dishes.cells[cell].count:
        return
    row.length -= 1
    for later in range(cell, row.start + row.length):
        _copy(dishes.cells[np.uint64(later + 1)], dishes.cells[np.uint64(later)])
    if not row.length:
        _free(dishes, row)


@subroutine
def add_count(dishes: Pool, row: Record, topic: int, change: int) -> None:
    cell = find_or_add(dishes, row, topic)
    dishes.cells[cell].count += change
    drop_if_empty(dishes, row, cell)


@kernel
def cells_to_grow(row: Record) -> int:
    """The most cells that one more topic in this row takes from the pool."""
    return int(2 * row.length + 1 if row.length == 1 << row.size_class else 1)


@kernel
def add_row(dishes: Pool, row: Record, dense: Array) -> None:
    """Add the row's counts to an array by topic."""
    for dish in dishes.cells[row.start : row.start + row.length]:
        dense[dish.topic] += dish.count


@kernel
def store_row(dishes: Pool, row: Record, counts: Array, tables: Array, width: int) -> None:
    """Replace a row by dense counts, and clear those. A row that does not grow needs no memory."""
    length = 0
    for topic in range(width):
        length += int(counts[topic] != 0)
    _resize(dishes, row, length)
    cell, stop, slot = np.uint64(row.start), np.uint64(row.start + length), np.uint64(0)
    while cell < stop:  # an empty topic is written too, and then written over: that saves a branch
        dish = dishes.cells[cell]
        dish.topic, dish.count, dish.table = slot, counts[slot], tables[slot]
        cell += np.uint64(counts[slot] != 0)
        slot += np.uint64(1)
    counts[:width] = 0


@kernel
def copy_row(source: Pool, original: Record, dishes: Pool, row: Record) -> None:
    _resize(dishes, row, original.length)
    for offset in range(row.length):
        _copy(source.cells[np.uint64(original.start + offset)], dishes.cells[np.uint64(row.start + offset)])


@entry
def add_rows(dishes: Pool, rows: Array, numbers: Array, dense: Array) -> None:
    """Add row `numbers[i]` to `dense[i]`."""
    for i in range(len(numbers)):
        add_row(dishes, rows[numbers[i]], dense[i])


@kernel
def _resize(dishes: Pool, row: Record, length: int) -> None:
    """Give the row a block for so many topics. What it held is lost."""
    if row.length and not 0 < length <= 1 << row.size_class:
        _free(dishes, row)
    if length and not row.length:
        row.size_class = size_class_for(length)
        row.start = allocate(dishes, row.size_class)
    row.length = length


@subroutine
def _grow(dishes: Pool, row: Record) -> int:
    """Move the row to a block twice as large, and return how far it moved."""
    old, size_class = int(row.start), row.size_class + (row.length > 0)
    new = allocate(dishes, size_class)
    for offset in range(row.length):
        _copy(dishes.cells[old + offset], dishes.cells[new + offset])
    if row.length:
        release(dishes, old, row.size_class)
    row.start, row.size_class = new, size_class
    return new - old


@kernel
def _free(dishes: Pool, row: Record) -> None:
    release(dishes, row.start, row.size_class)
    row.start = row.length = row.size_class = 0


@kernel
def _copy(source: Record, target: Record) -> None:
    target.topic, target.count, target.table = source.topic, source.count, source.table
