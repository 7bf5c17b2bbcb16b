"""Words that the latest posts use far more than the older ones did: a scan statistic."""

import math

import numpy as np

from athdp.kernels.banquet.state import Banquet
from athdp.kernels.banquet.topic_counts import seek
from streams.kernels.arrays import Array, record
from streams.kernels.jit.decorators import entry, kernel

# Of a word among the latest posts. `first` and `last` are positions among them.
USE = record(tokens=np.int32, posts=np.int32, first=np.int32, last=np.int32)
# A post's use of a bursting word. `expected` is the number of posts that the word's older uses allow.
MENTION = record(post=np.int64, word=np.int64, expected=np.float64)
_TURNS = 3
_LEEWAY = 2.5  # talk comes in waves, so up to this multiple of a word's old rate is ordinary
_UNSEEN = 0.5  # the uses that each word is granted beforehand


@entry
def list_mentions(
    banquet: Banquet,
    words: Array,
    posts: Array,
    ids_before: Array,
    least: tuple[int, float],
    uses: Array,
    mentions: Array,
) -> int:
    """Write each post's first use of each word with the `least` posts and surprise. Return their number.

    `words` are the lexicon's records, and `uses` is zeroed scratch. If `ids_before` is not empty, only
    intruders are written: tokens in a topic that is older than the burst, and had little of the word before.
    A post's only intruder is left out too.
    """
    nodes, tokens, recent, count = banquet.nodes.cells, banquet.tokens.cells, 0, 0
    for i in range(len(posts)):
        post = nodes[posts[i]]
        recent += post.length
        for token in tokens[post.start : post.start + post.length]:
            use = uses[token.word]
            use.first = use.first if use.tokens else i
            use.posts += int(use.last != i + 1)
            use.tokens, use.last = use.tokens + 1, i + 1
    scale = _LEEWAY * recent / max(1, banquet.status[0].tokens - recent)
    for i in range(len(posts)):
        post, before = nodes[posts[i]], count
        for token in tokens[post.start : post.start + post.length]:
            use = uses[token.word]
            if use.posts < least[0] or use.last == -i:
                continue
            expected = scale * (words[token.word].uses - use.tokens + _UNSEEN)
            if use.posts <= expected or surprise(use.posts, expected) < least[1]:
                use.posts = 0
                continue
            use.last = -i  # so that a word is mentioned once a post
            if len(ids_before):
                topic = banquet.tables.cells[token.table].topic
                held = banquet.dishes.cells[seek(banquet.dishes, banquet.words[token.word], topic)].count
                if held > 2 * use.tokens or banquet.topic_ids[topic] > ids_before[posts[use.first]]:
                    continue
            mention = mentions[count]
            mention.post, mention.word, mention.expected = i, token.word, expected
            count += 1
        count -= int(len(ids_before) > 0 and count == before + 1)
    return count


@entry
def grow_burst(
    posts: Array, words: Array, seen: Array, seed: int, counts: Array, hits: Array
) -> tuple[int, int]:
    """From one word, take in turn the posts that mention the burst, and the words that those posts mention.

    `posts` and `words` have an entry a mention, and `seen` counts each word's. Afterwards `counts` and `hits`
    count the mentions of each word and post that are inside the burst. Return how many of each are.
    """
    counts[:] = 0
    counts[seed] = word_count = post_count = 1
    for turn in range(_TURNS):
        hits[:] = 0
        for i in range(len(posts)):
            hits[posts[i]] += int(counts[words[i]] > 0)
        counts[:] = word_count = post_count = 0
        for post in range(len(hits)):
            hits[post] *= int(hits[post] > min(turn, 1))
            post_count += int(hits[post] > 0)
        for i in range(len(posts)):
            counts[words[i]] += int(hits[posts[i]] > 0)
        for word in range(len(counts)):
            # The seed's posts are only some of the burst's, so at first a smaller share will do.
            counts[word] *= int(counts[word] >= max(2, seen[word] / (2 if turn else 4)))
            word_count += int(counts[word] > 0)
    return word_count, post_count


@kernel
def surprise(seen: float, expected: float) -> float:
    """The log-likelihood ratio of a Poisson count under its own rate and under the expected one, in nats."""
    return seen * math.log(seen / expected) - seen + expected
