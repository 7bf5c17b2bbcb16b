"""Every count and link of a banquet, worked out from who sits where. The seating is checked first."""

import numpy as np

from athdp.kernels.banquet.state import ROOT_NODE, THREAD, Banquet
from athdp.kernels.banquet.topic_counts import DISH
from streams.kernels.arrays import Array
from streams.kernels.pool import new_pool
from streams.runtime.spans import ranges
from streams.storage.modelfile import require


def recount(banquet: Banquet, order: Array, live: Array, posts: Array, words: Array, seats: Array) -> Banquet:
    """`order` lists the nodes and `live` the tables. `posts`, `words` and `seats` have an entry a token."""
    nodes, tables = banquet.nodes.cells, banquet.tables.cells
    _check_seating(banquet, order, live, posts, seats)
    parents, restaurants = tables["parent"][live], tables["restaurant"][live]
    customers = np.bincount(np.append(seats, parents), minlength=len(tables))[live]
    require(customers.all(), "an empty table")
    tables["customers"][live] = customers
    nodes["customers"] = np.bincount(restaurants, customers, len(nodes))
    _link(nodes, order[1:])
    _link(tables, live[parents > 0])

    width, topics = len(banquet.topic_tokens), tables["topic"][seats]
    banquet.topic_tokens[:] = np.bincount(topics, minlength=width)
    # The three kinds of row are laid out as one list, in this order.
    rows = banquet.menus, banquet.words, banquet.authors
    first_word, first_author = len(banquet.menus), len(banquet.menus) + len(banquet.words)
    dish_of = restaurants.astype(np.int64) * width + tables["topic"][live]
    by_dish = np.lexsort((live, dish_of))
    menu_keys, firsts = np.unique(dish_of[by_dish], return_index=True)
    seated_before = np.append(0, np.cumsum(customers[by_dish]))
    keys, counts = [menu_keys], [np.diff(seated_before[np.append(firsts, len(live))])]
    for owners in first_word + words.astype(np.int64), first_author + nodes["author"][posts].astype(np.int64):
        row_keys, row_counts = np.unique(owners * width + topics, return_counts=True)
        keys.append(row_keys)
        counts.append(row_counts)

    owners, dish_topics = np.divmod(np.concatenate(keys), width)
    used, lengths = np.unique(owners, return_counts=True)
    starts, size_classes, top = lay_out(lengths)
    headers = np.concatenate(rows)
    headers["start"][used], headers["length"][used] = starts, lengths
    headers["size_class"][used] = size_classes
    for target, source in zip(rows, np.split(headers, [first_word, first_author]), strict=True):
        target[:] = source

    dishes, cells, chained = new_pool(DISH, top), ranges(starts, lengths), live[by_dish]
    dishes.cells["topic"][cells], dishes.cells["count"][cells] = dish_topics, np.concatenate(counts)
    dishes.cells["table"][cells[: len(firsts)]] = chained[firsts]
    tables["next_of_dish"][chained[:-1]] = chained[1:] * (np.diff(dish_of[by_dish]) == 0)
    return banquet._replace(dishes=dishes)


def _check_seating(banquet: Banquet, order: Array, live: Array, posts: Array, seats: Array) -> None:
    nodes, tables = banquet.nodes.cells, banquet.tables.cells
    restaurant, topic, parents = tables["restaurant"], tables["topic"], tables["parent"][live]
    require(np.isin(restaurant[live], order).all() and np.isin(seats, live).all(), "a table")
    require(np.array_equal(restaurant[parents], nodes["parent"][restaurant[live]]), "a table's parent")
    threads = nodes["parent"][posts]
    shared = (nodes["kind"][threads] == THREAD) & (not banquet.status[0].posts_are_documents)
    require(np.array_equal(restaurant[seats], np.where(shared, threads, posts)), "a token's table")
    at_root = restaurant[live] == ROOT_NODE
    require(np.array_equal(topic[live[~at_root]], topic[parents[~at_root]]), "a table's topic")
    served = topic[live[at_root]]
    require(
        len(np.unique(served)) == len(served) and np.isin(served, np.flatnonzero(banquet.topic_ids)).all(),
        "a topic",
    )


def _link(cells: Array, children: Array) -> None:
    """Link children to their parents, keeping siblings in the order given."""
    children = children[np.argsort(cells["parent"][children], kind="stable")]
    parents = cells["parent"][children]
    is_first = np.diff(parents, prepend=0) != 0
    cells["first_child"][parents[is_first]] = children[is_first]
    cells["next_sibling"][children[:-1]] = children[1:] * ~is_first[1:]
    cells["previous_sibling"][children[1:]] = children[:-1] * ~is_first[1:]


def lay_out(lengths: Array) -> tuple[Array, Array, int]:
    """The starts and size classes of blocks packed into a new pool, and the cells that the pool needs."""
    size_classes = np.frexp(np.maximum(lengths, 1) - 1)[1].astype(np.int64)
    ends = 1 + np.cumsum(1 << size_classes)
    return ends - (1 << size_classes), size_classes, int(ends.max(initial=1))
