"""Which brackets and quotes a text has left open, read one UTF-8 byte at a time, however it is tokenized.

The state is two integers. `opened` is a stack, with four bits for each number of a pair, and the innermost
lowest. `tail` holds the last bytes, likewise with the latest lowest.
"""

import numpy as np

from streams.kernels.jit.decorators import kernel

PAIRS = (
    "",
    '""',
    "''",
    "‘’",
    "()",
    "[]",
    "{}",
    "“”",
    "«»",
    "（）",
    "「」",
    "『』",
    "【】",
    "《》",
    "„“",
    "``",
)
_DOUBLE, _SINGLE, _CURLY, _ROUND, _BACKTICK = 1, 2, 3, 4, 15
_OPENERS, _CLOSERS = (
    np.array([int.from_bytes(pair[side : side + 1].encode()) for pair in PAIRS], np.int64) for side in (0, 1)
)
_DEEPEST = 1 << 56
UNKNOWN_BYTE = 1  # stands for a gap that may or may not be there

_SPACE, _LETTER, _STOP, _EYES, _ENDS_MARK = 1, 2, 4, 8, 16
_KINDS = np.array(
    [
        _SPACE * (not byte or bytes([byte]).isspace())
        | _LETTER * bytes([byte]).isalnum()
        | _STOP * (byte in b".,!?")
        | _EYES * (byte in b":;")
        | _ENDS_MARK * any(byte == mark.encode()[-1] for mark in "".join(PAIRS))
        for byte in range(256)
    ],
    np.int64,
)


def closers(opened: int) -> str:
    """What would close them all. A single quote may have been an apostrophe, and is left."""
    pairs = (opened >> shift & 15 for shift in range(0, opened.bit_length(), 4))
    return "".join(PAIRS[pair][1] for pair in pairs if pair not in (_SINGLE, _CURLY, _BACKTICK))


@kernel
def is_letter(byte: int) -> bool:
    return bool(_KINDS[byte] & _LETTER)


@kernel
def _ends_with(tail: int, mark: int) -> bool:
    return tail & (0xFF if mark < 0x100 else 0xFFFF if mark < 0x10000 else 0xFFFFFF) == mark


@kernel
def _read_mark(opened: int, tail: int) -> tuple[int, bool]:
    innermost = opened & 15
    if innermost and _ends_with(tail, _CLOSERS[innermost]):
        return opened >> 4, False
    before = _KINDS[tail >> 8 & 0xFF]
    if innermost == _BACKTICK and tail & 0xFF == _CLOSERS[_SINGLE] and not before & _LETTER:
        return opened >> 4, False  # as older texts `quote,' for want of curly quotes
    for pair in range(1, len(_OPENERS)):
        opens, closes = _ends_with(tail, _OPENERS[pair]), _ends_with(tail, _CLOSERS[pair])
        if not (opens or closes):
            continue
        if pair == _ROUND and before & _EYES and (closes or _KINDS[tail >> 16 & 0xFF] & _SPACE):
            return opened, False  # a smiley
        if pair == _CURLY and closes:
            return opened, bool(_KINDS[tail >> 24 & 0xFF] & _STOP)
        if pair == _SINGLE and (before & _LETTER or tail >> 8 & 0xFF >= 0x80):
            return opened, False  # an apostrophe
        if not opens or (closes and before & (_LETTER | _STOP)):
            return opened, True
        return (opened << 4 | pair, False) if opened < _DEEPEST else (opened, True)
    return opened, False


@kernel
def read_byte(opened: int, tail: int, byte: int) -> tuple[int, int, bool]:
    """The next state, and whether the byte shows a mark to be out of place.

    The bit above the tail's four bytes says that its last one has closed a quote.
    """
    closed_quote, tail, kind = tail >> 32, (tail & 0xFFFFFF) << 8 | byte, _KINDS[byte]
    if kind & _ENDS_MARK:
        after, is_stray = _read_mark(opened, tail)
        return after, tail | int(after < opened and opened & 15 <= _CURLY) << 32, is_stray
    if closed_quote and kind & _LETTER:  # so it did not close anything
        if tail >> 8 & 0xFF >= 0x80:
            return opened << 4 | _CURLY, tail, False
        if tail >> 8 & 0xFF == _CLOSERS[_SINGLE] and _KINDS[tail >> 16 & 0xFF] & _LETTER:
            return opened << 4 | _SINGLE, tail, False
        return opened, tail, True
    return opened, tail, False
