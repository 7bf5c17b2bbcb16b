"""The mixture behind the themes: fitted to a model's posts, and then asked about any text."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from athdp.kernels.themes import Rows
from athdp.themes.clustering import by_post, first_guess, posteriors, refined
from athdp.themes.corpus import sampled
from athdp.themes.tally import Tally, tally
from streams.kernels.arrays import Array

_MOST_CELLS = 1 << 20  # of the rows that are fitted; more posts than that are sampled
_FEW_POSTS = 50  # among more, a word that only one post has says nothing
_LEAST_RARITY = 0.1  # of a word that half the posts have


class Classifier(NamedTuple):
    columns: dict[Any, int]  # of the words that it knows
    rarity: Array  # by column: the inverse document frequency, as in BM25
    is_evidence: Array  # by column: False for filler
    log_probabilities: Array  # [column, theme]

    def of_tokens(self, posts: Sequence[Sequence[Any]]) -> Array:
        owners = np.repeat(np.arange(len(posts)), [len(post) for post in posts])
        columns = self.columns_of(chain.from_iterable(posts))
        return self.of_counts(tally(owners[columns >= 0], columns[columns >= 0]), len(posts))

    def of_counts(self, counts: Tally, posts: int) -> Array:
        """[post, theme], from counts by post and column. A post with nothing but filler has zeros."""
        rows = _tf_idf(counts, posts, self.rarity)
        has_evidence = by_post(rows, self.is_evidence[:, None].astype(float)) > 0
        return np.asarray(posteriors(rows, self.log_probabilities) * has_evidence)

    def columns_of(self, words: Any) -> Array:
        """-1 for an unknown word."""
        return np.fromiter(map(self.columns.get, words, repeat(-1)), np.int64)


def fit_classifier(
    counts: Tally, vocabulary: Sequence[Any], is_filler: Array, themes: int, seed: int, start: Array | None
) -> Classifier:
    """`counts` is by post and word. `start` has the posts' chances of earlier themes, if there are any."""
    posts = int(counts.rows.max(initial=-1)) + 1
    spread = np.bincount(counts.columns, minlength=len(vocabulary))
    known = np.flatnonzero(spread > (posts > _FEW_POSTS))
    columns = {vocabulary[word]: column for column, word in enumerate(known.tolist())}
    rarity = np.maximum(np.log((posts - spread[known] + 0.5) / (spread[known] + 0.5)), _LEAST_RARITY)
    classifier = Classifier(columns, rarity, ~is_filler[known], np.zeros((len(known), 0)))

    counts = renumbered(counts, classifier.columns_of(vocabulary))
    telling = np.bincount(counts.rows, classifier.is_evidence[counts.columns], posts) > 0
    chosen = sampled(np.bincount(counts.rows, minlength=posts), _MOST_CELLS)
    chosen = chosen[telling[chosen]]
    earlier = np.zeros((len(chosen), 0)) if start is None else start[chosen]
    if not len(chosen):
        return classifier._replace(log_probabilities=np.zeros((len(known), earlier.shape[1])))
    kept = np.isin(counts.rows, chosen)
    some = Tally(np.searchsorted(chosen, counts.rows[kept]), counts.columns[kept], counts.counts[kept])
    rows = _tf_idf(some, len(chosen), rarity)
    guess = _guess(rows, len(known), min(themes, len(chosen)), earlier, np.random.default_rng(seed))
    themes = max(int(guess.max()) + 1, earlier.shape[1])
    return classifier._replace(log_probabilities=refined(rows, len(known), guess, themes))


def renumbered(counts: Tally, columns: Array) -> Tally:
    """The counts with `columns[c]` in place of c, and without those where that is -1."""
    new = columns[counts.columns]
    return Tally(counts.rows[new >= 0], new[new >= 0], counts.counts[new >= 0])


def _guess(rows: Rows, words: int, themes: int, earlier: Array, random: np.random.Generator) -> Array:
    """Earlier themes keep their posts, but for those that they fit worst if more themes are wanted."""
    if not (held := earlier.shape[1]):
        return first_guess(rows, words, themes, random)
    # Posts that no earlier theme knows are dealt out evenly, for EM to settle.
    guess = np.where(earlier.any(1), earlier.argmax(1), np.arange(len(earlier)) % held)
    if held < themes:
        fresh = first_guess(rows, words, themes, random)
        fits = np.bincount(fresh, earlier.max(1)) / np.bincount(fresh)
        for theme, cluster in enumerate(np.argsort(fits)[: max(0, len(fits) - held)], held):
            guess[fresh == cluster] = theme
    return np.asarray(guess)


def _tf_idf(counts: Tally, posts: int, rarity: Array) -> Rows:
    """(1 + log n) times the word's rarity, in rows of length 1."""
    weights = (1 + np.log(counts.counts)) * rarity[counts.columns]
    weights /= np.sqrt(np.bincount(counts.rows, weights**2, posts))[counts.rows]
    return Rows(np.searchsorted(counts.rows, np.arange(posts + 1)), counts.columns, weights)
