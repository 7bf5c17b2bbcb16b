"""Drawing the topics of many tokens at once in torch, for the kernels to seat.

Each token has the probabilities of `kernels/banquet/token_move.py`, with its own counts left out. The
approximation is that it sees all the others where they were before any was drawn.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from athdp.dense.counts import DenseCounts
from athdp.kernels.banquet.state import AUTHORS, KEPT, NEW_TOPIC, UNDRAWN, WORDS
from athdp.kernels.queries import describe_tokens
from streams.kernels.arrays import Array
from streams.runtime.spans import ranges


def draw_topics(dense: DenseCounts, posts: Array, random: np.random.Generator) -> Array:
    """`Visits.draws` for all the tokens of these posts."""
    banquet, status = dense.forum.banquet, dense.forum.status
    posts, nodes = np.unique(posts).astype(np.int64), banquet.nodes.cells
    posts = posts[nodes["length"][posts] > 0]
    cells = ranges(nodes["start"][posts], nodes["length"][posts])
    topics = torch.empty(len(cells), dtype=torch.int32, device=dense.device)
    for part, old, weights in topic_weights(dense, posts):
        # On CUDA a cumsum of floats is not deterministic, and torch may have been told to refuse it.
        is_refused = weights.is_cuda and torch.are_deterministic_algorithms_enabled()
        sums = weights.cpu().cumsum_(1).to(weights.device) if is_refused else weights.cumsum_(1)
        points = sums[:, -1:] * dense.send(random.random((len(sums), 1), np.float32))
        drawn = torch.searchsorted(sums, points, right=True).clamp_(max=int(status.width) - 1)
        is_new = drawn == int(status.spare)
        topics[part] = drawn.masked_fill(drawn == old, KEPT).masked_fill_(is_new, NEW_TOPIC)[:, 0]
    draws = np.full(len(banquet.tokens.cells), UNDRAWN, np.int32)
    draws[cells] = topics.cpu().numpy()
    return draws


def topic_weights(dense: DenseCounts, posts: Array) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """For each part of the posts' tokens: their topics as a column, and their weights for every topic."""
    banquet, status = dense.forum.banquet, dense.forum.status
    owners = np.repeat(np.arange(len(posts)), banquet.nodes.cells["length"][posts])
    words, topics = np.empty((2, len(owners)), np.int32)
    documents, own = np.empty_like(posts), np.empty(len(owners), np.float32)
    describe_tokens(banquet, posts, documents, words, topics, own)
    authors, totals = banquet.nodes.cells["author"][posts], dense.send(banquet.topic_tokens[: status.width])
    beta, gamma = banquet.priors["value"][[WORDS, AUTHORS]].tolist()

    for part in dense.parts(len(owners), int(status.width)):
        first, last, old = owners[part][0], owners[part][-1], dense.send(topics[part, None], np.int64)
        weights = dense.priors(documents[first : last + 1])[dense.send(owners[part] - first, np.int64)]
        weights.scatter_(1, old, (weights.gather(1, old) - dense.send(own[part, None])).clamp_(min=0))
        by_word = dense.rows("words", words[part], 0)
        weights *= _likelihoods(by_word, totals, old, beta, int(status.words))
        if status.author_weight:
            by_author = dense.rows("authors", authors[owners[part]], 0)
            weights *= _likelihoods(by_author, totals, old, gamma, int(status.authors)).pow_(
                float(status.author_weight)
            )
        yield part, old, weights


def _likelihoods(counts: Tensor, totals: Tensor, old: Tensor, smoothing: float, kinds: int) -> Tensor:
    """(n_kx + s) / (n_k + kinds * s), without the token itself."""
    without = (counts.gather(1, old) - 1 + smoothing) / (totals[old] - 1 + kinds * smoothing)
    return counts.add_(smoothing).div_(totals + kinds * smoothing).scatter_(1, old, without)
