"""The features of the posts held, counted by author."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from athdp.kernels.style.feature_counts import count_features, uncount_features
from athdp.style.features import passage_starts
from imm.kernels.tree.hyperparameters import BUCKET, DEPTHS, PRIOR
from imm.kernels.tree.layout import new_tree, tree_with_room
from streams.kernels.arrays import Array, bytes_held, with_length, zeros
from streams.kernels.batch import FIRST_WORD
from streams.kernels.jit.decorators import direct
from streams.kernels.pool import allocate, new_pool, pool_with_room, pooled_record, release, size_class_for
from streams.kernels.random import random_state

_USE = pooled_record(feature=np.int32, author=np.int32)  # two words of the tree's history
_OUTPUT = np.dtype([(unit, np.int64) for unit in ("posts", "passages", "features")])
_ROOM = 1024  # features
_BYTES_A_POST = 200  # its entry in `_spans`, on 64-bit CPython
_count, _uncount = direct(count_features), direct(uncount_features)


class _Span(NamedTuple):
    """A post's part of the pool of uses."""

    start: int
    features: int
    passages: int
    author: int


class FeatureCounts:
    """Owns each post's features, and the tree that counts them; see `kernels/style/feature_counts.py`.

    A post is known by its node, and an author by a word number: FIRST_WORD plus the number in the forum's
    `author_numbers`, which it only reads. A failed `add` leaves no trace, and `remove` needs no memory.
    """

    def __init__(self, author_numbers: Mapping[str | None, int]) -> None:
        self.author_numbers = author_numbers
        self.output_by = zeros(FIRST_WORD, _OUTPUT)  # author
        self.authors = self.passages = self.features = 0  # in all
        self.newest = _Span(0, 0, 0, 0)  # of the post that was added last
        self.authors_version = 0  # rises with an author's first post, and when the last one goes
        self._spans: dict[int, _Span] = {}
        self._uses = new_pool(_USE)
        words = self._uses.cells.view(np.int32)
        self.tree = new_tree(words, zeros(DEPTHS, PRIOR), zeros(1, BUCKET), 1, random_state(0))

    def __contains__(self, post: int) -> bool:
        return post in self._spans

    def posts(self) -> list[int]:
        return sorted(self._spans)

    def words_of(self, post: int) -> Array:
        """The post's stretch of the tree's history: each feature, followed by the author."""
        start, count, _, _ = self._spans[post]
        return self.tree.words[2 * start : 2 * (start + count)]

    def features_of(self, post: int) -> Array:
        return self.words_of(post)[::2]

    def author_of(self, post: int) -> int:
        return self._spans[post].author

    def add(self, post: int, features: Array, author: str | None) -> None:
        word, size_class = FIRST_WORD + self.author_numbers[author], size_class_for(len(features))
        self.output_by, passages = with_length(self.output_by, word + 1), len(passage_starts(features))
        uses = pool_with_room(self._uses, 1 << size_class)
        if uses.cells is not self._uses.cells:
            words = uses.cells.view(np.int32)
            self.tree = self.tree._replace(words=words, depths=with_length(self.tree.depths, len(words)))
            self._uses = uses
        start = allocate(uses, size_class)
        self._spans[post] = self.newest = _Span(start, len(features), passages, word)
        words = self.words_of(post)
        words[::2], words[1::2] = features, word
        self._tally(post, 1)
        position, stop = 2 * start + 1, 2 * start + len(words)
        try:
            while (position := _count(self.tree, position, stop)) < stop:
                dishes = int(self.tree.census[0].dishes_wanted) + 4 * _ROOM
                self.tree = tree_with_room(self.tree, _ROOM, dishes, _ROOM, _ROOM)
        except BaseException:
            self.remove(post)
            raise

    def remove(self, post: int) -> None:
        if post in self._spans:
            self._tally(post, -1)
            start, count, _, _ = self._spans.pop(post)
            _uncount(self.tree, 2 * start + 1, 2 * (start + count))
            release(self._uses, start, size_class_for(count))

    def bytes_held(self) -> int:
        return bytes_held((self.tree, self.output_by)) + len(self._spans) * _BYTES_A_POST

    def _tally(self, post: int, sign: int) -> None:
        _, size, passages, author = self._spans[post]
        size, passages = sign * size, sign * passages
        before = self.output_by[author].item()
        self.output_by[author] = before[0] + sign, before[1] + passages, before[2] + size
        self.passages, self.features = self.passages + passages, self.features + size
        if before[0] == (sign < 0):
            self.authors, self.authors_version = self.authors + sign, self.authors_version + 1
