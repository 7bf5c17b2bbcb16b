"""Many messages as a kernel reads them, without a Python object for each token.

Text travels as UTF-8. Bytes that UTF-8 never uses say how each message is to be split.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array, record
from streams.kernels.jit.decorators import entry, kernel

UNKNOWN_WORD = 0
END_WORD = 1
FIRST_WORD = 2  # the number of the first real word; integer id i is word FIRST_WORD + i

# A packed message is one of these three, then its text.
AT_SPACES = b"\xfc"
AT_CHARACTERS = b"\xfd"
AT_SEPARATORS = b"\xfe"
SEPARATOR = b"\xff"
_AT_SPACES, _AT_CHARACTERS, _AT_SEPARATORS, _SEPARATOR = AT_SPACES + AT_CHARACTERS + AT_SEPARATORS + SEPARATOR
# White space that `tokens="words"` puts at the start of a gap, so that even an empty one parts two tokens.
GAP = "\x1f"
_GAP = ord(GAP)
_PADDING = SEPARATOR * 8  # words are read eight bytes at a time

# A token is `text[start:stop]`, or with stop = 0 the word whose number is `start`.
TOKEN = record(start=np.int32, stop=np.int32)


class Batch(NamedTuple):
    text: bytes
    tokens: Array
    bounds: Array  # message m is tokens[bounds[m] : bounds[m + 1]]


def batch_of_text(packed: Sequence[bytes]) -> Batch:
    text = b"".join([*packed, AT_SPACES, _PADDING])
    edges = np.empty(2 * len(text), np.int32)
    bounds = np.empty(len(packed) + 1, np.int64)
    count = _split(text, edges, bounds)
    return Batch(text, np.ndarray(count, TOKEN, edges), bounds)


def batch_of_tokens(tokens: Sequence[bytes]) -> Batch:
    """One message of just these tokens, whatever bytes they hold, and even if some are empty."""
    spans = np.zeros(len(tokens), TOKEN)
    lengths = np.fromiter(map(len, tokens), np.int32, len(tokens))
    spans["stop"] = 1 + np.cumsum(lengths)
    spans["start"] = spans["stop"] - lengths
    return Batch(b"".join([AT_SEPARATORS, *tokens, _PADDING]), spans, np.array([0, len(tokens)], np.int64))


def batch_of_ids(messages: Sequence[Array]) -> Batch:
    bounds = np.cumsum([0, *map(len, messages)], dtype=np.int64)
    tokens = np.zeros(bounds[-1], TOKEN)
    if len(tokens):
        np.add(np.concatenate(messages), FIRST_WORD, out=tokens["start"], dtype=np.int32)
    return Batch(_PADDING, tokens, bounds)


@kernel
def _gap(text: bytes, start: int, stop: int) -> tuple[int, int]:
    return start + int(start == stop or text[start] == _GAP), stop


@kernel
def gap_before(batch: Batch, number: int) -> tuple[int, int]:
    """The start and the stop of the white space before a token. They cross if it came in a list of tokens."""
    start = stop = int(batch.tokens[number].start)
    least = batch.tokens[number - 1].stop if number else 0
    while start > least and batch.text[start - 1] < _AT_SPACES:
        start -= 1
    return _gap(batch.text, start, stop)


@kernel
def gap_after(batch: Batch, number: int) -> tuple[int, int]:
    """The same for the white space after a message's last token."""
    start = stop = int(batch.tokens[number].stop)
    while batch.text[stop] < _AT_SPACES:
        stop += 1
    return _gap(batch.text, start, stop)


_ASCII_SPACE = np.array([byte < 0x80 and chr(byte).isspace() for byte in range(256)], np.int8)


@kernel
def _wide_space(text: bytes, at: int) -> int:
    """The length of the character at `at` if it is white space outside ASCII, as `str.split` sees it."""
    first, second, third = text[at], text[at + 1], text[at + 2]
    if first == 0xC2:
        return 2 if second == 0x85 or second == 0xA0 else 0
    if first >> 4 != 0xE:
        return 0
    code = (np.int64(first) & 0x0F) << 12 | (np.int64(second) & 0x3F) << 6 | np.int64(third) & 0x3F
    return 3 if 0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000) else 0


@kernel
def _split_at_spaces(text: bytes, at: int, edges: Array, count: int) -> tuple[int, int]:
    """Add the edges of the message that starts at `at`. Return where it ends, and the new count of edges.

    Every byte writes an edge, and only a real one is counted. A branch there would often be mispredicted.
    """
    was_space = 1
    while True:
        byte = text[at]
        space, width = int(_ASCII_SPACE[byte]), 1
        edges[count] = at
        if byte >= 0xC2:
            if byte >= _AT_SPACES:
                return at, count + 1 - was_space
            width = max(1, _wide_space(text, at))
            space = int(width > 1)
        count += space ^ was_space
        was_space = space
        at += width


@kernel
def _split_exactly(text: bytes, at: int, edges: Array, count: int, characters: bool) -> tuple[int, int]:
    """As `_split_at_spaces`, but into single characters, or else at each SEPARATOR."""
    while not _AT_SPACES <= text[at] < _SEPARATOR:
        edges[count] = at
        at += 1
        while text[at] & 0xC0 == 0x80 if characters else text[at] < _AT_SPACES:
            at += 1
        edges[count + 1] = at
        count += 2
        at += int(text[at] == _SEPARATOR)
    return at, count


@entry
def _split(text: bytes, edges: Array, bounds: Array) -> int:
    """Write the start and the stop of every token to `edges`, and return the number of tokens."""
    at = count = bounds[0] = 0
    for message in range(1, len(bounds)):
        if text[at] == _AT_SPACES:
            at, count = _split_at_spaces(text, at + 1, edges, count)
        else:
            at, count = _split_exactly(text, at + 1, edges, count, text[at] == _AT_CHARACTERS)
        bounds[message] = count // 2
    return count // 2
