"""The evidence on who wrote a passage: what the feature counts say about each candidate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from athdp.kernels.style.evidence import (
    BANDS,
    NOVELTY,
    QUERY,
    SIZE,
    STATISTICS,
    TOTALS,
    WEIGHED,
    sum_evidence,
)
from athdp.kernels.style.features import KINDS
from athdp.style.feature_counts import FeatureCounts
from athdp.style.features import passage_features, passage_starts, passages_of
from streams.kernels.arrays import Array
from streams.kernels.batch import FIRST_WORD
from streams.kernels.jit.decorators import direct
from streams.runtime.spans import slices

# After the kernel's statistics come those of how much the author has written, and how long the passage is.
LOG_POSTS, RARITY, INPUTS = STATISTICS, STATISTICS + 1, STATISTICS + 6
_CANDIDATES_AT_ONCE = 2048  # passages times authors
_PRIOR_POSTS, _PRIOR_FEATURES = 0.25, 60.0  # pseudo-counts, added to each author's
_NEIGHBOURS = 16  # passages on either side, which share a passage's subject
_sum_evidence = direct(sum_evidence)


class Passage(NamedTuple):
    """A passage to weigh. If the counts hold it, they must be read without it."""

    features: Array
    author: int = 0  # a word number; 0 for a passage that is not held
    left_out: Array | int = 0  # of the author's uses of each feature
    less: tuple[int, int, int] = (0, 0, 0)  # of the author's posts, passages and features


class Evidence(NamedTuple):
    inputs: Array  # [passage, candidate, INPUTS], for the regression over authors
    is_hidden: Array  # [passage, candidate]: whether all that the author wrote is left out
    # These are by passage and kind of feature.
    sizes: Array
    weighed: Array  # the features that the counts say something about
    novelty: Array  # the sum of 1 / (1 + c), where c passages have the feature


def new_passages(text: bytes, section: tuple[str, ...], thread: str | None) -> list[Passage]:
    return [Passage(passage_features(passage, section, thread)) for passage in passages_of(text)]


def held_passage(counts: FeatureCounts, post: int, where: float, as_stranger: bool) -> Passage:
    """The passage so far into a post. Its neighbours there are left out, or all that its author wrote."""
    features, author = counts.features_of(post), counts.author_of(post)
    output, bounds = counts.output_by[author].item(), [*passage_starts(features).tolist(), len(features)]
    count = len(bounds) - 1
    # If much of an author were left out, the regression would learn to know the writer by that loss.
    number, reach = int(where * count), min(_NEIGHBOURS, output[1] // _NEIGHBOURS)
    own = features[bounds[number] : bounds[number + 1]]
    if as_stranger:
        return Passage(own, author, output[1], output)
    first, last = max(number - reach, 0), min(number + reach + 1, count)
    left_out: Array | int = 1
    if last - first > 1:
        near = np.sort(features[bounds[first] : bounds[last]])
        left_out = np.searchsorted(near, own, "right") - np.searchsorted(near, own)
    return Passage(own, author, left_out, (last - first == count, last - first, bounds[last] - bounds[first]))


def known_authors(counts: FeatureCounts) -> dict[str, int]:
    """Word numbers in the order of the names, which unlike the numbers is the same after a load."""
    numbers, posts = counts.author_numbers, counts.output_by["posts"][FIRST_WORD:].tolist()
    # The topics may know an author before style does.
    counted = (name for name, number in numbers.items() if number < len(posts) and posts[number])
    return {name: FIRST_WORD + numbers[name] for name in sorted(name for name in counted if name is not None)}


class Candidates:
    """Some of the authors, by word number. It reads the counts as they are, until an author comes or goes."""

    def __init__(self, counts: FeatureCounts, authors: Sequence[int]) -> None:
        self._counts, self.authors = counts, np.array(authors, np.int64)
        self.positions = np.full(len(counts.output_by), -1, np.int32)  # in `authors`
        self.positions[self.authors] = np.arange(len(authors))

    def batches(self, passages: int) -> list[slice]:
        """Slices of so few passages that their evidence stays in the processor's cache."""
        return slices(passages, max(1, _CANDIDATES_AT_ONCE // len(self.authors)))

    def evidence(self, passages: Sequence[Passage]) -> Evidence:
        counts, (features, owners, omitted, lessened) = self._counts, zip(*passages, strict=True)
        lengths, queries = np.array(list(map(len, features))), np.zeros(len(passages), QUERY)
        queries["stop"], queries["own"] = 2 * np.cumsum(lengths), owners
        queries["start"] = queries["stop"] - 2 * lengths
        words, left_out = np.repeat(np.concatenate(features), 2), np.empty(lengths.sum(), np.int64)
        for (start, stop, _), uses in zip(queries.tolist(), omitted, strict=True):
            left_out[start // 2 : stop // 2] = uses

        is_own, less = self.authors == queries["own"][:, None], np.array(lessened).T[:, :, None]
        posts, held, sizes = (
            counts.output_by[self.authors].view(np.int64).reshape(-1, 3).T[:, None] - is_own * less
        )
        shares = (sizes + _PRIOR_FEATURES) / (counts.features - less[2] + counts.authors * _PRIOR_FEATURES)
        inputs, totals = (
            np.zeros((*shares.shape, INPUTS), np.float32),
            np.zeros((len(passages), TOTALS, KINDS)),
        )
        _sum_evidence(
            counts.tree, words, left_out, queries, counts.authors, self.positions, shares, inputs, totals
        )

        rarity, lengths = -np.log(shares), lengths[:, None]
        # How unusual the length is for the author.
        oddity = np.abs(np.log((sizes + _PRIOR_FEATURES) / (held + _PRIOR_POSTS) / lengths))
        by_length = rarity * np.log(lengths) / 5, rarity * np.sqrt(lengths) / 20
        covariates = np.log(posts + _PRIOR_POSTS), rarity, *by_length, oddity, oddity**2
        inputs[:, :, STATISTICS:] = np.stack(covariates, axis=2)
        weighed = totals[:, WEIGHED : WEIGHED + BANDS].sum(1)
        return Evidence(inputs, held == 0, totals[:, SIZE], weighed, totals[:, NOVELTY])
