"""A copy of the model's posts, with their topics and themes as sparse tallies."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from athdp.model import ATHDP
from athdp.themes.corpus import Corpus
from athdp.themes.tally import Tally, tally
from streams import Post
from streams.kernels.arrays import Array
from streams.runtime.spans import ranges

_WORDS_A_THEME = 30


class Division(NamedTuple):
    """How the posts divide among the topics, by their tokens, or among the themes, whole."""

    kind: str
    unit: str  # of the counts
    ids: list[int]  # of the columns
    cells: Tally  # by post and column

    def totals(self, posts: Array) -> Array:
        """For each column, its count in these posts."""
        first, end = np.searchsorted(self.cells.rows, [posts, posts + 1])
        cells = ranges(first, end - first)
        return np.bincount(self.cells.columns[cells], self.cells.counts[cells], len(self.ids))


def numbered(values: Iterable[Any], names: list[Any]) -> Array:
    """The position of each value among `names`, or -1."""
    numbers = {name: number for number, name in enumerate(names)}
    return np.fromiter((numbers.get(value, -1) for value in values), np.int64)


class Counts:
    """Owns a snapshot of a model, taken under its lock, from which all of a report is worked out.

    Posts, words and topics are numbered by their positions in `posts`, `words` and `topics`.
    """

    def __init__(self, model: ATHDP, originals: Iterable[Post | str], themes: int | None) -> None:
        with model.reading():
            self.posts, self.topics = model.posts(originals), model.topics(0)
            self.sections, self.authors = model.sections(), model.authors()
            self.words, self.word_smoothing = list(model.vocabulary)[:-1], model.priors["word_smoothing"]
            self.themes = model.themes(themes, _WORDS_A_THEME)
        self.assignments = self.themes.assign(post.tokens for post in self.posts)
        self.lengths = np.array([len(post.tokens) for post in self.posts], np.int64)
        self.author_of = numbered((post.author for post in self.posts), self.authors)
        self.section_of = numbered((post.section for post in self.posts), self.sections)
        self.is_filler = np.array([topic.is_filler for topic in self.topics], bool)

        ids, post = [topic.id for topic in self.topics], np.repeat(np.arange(len(self.posts)), self.lengths)
        word = numbered(chain.from_iterable(post.tokens for post in self.posts), self.words)
        topic = numbered(chain.from_iterable(post.token_topics for post in self.posts), ids)
        self.corpus = Corpus(self.lengths, post, word, topic)
        self.word_tokens = np.bincount(word, minlength=len(self.words))
        self.topic_words = tally(topic, word)
        self.by_topic = Division("topic", "tokens", ids, tally(post, topic))
        distinct = tally(post * len(self.topics) + topic, word).rows
        self.variety = np.unique(distinct, return_counts=True)[1]
        """The number of different words behind each cell of `by_topic`."""

        ids = [theme.id for theme in self.themes]
        theme = numbered((assignment.theme for assignment in self.assignments), ids)
        self.by_theme = Division("theme", "posts", ids, tally(np.flatnonzero(theme >= 0), theme[theme >= 0]))
