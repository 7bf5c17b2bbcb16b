"""Stylometric features: hashes of the short pieces of text by which one writer can be told from another.

A feature is an int32 whose lowest four bits are its kind. A passage either has a feature or lacks it.
"""

import numpy as np

from streams.kernels.arrays import Array
from streams.kernels.index import combine
from streams.kernels.jit.decorators import entry, kernel

WORD = 0  # a word or a punctuation mark, in its own case
PAIR = 1  # two of those in a row
TRIPLE = 2  # three, where a long word is only its shape
OPENER = 3  # a word after punctuation and white space, with both
LAYOUT = 4  # seven characters, where any run of words is one
LINE = 5  # a line's width, and the widest line's
EDGE = 6  # the text's first or last few bytes
UNDER_SECTION, IN_SECTION, IN_THREAD = 7, 8, 9  # from the post's place
STEM = 10  # the start of a long word, in lower case
SHAPE = 11  # four characters, where any run of capitals, of digits or of words in lower case is one
LINE_SHAPE = 12  # how the first line, the last or another begins and ends, in those characters
KINDS = 13
KIND_BITS = 15  # the mask for a feature's kind
FEATURES_PER_BYTE = 20  # at most

_EDGE, _SHORT_WORD, _STEM = 8, 3, 5  # bytes
_SEVEN_BYTES = (1 << 56) - 1
_SPACE, _NEWLINE, _WORDS = b" \na"
_IS_LETTER = np.array([byte > 127 or chr(byte).isalnum() or chr(byte) == "_" for byte in range(256)])
_SHAPE_OF = np.where(np.arange(256) > 127, _WORDS, np.arange(256))
_SHAPE_OF[ord("a") : ord("z") + 1], _SHAPE_OF[ord("A") : ord("Z") + 1] = b"aA"
_SHAPE_OF[ord("0") : ord("9") + 1] = ord("0")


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
    """Add the features that are made of words. `gap` holds the bytes since the last word."""
    word = last = length = stem = shape = last_masked = masked_pair = gap = 0
    for at in range(len(text)):
        byte, is_letter = int(text[at]), _is_letter(text, at)
        if not is_letter:
            gap = (gap << 8 | byte) & _SEVEN_BYTES >> 8
        if byte == _SPACE and (not at or text[at - 1] != _SPACE):
            continue
        word, length = combine(word, byte), length + 1
        if length <= _STEM:
            stem = combine(stem, byte | 32)
        if _SHAPE_OF[byte] != shape & 255:
            shape = (shape << 8 | _SHAPE_OF[byte]) & _SEVEN_BYTES >> 8
        if at + 1 < len(text) and (_is_letter(text, at + 1) if is_letter else text[at + 1] == byte == _SPACE):
            continue
        masked = word if length <= _SHORT_WORD else combine(shape >> 28, shape)
        count = _add(features, count, seen, word, WORD)
        count = _add(features, count, seen, combine(last, word), PAIR)
        count = _add(features, count, seen, combine(masked_pair, masked), TRIPLE)
        if length > _SHORT_WORD:
            count = _add(features, count, seen, stem, STEM)
        if is_letter:
            if not gap or (gap > 255 and gap & 255 <= _SPACE):
                count = _add(features, count, seen, combine(word, gap), OPENER)
            gap = 0
        last, masked_pair, last_masked = word, combine(last_masked, masked), masked
        word = length = stem = shape = 0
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


@kernel
def _list_shapes(text: bytes, features: Array, count: int, seen: Array) -> int:
    """Add the SHAPE and LINE_SHAPE features. `line` is a hash of the line's shape so far."""
    shape = line = length = lines = 0
    for at in range(len(text)):
        byte = _SHAPE_OF[text[at]]
        if byte == _SPACE and shape & 255 == _WORDS and at + 1 < len(text):
            byte = _WORDS if _SHAPE_OF[text[at + 1]] == _WORDS else byte
        if byte != shape & 255 or not _IS_LETTER[byte]:
            shape = (shape << 8 | byte) & 0xFFFFFFFF
            count = _add(features, count, seen, shape, SHAPE)
            line, length = combine(line, byte), length + 1
            if length in (1, 2, 4, 6):
                count = _add(features, count, seen, combine(line, min(lines, 1)), LINE_SHAPE)
        if byte == _NEWLINE or at + 1 == len(text):
            place = 2 + min(lines, 1) + 2 * int(at + 1 == len(text))
            count = _add(features, count, seen, combine(line, place), LINE_SHAPE)
            for mask in 0xFFFF, 0xFFFFFF, 0xFFFFFFFF:
                count = _add(features, count, seen, (shape & mask) << 3 | place, LINE_SHAPE)
            if not lines:
                count = _add(features, count, seen, at // 6 << 3, LINE_SHAPE)
            line, length, lines = 0, 0, lines + 1
    return _add(features, count, seen, min(lines, 12) << 3 | 1, LINE_SHAPE) if lines else count


@entry
def list_features(text: bytes, features: Array, seen: Array) -> int:
    """Write a text's distinct features, and return their number. `seen` is zeroed, and 2**n long."""
    count = _list_layout(text, features, _list_words(text, features, 0, seen), seen)
    count, opening, ending = _list_shapes(text, features, count, seen), 0, 1
    for at in range(min(_EDGE, len(text) // 2)):
        opening, ending = combine(opening, int(text[at])), combine(ending, int(text[len(text) - 1 - at]))
        count = _add(features, count, seen, opening, EDGE)
        count = _add(features, count, seen, ending, EDGE)
    return count
