"""A copy of some posts' tokens and their topics, in flat arrays."""

from typing import NamedTuple

import numpy as np

from athdp.forum.forum import Forum
from streams.kernels.arrays import Array
from streams.runtime.spans import ranges
from streams.text.vocabulary import live_words


class Corpus(NamedTuple):
    """`posts`, `words` and `topics` have an entry a token, in the order of the text."""

    lengths: Array  # of each post
    posts: Array  # positions among the posts
    words: Array  # positions in the vocabulary
    topics: Array  # slots


def corpus_of(forum: Forum, nodes: Array) -> Corpus:
    banquet, live = forum.banquet, live_words(forum.lexicon)
    lengths = banquet.nodes.cells["length"][nodes]
    cells = ranges(banquet.nodes.cells["start"][nodes], lengths)
    positions = np.zeros(len(forum.lexicon.words.cells), np.int64)
    positions[live] = np.arange(len(live))
    words, tables = (banquet.tokens.cells[field][cells] for field in ("word", "table"))
    topics = banquet.tables.cells["topic"][tables].astype(np.int64)
    return Corpus(lengths, np.repeat(np.arange(len(nodes)), lengths), positions[words], topics)


def sampled(lengths: Array, tokens: int) -> Array:
    """The positions of a random sample of posts with about so many tokens, which is the same each time."""
    return np.flatnonzero(np.random.default_rng(0).random(len(lengths)) * lengths.sum() <= tokens)
