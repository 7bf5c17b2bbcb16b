"""A shard in a file: its own seating as in any model file, and the counts of all the shards together."""

from typing import Any

import numpy as np

from athdp.cluster.named_deltas import NamedChanges, NamedDelta, Snapshot, apply_deltas
from athdp.forum.forum import Forum
from athdp.kernels.shards.deltas import CHANGE
from athdp.parallel.deltas import TopicDelta
from streams.kernels.arrays import LONGEST_ARRAY, Array
from streams.storage.modelfile import Contents, require, within
from streams.text.tokenizers import from_utf8, to_utf8

_KINDS = "words", "authors", "sections"
_NAMES = {"words": [str], "authors": [str | None], "sections": [str], "posts": [(str | None, int)]}


def export_totals(forum: Forum, contents: Contents) -> None:
    totals = _everything(forum)
    names = list(map(from_utf8, totals.words.names)), totals.authors.names, totals.sections.names
    contents.facts["totals"] = dict(zip(_KINDS, names, strict=True), posts=list(totals.posts.items()))
    contents.facts["topics_made"] = totals.topics.made
    for kind in _KINDS:
        contents.arrays[f"totals.{kind}"] = getattr(totals, kind).cells.view(np.int32).reshape(-1, 3)


def restore_totals(forum: Forum, contents: Contents) -> None:
    """Replace the counts of a forum's own tokens by the saved totals, none of which may be smaller."""
    names, ids = contents.fact("totals", _NAMES), forum.banquet.topic_ids.copy()
    words, authors, sections = (_saved(contents, kind, names[kind], ids) for kind in _KINDS)
    posts = dict(names["posts"])
    require(all(0 < count < 2**62 for count in posts.values()), "an author's posts")
    require(posts.keys() >= set(authors.names), "the name of an author")
    require(all(words.names), "the spelling of a word")
    tokens = np.bincount(words.cells["topic"], words.cells["count"], len(ids))
    require(np.array_equal(tokens > 0, ids > 0) and tokens.sum() < 2**53, "the list of topics")
    words = words._replace(names=list(map(to_utf8, words.names)))

    own, before = _everything(forum), Snapshot(forum)
    for changes in own.words, own.authors, own.sections:
        changes.cells["count"] *= -1
    undone = own._replace(
        posts={name: -count for name, count in own.posts.items()},
        topics=own.topics._replace(tokens=-own.topics.tokens),
    )
    apply_deltas(forum, [NamedDelta(words, authors, sections, posts, TopicDelta(tokens, ids, 0)), undone])
    others = before.delta_to(forum)
    counts = [changes.cells["count"] for changes in (others.words, others.authors, others.sections)]
    require((np.concatenate([*counts, list(others.posts.values())]) > 0).all(), "a total")


def _everything(forum: Forum) -> NamedDelta:
    """The delta from an empty forum to this one."""
    return Snapshot(Forum(forum.settings)).delta_to(forum)


def _saved(contents: Contents, kind: str, names: list[Any], ids: Array) -> NamedChanges:
    cells = np.array(contents.array(f"totals.{kind}", np.int32, None, 3)).view(CHANGE)[:, 0]
    sound = within(cells["row"], 0, len(names) - 1) and np.isin(cells["topic"], np.flatnonzero(ids)).all()
    unique = len(set(names)) == len(names) == len(np.unique(cells["row"]))
    require(sound and unique and within(cells["count"], 1, LONGEST_ARRAY), f"a count among the {kind}")
    return NamedChanges(names, cells)
