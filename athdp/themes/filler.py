"""Filler: topics, such as "der die und" or "think good know", that every post has its share of."""

import numpy as np

from athdp.themes.corpus import Corpus
from athdp.themes.tally import tally
from streams.kernels.arrays import Array

_MOST_DIVERGENCE = 1.6  # nats
_MOST_PURITY = 0.3
_EVEN = 0.05  # of the topics' entropy: the most by which a filler word's topics differ from all words'
_FEWEST_POSTS = 20
_LEAST_SUBSTANCE = 0.1  # of the tokens; with less, there is nothing to tell filler from


def filler_topics(corpus: Corpus, width: int) -> Array:
    """For each slot, whether its tokens are spread over the posts almost as their lengths are.

    KL(p(post | topic) || p(post)) must be small, and also small beside -log p(topic), which is what it would
    be if the topic had its posts to itself. Without that, each of three large subjects would be filler.
    """
    posts, topics, counts = tally(corpus.posts, corpus.topics)
    tokens = np.bincount(topics, counts, width)
    used = np.maximum(tokens, 1)
    most = np.log(max(1, len(corpus.posts)) / used)
    divergence = most + np.bincount(topics, counts * np.log(counts / corpus.lengths[posts]), width) / used
    is_filler = (divergence < np.minimum(_MOST_DIVERGENCE, _MOST_PURITY * most)) & (tokens > 0)
    return _if_telling(is_filler, tokens, corpus)


def filler_words(corpus: Corpus, is_filler: Array, words: int) -> Array:
    """For each word, whether it is mostly in the slots that `is_filler` marks, or is in all topics alike."""
    uses = np.bincount(corpus.words, minlength=words)
    is_mostly = 2 * np.bincount(corpus.words, is_filler[corpus.topics], words) > uses
    return _if_telling(is_mostly | are_even(corpus.words, corpus.topics, words, _EVEN), uses, corpus)


def are_even(words: Array, groups: Array, vocabulary: int, most: float) -> Array:
    """For each word, whether its groups differ from all words' by less than this share of their entropy."""
    uses, shares = np.bincount(words, minlength=vocabulary), np.bincount(groups) / max(1, len(groups))
    word, group, counts = tally(words, groups)
    divergence = np.bincount(word, counts * np.log(counts / (uses[word] * shares[group])), vocabulary)
    return np.asarray(divergence < most * -(shares @ np.log(shares + 1e-300)) * uses)


def _if_telling(is_filler: Array, tokens: Array, corpus: Corpus) -> Array:
    has_substance = tokens[~is_filler].sum() >= _LEAST_SUBSTANCE * tokens.sum()
    return np.asarray(is_filler & has_substance & (len(corpus.lengths) >= _FEWEST_POSTS))
