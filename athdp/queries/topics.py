"""Topics as their commonest words and authors, and authors as their topics."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from athdp.forum.forum import Forum
from athdp.kernels.banquet.topic_counts import add_rows
from athdp.results import Similarity, Topic
from imm.results import UNKNOWN
from streams.kernels.arrays import Array
from streams.runtime.spans import ranges
from streams.text.vocabulary import Vocabulary, live_words, spellings

_AUTHORS_SHOWN = 5


class Summary:
    """The vocabulary and each topic's top words and authors, worked out on first use and then kept.

    It is valid only while the forum's version is still its own `version`.
    """

    def __init__(self, forum: Forum, words_are_ids: bool) -> None:
        self._forum, self._words_are_ids, self.version = forum, words_are_ids, forum.version
        self._words_shown: tuple[int, list[tuple[Any, ...]]] = (-1, [])

    @cached_property
    def vocabulary(self) -> Vocabulary:
        words = spellings(self._forum.lexicon, live_words(self._forum.lexicon))
        return Vocabulary([*(map(int, words) if self._words_are_ids else words), UNKNOWN])

    def topics_by(self, counts: Array, words: int) -> list[Topic]:
        if self._words_shown[0] != words:
            rows = self._forum.banquet.words[live_words(self._forum.lexicon)]
            self._words_shown = words, self._commonest(rows, self.vocabulary, words)
        ids, total = self._forum.banquet.topic_ids, float(counts.sum())
        return [
            Topic(
                int(ids[slot]), float(counts[slot]) / total, self._words_shown[1][slot], self._authors[slot]
            )
            for slot in self._forum.heaviest_first(counts).tolist()
        ]

    @cached_property
    def _authors(self) -> list[tuple[Any, ...]]:
        names = self._forum.authors.named()
        rows = self._forum.banquet.authors[[self._forum.authors.numbers[name] for name in names]]
        return self._commonest(rows, names, _AUTHORS_SHOWN)

    def _commonest(self, rows: Array, names: Any, most: int) -> list[tuple[Any, ...]]:
        """For each slot, the names of the rows that count it most often."""
        dishes = self._forum.banquet.dishes.cells[ranges(rows["start"], rows["length"])]
        order = np.lexsort((-dishes["count"], dishes["topic"]))
        owners = np.repeat(np.arange(len(rows)), rows["length"])[order]
        firsts = np.searchsorted(dishes["topic"][order], np.arange(1, self._forum.status.width))
        return [tuple(names[row] for row in ranked[:most].tolist()) for ranked in np.split(owners, firsts)]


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
