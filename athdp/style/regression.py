"""What each piece of evidence is worth: a softmax regression over the known authors, learned online.

No weight belongs to an author or a word.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from athdp.kernels.style.evidence import LOG_RATIO, T_SCORE
from athdp.kernels.style.features import KINDS
from athdp.kernels.style.newton import add_outer_products, solve
from athdp.style.evidence import INPUTS, Evidence
from streams.kernels.arrays import Array

HEAVIEST = 100.0  # bounds every weight
_PRIOR_PRECISION = 5.0
_AVERAGING = 0.7
_RIVALS = 3  # the likeliest candidates, which have most of a passage's curvature


class Derivatives(NamedTuple):
    """Of the log-probability of each practice passage's right answer, with respect to the weights."""

    gradients: Array
    factors: Array  # for each passage, vectors whose outer products add up to minus its Hessian


class Regression:
    """Owns one regression's weights, which online Newton steps fit, under a Gaussian prior about `start`.

    `curvature` is the upper triangle of a decaying sum of minus the Hessians. The latest `values` follow each
    minibatch's noise, so queries use their running `average`.
    """

    def __init__(self, start: Array) -> None:
        self._start, self.values, self.average = start, start.copy(), start.copy()
        self.curvature = np.zeros((len(start), len(start)))

    def newton_step(self, minibatch: Sequence[Derivatives], decay: float) -> None:
        """What earlier minibatches taught is weighted by `decay`, and the prior replaces the rest."""
        if not any(len(some.gradients) for some in minibatch):
            return
        gradients, factors = map(np.concatenate, zip(*minibatch, strict=True))
        step = gradients.sum(0) - (1 - decay) * _PRIOR_PRECISION * (self.values - self._start)
        curvature = self.curvature * decay
        add_outer_products(curvature, factors.reshape(-1, len(step)))
        damped = curvature.copy()
        damped.flat[:: len(step) + 1] += _PRIOR_PRECISION
        if solve(damped, step):
            self.values = np.clip(self.values + np.nan_to_num(step), -HEAVIEST, HEAVIEST)
            self.average += (self.values - self.average) * (1 - _AVERAGING)
            self.curvature = curvature


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def author_regression() -> Regression:
    """Until it has practised, it trusts a little the statistics that are fair to authors of any output."""
    start = np.zeros(INPUTS)
    start[LOG_RATIO : LOG_RATIO + KINDS] = start[T_SCORE : T_SCORE + KINDS] = 0.1
    return Regression(start)


def author_logits(evidence: Evidence, weights: Array) -> Array:
    """By passage and candidate."""
    logits = np.einsum("paf,f->pa", evidence.inputs, weights.astype(np.float32))
    return np.where(evidence.is_hidden, -np.inf, logits.astype(np.float64))


def author_derivatives(evidence: Evidence, chances: Array, passages: Array, writers: Array) -> Derivatives:
    """For the passages in these rows, whose true authors are in the columns `writers`."""
    rivals = np.argsort(-chances[passages], kind="stable")[:, :_RIVALS]
    rows = passages[:, None], np.column_stack([rivals, writers])
    means = np.einsum("pa,paf->pf", chances.astype(np.float32), evidence.inputs)
    factors, shares = (evidence.inputs[rows] - means[rows[0]]).astype(np.float64), chances[rows]
    # The writer's own term keeps the step short when the model was sure and wrong.
    shares[:, -1] = 0.1 * (1 - shares[:, -1])
    return Derivatives(factors[:, -1], factors * np.sqrt(shares)[:, :, None])
