"""What each piece of evidence is worth: two regressions, learned online.

One is a softmax over the known authors. The other is logistic, and says from how well the winner fits whether
the writer is a stranger after all. No weight belongs to an author or a word.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from athdp.kernels.style.feature_counts import BANDS, LOG_RATIO
from athdp.kernels.style.features import KINDS
from athdp.kernels.style.newton import add_outer_products, solve
from athdp.style.evidence import COVARIATES, SUMS, Evidence
from streams.kernels.arrays import Array

HEAVIEST = 100.0  # bounds every weight
_PRIOR_PRECISION = 5.0
_DECAY = 0.88  # of the curvature, from one minibatch to the next
_AVERAGING = 0.85
_RIVALS = 6  # the likeliest candidates, which have nearly all of a post's curvature


class Derivatives(NamedTuple):
    """Of the log-probability of each training post's right answer, with respect to the weights."""

    gradients: Array
    factors: Array  # for each post, vectors whose outer products add up to minus its Hessian


class Regression:
    """Owns one regression's weights, which online Newton steps fit, a minibatch at a time.

    `curvature` is the upper triangle of a decaying sum of minus the Hessians. The latest `values` follow each
    minibatch's noise, so queries use their running `average`.
    """

    def __init__(self, width: int) -> None:
        self.values, self.average = np.zeros(width), np.zeros(width)
        self.curvature = np.zeros((width, width))

    def newton_step(self, minibatch: Sequence[Derivatives]) -> None:
        if not any(len(some.gradients) for some in minibatch):
            return
        gradients, factors = map(np.concatenate, zip(*minibatch, strict=True))
        curvature, step = self.curvature * _DECAY, gradients.sum(0)
        add_outer_products(curvature, factors.reshape(-1, len(step)))
        damped = curvature.copy()
        damped.flat[:: len(step) + 1] += _PRIOR_PRECISION
        if solve(damped, step):
            self.values = np.clip(self.values + np.nan_to_num(step), -HEAVIEST, HEAVIEST)
            self.average += (self.values - self.average) * (1 - _AVERAGING)
            self.curvature = curvature


class Scores:
    """The softmax over authors. `logits` and `chances` are indexed by post and candidate."""

    def __init__(self, evidence: Evidence, weights: Array) -> None:
        self.evidence, self._scales = evidence, np.tile(np.repeat(1 / evidence.damping, BANDS, axis=1), 3)
        scaled = (weights[:SUMS] * self._scales).astype(np.float32)
        self.logits = np.einsum("paf,f->pa", evidence.covariates, weights[SUMS:])
        self.logits += np.einsum("paf,pf->pa", evidence.sums, scaled)
        self.logits[evidence.barred] = -np.inf
        odds = np.exp(self.logits - self.logits.max(1, keepdims=True))
        self.chances: Array = odds / odds.sum(1, keepdims=True)  # given that the writer is known

    def derivatives(self, posts: Array, writers: Array) -> Derivatives:
        """For the posts in these rows, whose true authors are in the columns `writers`."""
        evidence, chances, posts = self.evidence, self.chances, posts[:, None]
        rivals = np.argsort(-chances[posts[:, 0]], kind="stable")[:, :_RIVALS]
        rows = np.column_stack([rivals, writers])
        sums = (
            evidence.sums[posts, rows]
            - np.einsum("pa,paf->pf", chances.astype(np.float32), evidence.sums)[posts]
        )
        covariates = (
            evidence.covariates[posts, rows] - np.einsum("pa,paf->pf", chances, evidence.covariates)[posts]
        )
        factors, shares = (
            np.concatenate([sums * self._scales[posts], covariates], axis=2),
            chances[posts, rows],
        )
        # The writer's own term keeps the step short when the model was sure and wrong.
        shares[:, -1] = 0.1 * (1 - shares[:, -1])
        return Derivatives(factors[:, -1], factors * np.sqrt(shares)[:, :, None])

    def stranger_inputs(self) -> Array:
        """The inputs of the second regression: how well each post fits its likeliest author."""
        evidence, chances = self.evidence, self.chances
        winners = np.arange(len(chances)), self.logits.argmax(1)
        ratios = evidence.sums[winners].reshape(-1, 3, KINDS, BANDS)[:, LOG_RATIO].sum(2) / evidence.damping
        rest = chances[winners], np.square(chances).sum(1), evidence.covariates[winners][:, 0] / 3
        return np.column_stack([ratios / 4, evidence.damping / 4, np.full(len(chances), 3.0), *rest])


def author_regression() -> Regression:
    """Until it is trained, it is a cautious naive Bayes."""
    regression = Regression(SUMS + COVARIATES)
    regression.values[:SUMS].reshape(3, -1)[LOG_RATIO] = 0.1
    regression.average[:] = regression.values
    return regression


def stranger_regression() -> Regression:
    return Regression(2 * KINDS + 4)


def stranger_chances(inputs: Array, weights: Array, share: float) -> Array:
    """The chance that each post is by a stranger, when `share` is the prior chance."""
    odds = share * np.exp(np.minimum((weights * inputs).sum(1), 50))
    return np.asarray(odds / (odds + 1 - share))


def stranger_derivatives(scores: Scores, weights: Array, share: float, are_strangers: Array) -> Derivatives:
    inputs = scores.stranger_inputs()
    chances = stranger_chances(inputs, weights, share)[:, None]
    factors = np.sqrt(chances * (1 - chances) + 0.01) * inputs
    return Derivatives((are_strangers[:, None] - chances) * inputs, factors[:, None])
