"""The words that begin with what has been typed, once both are folded, or that would but for one slip."""

from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array
from streams.kernels.batch import FIRST_WORD
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.lexicon import Lexicon, letter
from streams.kernels.pool import pool_top

# The chance of a slip, against typing a word right. A wrong key is one of many, and so is an extra one.
_NO_APOSTROPHE, _SWAPPED, _LEFT_OUT, _WRONG_KEY = 0.02, 1e-3, 5e-4, 5e-5
_APOSTROPHE = ord("'")
_INITIALS = 4
_TELLING = 5  # letters; with fewer, a wrong key is forgiven only in a whole word, and an extra one never


class Folded(NamedTuple):
    """How code points fold, and the beginning of each word when it is folded."""

    starts: Array  # in `folds`, for each code point below some limit; the others stay as they are
    folds: Array
    keys: Array  # the lexicon's, when `initials` were taken
    initials: Array  # a byte for each of the first letters, which is exact for ASCII


@kernel
def _byte(lexicon: Lexicon, word: int, offset: int) -> int:
    """Like `letter`, but the first eight need no visit to the lexicon's letters."""
    if offset < 8:
        return int(np.int64(lexicon.words.cells[word].head >> np.uint64(8 * offset) & np.uint64(0xFF)))
    return letter(lexicon, word, offset)


@subroutine
def _fold(lexicon: Lexicon, folded: Folded, word: int, own: Array) -> None:
    """Fill `own` with the word's first folded letters, and then with zeros."""
    offset, count, length = 0, 0, lexicon.words.cells[word].length
    while offset < length and count < len(own):
        point, offset = _byte(lexicon, word, offset), offset + 1
        if point >= 0xC0:  # UTF-8
            more = 1 + int(point >= 0xE0) + int(point >= 0xF0)
            point &= 0x3F >> more
            for _ in range(more):
                point, offset = point << 6 | _byte(lexicon, word, offset) & 0x3F, offset + 1
        if point + 1 < len(folded.starts):
            for at in range(folded.starts[point], folded.starts[point + 1]):
                if count < len(own):
                    own[count], count = folded.folds[at], count + 1
        else:
            own[count], count = point, count + 1
    for at in range(count, len(own)):
        own[at] = 0


@kernel
def _initials(letters: Array) -> int:
    packed = 0
    for at in range(min(len(letters), _INITIALS)):
        packed |= (int(letters[at]) & 0x7F | 0x80 * int(letters[at] > 0x7F)) << 8 * at
    return packed


@entry
def take_initials(lexicon: Lexicon, folded: Folded, own: Array) -> None:
    """Catch up with the words that have come and gone. `own` is scratch."""
    for word in range(FIRST_WORD, pool_top(lexicon.words)):
        if folded.keys[word] != lexicon.words.cells[word].key:
            _fold(lexicon, folded, word, own)
            folded.keys[word], folded.initials[word] = lexicon.words.cells[word].key, _initials(own)


@kernel
def _agreement(own: Array, at: int, typed: Array, start: int) -> int:
    """Where `typed`, from `start` on, first differs from `own`, from `at` on."""
    while start < len(typed) and own[at] == typed[start]:
        at, start = at + 1, start + 1
    return start


@kernel
def _slip(own: Array, typed: Array) -> float:
    """The chance that `typed` is the beginning of `own` with just one slip."""
    at, end = _agreement(own, 0, typed, 0), len(typed)
    if at == end:
        return 0.0
    is_swapped = at + 1 < end and own[at] == typed[at + 1] and own[at + 1] == typed[at]
    is_left_out = _agreement(own, at + 1, typed, at) == end
    if is_left_out and own[at] == _APOSTROPHE:
        return _NO_APOSTROPHE
    if is_swapped and _agreement(own, at + 2, typed, at + 2) == end:
        return _SWAPPED
    if is_left_out:
        return _LEFT_OUT
    is_wrong = _agreement(own, at + 1, typed, at + 1) == end
    if end < _TELLING:
        return _WRONG_KEY * (is_wrong and own[end - 1] != 0 and own[end] == 0)
    return _WRONG_KEY * (is_wrong or _agreement(own, at, typed, at + 1) == end)


@kernel
def _may_be_slip(own: int, typed: int) -> bool:
    """Whether two words' first three letters are as alike as one slip leaves them."""
    a, b, c = own & 0xFF, own >> 8 & 0xFF, own >> 16 & 0xFF
    x, y, z = typed & 0xFF, typed >> 8 & 0xFF, typed >> 16 & 0xFF
    begins_right = (a == x) & ((b == y) | (b == z) | (c == y) | (c == z))
    return begins_right | (a == y) & ((b == x) | (b == z)) | (b == x) & (c == y) | (b == y) & (c == z)


@kernel
def _begins_with(lexicon: Lexicon, word: int, text: bytes) -> bool:
    if lexicon.words.cells[word].length < len(text):
        return False
    offset = 0
    while offset < len(text) and _byte(lexicon, word, offset) == text[offset]:
        offset += 1
    return offset == len(text)


@entry
def mark_fitting(lexicon: Lexicon, text: bytes, fits: Array) -> None:
    """For each word, note whether it begins with just these bytes."""
    for word in range(FIRST_WORD, pool_top(lexicon.words)):
        fits[word] = _begins_with(lexicon, word, text)


@entry
def list_fitting(
    lexicon: Lexicon, folded: Folded, text: bytes, typed: Array, other: float, own: Array, fitting: Array
) -> int:
    """List the words that begin with `text` with mass 1, and with `other` those that do once it is folded.

    Return their number. `typed` is the folded text, and `own` scratch that is one longer.
    """
    initials, mask, found = _initials(typed), (1 << 8 * min(len(typed), _INITIALS)) - 1, 0
    are_exact = len(typed) <= _INITIALS and not initials & 0x80808080
    for word in range(FIRST_WORD, pool_top(lexicon.words)):
        if folded.initials[word] & mask == initials:
            mass = 1.0
            if not _begins_with(lexicon, word, text):
                mass = other
                if not are_exact:
                    _fold(lexicon, folded, word, own)
                    mass *= _agreement(own, 0, typed, 0) == len(typed)
            fitting[found].word, fitting[found].mass = word, mass
            found += mass > 0
    return found


@entry
def list_slips(
    lexicon: Lexicon, folded: Folded, text: bytes, typed: Array, other: float, own: Array, fitting: Array
) -> int:
    """The same for the words that three or more letters begin with one slip, each with its chance."""
    initials, found = _initials(typed), 0
    for word in range(FIRST_WORD, pool_top(lexicon.words)):
        if _may_be_slip(int(folded.initials[word]), initials):
            _fold(lexicon, folded, word, own)
            is_other_form = own[0] == typed[0] and _byte(lexicon, word, 0) != text[0]
            fitting[found].word, fitting[found].mass = (
                word,
                _slip(own, typed) * (other if is_other_form else 1.0),
            )
            found += fitting[found].mass > 0
    return found
