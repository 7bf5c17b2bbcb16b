"""Whether a text is by none of the known authors.

A logistic regression knows a stranger from the same community, by how poorly the likeliest author fits. It
never practises on text from elsewhere, so that is known by its unfamiliar words instead.
"""

import numpy as np

from athdp.kernels.style.evidence import LOG_LIFT, T_SCORE
from athdp.kernels.style.features import KINDS, PAIR, WORD
from athdp.style.evidence import LOG_POSTS, Evidence
from athdp.style.regression import Derivatives, Regression, softmax
from streams.kernels.arrays import Array

# On the arcsine scale a rate has the same variance in every community: between texts, and for each token.
_BETWEEN_TEXTS, _EACH_TOKEN = 0.03**2, 0.1
_OUTSIDER = 0.25  # how far above the usual rate an outsider's lies
_TAIL = 2.5  # log-odds grow slowly beyond this, because known authors too paste code and quote others


def stranger_regression() -> Regression:
    return Regression(np.zeros(4 * KINDS + 4))


def stranger_inputs(evidence: Evidence, logits: Array) -> Array:
    """How well each passage fits its likeliest author. The divisors bring all inputs to about one scale."""
    chances, best = softmax(logits), evidence.inputs[np.arange(len(logits)), logits.argmax(1)]
    fit = best[:, LOG_LIFT : LOG_LIFT + KINDS] / 4, best[:, T_SCORE : T_SCORE + KINDS] / 2
    text = np.sqrt(1 + evidence.weighed) / 4, evidence.novelty / np.sqrt(1 + evidence.sizes) / 2
    rest = chances.max(1), np.square(chances).sum(1), best[:, LOG_POSTS] / 3, np.full(len(logits), 3.0)
    return np.column_stack([*fit, *text, *rest])


def stranger_derivatives(inputs: Array, weights: Array, share: float, are_strangers: Array) -> Derivatives:
    """`share` is the prior chance of a stranger, so the weights give a log-likelihood ratio."""
    odds = share * np.exp(np.minimum((weights * inputs).sum(1, keepdims=True), 50))
    chances = odds / (odds + 1 - share)
    factors = np.sqrt(chances * (1 - chances) + 0.01) * inputs
    return Derivatives((are_strangers[:, None] - chances) * inputs, factors[:, None])


def novelty_of(evidence: Evidence) -> Array:
    """For each passage, its amount of unfamiliar words and pairs, and its length in tokens.

    Pairs seldom repeat, so they count the tokens. A rate for each distinct word would rise with the length.
    """
    return np.column_stack([evidence.novelty[:, [WORD, PAIR]].mean(1), evidence.sizes[:, PAIR]])


def outsider_log_odds(novelty: Array, usual: Array) -> Array:
    """Of each text's coming from elsewhere. Both arguments are sums of what `novelty_of` gives."""
    if not usual[1]:
        return np.full(len(novelty), -np.inf)
    excess, tokens = _angle(novelty) - _angle(usual), novelty[:, 1]
    precision = tokens / (tokens * _BETWEEN_TEXTS + _EACH_TOKEN)
    return np.asarray(_TAIL * np.arcsinh(_OUTSIDER * (excess - _OUTSIDER / 2) * precision / _TAIL))


def _angle(novelty: Array) -> Array:
    return np.asarray(np.arcsin(np.sqrt(np.minimum(novelty[..., 0] / np.maximum(novelty[..., 1], 1), 1))))
