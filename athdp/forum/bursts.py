"""Bursts: words that the latest posts use together, and far more than the older posts did."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from athdp.forum.forum import Forum
from athdp.kernels.bursts import MENTION, USE, grow_burst, list_mentions
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import direct
from streams.provenance.ledger import Ledger

_FEWEST_HELD = 128  # posts; with fewer, everything is new
_MOST_WORDS = 12  # that count towards the surprise, so that one pasted text is no burst
_list_mentions, _grow_burst = direct(list_mentions), direct(grow_burst)
_NONE = np.empty(0, np.int64)


class Bar(NamedTuple):
    """What a word must reach among the latest posts."""

    posts: int
    surprise: float  # nats


class Burst(NamedTuple):
    surprise: float  # nats
    words: Array  # their numbers, the most surprising first
    posts: Array  # positions among the latest


def latest_posts(ledger: Ledger, count: int) -> Array:
    """The nodes of so many posts, oldest first, but at most half of all, and none in a very small model."""
    if len(ledger.entries) < _FEWEST_HELD:
        return _NONE
    count = min(count, len(ledger.entries) // 2)
    return np.array([entry.place for entry in islice(reversed(ledger.entries.values()), count)][::-1])


def mentions_in(forum: Forum, posts: Array, bar: Bar, intruders: bool = False) -> Array:
    """See `list_mentions`."""
    banquet, words = forum.banquet, forum.lexicon.words.cells
    found = np.empty(banquet.nodes.cells["length"][posts].sum(), MENTION)
    ids_before, uses = forum.ids_before if intruders else _NONE, np.zeros(len(words), USE)
    return found[: _list_mentions(banquet, words, posts, ids_before, (bar.posts, bar.surprise), uses, found)]


def bursts_among(
    mentions: Array, fewest_words: int, fewest_posts: int, seeds: Array | None = None
) -> Iterator[Burst]:
    """Grow a burst from each word, or from each of `seeds`, that is in none yet, the most surprising first.

    A burst's posts have two of its words or more, and its words are mentioned mostly in those posts.
    """
    post_of = np.ascontiguousarray(mentions["post"])
    words, first, word_of = np.unique(mentions["word"], return_index=True, return_inverse=True)
    expected, seen = mentions["expected"][first], np.bincount(word_of)
    waiting = seen > 2 if seeds is None else (words[:, None] == seeds).any(1)
    counts, hits = np.empty(len(words), np.int64), np.empty(post_of.max(initial=0) + 1, np.int64)
    order = np.argsort(-_surprise(seen, expected), kind="stable")
    for seed in order[waiting[order]].tolist():
        if not waiting[seed]:
            continue
        word_count, post_count = _grow_burst(post_of, word_of, seen, seed, counts, hits)
        waiting &= counts == 0
        if word_count >= fewest_words and post_count >= fewest_posts:
            own = np.flatnonzero(counts)
            surprises = _surprise(counts[own], expected[own])
            ranks = np.argsort(-surprises, kind="stable")
            yield Burst(float(surprises[ranks[:_MOST_WORDS]].sum()), words[own[ranks]], np.flatnonzero(hits))


def _surprise(seen: Array, expected: Array) -> Array:
    """As in the kernel, but a word's first use is free: any post has a few rare words."""
    again = np.maximum(seen - 1, expected)
    return np.asarray(again * np.log(again / expected) - again + expected)
