"""What queries read from the tree. Nothing here changes the banquet, its scratch included."""

import numpy as np

from athdp.kernels.banquet.state import ROOT_NODE, Banquet
from athdp.kernels.banquet.tree import document_of, next_node
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import entry


@entry
def add_topic_priors(banquet: Banquet, nodes: Array, priors: Array) -> None:
    """Add Q(nodes[i]) to `priors[i]`. The spare slot gets the chance of a new topic."""
    for i in range(len(nodes)):
        node, weight, prior = nodes[i], 1.0, priors[i]
        while node:
            restaurant, menu = banquet.nodes.cells[node], banquet.menus[node]
            alpha = banquet.priors[restaurant.kind].value
            weight /= restaurant.customers + alpha
            for dish in banquet.dishes.cells[menu.start : menu.start + menu.length]:
                prior[dish.topic] += weight * dish.count
            node, weight = restaurant.parent, weight * alpha
        prior[banquet.status[0].spare] += weight


@entry
def describe_tokens(
    banquet: Banquet, posts: Array, documents: Array, words: Array, topics: Array, own: Array
) -> None:
    """Write each post's document, and each token's word, topic and `own` share of Q_k(document).

    That share is what Q_k owes to the token's customer, and to each table that would close without it.
    """
    nodes, tables, count = banquet.nodes.cells, banquet.tables.cells, 0
    for i in range(len(posts)):
        post, documents[i] = nodes[posts[i]], document_of(banquet, posts[i])
        for token in banquet.tokens.cells[post.start : post.start + post.length]:
            table, node, weight, part = token.table, document_of(banquet, posts[i]), 1.0, 0.0
            while table:
                alpha = banquet.priors[nodes[node].kind].value
                weight /= nodes[node].customers + alpha
                part, weight, node = part + weight, weight * alpha, int(nodes[node].parent)
                table = tables[table].parent if tables[table].customers == 1 else np.uint32(0)
            words[count], topics[count], own[count] = token.word, tables[token.table].topic, part
            count += 1


@entry
def count_topics_below(banquet: Banquet, top: int, counts: Array) -> None:
    """Count the tokens of each topic in the posts below a node."""
    nodes = banquet.nodes.cells
    node = next_node(nodes, top)
    while nodes[node].depth > nodes[top].depth:
        for token in banquet.tokens.cells[nodes[node].start : nodes[node].start + nodes[node].length]:
            counts[banquet.tables.cells[token.table].topic] += 1
        node = next_node(nodes, node)


@entry
def list_nodes(nodes: Array, order: Array) -> int:
    """Write the nodes in depth-first order, and return their number."""
    order[0], node, count = ROOT_NODE, next_node(nodes, ROOT_NODE), 1
    while node != ROOT_NODE:
        order[count], node = node, next_node(nodes, node)
        count += 1
    return count


@entry
def list_free(links: Array, cell: int, free: Array) -> None:
    """Write the cells of a pool's free list, which begins at `cell`."""
    for i in range(len(free)):
        free[i], cell = cell, links[cell]
