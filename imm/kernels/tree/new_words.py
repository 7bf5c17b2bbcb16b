"""The probability of a new word's spelling: a byte bigram model of the known words, each counted once.

Without this charge, a model that knows no word would rate every text as likely.
"""

import math

import numpy as np

from streams.kernels.arrays import Array, Record
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.lexicon import Lexicon, letter

_EDGE = 256  # before and after a word
_ANY = 257  # the row and the column of totals
_SMOOTHING = 16.0


def new_spelling() -> Array:
    return np.zeros((_ANY + 1, _ANY + 1), np.int32)


@subroutine
def count_spelling(pairs: Array, lexicon: Lexicon, word: int, change: int) -> None:
    before, length = _EDGE, lexicon.words.cells[word].length
    for offset in range(length + 1):
        byte = letter(lexicon, word, offset) if offset < length else _EDGE
        for row in (before, _ANY):
            pairs[row, byte] += change
            pairs[row, _ANY] += change
        before = byte


@entry
def count_spellings(pairs: Array, lexicon: Lexicon, words: Array) -> None:
    for word in words:
        count_spelling(pairs, lexicon, word, 1)


@kernel
def _smoothed(pairs: Array, row: int, byte: int, coarser: float) -> float:
    return float((pairs[row, byte] + _SMOOTHING * coarser) / (pairs[row, _ANY] + _SMOOTHING))


@subroutine
def spelling_log_probability(pairs: Array, text: bytes, token: Record) -> float:
    total, before = 0.0, _EDGE
    for at in range(token.start, token.stop + 1):
        byte = int(text[at]) if at < token.stop else _EDGE
        total += math.log(_smoothed(pairs, before, byte, _smoothed(pairs, _ANY, byte, 1 / _ANY)))
        before = byte
    return total
