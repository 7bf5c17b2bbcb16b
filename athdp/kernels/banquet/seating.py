"""Seating and unseating a customer whose topic is known, in the restaurants of the path."""

from athdp.kernels.banquet.path import prior_mass
from athdp.kernels.banquet.state import Banquet
from athdp.kernels.banquet.tree import link, or_else, unlink
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import kernel
from streams.kernels.pool import allocate, release
from streams.kernels.random import uniform


@kernel
def seat(banquet: Banquet, bottom: int, topic: int) -> int:
    """Seat a customer at this depth and return its table. `weigh_levels` must have run for the depth.

    An old table of the topic has its size as weight, and a new one alpha_v Q_k(parent(v)). A new table is a
    customer of the restaurant above. One draw decides all: it picks a customer at some level to sit beside.
    Each level below that one opens a table.
    """
    path, tables, first, opened = banquet.path, banquet.tables.cells, 0, 0
    draw = uniform(banquet.random) * prior_mass(banquet, bottom, topic)
    for depth in range(bottom, -1, -1):
        weight, customers = path.levels[depth].weight, path.customers[depth, topic]
        # A topic has no table here if it is new, or if only other shards' customers have it.
        joins = (draw < weight * customers or depth == 0) and path.first_table[depth, topic] != 0
        if joins:
            table = _table_of_customer(tables, path.first_table[depth, topic], draw / weight)
        else:
            table = _open_table(banquet, depth, topic)
        _count(banquet, depth, table, topic, 1)
        if opened:
            link(tables, opened, table)
        else:
            first = table
        if joins:
            break
        draw, opened = draw - weight * customers, table
    return first


@kernel
def unseat(banquet: Banquet, bottom: int, table: int) -> None:
    """Take a customer from a table at this depth. An emptied table leaves the restaurant above."""
    tables, first_table = banquet.tables.cells, banquet.path.first_table
    topic = tables[table].topic
    for depth in range(bottom, -1, -1):
        _count(banquet, depth, table, topic, -1)
        if tables[table].customers:
            return
        parent = tables[table].parent
        first_table[depth, topic] = unchained(tables, first_table[depth, topic], table)
        unlink(tables, table)
        release(banquet.tables, table, 0)
        banquet.status[0].free_tables += 1
        table = parent
    if not banquet.path.customers[0, topic]:
        banquet.status[0].spare = topic


@kernel
def chained(tables: Array, first: int, table: int) -> int:
    """Add a table to the chain that begins at `first`, and return where it begins now."""
    previous, following = 0, first
    while 0 < following < table:
        previous, following = following, tables[following].next_of_dish
    tables[or_else(previous, table)].next_of_dish = table
    tables[table].next_of_dish = following
    return first if previous else table


@kernel
def unchained(tables: Array, first: int, table: int) -> int:
    """The reverse of `chained`."""
    previous, following = 0, first
    while following != table:
        previous, following = following, tables[following].next_of_dish
    tables[or_else(previous, table)].next_of_dish = tables[table].next_of_dish
    return first if previous else int(tables[table].next_of_dish)


@kernel
def _count(banquet: Banquet, depth: int, table: int, topic: int, change: int) -> None:
    path = banquet.path
    banquet.tables.cells[table].customers += change
    path.customers[depth, topic] += change
    path.levels[depth].customers += change
    path.levels[depth].scaled += change * path.scale[topic]


@kernel
def new_table(banquet: Banquet, restaurant: int, topic: int) -> int:
    number = allocate(banquet.tables, 0)
    table = banquet.tables.cells[number]
    table.restaurant, table.topic = restaurant, topic
    table.parent = table.first_child = table.next_sibling = table.previous_sibling = table.customers = 0
    banquet.status[0].free_tables -= 1
    return number


@kernel
def _open_table(banquet: Banquet, depth: int, topic: int) -> int:
    number, path = new_table(banquet, banquet.path.levels[depth].node, topic), banquet.path
    path.first_table[depth, topic] = chained(banquet.tables.cells, path.first_table[depth, topic], number)
    return number


@kernel
def _table_of_customer(tables: Array, table: int, customer: float) -> int:
    """The table at which the n-th customer sits, counting along the chain that begins at `table`."""
    while tables[table].next_of_dish and customer >= tables[table].customers:
        customer -= tables[table].customers
        table = tables[table].next_of_dish
    return table
