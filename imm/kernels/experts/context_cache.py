"""Cache models of contexts: what followed this context lately will follow it again.

For each expert, the cells with the same context are chained, and the last few of them vote. A vote fades with
distance, and is louder the further back the two contexts agree.
"""

from typing import NamedTuple

import numpy as np

from imm.kernels.blend import Blend, add_loose
from imm.kernels.experts import ABSTAINS
from imm.kernels.experts.recent_text import RECENT, RING, SIGNED, RecentText, cell_at, in_ring, signature_at
from streams.kernels.arrays import Array, record, zeros
from streams.kernels.jit.decorators import kernel
from streams.kernels.jit.intrinsics import bit_length

# Expert n has the last n + 1 words for its context. Every further word that agrees, up to six in all,
# multiplies a vote by its boost.
_MOST_VOTERS, _BOOSTS = np.array([20, 16, 16]), np.array([1, 4, 3])
EXPERTS = len(_BOOSTS)
FEATURES = (64,) * EXPERTS + (64,)  # the size of each poll; and how the latest voters agree with the tree
_FURTHER = (
    np.minimum(np.arange(SIGNED + 1), 6) - 1 - np.arange(EXPERTS)[:, None]
)  # by the number of words that agree
_LOUDNESS = (_BOOSTS[:, None] ** np.maximum(_FURTHER, 0) * (_FURTHER >= 0)).astype(np.int32)
_FADING = np.round(4096 / (1 + np.arange(RECENT + 1) / 50)).astype(np.int16)
FARTHEST = 2**16 - 1  # a longer link is cut to this

_BALLOT = record(word=np.int32, votes=np.int32)
_POLL = record(voters=np.int64, votes=np.int64)


class ContextCache(NamedTuple):
    latest: Array  # for each expert, by a context's hash: the last cell with it
    links: Array  # for each expert, for each cell: how far back the one before it in its chain lies
    ballots: Array  # scratch: each expert's voters
    polls: Array  # scratch: their sums


def new_context_cache() -> ContextCache:
    latest, links = (zeros(EXPERTS * RING, kind).reshape(EXPERTS, RING) for kind in (np.int32, np.uint16))
    ballots = zeros(EXPERTS * _MOST_VOTERS.max(), _BALLOT).reshape(EXPERTS, -1)
    return ContextCache(latest, links, ballots, zeros(EXPERTS, _POLL))


@kernel
def _hash(recent: RecentText, number: int, expert: int) -> int:
    """Of a cell's context: its nearest word in full, and the signature of the rest."""
    nearest = cell_at(recent, number - 1)
    key = int(nearest.signature) >> 8 * (SIGNED - expert) << 14 ^ int(nearest.word)
    return in_ring(key * 0x9E3779B1 >> 19)


@kernel
def learn(cache: ContextCache, recent: RecentText, number: int) -> None:
    if cell_at(recent, number).word > 0:
        for expert in range(EXPERTS):
            key = _hash(recent, number, expert)
            cache.links[expert, in_ring(number)] = min(number - cache.latest[expert, key], FARTHEST)
            cache.latest[expert, key] = number


@kernel
def unlearn(cache: ContextCache, recent: RecentText, number: int) -> None:
    if cell_at(recent, number).word > 0:
        for expert in range(EXPERTS):
            cache.latest[expert, _hash(recent, number, expert)] = number - int(
                cache.links[expert, in_ring(number)]
            )


@kernel
def clear(cache: ContextCache) -> None:
    cache.latest[:] = 0


@kernel
def _agreement(cache: ContextCache, expert: int, favourite: int) -> int:
    """Three bits: is the last voter for the tree's favourite, is the one before it, and do they agree?"""
    voters = cache.polls[expert].voters
    last, before = (
        cache.ballots[expert, 0].word * int(voters > 0),
        cache.ballots[expert, 1].word * int(voters > 1),
    )
    return int(last == favourite) | int(before == favourite) << 1 | int(last == before) << 2


@kernel
def consult(
    cache: ContextCache, recent: RecentText, word: int, favourite: int, opinions: Array, features: Array
) -> None:
    now = int(recent.marks[0].now)
    signature = signature_at(recent, now)
    for expert in range(EXPERTS):
        distance = now - int(cache.latest[expert, _hash(recent, now, expert)])
        voters = cast = won = 0
        while distance <= RECENT and voters < _MOST_VOTERS[expert]:
            voter = cell_at(recent, now - distance)
            agreeing = 8 * SIGNED - bit_length(int(voter.signature) ^ signature) >> 3
            votes = int(_FADING[distance]) * int(_LOUDNESS[expert, agreeing])
            ballot = cache.ballots[expert, voters]
            ballot.word, ballot.votes = voter.word, votes
            voters, cast, won = voters + 1, cast + votes, won + votes * int(voter.word == word)
            distance += int(cache.links[expert, in_ring(now - distance)])
        cache.polls[expert].voters, cache.polls[expert].votes = voters, cast
        opinions[expert], features[expert] = won / cast if cast else ABSTAINS, bit_length(cast * cast)
    features[EXPERTS] = _agreement(cache, 1, favourite) << 3 | _agreement(cache, 2, favourite)


@kernel
def share(cache: ContextCache, weights: Array, blend: Blend) -> None:
    for expert in range(EXPERTS):
        worth = weights[expert] / max(cache.polls[expert].votes, 1)
        for ballot in cache.ballots[expert, : cache.polls[expert].voters]:
            add_loose(blend, ballot.word, worth * ballot.votes)
