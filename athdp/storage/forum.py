"""A forum in a model file: the tree, who sits where, and the topics' ids.

Counts and links are not saved. Loading checks the seating and works them out again, so no file can hand the
kernels a wrong one. Nodes and tables keep their numbers, so that learning goes on as it would have.
"""

from dataclasses import asdict

import numpy as np

from athdp.forum import allocation
from athdp.forum.checked_post import EARLIEST, LATEST
from athdp.forum.forum import Forum
from athdp.forum.names import NodeName
from athdp.kernels.banquet.state import (
    LEVELS,
    NODE,
    POST,
    ROOT_KIND,
    ROOT_NODE,
    SECTION,
    TABLE,
    THREAD,
    TOKEN,
)
from athdp.kernels.queries import list_free, list_nodes
from athdp.settings import Settings
from athdp.storage.recount import lay_out, recount
from athdp.storage.style import export_style, restore_style
from streams.checks import DEEPEST_SECTION
from streams.kernels.arrays import Array
from streams.kernels.pool import Pool, new_pool, pool_top
from streams.provenance.ledger import Ledger
from streams.runtime.spans import ranges
from streams.storage.modelfile import Contents, require
from streams.text.vocabulary import export_lexicon, live_words, restore_lexicon, spellings

_NODE_FIELDS, _TABLE_FIELDS = ("parent", "kind", "length"), ("parent", "restaurant", "topic")


def export_forum(forum: Forum) -> Contents:
    banquet = forum.banquet
    order = np.empty(pool_top(banquet.nodes), np.int32)
    order = order[: list_nodes(banquet.nodes.cells, order)]
    nodes = banquet.nodes.cells[order]
    tables = np.flatnonzero(banquet.tables.cells["customers"]).astype(np.int32)
    tokens = banquet.tokens.cells[ranges(nodes["start"], nodes["length"])]
    named = order[np.isin(nodes["kind"], (SECTION, THREAD))].tolist()
    facts = {
        "names": [forum.places.names[node].name for node in named],
        "topics_made": int(forum.status.topics_made),
        "posts_learned": forum.posts_learned,
        "has_format_1_words": forum.has_format_1_words,
        "cursor": banquet.cursor[0].tolist(),
        "settings": asdict(forum.settings),
    }
    arrays = {
        **export_lexicon(forum.lexicon, "words"),
        **_export_pool("nodes", banquet.nodes, order, _NODE_FIELDS),
        **_export_pool("tables", banquet.tables, tables, _TABLE_FIELDS),
        "tokens.word": tokens["word"],
        "tokens.table": tokens["table"],
        "posts.time": forum.times[order[nodes["kind"] == POST]],
        "posts.ids_before": forum.ids_before[order[nodes["kind"] == POST]],
        "topic_ids": banquet.topic_ids[: forum.status.width],
        "random": banquet.random,
    }
    return Contents(facts, arrays | (export_style(forum.style) if forum.style else {}))


def restore_forum(contents: Contents, ledger: Ledger, is_whole: bool = True) -> Forum:
    """A forum that is not whole has words, sections and topics that only other shards' posts use."""
    forum = Forum(Settings.restore(contents))
    forum.has_format_1_words = contents.facts.get("has_format_1_words") is not False
    forum.lexicon = restore_lexicon(contents, "words")
    nodes, order = _restore_pool(contents, "nodes", NODE, _NODE_FIELDS)
    tables, live_tables = _restore_pool(contents, "tables", TABLE, _TABLE_FIELDS)
    _check_tree(nodes.cells, order, is_whole)
    posts = order[nodes.cells["kind"][order] == POST]
    _restore_names(forum, contents, nodes.cells, order)
    _restore_authors(forum, ledger, nodes.cells, posts)
    _restore_times(forum, contents, nodes.cells, posts)
    require(ledger.tokens <= (forum.settings.window or ledger.tokens), "the window")

    ids, made = contents.array("topic_ids", np.int64), contents.fact("topics_made", int)
    topics = np.flatnonzero(ids)
    unique = len(np.unique(ids[topics])) == len(topics) < len(ids)
    require(unique and 0 <= ids.min() <= ids.max() <= made < 2**62, "the topics' ids")
    _restore_reviews(forum, contents, posts, made)
    banquet = allocation.with_topics(forum.banquet._replace(nodes=nodes, tables=tables), len(ids))
    banquet.topic_ids[: len(ids)], banquet.random[:] = ids, contents.array("random", np.uint64, 1)
    status = banquet.status[0]
    status.topics_made, status.width, status.spare = made, len(ids), np.argmin(ids)
    status.free_tables = len(tables.cells) - 1 - len(live_tables)

    lengths = nodes.cells["length"][posts]
    status.posts, status.tokens = len(posts), lengths.sum()
    word, table = (
        contents.array(f"tokens.{name}", np.uint32, int(lengths.sum())) for name in ("word", "table")
    )
    uses = forum.lexicon.words.cells["uses"]
    require(word.max(initial=0) < len(uses) and (uses[word] > 0).all(), "a word")
    own_uses = np.bincount(word, minlength=len(uses))
    require(not is_whole or np.array_equal(own_uses, uses), "the uses of a word")
    uses[:] = own_uses
    nodes.cells["start"][posts], _, top = lay_out(lengths)
    tokens = new_pool(TOKEN, top)
    cells = ranges(nodes.cells["start"][posts], lengths)
    tokens.cells["word"][cells], tokens.cells["table"][cells] = word, table

    post, offset = contents.fact("cursor", (int, int))
    at_a_post = post in posts and 0 <= offset <= nodes.cells["length"][post]
    require(at_a_post if len(posts) else post == offset == 0, "the sweep's position")
    banquet.cursor[0] = post, offset

    depth, authors = int(nodes.cells["depth"].max()), len(forum.authors.numbers)
    banquet = allocation.with_room_for_posts(banquet._replace(tokens=tokens), depth, 0, 0, len(uses), authors)
    forum.adopt(recount(banquet, order, live_tables, np.repeat(posts, lengths), word, table))
    require(not is_whole or forum.banquet.topic_tokens[topics].all(), "the list of topics")
    forum.set_priors()
    if forum.style:
        restore_style(forum.style, contents, ledger)
    return forum


def check_ids(forum: Forum, size: int | None) -> None:
    """If the vocabulary is of `size` integer ids, check that each word spells one, in the usual decimal."""
    if size:
        for word in spellings(forum.lexicon, live_words(forum.lexicon)):
            is_number = word.isdecimal() and len(word) <= len(str(size))
            require(is_number and word == str(int(word) % size), "an id in the vocabulary")


def _export_pool(name: str, pool: Pool, live: Array, fields: tuple[str, ...]) -> dict[str, Array]:
    free = np.empty(pool_top(pool) - 1 - len(live), np.int32)
    list_free(np.ascontiguousarray(pool.cells["next_free"]), pool.free[0], free)
    columns = {f"{name}.{field}": pool.cells[field][live] for field in fields}
    return {f"{name}.live": live, f"{name}.free": free, **columns}


def _restore_pool(
    contents: Contents, name: str, dtype: np.dtype, fields: tuple[str, ...]
) -> tuple[Pool, Array]:
    live, free = contents.array(f"{name}.live", np.int32), contents.array(f"{name}.free", np.int32)
    top = 1 + len(live) + len(free)
    require(np.array_equal(np.sort(np.append(live, free)), np.arange(1, top)), f"the numbering of the {name}")
    pool = new_pool(dtype, top)
    for field in fields:
        pool.cells[field][live] = contents.array(f"{name}.{field}", dtype[field], len(live))
    require(np.isin(pool.cells["parent"], np.append(live, 0)).all(), f"a parent among the {name}")
    links = np.append(free, 0)
    pool.free[0], pool.cells["next_free"][free] = links[0], links[1:]
    return pool, live


def _check_tree(nodes: Array, order: Array, is_whole: bool) -> None:
    """Check that the nodes form a tree with posts for leaves, and give them their depths."""
    require(len(order), "the root")
    below, kind = order[1:], nodes["kind"]
    parents = nodes["parent"][below]
    require(
        order[0] == ROOT_NODE and kind[ROOT_NODE] == ROOT_KIND and not nodes["parent"][ROOT_NODE], "the root"
    )
    fits = np.isin(kind[below], (SECTION, THREAD, POST)) & (kind[parents] < np.maximum(kind[below], THREAD))
    require(fits.all() and parents.all(), "the kind of a node")
    in_use = np.isin(kind[below], (SECTION, THREAD) if is_whole else THREAD)
    require(np.isin(below[in_use], parents).all(), "an empty section")
    require((nodes["length"] >= 0).all() and not nodes["length"][kind != POST].any(), "the length of a post")
    for _ in range(LEVELS + 1):  # depths in a cycle never settle, and so pass the limit
        before, nodes["depth"][below] = nodes["depth"][below], nodes["depth"][parents] + 1
        if np.array_equal(before, nodes["depth"][below]):
            break
    require(nodes["depth"][kind == SECTION].max(initial=0) <= DEEPEST_SECTION, "the depth of a section")


def _restore_names(forum: Forum, contents: Contents, nodes: Array, order: Array) -> None:
    named = order[np.isin(nodes["kind"][order], (SECTION, THREAD))]
    saved = contents.fact("names", [str])
    require(len(saved) == len(named), "the number of threads and sections")
    names = list(map(NodeName, nodes["parent"][named].tolist(), nodes["kind"][named].tolist(), saved))
    require(all(name and "/" not in name for _, kind, name in names if kind == SECTION), "a section's name")
    require(len(set(names)) == len(names), "a repeated section")
    for node, name in zip(named.tolist(), names, strict=True):
        forum.places.add(node, name)


def _restore_times(forum: Forum, contents: Contents, nodes: Array, posts: Array) -> None:
    times = contents.array("posts.time", np.float64, len(posts))
    require(not ((times < EARLIEST) | (times > LATEST)).any(), "the time of a post")
    forum.times = np.zeros(len(nodes))
    forum.times[posts] = times


def _restore_reviews(forum: Forum, contents: Contents, posts: Array, made: int) -> None:
    """Format 1 has neither fact, so all its topics count as older than its posts."""
    forum.ids_before = np.full(len(forum.times), made, np.int64)
    if "posts_learned" in contents.facts:
        forum.posts_learned = contents.fact("posts_learned", int)
        require(0 <= forum.posts_learned < 2**62, "the count of posts")
        forum.ids_before[posts] = contents.array("posts.ids_before", np.int64, len(posts))


def _restore_authors(forum: Forum, ledger: Ledger, nodes: Array, posts: Array) -> None:
    entries = ledger.entries.values()
    places = [entry.place for entry in entries]
    require(sorted(places) == sorted(posts.tolist()), "the list of posts")
    sizes = np.maximum(nodes["length"][places], 1).tolist()
    require(sizes == [entry.size for entry in entries], "the size of a post")
    nodes["author"][places] = [forum.authors.add_post(entry.author) for entry in entries]
