"""Topics as their most telling words and authors, and authors as their topics."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from athdp.forum.forum import Forum
from athdp.kernels.banquet.topic_counts import add_rows
from athdp.results import Similarity, Topic
from athdp.themes.corpus import corpus_of, sampled
from athdp.themes.filler import filler_topics
from athdp.themes.tally import Tally, ranked
from athdp.themes.themes import Holdings
from athdp.themes.wording import Wording, telling_words
from imm.results import UNKNOWN
from streams.kernels.arrays import Array
from streams.provenance.ledger import Ledger
from streams.runtime.spans import ranges
from streams.text.vocabulary import Vocabulary, live_words, spellings

_AUTHORS_SHOWN = 5
_TOKENS_FOR_FILLER = 1 << 18  # filler topics are large, so a sample of the posts shows them


class Summary:
    """The vocabulary, the filler and each topic's words and authors, worked out on first use and then kept.

    It is valid only while the forum's version is still its own `version`.
    """

    def __init__(self, forum: Forum, ledger: Ledger, words_are_ids: bool) -> None:
        self._forum, self._ledger, self._words_are_ids = forum, ledger, words_are_ids
        self.version = forum.version
        self._words_shown: tuple[int, list[tuple[Any, ...]]] = (-1, [])

    @cached_property
    def vocabulary(self) -> Vocabulary:
        words = spellings(self._forum.lexicon, live_words(self._forum.lexicon))
        return Vocabulary([*(map(int, words) if self._words_are_ids else words), UNKNOWN])

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.vocabulary[:-1], lambda: corpus_of(self._forum, self._posts))

    def topics_by(self, counts: Array, words: int) -> list[Topic]:
        if self._words_shown[0] != words:
            rows = self._by_slot(self._forum.banquet.words[live_words(self._forum.lexicon)])
            best = (rows.columns[cells] for cells in telling_words(rows, int(self._forum.status.width)))
            spelled = [tuple(term.text for term in self.wording.terms(some, words)) for some in best]
            self._words_shown = words, spelled
        ids, total, topics = self._forum.banquet.topic_ids, float(counts.sum()), []
        for slot in self._forum.heaviest_first(counts).tolist():
            weight = float(counts[slot]) / total
            topics.append(Topic(int(ids[slot]), weight, self._words_shown[1][slot], self._authors[slot]))
            topics[-1].is_filler = bool(self._is_filler[slot])
        return topics

    def holdings(self) -> Holdings:
        forum, entries = self._forum, self._ledger.entries
        parents = forum.banquet.nodes.cells["parent"][self._posts].tolist()
        paths = {parent: forum.places.path(parent) for parent in set(parents)}
        return Holdings(
            corpus_of(forum, self._posts),
            self.vocabulary[:-1],
            forum.banquet.topic_ids[: forum.status.width].copy(),
            self._is_filler,
            list(entries),
            [entry.author for entry in entries.values()],
            [paths[parent] for parent in parents],
            forum.settings.seed,
        )

    @cached_property
    def _posts(self) -> Array:
        return np.array([entry.place for entry in self._ledger.entries.values()], np.int64)

    @cached_property
    def _is_filler(self) -> Array:
        some = sampled(self._forum.banquet.nodes.cells["length"][self._posts], _TOKENS_FOR_FILLER)
        return filler_topics(corpus_of(self._forum, self._posts[some]), int(self._forum.status.width))

    @cached_property
    def _authors(self) -> list[tuple[str, ...]]:
        names = self._forum.authors.named()
        rows = self._by_slot(self._forum.banquet.authors[[self._forum.authors.numbers[it] for it in names]])
        return [
            tuple(names[row] for row in rows.columns[cells[:_AUTHORS_SHOWN]].tolist())
            for cells in ranked(rows.rows, rows.counts, int(self._forum.status.width))
        ]

    def _by_slot(self, rows: Array) -> Tally:
        """The counts by slot, and by position among these rows."""
        dishes = self._forum.banquet.dishes.cells[ranges(rows["start"], rows["length"])]
        return Tally(dishes["topic"], np.repeat(np.arange(len(rows)), rows["length"]), dishes["count"])


def author_counts(forum: Forum, names: Sequence[str | None]) -> Array:
    """n_ka, with a row for each of these known authors and a column for each slot."""
    numbers = np.array([forum.authors.numbers[name] for name in names], np.int32)
    counts = np.zeros((len(names), forum.status.width), np.float32)
    add_rows(forum.banquet.dishes, forum.banquet.authors, numbers, counts)
    return counts.astype(np.float64)


def similar_authors(forum: Forum, name: str | None) -> list[Similarity]:
    """All the other authors, ranked by the Bhattacharyya coefficient, sum_k sqrt(p(k | a) p(k | b))."""
    names = forum.authors.named()
    if name not in names:
        return []
    counts = author_counts(forum, names)
    roots = np.sqrt(counts / np.maximum(counts.sum(1, keepdims=True), 1))
    overlaps = np.minimum((roots * roots[names.index(name)]).sum(1), 1)
    ranked = np.argsort(-overlaps, kind="stable")
    return [Similarity(names[row], float(overlaps[row])) for row in ranked if names[row] != name]
