"""A copy of the model's tokens and their topics, and sparse tallies of them."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from athdp.model import ATHDP
from streams import Post
from streams.kernels.arrays import Array
from streams.runtime.spans import ranges


class Tally(NamedTuple):
    """The cells of a sparse matrix that are not 0, by row and then by column."""

    rows: Array
    columns: Array
    counts: Array

    def dense(self, height: int, width: int) -> Array:
        matrix = np.zeros((height, width))
        matrix[self.rows, self.columns] = self.counts
        return matrix


def tally(rows: Array, columns: Array) -> Tally:
    """Count each pair of a row and a column."""
    width = int(columns.max(initial=0)) + 1
    cells, counts = np.unique(rows * width + columns, return_counts=True)
    return Tally(cells // width, cells % width, counts)


def ranked(groups: Array, scores: Array, count: int) -> Iterator[Array]:
    """For each of `count` groups, the positions of its members from the highest score down."""
    order = np.lexsort((-scores, groups))
    return (order[start:end] for start, end in pairwise(np.searchsorted(groups[order], np.arange(count + 1))))


def numbered(values: Iterable[Any], names: list[Any]) -> Array:
    """The position of each value among `names`, or -1."""
    numbers = {name: number for number, name in enumerate(names)}
    return np.fromiter((numbers.get(value, -1) for value in values), np.int64)


class Counts:
    """Owns a snapshot of a model, taken under its lock, from which all of a report is worked out.

    Posts, words and topics are numbered by their positions in `posts`, `words` and `topics`.
    """

    def __init__(self, model: ATHDP, originals: Iterable[Post | str]) -> None:
        with model.reading():
            self.posts, self.topics = model.posts(originals), model.topics(0)
            self.sections, self.authors = model.sections(), model.authors()
            self.words, self.word_smoothing = list(model.vocabulary)[:-1], model.priors["word_smoothing"]
        self.ids = [topic.id for topic in self.topics]
        self.lengths = np.array([len(post.tokens) for post in self.posts], np.int64)
        self.author_of = numbered((post.author for post in self.posts), self.authors)
        self.section_of = numbered((post.section for post in self.posts), self.sections)

        post = np.repeat(np.arange(len(self.posts)), self.lengths)
        word = numbered(chain.from_iterable(post.tokens for post in self.posts), self.words)
        topic = numbered(chain.from_iterable(post.token_topics for post in self.posts), self.ids)
        self.topic_tokens = np.bincount(topic, minlength=len(self.topics))
        self.word_tokens = np.bincount(word, minlength=len(self.words))
        self.topic_words = tally(topic, word)
        self.post_topics = tally(post, topic)
        distinct = tally(post * len(self.topics) + topic, word).rows
        self.variety = np.unique(distinct, return_counts=True)[1]
        """The number of different words behind each cell of `post_topics`."""

    def topics_of(self, posts: Array) -> Array:
        """The tokens of each topic in these posts."""
        post_of, topics, tokens = self.post_topics
        first, end = np.searchsorted(post_of, [posts, posts + 1])
        cells = ranges(first, end - first)
        return np.bincount(topics[cells], tokens[cells], len(self.topics))
