"""The sizes of one dish's tables.

Tables of one size share a bin, and the bins are linked from the largest down. The usual cases need none:
a dish's only table holds all its customers, and the tables that no bin lists hold one each.
"""

from imm.kernels.tree.layout import Tree
from streams.kernels.arrays import Record
from streams.kernels.jit.decorators import kernel
from streams.kernels.pool import allocate, release


@kernel
def _link(tree: Tree, dish: Record, larger: int, number: int) -> None:
    if larger:
        tree.bins.cells[larger].smaller = number
    else:
        dish.bins = number


@kernel
def add_tables(tree: Tree, dish: Record, larger: int, size: int, tables: int) -> int:
    """Count tables of a size that belongs just after the bin `larger` (0: first). Return their bin."""
    bins = tree.bins.cells
    number = int(bins[larger].smaller if larger else dish.bins)
    if not number or bins[number].seats != size:
        smaller, number = number, allocate(tree.bins, 0)
        bins[number].seats, bins[number].tables, bins[number].smaller = size, 0, smaller
        _link(tree, dish, larger, number)
    bins[number].tables += tables
    return number


@kernel
def _drop_table(tree: Tree, dish: Record, larger: int, number: int) -> None:
    tree.bins.cells[number].tables -= 1
    if not tree.bins.cells[number].tables:
        _link(tree, dish, larger, tree.bins.cells[number].smaller)
        release(tree.bins, number, 0)


@kernel
def _pick(tree: Tree, dish: Record, point: float, discount: float) -> tuple[int, int]:
    """The bin under `point` when each table is `size - discount` wide (0: a lone customer's), and the one
    before it."""
    bins = tree.bins.cells
    larger, number = 0, int(dish.bins)
    while number:
        point -= (bins[number].seats - discount) * bins[number].tables
        if point < 0:
            break
        larger, number = number, bins[number].smaller
    return larger, number


@kernel
def open_table(tree: Tree, dish: Record) -> None:
    if dish.tables == 1 and dish.customers > 1:
        add_tables(tree, dish, 0, dish.customers, 1)
    dish.tables += 1


@kernel
def join_table(tree: Tree, dish: Record, point: float, discount: float) -> None:
    """Enlarge the table under `point`, which is uniform below `customers - discount * tables`."""
    if dish.tables == 1:
        return
    bins = tree.bins.cells
    larger, number = _pick(tree, dish, point * (1 - 1e-12), discount)  # rounding must not pass the last table
    size = bins[number].seats + 1 if number else 2
    if larger and bins[larger].seats == size:
        bins[larger].tables += 1
    else:
        larger = add_tables(tree, dish, larger, size, 1)
    if number:
        _drop_table(tree, dish, larger, number)


@kernel
def leave_table(tree: Tree, dish: Record, customer: int) -> bool:
    """Shrink the table of the dish's customer with this number. True if that closes it."""
    if dish.tables == 1:
        closed = bool(dish.customers == 1)
    else:
        larger, number = _pick(tree, dish, customer + 0.5, 0.0)
        closed = not number
        if number:
            if tree.bins.cells[number].seats > 2:
                add_tables(tree, dish, number, tree.bins.cells[number].seats - 1, 1)
            _drop_table(tree, dish, larger, number)
    dish.tables -= closed
    if dish.tables == 1 and dish.bins:
        _drop_table(tree, dish, 0, dish.bins)
    return closed
