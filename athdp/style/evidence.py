"""The evidence on who wrote a post, and the practice from which its weights are learned."""

import math
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from athdp.kernels.habits import BANDS, sum_evidence
from athdp.kernels.marks import KINDS
from athdp.names import Authors
from athdp.style.habits import Habits
from athdp.style.weights import SUMS, TRAITS, Case, Verdict, Weights, stranger_lesson
from streams.kernels.arrays import Array, with_length, zeros
from streams.kernels.batch import FIRST_WORD
from streams.kernels.jit import direct

_LESSONS = 20  # in a round
_STRANGER_EVERY = 6  # lessons
_LONGEST_PAUSE = 512  # posts between two rounds
_IMAGINED_MARKS = 60  # in a quarter of a post, added to each author's


class Roster(NamedTuple):
    """The candidates, by name: their numbers change when a model is loaded."""

    names: list[str]
    words: Array  # each one's number in the tree
    rows: Array  # the inverse


class Style:
    def __init__(self, authors: Authors) -> None:
        self.authors, self.habits, self.weights = authors, Habits(), Weights()
        self.posts_seen = self.pause = 0
        self._posts, self._marks = zeros(FIRST_WORD, np.int64), zeros(FIRST_WORD, np.int64)  # by author
        self._sum_evidence = direct(sum_evidence)

    def add(self, post: int, marks: Array, author: str | None) -> None:
        word = FIRST_WORD + self.authors.numbers[author]
        self._posts, self._marks = with_length(self._posts, word + 1), with_length(self._marks, word + 1)
        try:
            self.habits.add(post, marks, word)
        except BaseException:
            self.habits.remove(post)
            raise
        self._count(post, 1)

    def remove(self, post: int) -> None:
        if post in self.habits.spans:
            self._count(post, -1)
            self.habits.remove(post)

    def holds(self, post: int, marks: Array) -> bool:
        return np.array_equal(self.habits.words_of(post)[::2], marks)

    @cached_property
    def roster(self) -> Roster:
        numbers, posts = self.authors.numbers, self._posts[FIRST_WORD:].tolist()
        # The topics may know an author before style does.
        names = [name for name in self.authors.named() if numbers[name] < len(posts) and posts[numbers[name]]]
        words = FIRST_WORD + np.array([numbers[name] for name in names], np.int64)
        rows = np.zeros(len(self._posts), np.int64)
        rows[words] = np.arange(len(words))
        return Roster(names, words, rows)

    def verdict(self, marks: Array) -> Verdict:
        """On a post that is not held. There must be an author."""
        return Verdict(self._case(np.repeat(marks, 2)), self.weights.authors.average)

    def practise(self, nodes: int) -> None:
        """After a new post. Now and then, guess the authors of some held posts, each without its own marks.

        In some lessons all of the author's posts are left out, and the right answer is "a stranger".
        """
        self.posts_seen, self.pause = self.posts_seen + 1, max(self.pause - 1, 0)
        if self.pause:
            return
        self.pause = min(8 + math.isqrt(self.posts_seen), _LONGEST_PAUSE)
        if len(self.roster.names) > 1:
            with suppress(MemoryError):  # the post is learned by now, and a round can be missed
                self._round(self._some_posts(nodes))

    def bytes_held(self) -> int:
        return self.habits.bytes_held() + self.weights.authors.curvature.nbytes + 2 * self._posts.nbytes

    def _some_posts(self, nodes: int) -> list[int]:
        draws = np.random.default_rng(self.posts_seen).integers(nodes, size=16 * _LESSONS).tolist()
        return [node for node in dict.fromkeys(draws) if node in self.habits.spans][:_LESSONS]

    def _round(self, posts: list[int]) -> None:
        weights, of_authors, of_strangers = self.weights, [], []
        for turn, post in enumerate(posts, 1):
            words = self.habits.words_of(post)
            own, hidden = int(words[1]), not turn % _STRANGER_EVERY
            if self._posts[own] == 1:
                continue
            verdict = Verdict(self._case(words, own, hidden), weights.authors.values)
            of_strangers.append(
                stranger_lesson(verdict.fit(), weights.stranger.values, 1 / _STRANGER_EVERY, hidden)
            )
            if not hidden:
                of_authors.append(verdict.lesson(self.roster.rows[own]))
        weights.authors.step(of_authors)
        weights.stranger.step(of_strangers)

    def _case(self, words: Array, own: int = 0, hidden: bool = False) -> Case:
        roster, length = self.roster, len(words) // 2
        posts, marks = self._posts[roster.words] + 0.25, self._marks[roster.words] + float(_IMAGINED_MARKS)
        if own:
            posts[roster.rows[own]] -= 1
            marks[roster.rows[own]] -= length
        rarities, known = marks.sum() / marks, np.zeros(KINDS)
        sums = np.zeros((len(posts), 3, KINDS * BANDS), np.float32)
        self._sum_evidence(self.habits.tree, words, own, hidden, roster.rows, rarities, sums, known)

        traits = np.empty((len(sums), TRAITS))
        traits[:, 0] = np.log(posts)
        traits[:, 1:4] = np.log(rarities)[:, None] * (1, math.log(length) / 5, math.sqrt(length) / 20)
        traits[:, 4] = np.abs(np.log(marks / posts / length))  # how unusual the length is for the author
        traits[:, 5] = traits[:, 4] ** 2
        return Case(sums.reshape(-1, SUMS), traits, np.sqrt(1 + known), roster.rows[own] if hidden else None)

    def _count(self, post: int, sign: int) -> None:
        words = self.habits.words_of(post)
        author = int(words[1])
        self._posts[author] += sign
        self._marks[author] += sign * (len(words) // 2)
        if self._posts[author] == (sign > 0):  # the author has come or gone
            vars(self).pop("roster", None)
