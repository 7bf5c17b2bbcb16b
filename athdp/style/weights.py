"""What each piece of evidence is worth: two regressions, learned online.

One is a softmax over the known authors. The other says, from how well the winner fits, whether the writer is
a stranger after all. No weight belongs to an author or a word.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from athdp.kernels.style.habits import BANDS, LIFT
from athdp.kernels.style.marks import KINDS
from athdp.kernels.style.newton import add_outer_products, solve
from streams.kernels.arrays import Array

SUMS = 3 * KINDS * BANDS
TRAITS = 6
HEAVIEST = 100.0

_PRIOR_PRECISION = 5.0
_MEMORY = 0.88  # of the curvature, from one round to the next
_AVERAGING = 0.85
_RIVALS = 6  # the likeliest candidates, which have nearly all of a lesson's curvature


class Cases(NamedTuple):
    """The evidence on some posts. The axes are the posts, and then the known authors."""

    sums: Array  # see `sum_evidence`
    traits: Array  # of the author's size
    barred: Array  # whether the author is no candidate
    roots: Array  # of a post's marks, counted by kind. They are far from independent, so it divides sums


class Lessons(NamedTuple):
    gradients: Array  # of each right answer's log-probability
    spreads: Array  # for each, rows whose outer products add up to its curvature


class Regression:
    """A round of lessons takes one Newton step, with the curvature of recent rounds.

    The latest weights follow each round's noise, so queries use their running `average`.
    """

    def __init__(self, width: int) -> None:
        self.values, self.average = np.zeros(width), np.zeros(width)
        self.curvature = np.zeros((width, width))

    def step(self, lessons: Sequence[Lessons]) -> None:
        if not any(len(some.gradients) for some in lessons):
            return
        gradients, spreads = map(np.concatenate, zip(*lessons, strict=True))
        curvature, step = self.curvature * _MEMORY, gradients.sum(0)
        add_outer_products(curvature, spreads.reshape(-1, len(step)))
        damped = curvature.copy()
        damped.flat[:: len(step) + 1] += _PRIOR_PRECISION
        if solve(damped, step):
            self.values = np.clip(self.values + np.nan_to_num(step), -HEAVIEST, HEAVIEST)
            self.average += (self.values - self.average) * (1 - _AVERAGING)
            self.curvature = curvature


class Verdicts:
    """Cases, weighed. Arrays have a row for each post."""

    def __init__(self, cases: Cases, weights: Array) -> None:
        self.cases, self._scales = cases, np.tile(np.repeat(1 / cases.roots, BANDS, axis=1), 3)
        scaled = (weights[:SUMS] * self._scales).astype(np.float32)
        self.scores = np.einsum("paf,f->pa", cases.traits, weights[SUMS:])
        self.scores += np.einsum("paf,pf->pa", cases.sums, scaled)
        self.scores[cases.barred] = -np.inf
        odds = np.exp(self.scores - self.scores.max(1, keepdims=True))
        self.chances: Array = odds / odds.sum(1, keepdims=True)  # given that the writer is known

    def lessons(self, posts: Array, writers: Array) -> Lessons:
        """From the rows `posts`."""
        cases, chances, posts = self.cases, self.chances, posts[:, None]
        rivals = np.argsort(-chances[posts[:, 0]], kind="stable")[:, :_RIVALS]
        rows = np.column_stack([rivals, writers])
        sums = (
            cases.sums[posts, rows] - np.einsum("pa,paf->pf", chances.astype(np.float32), cases.sums)[posts]
        )
        traits = cases.traits[posts, rows] - np.einsum("pa,paf->pf", chances, cases.traits)[posts]
        spreads, shares = np.concatenate([sums * self._scales[posts], traits], axis=2), chances[posts, rows]
        # The writer's own term keeps the step short when the model was sure and wrong.
        shares[:, -1] = 0.1 * (1 - shares[:, -1])
        return Lessons(spreads[:, -1], spreads * np.sqrt(shares)[:, :, None])

    def fits(self) -> Array:
        """The features by which a stranger is known."""
        cases, chances = self.cases, self.chances
        winners = np.arange(len(chances)), self.scores.argmax(1)
        lifts = cases.sums[winners].reshape(-1, 3, KINDS, BANDS)[:, LIFT].sum(2) / cases.roots
        rest = chances[winners], np.square(chances).sum(1), cases.traits[winners][:, 0] / 3
        return np.column_stack([lifts / 4, cases.roots / 4, np.full(len(chances), 3.0), *rest])


class Weights:
    def __init__(self) -> None:
        self.authors, self.stranger = Regression(SUMS + TRAITS), Regression(2 * KINDS + 4)
        self.authors.values[:SUMS].reshape(3, -1)[LIFT] = 0.1  # until there are lessons, a timid naive Bayes
        self.authors.average[:] = self.authors.values


def stranger_chances(fits: Array, weights: Array, share: float) -> Array:
    """Where such a share of posts are by strangers."""
    odds = share * np.exp(np.minimum((weights * fits).sum(1), 50))
    return np.asarray(odds / (odds + 1 - share))


def stranger_lessons(fits: Array, weights: Array, share: float, are_strangers: Array) -> Lessons:
    chances = stranger_chances(fits, weights, share)[:, None]
    spreads = np.sqrt(chances * (1 - chances) + 0.01) * fits
    return Lessons((are_strangers[:, None] - chances) * fits, spreads[:, None])
