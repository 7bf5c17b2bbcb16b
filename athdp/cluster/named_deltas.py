"""Deltas between forums that each number their words, authors and sections in their own way.

A shard counts the others' tokens as well as its own: in its words, its authors, and the menus of sections.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from athdp.forum.allocation import copy_of
from athdp.forum.forum import Forum
from athdp.forum.names import Place
from athdp.kernels.banquet.state import ROOT_NODE, SECTION
from athdp.kernels.shards.deltas import add_uses
from athdp.parallel.deltas import TopicDelta, changes_between, topic_delta, with_changes, with_topic_deltas
from streams import checks
from streams.kernels.arrays import Array
from streams.kernels.batch import AT_SEPARATORS, SEPARATOR, batch_of_text
from streams.kernels.lexicon import Lexicon
from streams.kernels.pool import pool_top
from streams.text.vocabulary import spelled


class NamedChanges(NamedTuple):
    names: list[Any]
    cells: Array  # of `CHANGE`, whose rows are positions in `names`

    def totals(self) -> Array:
        return np.bincount(self.cells["row"], self.cells["count"], len(self.names)).astype(np.int64)

    def for_rows(self, numbers: Array) -> Array:
        """The changes for a forum in which `names[i]` has the row `numbers[i]`."""
        cells = copy_of(self.cells)
        cells["row"] = numbers[cells["row"]]
        return cells


class NamedDelta(NamedTuple):
    words: NamedChanges
    authors: NamedChanges
    sections: NamedChanges
    posts: dict[str | None, int]  # gained or lost, by author
    topics: TopicDelta


class Snapshot:
    """Owns a copy of the counts that shards share, and of the names behind their numbers.

    Between taking it and `delta_to`, no word, author or node number may be freed and then used again.
    """

    def __init__(self, forum: Forum) -> None:
        banquet, (words, letters, index) = forum.banquet, forum.lexicon
        self._cells, self._menus, self._words, self._authors, self._topic_tokens = map(
            copy_of,
            (banquet.dishes.cells, banquet.menus, banquet.words, banquet.authors, banquet.topic_tokens),
        )
        self._lexicon = Lexicon(
            words._replace(cells=copy_of(words.cells)), letters._replace(cells=copy_of(letters.cells)), index
        )
        self._names, self._paths = _author_names(forum), _section_paths(forum)
        self._posts = dict(forum.authors.posts)

    def delta_to(self, forum: Forum) -> NamedDelta:
        """How the forum differs from the snapshot."""

        def changes(old_rows: Array, rows: Array, names_of: Callable[[Array], list[Any]]) -> NamedChanges:
            cells = changes_between(self._cells, old_rows, forum.banquet.dishes.cells, rows)
            numbers, cells["row"] = np.unique(cells["row"], return_inverse=True)
            return NamedChanges(names_of(numbers), cells)

        def spellings(words: Array) -> list[bytes]:
            gone = iter(_spellings(self._lexicon, words[forum.lexicon.words.cells["length"][words] == 0]))
            return [name or next(gone) for name in _spellings(forum.lexicon, words)]

        banquet, names = forum.banquet, self._names | _author_names(forum)
        paths = self._paths | _section_paths(forum)
        nodes = np.array(sorted(paths))
        posts = Counter(forum.authors.posts)
        posts.subtract(self._posts)
        old_menus = self._menus[nodes[nodes < len(self._menus)]]
        return NamedDelta(
            changes(self._words, banquet.words, spellings),
            changes(self._authors, banquet.authors, lambda rows: [names[row] for row in rows.tolist()]),
            changes(
                old_menus, banquet.menus[nodes], lambda rows: [paths[node] for node in nodes[rows].tolist()]
            ),
            {name: count for name, count in posts.items() if count},
            topic_delta(self._topic_tokens, banquet),
        )


def apply_deltas(forum: Forum, deltas: list[NamedDelta]) -> None:
    """Count what other shards have done. Names come and go with their counts."""
    forum.adopt(with_topic_deltas(forum.banquet, [delta.topics for delta in deltas]))
    for words, authors, sections, posts, _ in deltas:
        batch = batch_of_text([AT_SEPARATORS + SEPARATOR.join(words.names)])
        places = [Place(checks.section_path("section", path)) for path in sections.names]
        depths = [len(place.section) for place in places]
        forum.make_room(batch, max(depths, default=0), sum(depths), len(posts))

        numbers = np.empty(len(batch.tokens), np.int32)
        add_uses(forum.lexicon, batch, words.totals(), numbers)
        forum.adopt(with_changes(forum.banquet, forum.banquet.words, words.for_rows(numbers)))
        _apply_to_authors(forum, authors, posts)
        _apply_to_sections(forum, sections, np.array(list(map(forum.node_at, places)), np.int32))
    forum.set_priors()


def _apply_to_authors(forum: Forum, changes: NamedChanges, posts: dict[str | None, int]) -> None:
    for name, count in posts.items():
        if count > 0:
            forum.authors.add_post(name, count)
    numbers = np.array([forum.authors.numbers[name] for name in changes.names], np.int32)
    forum.adopt(with_changes(forum.banquet, forum.banquet.authors, changes.for_rows(numbers)))
    for name, count in posts.items():
        if count < 0:
            forum.authors.drop_post(name, -count)


def _apply_to_sections(forum: Forum, changes: NamedChanges, nodes: Array) -> None:
    forum.adopt(with_changes(forum.banquet, forum.banquet.menus, changes.for_rows(nodes)))
    cells = forum.banquet.nodes.cells
    cells["customers"][nodes] += changes.totals()
    for node in nodes[cells["customers"][nodes] == 0].tolist():
        if node in forum.places.names and not cells[node].first_child:
            forum.prune(node)


def _spellings(lexicon: Lexicon, words: Array) -> list[bytes]:
    return spelled(lexicon, words, SEPARATOR).split(SEPARATOR)[: len(words)]


def _author_names(forum: Forum) -> dict[int, str | None]:
    return {number: name for name, number in forum.authors.numbers.items()}


def _section_paths(forum: Forum) -> dict[int, str]:
    kinds = forum.banquet.nodes.cells["kind"][: pool_top(forum.banquet.nodes)]
    nodes = filter(forum.places.names.__contains__, np.flatnonzero(kinds == SECTION).tolist())
    return {node: forum.places.path(node) for node in (ROOT_NODE, *nodes)}
