"""From the evidence on a text's passages to the probability of each author, and of a stranger."""

from collections.abc import Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from athdp.kernels.style.evidence import T_SCORE
from athdp.kernels.style.features import WORD
from athdp.style.classifier import Style
from athdp.style.evidence import Candidates, Evidence, Passage, held_passage
from athdp.style.features import passage_starts
from athdp.style.regression import author_logits, softmax
from athdp.style.strangers import novelty_of, outsider_log_odds, stranger_inputs
from streams.kernels.arrays import Array

_WORD_RATES, _THEIR_SHARE = (
    6.0,
    1 / 3,
)  # the logit of a unit of the words' t-score, and its part in a long text
_SHARPEST, _DOUBT = 1.1, 0.3  # the factor of the logits where a text fits well, and how fast it falls
_NOVICE = 6  # as in the rule of succession: before any practice, so many guesses were blind, and so many not
_CORRELATION = 0.4  # between the errors on two posts by one writer
_ATYPICAL = 0.02  # the chance that a post says nothing about its writer
_SAMPLE = 128  # passages that stand for all of an author's

Item = TypeVar("Item")


def chances_of(
    style: Style, candidates: Candidates, texts: Sequence[Sequence[Passage]], share: float
) -> Array:
    """A row for each text: the candidates, and last a stranger, whose prior chance is `share`.

    The logits of a text's passages are averaged. Their sum would be far too sure, as they share a subject.
    """
    passages, counts = list(chain.from_iterable(texts)), np.array(list(map(len, texts)))
    lengths, parts = np.repeat(counts, counts), []
    for some in candidates.batches(len(passages)):
        evidence = candidates.evidence(passages[some])
        inputs = stranger_inputs(evidence, author_logits(evidence, style.authors.average))
        misfit = (inputs * style.stranger.average).sum(1)
        parts.append((logits_in_text(style, evidence, lengths[some]), misfit, novelty_of(evidence)))
    starts = np.cumsum(counts) - counts
    logits, misfit, novelty = (
        np.add.reduceat(np.concatenate(part), starts) for part in zip(*parts, strict=True)
    )

    # The weights were fitted on text like that learned, so they are trusted less where nobody fits well.
    ratio = np.exp(np.minimum(misfit / counts, 30))
    chances = softmax(logits * (_SHARPEST / np.sqrt(1 + _DOUBT * ratio) / counts)[:, None])
    guessing = _NOVICE / (min(style.practised, style.counts.passages) + 2 * _NOVICE)
    chances += guessing * (1 / chances.shape[1] - chances)
    odds = share / (1 - share) * ratio * (1 + np.exp(outsider_log_odds(novelty, style.novelty)))
    return np.asarray(np.column_stack([chances, odds]) / (1 + odds[:, None]))


def logits_in_text(style: Style, evidence: Evidence, passages: Array) -> Array:
    """By passage and candidate, for passages of texts that have so many.

    How often each word is used says little in one passage, but unlike a subject it lasts from book to book.
    So a long text leans on that more than practice on single passages can teach, as Burrows's Delta does.
    """
    share, rates = _THEIR_SHARE * (1 - 1 / passages[:, None]), evidence.inputs[:, :, T_SCORE + WORD]
    return np.asarray(
        (1 - share) * author_logits(evidence, style.authors.average) + share * _WORD_RATES * rates
    )


def joint_log_ratios(chances: Array, prior: Array) -> Array:
    """The log-likelihood ratio of each column's having written all the rows, from each row's posterior.

    n posts count as n / (1 + (n - 1) rho) independent ones, and no single post rules anyone out.
    """
    posts, ratios = len(chances), chances / np.maximum(prior, 1e-300)
    atypical = _ATYPICAL * (1 - 1 / posts)
    logs = np.log(np.maximum(atypical + (1 - atypical) * ratios, 1e-300))
    return np.asarray(logs.sum(0) / (1 + (posts - 1) * _CORRELATION))


def second_account_chances(style: Style, candidates: Candidates, column: int) -> Array:
    """The chance that each candidate wrote this one's posts, if those were unsigned.

    Beforehand it is even odds that anyone did, and all are equally likely, however much they wrote.
    """
    counts, author = style.counts, candidates.authors[column]
    posts = [post for post in counts.posts() if counts.author_of(post) == author]
    sample, each = spread_over(posts, _SAMPLE), max(1, _SAMPLE // len(posts))
    texts = [
        [held_passage(counts, post, number / count, as_stranger=True) for number in range(count)]
        for post in sample
        for count in [min(each, len(passage_starts(counts.features_of(post))))]
    ]
    is_other = candidates.authors != author
    output = counts.output_by["posts"][candidates.authors] * is_other
    ratios = joint_log_ratios(
        chances_of(style, candidates, texts, 0.5), np.append(output / output.sum(), 1) / 2
    )
    return softmax(ratios + np.append(np.where(is_other, -np.log(is_other.sum()), -np.inf), 0))[:-1]


def spread_over(items: Sequence[Item], most: int) -> list[Item]:
    """At most so many of the items, evenly spaced."""
    count = min(len(items), most)
    return [items[number * len(items) // count] for number in range(count)]
