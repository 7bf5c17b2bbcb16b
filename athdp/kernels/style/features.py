"""Stylometric features: hashes of the short pieces of text by which one writer can be told from another.

A feature is an int32 whose lowest four bits are its kind. A post either has a feature or lacks it.
"""

import numpy as np

from streams.kernels.arrays import Array
from streams.kernels.index import combine
from streams.kernels.jit.decorators import entry, kernel

WORD = 0  # a word or a punctuation mark, in its own case
PAIR = 1  # two of those in a row
TRIPLE = 2
OPENER = 3  # a word after punctuation and white space, with both
LAYOUT = 4  # seven characters, where any run of words is one
LINE = 5  # a line's width, and the widest line's
EDGE = 6  # the text's first or last few bytes
UNDER_SECTION, IN_SECTION, IN_THREAD = 7, 8, 9  # from the post's place
KINDS = 10
KIND_BITS = 15  # the mask for a feature's kind
FEATURES_PER_BYTE = 8  # at most

_EDGE = 8  # bytes
_SEVEN_BYTES = (1 << 56) - 1
_SPACE, _NEWLINE, _WORDS = b" \na"
_IS_LETTER = np.array([byte > 127 or chr(byte).isalnum() or chr(byte) == "_" for byte in range(256)])


@kernel
def _add(features: Array, count: int, seen: Array, key: int, kind: int) -> int:
    """Add a feature unless it is in the hash set `seen`. Return the new count."""
    feature = combine(key >> 28, key) & ~KIND_BITS | kind
    slot = feature >> 4 & len(seen) - 1
    while seen[slot] and seen[slot] != feature:
        slot = slot + 1 & len(seen) - 1
    is_new = seen[slot] != feature
    seen[slot] = features[count] = feature
    return count + int(is_new)


@kernel
def _is_letter(text: bytes, at: int) -> bool:
    return 0 <= at < len(text) and bool(_IS_LETTER[text[at]])


@kernel
def _list_words(text: bytes, features: Array, count: int, seen: Array) -> int:
    """Add the WORD, PAIR, TRIPLE and OPENER features. `gap` holds the bytes since the last word."""
    word = last = last_pair = gap = 0
    for at in range(len(text)):
        byte, is_letter = int(text[at]), _is_letter(text, at)
        if not is_letter:
            gap = (gap << 8 | byte) & _SEVEN_BYTES >> 8
        if byte == _SPACE and (not at or text[at - 1] != _SPACE):
            continue
        word = combine(word, byte)
        if at + 1 < len(text) and (_is_letter(text, at + 1) if is_letter else text[at + 1] == byte == _SPACE):
            continue
        pair = combine(last, word)
        count = _add(features, count, seen, word, WORD)
        count = _add(features, count, seen, pair, PAIR)
        count = _add(features, count, seen, combine(last_pair, word), TRIPLE)
        if is_letter:
            if not gap or (gap > 255 and gap & 255 <= _SPACE):
                count = _add(features, count, seen, combine(word, gap), OPENER)
            gap = 0
        word, last, last_pair = 0, word, pair
    return count


@kernel
def _list_layout(text: bytes, features: Array, count: int, seen: Array) -> int:
    """Add the LAYOUT and LINE features."""
    layout = width = widest = 0
    for at in range(len(text)):
        byte = int(text[at])
        if _is_letter(text, at) or (byte == _SPACE and _is_letter(text, at - 1) and _is_letter(text, at + 1)):
            byte = _WORDS
        if byte != _WORDS or layout & 255 != _WORDS:
            layout = (layout << 8 | byte) & _SEVEN_BYTES
            count = _add(features, count, seen, layout, LAYOUT)
        width += byte != _NEWLINE
        if byte == _NEWLINE or at + 1 == len(text):  # narrow bins at the widths where editors wrap lines
            width_bin = width // 2 if 60 < width < 100 else int(np.sqrt(width)) // 2 + 100
            count = _add(features, count, seen, width_bin, LINE)
            width, widest = 0, max(widest, width)
    return _add(features, count, seen, 1000 + widest // 2, LINE) if widest else count


@entry
def list_features(text: bytes, features: Array, seen: Array) -> int:
    """Write a text's distinct features, and return their number. `seen` is zeroed, and 2**n long."""
    count = _list_layout(text, features, _list_words(text, features, 0, seen), seen)
    opening, ending = 0, 1
    for at in range(min(_EDGE, len(text) // 2)):
        opening, ending = combine(opening, int(text[at])), combine(ending, int(text[len(text) - 1 - at]))
        count = _add(features, count, seen, opening, EDGE)
        count = _add(features, count, seen, ending, EDGE)
    return count
