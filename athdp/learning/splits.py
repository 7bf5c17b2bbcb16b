"""Giving a new subject a topic of its own, so that an old topic's id keeps its meaning.

To the sampler a small topic is nearly as good a home for new words as an empty one, and far likelier. So
every few posts the latest ones are reviewed, and a burst that sits in an older topic is split off from it.
This is no Gibbs move: it only changes the state from which the chain goes on.
"""

import numpy as np

from athdp.forum.bursts import Bar, Burst, bursts_among, latest_posts, mentions_in
from athdp.forum.forum import Forum
from athdp.kernels.banquet.schedule import Visits
from athdp.kernels.banquet.state import CURSOR, KEPT, NEW_TOPIC
from athdp.kernels.banquet.topic_counts import add_rows
from athdp.themes.tally import tally
from streams.kernels.arrays import Array
from streams.provenance.ledger import Ledger
from streams.runtime.spans import ranges

# After every so many posts, so many are looked at, for bursts of so many nats.
_REVIEWS = (16, 128, 15.0), (128, 512, 30.0), (1024, 4096, 120.0)
_INTRUDER, _BURSTING = Bar(4, 7.0), Bar(3, 3.0)
_FEWEST_MENTIONS, _FEWEST_WORDS, _FEWEST_POSTS = 16, 3, 6
_FAR_LESS, _TELLING = 0.2, 20  # a share of a word's expected tokens, and enough of them to tell by
_ABOUT = 0.3  # a share of a topic's tokens


def review(forum: Forum, ledger: Ledger, learned: int) -> None:
    """Count so many more posts as learned, and do the reviews that are then due."""
    before, forum.posts_learned = forum.posts_learned, forum.posts_learned + learned
    for period, count, nats in _REVIEWS:
        if before // period == forum.posts_learned // period or not len(posts := latest_posts(ledger, count)):
            return
        intruders = mentions_in(forum, posts, _INTRUDER, intruders=True)
        if len(intruders) < _FEWEST_MENTIONS or len(set(intruders["post"].tolist())) < _FEWEST_POSTS:
            continue
        bursts = bursts_among(intruders, _FEWEST_WORDS, _FEWEST_POSTS)
        if seeds := [burst.words[0] for burst in bursts if burst.surprise >= nats]:
            mentions = mentions_in(forum, posts, _BURSTING)
            for burst in bursts_among(mentions, _FEWEST_WORDS, _FEWEST_POSTS, np.array(seeds)):
                _settle(forum, burst, posts[burst.posts])


def _settle(forum: Forum, burst: Burst, posts: Array) -> None:
    """Gather the words that mostly intrude: in a young topic that has more of the burst, or in a new one."""
    banquet, cells = forum.banquet, _cells(forum, posts)
    words, topics = banquet.tokens.cells["word"][cells], _topics(forum, cells)
    is_older = banquet.topic_ids <= forum.ids_before[posts[0]]

    own = np.sort(burst.words).astype(np.int32)
    held, is_own = np.zeros((len(own), len(is_older)), np.float32), np.isin(words, own)
    add_rows(banquet.dishes, banquet.words, own, held)
    now = tally(np.searchsorted(own, words[is_own]), topics[is_own]).dense(*held.shape)
    sizes_now = np.bincount(topics, minlength=len(is_older))
    intrudes = is_older & _is_foreign(now, sizes_now, held - now, banquet.topic_tokens - sizes_now)
    is_homeless = 2 * (now * intrudes).sum(1) > now.sum(1)
    if is_homeless.sum() < _FEWEST_WORDS:
        return

    moves = np.isin(words, own[is_homeless]) & is_older[topics]
    settled = now[~is_homeless].sum(0) * ~is_older
    if settled[topic := int(settled.argmax())] < moves.sum():
        uses, host = forum.lexicon.words.cells["uses"][words], np.bincount(topics[moves]).argmax()
        moves |= (topics == host) & (2 * np.bincount(words)[words] > uses) & ~is_own  # its rarer words
        _move(forum, posts, first := cells[moves][:1], NEW_TOPIC)
        topic = int(_topics(forum, first)[0])
    _move(forum, posts, cells[moves & (_topics(forum, cells) != topic)], topic)


def _is_foreign(now: Array, sizes_now: Array, before: Array, sizes_before: Array) -> Array:
    """[word, topic]: whether the topic had far less of the word outside the burst's posts than inside them.

    A topic that was too small to show this gets the benefit of the doubt if it was about the burst's words.
    """
    expected = now * sizes_before / np.maximum(sizes_now, 1)
    was_about_them = before.sum(0) > _ABOUT * sizes_before
    return np.asarray((before <= _FAR_LESS * expected) & ((expected >= _TELLING) | ~was_about_them))


def _move(forum: Forum, posts: Array, cells: Array, topic: int) -> None:
    draws, cursors = np.empty(len(forum.banquet.tokens.cells), np.int32), np.zeros(len(posts), CURSOR)
    draws[_cells(forum, posts)], cursors["post"] = KEPT, posts
    draws[cells] = topic
    lengths = forum.banquet.nodes.cells["length"][posts].astype(np.int64)
    forum.sample(Visits(cursors, lengths, largest_table=0, draws=draws))


def _cells(forum: Forum, posts: Array) -> Array:
    nodes = forum.banquet.nodes.cells
    return ranges(nodes["start"][posts], nodes["length"][posts])


def _topics(forum: Forum, cells: Array) -> Array:
    return np.asarray(forum.banquet.tables.cells["topic"][forum.banquet.tokens.cells["table"][cells]])
