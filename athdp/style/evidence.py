"""The evidence on who wrote a post: what the feature counts say about each known author."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from athdp.kernels.style.feature_counts import BANDS, QUERY, sum_evidence
from athdp.kernels.style.features import KINDS
from athdp.style.feature_counts import FeatureCounts
from streams.kernels.arrays import Array
from streams.kernels.batch import FIRST_WORD
from streams.kernels.jit.decorators import direct
from streams.runtime.spans import slices

SUMS = 3 * KINDS * BANDS
COVARIATES = 6
_CANDIDATES_AT_ONCE = 2048  # posts times authors
_PRIOR_POSTS, _PRIOR_FEATURES = 0.25, 60.0  # pseudo-counts, added to each author's
_sum_evidence = direct(sum_evidence)


class Evidence(NamedTuple):
    """The inputs of the regression over authors. The first two axes are the posts and the candidates."""

    sums: Array  # SUMS each, by kind and band of feature; see `sum_evidence`
    covariates: Array  # COVARIATES each, from how much the author has written and how long the post is
    barred: Array  # whether the author is ruled out, to train the detection of strangers
    # [post, kind]: the square root of one plus the post's number of known features. Sums are divided by it,
    # because a post's features are far from independent.
    damping: Array


class Candidates:
    """The authors who have a post in the counts, in the order of their names.

    The order does not depend on their numbers, which change when a model is loaded. It reads the counts as
    they are now and never writes to them, but it must be `refreshed` after posts have been added or removed.
    """

    def __init__(self, counts: FeatureCounts) -> None:
        self._counts, self._version = counts, counts.authors_version
        numbers, posts = counts.author_numbers, counts.posts_by[FIRST_WORD:].tolist()
        # The topics may know an author before style does.
        counted = (name for name, number in numbers.items() if number < len(posts) and posts[number])
        self.names = sorted(name for name in counted if name is not None)
        self._words = FIRST_WORD + np.array([numbers[name] for name in self.names], np.int64)
        self.positions = np.zeros(len(counts.posts_by), np.int64)  # in `names`, by an author's word number
        self.positions[self._words] = np.arange(len(self._words))

    def refreshed(self) -> "Candidates":
        return self if self._version == self._counts.authors_version else Candidates(self._counts)

    def batches(self, posts: int) -> list[slice]:
        """Slices of so few posts that their evidence stays in the processor's cache."""
        return slices(posts, max(1, _CANDIDATES_AT_ONCE // len(self.names)))

    def evidence_on_new(self, features: Sequence[Array]) -> Evidence:
        """For posts that the counts do not hold, each given as its features."""
        return self.evidence([np.repeat(own, 2) for own in features], np.zeros(len(features), QUERY))

    def evidence(self, words: Sequence[Array], queries: Array) -> Evidence:
        """For posts laid out as `FeatureCounts.words_of` gives them, with `own` and `hidden` in `queries`."""
        counts, sizes = self._counts, np.array(list(map(len, words)))
        queries["stop"] = np.cumsum(sizes)
        queries["start"], lengths = queries["stop"] - sizes, sizes[:, None] // 2
        is_own = self._words == queries["own"][:, None]
        posts = counts.posts_by[self._words] + _PRIOR_POSTS - is_own
        features = counts.features_by[self._words] + _PRIOR_FEATURES - is_own * lengths
        rarities, known = features.sum(1, keepdims=True) / features, np.zeros((len(words), KINDS))
        sums = np.zeros((*posts.shape, 3, KINDS * BANDS), np.float32)
        _sum_evidence(counts.tree, np.concatenate(words), queries, self.positions, rarities, sums, known)

        rarity = np.log(rarities)
        oddity = np.abs(np.log(features / posts / lengths))  # how unusual the length is for the author
        by_length = rarity * np.log(lengths) / 5, rarity * np.sqrt(lengths) / 20
        covariates = np.stack([np.log(posts), rarity, *by_length, oddity, oddity**2], axis=2)
        barred = is_own & queries["hidden"][:, None]
        return Evidence(sums.reshape(*posts.shape, SUMS), covariates, barred, np.sqrt(1 + known))
