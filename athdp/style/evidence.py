"""The evidence on who wrote a post, and the practice from which its weights are learned."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from athdp.forum.names import Authors
from athdp.kernels.style.habits import BANDS, TRIAL, sum_evidence
from athdp.kernels.style.marks import KINDS
from athdp.style.habits import Habits
from athdp.style.weights import SUMS, Cases, Verdicts, Weights, stranger_lessons
from streams.kernels.arrays import Array, with_length, zeros
from streams.kernels.batch import FIRST_WORD
from streams.kernels.jit.decorators import direct
from streams.runtime.spans import slices

_LESSONS = 20  # in a round
_STRANGER_EVERY = 6  # lessons
_LONGEST_PAUSE = 512  # posts between two rounds
_CANDIDATES_AT_ONCE = 2048  # posts times authors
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

    def verdicts(self, marks: Sequence[Array]) -> Verdicts:
        """On one of the `portions` of posts that are not held. There must be an author."""
        cases = self._cases([np.repeat(own, 2) for own in marks], np.zeros(len(marks), TRIAL))
        return Verdicts(cases, self.weights.authors.average)

    def portions(self, posts: int) -> list[slice]:
        """So few posts each that their evidence stays in the cache."""
        return slices(posts, max(1, _CANDIDATES_AT_ONCE // len(self.roster.names)))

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
        words, trials = list(map(self.habits.words_of, posts)), np.zeros(len(posts), TRIAL)
        trials["own"], trials["hidden"][_STRANGER_EVERY - 1 :: _STRANGER_EVERY] = (
            [own[1] for own in words],
            True,
        )
        usable = self._posts[trials["own"]] > 1
        words, trials = list(compress(words, usable)), trials[usable]
        weights, of_authors, of_strangers = self.weights, [], []
        for some in self.portions(len(trials)):
            verdicts = Verdicts(self._cases(words[some], trials[some]), weights.authors.values)
            hidden, writers = trials["hidden"][some], self.roster.rows[trials["own"][some]]
            of_strangers.append(
                stranger_lessons(verdicts.fits(), weights.stranger.values, 1 / _STRANGER_EVERY, hidden)
            )
            of_authors.append(verdicts.lessons(np.flatnonzero(~hidden), writers[~hidden]))
        weights.authors.step(of_authors)
        weights.stranger.step(of_strangers)

    def _cases(self, words: Sequence[Array], trials: Array) -> Cases:
        roster, sizes = self.roster, np.array(list(map(len, words)))
        trials["stop"] = np.cumsum(sizes)
        trials["start"], lengths = trials["stop"] - sizes, sizes[:, None] // 2
        is_own = roster.words == trials["own"][:, None]
        posts = self._posts[roster.words] + 0.25 - is_own
        marks = self._marks[roster.words] + float(_IMAGINED_MARKS) - is_own * lengths
        rarities, known = marks.sum(1, keepdims=True) / marks, np.zeros((len(words), KINDS))
        sums = np.zeros((*posts.shape, 3, KINDS * BANDS), np.float32)
        self._sum_evidence(
            self.habits.tree, np.concatenate(words), trials, roster.rows, rarities, sums, known
        )

        rarity = np.log(rarities)
        oddity = np.abs(np.log(marks / posts / lengths))  # how unusual the length is for the author
        by_length = rarity * np.log(lengths) / 5, rarity * np.sqrt(lengths) / 20
        traits = np.stack([np.log(posts), rarity, *by_length, oddity, oddity**2], axis=2)
        barred = is_own & trials["hidden"][:, None]
        return Cases(sums.reshape(*posts.shape, SUMS), traits, barred, np.sqrt(1 + known))

    def _count(self, post: int, sign: int) -> None:
        words = self.habits.words_of(post)
        author = int(words[1])
        self._posts[author] += sign
        self._marks[author] += sign * (len(words) // 2)
        if self._posts[author] == (sign > 0):  # the author has come or gone
            vars(self).pop("roster", None)
