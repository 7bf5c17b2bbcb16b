"""A banquet read into plain Python, and the check that all its counts equal a recount."""

from collections import Counter

import numpy as np

from athdp.kernels.banquet.state import POST, ROOT_NODE, THREAD


def children_of(cells, parent):
    children, child = [], int(cells[parent].first_child)
    while child:
        assert (cells[child].parent, cells[child].previous_sibling) == (
            parent,
            children[-1] if children else 0,
        )
        children.append(child)
        child = int(cells[child].next_sibling)
    return children


def nodes_below(nodes, node=ROOT_NODE):
    return [node, *(below for child in children_of(nodes, node) for below in nodes_below(nodes, child))]


def tokens_of(banquet, post):
    node = banquet.nodes.cells[post]
    return banquet.tokens.cells[node.start : node.start + node.length][["word", "table"]].tolist()


def counts_in(banquet, rows):
    counts = {}
    for number in np.flatnonzero(rows["length"]).tolist():
        row = rows[number]
        dishes = banquet.dishes.cells[row.start : row.start + row.length][["topic", "count"]].tolist()
        assert [dish[0] for dish in dishes] == sorted({dish[0] for dish in dishes})
        assert row.length <= 1 << row.size_class
        counts.update({(number, dish[0]): dish[1] for dish in dishes})
    assert not rows["repeats"].any()
    return counts


def check_counts(model):
    forum = model._forum
    banquet, status = forum.banquet, forum.status
    nodes, tables = banquet.nodes.cells, banquet.tables.cells
    tree = nodes_below(nodes)
    posts = [node for node in tree if nodes[node].kind == POST]
    assert sorted(posts) == sorted(entry.place for entry in model._ledger.entries.values())
    assert set(tree) == {ROOT_NODE, *posts, *forum.places.names}
    assert all(nodes[node].first_child for node in forum.places.names)
    assert forum.authors.posts == Counter(entry.author for entry in model._ledger.entries.values())

    words, authors, topics, uses, customers = Counter(), Counter(), Counter(), Counter(), Counter()
    below = {}
    for post, _, author, _ in model._ledger.entries.values():
        shared = nodes[nodes[post].parent].kind == THREAD and not status.posts_are_documents
        for word, table in tokens_of(banquet, post):
            assert tables[table].restaurant == (nodes[post].parent if shared else post)
            topic = int(tables[table].topic)
            words[word, topic] += 1
            authors[forum.authors.numbers[author], topic] += 1
            topics[topic] += 1
            uses[word] += 1
            customers[table] += 1
            while customers[table] == 1 and tables[table].restaurant != ROOT_NODE:
                parent = int(tables[table].parent)
                assert tables[parent].restaurant == nodes[tables[table].restaurant].parent
                assert tables[parent].topic == topic
                below.setdefault(parent, []).append(table)
                customers[parent] += 1
                table = parent

    menus, seated, chains = Counter(), Counter(), {}
    for table, count in sorted(customers.items()):
        dish = int(tables[table].restaurant), int(tables[table].topic)
        menus[dish] += count
        seated[dish[0]] += count
        chains.setdefault(dish, []).append(table)
        assert sorted(children_of(tables, table)) == sorted(below.get(table, []))
    for (node, topic), chain in chains.items():
        menu = banquet.dishes.cells[banquet.menus[node].start :][: banquet.menus[node].length]
        assert [*menu["table"][menu["topic"] == topic], *tables["next_of_dish"][chain]] == [*chain, 0]
        assert node != ROOT_NODE or len(chain) == 1

    assert nonzero(tables["customers"]) == customers
    assert nonzero(nodes["customers"]) == seated
    assert nonzero(banquet.topic_tokens) == topics
    assert nonzero(forum.lexicon.words.cells["uses"]) == uses
    assert counts_in(banquet, banquet.menus) == menus
    assert counts_in(banquet, banquet.words) == words
    assert counts_in(banquet, banquet.authors) == authors
    assert nonzero(banquet.topic_ids).keys() == topics.keys()
    assert status.spare == min(set(range(status.width)) - topics.keys())
    assert (status.words, status.authors, status.tokens) == (
        len(uses),
        len(forum.authors.posts),
        uses.total(),
    )


def nonzero(array):
    return {place: array[place] for place in np.flatnonzero(array).tolist()}
