"""One ordinary forum from the seating of all the shards. Only their tables at the root are joined."""

from collections.abc import Iterable

import numpy as np

from athdp.forum import allocation
from athdp.forum.forum import Forum
from athdp.kernels.banquet.state import ROOT_NODE, TABLE
from athdp.kernels.queries import list_nodes
from athdp.kernels.shards.deltas import settle_topics
from athdp.settings import Settings
from athdp.storage.forum import restore_forum
from athdp.storage.recount import recount
from streams.kernels.arrays import Array
from streams.kernels.batch import AT_SEPARATORS, SEPARATOR, batch_of_text
from streams.kernels.pool import new_pool, pool_top
from streams.provenance.ledger import Ledger
from streams.runtime.spans import ranges, slices
from streams.storage.modelfile import Contents
from streams.text.vocabulary import spelled

_POSTS_AT_ONCE = 1 << 12


def merged(shards: Iterable[Contents], settings: Settings) -> tuple[Forum, dict[str, int]]:
    """The whole forum, and the node that each post's id has in it."""
    nodes: dict[str, int] = {}
    whole, tables = Forum(settings), [np.zeros(1, TABLE)]
    for contents in shards:
        own = Ledger.restore(contents.facts["ledger"])
        part = restore_forum(contents, own, is_whole=False)
        if len(tables) == 1:
            tables.append(_root_tables(whole, part))
        old = np.array([entry.place for entry in own.entries.values()], np.int64)
        new = _copy_posts(part, old, [entry.author for entry in own.entries.values()], whole)
        tables.append(_copy_tables(part, old, whole, new, sum(map(len, tables))))
        nodes.update(zip(own.entries, new.tolist(), strict=True))

    banquet = whole.banquet._replace(tables=new_pool(TABLE, sum(map(len, tables))))
    np.concatenate(tables, out=banquet.tables.cells)
    order = np.empty(pool_top(banquet.nodes), np.int32)
    list_nodes(banquet.nodes.cells, order)
    order, live = order[:-1], np.arange(1, len(banquet.tables.cells))
    tokens = banquet.tokens.cells[_cells(whole, order)]
    posts = np.repeat(order, banquet.nodes.cells["length"][order])
    whole.adopt(recount(banquet, order, live, posts, tokens["word"], tokens["table"]))
    settle_topics(whole.banquet)
    return whole, nodes


def _root_tables(whole: Forum, part: Forum) -> Array:
    """Give `whole` the topics, which every shard knows, and return a table at the root for each."""
    ids = part.banquet.topic_ids
    whole.adopt(allocation.with_topics(whole.banquet, len(ids)))
    whole.banquet.topic_ids[: len(ids)], whole.status.topics_made = ids, part.status.topics_made
    tables = np.zeros(np.count_nonzero(ids), TABLE)
    tables["restaurant"], tables["topic"] = ROOT_NODE, np.flatnonzero(ids)
    return tables


def _copy_posts(part: Forum, posts: Array, authors: list[str | None], whole: Forum) -> Array:
    new = np.empty_like(posts)
    for some in slices(len(posts), _POSTS_AT_ONCE):
        nodes = part.banquet.nodes.cells[posts[some]]
        words = part.banquet.tokens.cells["word"][_cells(part, posts[some])]
        batch = batch_of_text([AT_SEPARATORS + spelled(part.lexicon, words, SEPARATOR)])
        places = list(map(part.places.place, nodes["parent"].tolist()))
        new[some] = whole.add(
            batch._replace(bounds=np.append(0, np.cumsum(nodes["length"]))), authors[some], places
        )
    whole.times[new] = part.times[posts]
    return new


def _copy_tables(part: Forum, old: Array, whole: Forum, new: Array, first: int) -> Array:
    """The part's tables below the root, numbered from `first`. The new posts' tokens are seated at them."""
    cells, numbers = part.banquet.tables.cells, np.zeros(len(part.banquet.tables.cells), np.int64)
    live = np.flatnonzero(cells["customers"])
    at_root = cells["restaurant"][live] == ROOT_NODE
    numbers[live[at_root]] = np.cumsum(part.banquet.topic_ids > 0)[cells["topic"][live[at_root]]]
    below = live[~at_root]
    numbers[below] = first + np.arange(len(below))
    whole.banquet.tokens.cells["table"][_cells(whole, new)] = numbers[
        part.banquet.tokens.cells["table"][_cells(part, old)]
    ]

    nodes = np.zeros(len(part.banquet.nodes.cells), np.int64)
    while old.any():
        nodes[old] = new
        old, new = part.banquet.nodes.cells["parent"][old], whole.banquet.nodes.cells["parent"][new]
    tables = np.zeros(len(below), TABLE)
    tables["parent"], tables["topic"] = numbers[cells["parent"][below]], cells["topic"][below]
    tables["restaurant"] = nodes[cells["restaurant"][below]]
    return tables


def _cells(forum: Forum, nodes: Array) -> Array:
    return ranges(forum.banquet.nodes.cells["start"][nodes], forum.banquet.nodes.cells["length"][nodes])
