"""Cache models of words (Kuhn and De Mori, 1990): a word that came lately will come again.

Each token votes for itself, with its rarity times a weight that falls in a straight line to nothing at the
end of the expert's window. So a word's votes follow from two sums over its tokens in the window, of rarity
and of rarity times cell number. Those are whole numbers, which can be added to and taken from exactly.
"""

from typing import NamedTuple

import numpy as np

from imm.kernels.blend import Blend, nominate
from imm.kernels.experts import ABSTAINS
from imm.kernels.experts.recent_text import RECENT, RING, RecentText, cell_at, in_ring
from streams.kernels.arrays import Array, Record, with_length, zeros
from streams.kernels.batch import UNKNOWN_WORD
from streams.kernels.jit.decorators import kernel
from streams.kernels.jit.intrinsics import bit_length, prefetch
from streams.kernels.jit.simd import WIDTH, every, lanes_above, load

WINDOWS = np.array([64, 512, RECENT])
EXPERTS, FEATURES = len(WINDOWS), ()
_HALF_RARE = 3000  # a word that is one token in so many has half the highest rarity
_RARITY_BITS = 20  # the first sum lies in the low bits of one integer, and the second above it
LAST_CELL = 1 << 22  # the second sum fits as long as cells are numbered below about twice this


class WordCache(NamedTuple):
    sums: Array  # for each word, for each window
    totals: Array  # the same for all words together
    peaks: (
        Array  # for each window, for each cell: its word's votes just after it, which have only fallen since
    )
    worths: Array  # scratch: the mass of one vote in each window


def new_word_cache(word_limit: int) -> WordCache:
    peaks = zeros(EXPERTS * RING, np.float32)
    sums = zeros(EXPERTS * word_limit, np.int64)
    return WordCache(sums, zeros(EXPERTS, np.int64), peaks, zeros(EXPERTS, np.float64))


def with_room(cache: WordCache, word_limit: int) -> WordCache:
    return cache._replace(sums=with_length(cache.sums, EXPERTS * word_limit))


@kernel
def rarity_of(count: int, total: int) -> int:
    """From 255 for a new word down to 1, for a word that is `count` of `total` tokens."""
    return 1 + int(254 * (total + 1) / (total + 1 + _HALF_RARE * count))


@kernel
def _loudness(cell: Record) -> int:
    """A marker or an unknown word has no vote."""
    return int(cell.rarity) * int(cell.word > 0)


@kernel
def _votes(sums: int, now: int, window: int) -> int:
    return (sums >> _RARITY_BITS) - (sums & (1 << _RARITY_BITS) - 1) * (now - int(WINDOWS[window]) - 1)


@kernel
def _count(cache: WordCache, recent: RecentText, number: int, window: int, sign: int) -> int:
    """Add a cell to a window's sums, or take it out. Return the sums of its word."""
    cell = cell_at(recent, number)
    change, at = sign * _loudness(cell) * (number << _RARITY_BITS | 1), EXPERTS * max(cell.word, 0) + window
    cache.sums[at] += change
    cache.totals[window] += change
    return int(cache.sums[at])


@kernel
def prefetch_word(cache: WordCache, word: int) -> None:
    prefetch(cache.sums, EXPERTS * word)


@kernel
def learn(cache: WordCache, recent: RecentText, number: int) -> None:
    for window in range(EXPERTS):
        _count(cache, recent, number - WINDOWS[window], window, -1)
        sums = _count(cache, recent, number, window, 1)
        cache.peaks[window * RING + in_ring(number)] = _votes(sums, number, window)


@kernel
def unlearn(cache: WordCache, recent: RecentText, number: int) -> None:
    for window in range(EXPERTS):
        _count(cache, recent, number, window, -1)
        _count(cache, recent, number - WINDOWS[window], window, 1)


@kernel
def clear(cache: WordCache, recent: RecentText) -> None:
    cache.totals[:] = 0
    for cell in recent.cells:
        for window in range(EXPERTS):
            cache.sums[EXPERTS * max(cell.word, 0) + window] = 0


@kernel
def consult(cache: WordCache, recent: RecentText, word: int, opinions: Array) -> None:
    now = recent.marks[0].now
    for window in range(EXPERTS):
        cast = _votes(cache.totals[window], now, window)
        opinions[window] = (
            _votes(cache.sums[EXPERTS * word + window], now, window) / cast if cast else ABSTAINS
        )


@kernel
def share(cache: WordCache, recent: RecentText, weights: Array, blend: Blend) -> None:
    for window in range(EXPERTS):
        cache.worths[window] = weights[window] / max(
            _votes(cache.totals[window], recent.marks[0].now, window), 1
        )
        blend.summary[0].unlisted_mass += weights[window]


@kernel
def mass_of(cache: WordCache, recent: RecentText, word: int) -> float:
    mass = 0.0
    for window in range(EXPERTS):
        mass += cache.worths[window] * _votes(
            cache.sums[EXPERTS * word + window], recent.marks[0].now, window
        )
    return mass


@kernel
def nominate_above(cache: WordCache, recent: RecentText, least: float, blend: Blend) -> None:
    """Such a word has its share of `least` in one window at any rate, and its last token's peak shows it."""
    now = recent.marks[0].now
    for window in range(EXPERTS):
        if cache.worths[window]:
            votes = every(min(least / (EXPERTS * cache.worths[window]), 2.0**40))
            for first in range(now - WINDOWS[window] & -WIDTH, now, WIDTH):
                loud = lanes_above(load(cache.peaks, (window * RING + in_ring(first)) // WIDTH), votes)
                while loud:
                    lane = bit_length(loud) - 1
                    loud ^= 1 << lane
                    if now - WINDOWS[window] <= first + lane < now and cell_at(recent, first + lane).word > 0:
                        nominate(blend, cell_at(recent, first + lane).word)


@kernel
def mass_of_voter(cache: WordCache, recent: RecentText, distance: int) -> float:
    """What the token so many cells back gives to its word."""
    mass = 0.0
    for window in range(EXPERTS):
        mass += cache.worths[window] * max(WINDOWS[window] + 1 - distance, 0)
    return mass * _loudness(cell_at(recent, recent.marks[0].now - distance))


@kernel
def word_at(cache: WordCache, recent: RecentText, point: float) -> int:
    for distance in range(1, RECENT + 1):
        point -= mass_of_voter(cache, recent, distance)
        if point < 0:
            return int(cell_at(recent, recent.marks[0].now - distance).word)
    return UNKNOWN_WORD
