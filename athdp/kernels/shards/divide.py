"""Dividing one banquet among workers, and putting it together again.

Each shard owns a stretch of the tree in depth-first order. The few restaurants that have documents in more
than one stretch are shared. There a shard has tables of its own, and the others' customers are only counts.
"""

from athdp.kernels.banquet.seating import chained, new_table
from athdp.kernels.banquet.state import POST, ROOT_NODE, Banquet
from athdp.kernels.banquet.topic_counts import copy_row, drop_if_empty, find_or_add, seek
from athdp.kernels.banquet.tree import document_of, link, next_node
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import entry, kernel
from streams.kernels.pool import Pool, allocate, pool_room, release

UNOWNED, SHARED = -1, -2  # a node's owner is one of these, or the number of a shard


@entry
def deal_nodes(
    banquet: Banquet, cursors: Array, steps: Array, shards: int, work: Array, owners: Array
) -> None:
    """Write each node's owner, so that shards get about equal steps. `work` is zeroed scratch, by node."""
    nodes, total, done, last = banquet.nodes.cells, 1, 0, 0
    for visit in range(len(steps)):
        work[document_of(banquet, cursors[visit].post)] += steps[visit]
        total += steps[visit]
    owners[ROOT_NODE], node = SHARED, next_node(nodes, ROOT_NODE)
    while node != ROOT_NODE:
        owner = (done + work[node] // 2) * shards // total
        if nodes[node].kind == POST and document_of(banquet, node) != node:
            owner = last
        above = int(nodes[node].parent)
        while owner != last and above:
            owners[above], above = SHARED, int(nodes[above].parent)
        owners[node], last, done = owner, owner, done + work[node]
        node = next_node(nodes, node)


@entry
def list_tables(banquet: Banquet, restaurants: Array, tables: Array) -> int:
    """Write all the tables of these restaurants, and return their number."""
    count = 0
    for node in restaurants:
        menu = banquet.menus[node]
        for dish in banquet.dishes.cells[menu.start : menu.start + menu.length]:
            table = int(dish.table)
            while table:
                tables[count], table = table, int(banquet.tables.cells[table].next_of_dish)
                count += 1
    return count


@entry
def lend_tables(lender: Pool, borrower: Pool, count: int) -> None:
    """Give a branch of the pool exactly so many free cells, and no room above a top."""
    for _ in range(count):
        release(borrower, allocate(lender, 0), 0)


@entry
def release_tables(pool: Pool, tables: Array) -> None:
    for table in tables:
        pool.cells[table].customers = 0
        release(pool, table, 0)


@entry
def detach(shard: Banquet, owners: Array, shared: Array, twins: Array) -> None:
    """Move the shard's customers in shared restaurants to twins of their tables, which it alone may change.

    `twins` is zeroed scratch, by table.
    """
    nodes, tables, cells = shard.nodes.cells, shard.tables.cells, shard.dishes.cells
    for node in shared:
        for dish in cells[shard.menus[node].start : shard.menus[node].start + shard.menus[node].length]:
            dish.table = 0
    for node in range(len(owners)):
        if owners[node] == shard.status[0].shard and owners[nodes[node].parent] == SHARED:
            for dish in cells[shard.menus[node].start : shard.menus[node].start + shard.menus[node].length]:
                table = int(dish.table)
                while table:
                    _move_to_twin(shard, table, twins)
                    table = int(tables[table].next_of_dish)


@kernel
def _move_to_twin(shard: Banquet, table: int, twins: Array) -> None:
    """Seat a table at its parent's twin. A twin that has to be opened is seated in the same way."""
    tables, is_new = shard.tables.cells, True
    old = int(tables[table].parent)
    while old and is_new:
        is_new, restaurant, topic = not twins[old], tables[old].restaurant, tables[old].topic
        if is_new:
            twins[old] = new_table(shard, restaurant, topic)
            dish = shard.dishes.cells[seek(shard.dishes, shard.menus[restaurant], topic)]
            dish.table = chained(tables, dish.table, twins[old])
        link(tables, table, twins[old])
        tables[twins[old]].customers += 1
        table, old = int(twins[old]), int(tables[old].parent)


@entry
def copy_menus(shard: Banquet, banquet: Banquet, restaurants: Array) -> int:
    """Take these restaurants as the shard has them. Return how many there was room for."""
    for i in range(len(restaurants)):
        node = restaurants[i]
        if pool_room(banquet.dishes) < 2 * shard.menus[node].length:
            return i
        copy_row(shard.dishes, shard.menus[node], banquet.dishes, banquet.menus[node])
        banquet.nodes.cells[node].customers = shard.nodes.cells[node].customers
    return len(restaurants)


@entry
def attach(banquet: Banquet, shared: Array, seated: Array) -> None:
    """Undo `detach`: rebuild the shared restaurants' menus from `seated`, all the shards' tables in them.

    The root must have one table for each topic, so there the twins are merged.
    """
    tables, dishes = banquet.tables.cells, banquet.dishes
    for node in shared:
        menu, banquet.nodes.cells[node].customers = banquet.menus[node], 0
        while menu.length:
            dishes.cells[menu.start + menu.length - 1].count = 0
            drop_if_empty(dishes, menu, menu.start + menu.length - 1)
    for number in seated:
        table = tables[number]
        dish = dishes.cells[find_or_add(dishes, banquet.menus[table.restaurant], table.topic)]
        dish.count += table.customers
        banquet.nodes.cells[table.restaurant].customers += table.customers
        if table.restaurant != ROOT_NODE or not dish.table:
            dish.table = chained(tables, dish.table, number)
            continue
        while table.first_child:
            child, table.first_child = table.first_child, tables[table.first_child].next_sibling
            link(tables, child, dish.table)
        tables[dish.table].customers, table.customers = dish.count, 0
        release(banquet.tables, number, 0)
        banquet.status[0].free_tables += 1
