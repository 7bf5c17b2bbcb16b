"""Where in the history a phrase occurs: for searching, and for a text that is being written.

Positions whose last two words hash alike form a chain, newest first. A chain is a linked list of blocks, so
that the positions of a block can be checked side by side. Forgotten positions stay in their chains, and every
reader checks a position against the history.
"""

from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array, Record, record
from streams.kernels.batch import END_WORD
from streams.kernels.index import combine
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.jit.intrinsics import prefetch

WHOLE = 128  # a match is this long if it reaches back to the start of both messages, and never longer
CHAIN = record(newest=np.int32, length=np.int32)  # `newest` is a cell, or 0
_CELLS = 8  # of a block: the last cell of the block before it, or 0, and then rising positions
_AHEAD = 16  # positions to prefetch
_MAJORITY = 3  # a lead in votes that ends a search


class Occurrences(NamedTuple):
    history: Array
    chains: Array
    cells: Array  # the first block holds only the number of the others


NO_OCCURRENCES = Occurrences(np.zeros(0, np.int32), np.zeros(0, CHAIN), np.zeros(0, np.int32))


@kernel
def _chain_number(occurrences: Occurrences, words: Array, position: int) -> int:
    return combine(words[position - 1], words[position]) * len(occurrences.chains) >> 31


@kernel
def _chain_of(occurrences: Occurrences, words: Array, position: int) -> Record:
    return occurrences.chains[_chain_number(occurrences, words, position)]


@kernel
def _older(occurrences: Occurrences, cell: int) -> int:
    """The next cell of a chain, or 0."""
    return cell - 1 if cell % _CELLS > 1 else int(occurrences.cells[cell - 1])


@entry
def chain_positions(occurrences: Occurrences, start: int, stop: int) -> int:
    """Add the tokens between these positions. Return how far there was room to go."""
    history, cells = occurrences.history, occurrences.cells
    for position in range(start, stop):
        if position + 2 * _AHEAD < stop:
            prefetch(occurrences.chains, _chain_number(occurrences, history, position + 2 * _AHEAD))
            prefetch(cells, _chain_of(occurrences, history, position + _AHEAD).newest)
        if history[position] < END_WORD:
            continue
        chain = _chain_of(occurrences, history, position)
        cell = int(chain.newest) + 1
        if chain.length % (_CELLS - 1) == 0:
            block = (int(cells[0]) + 1) * _CELLS
            if block + _CELLS > len(cells):
                return position
            cells[0] += 1
            cells[block], cell = chain.newest, block + 1
        chain.newest, chain.length = cell, chain.length + 1
        # Only a token that was added to an open message can lie before others that are chained.
        older = _older(occurrences, cell)
        while older and cells[older] > position:
            cells[cell] = cells[older]
            cell, older = older, _older(occurrences, older)
        cells[cell] = position
    return stop


@kernel
def _is_at(history: Array, start: int, phrase: Array) -> bool:
    if start < 0 or start + len(phrase) > len(history):
        return False
    offset = 0
    while offset < len(phrase) and history[start + offset] == phrase[offset] != 0:
        offset += 1
    return offset == len(phrase)


@subroutine
def _count_phrase(occurrences: Occurrences, phrase: Array, most: int, starts: Array) -> int:
    """Count up to `most` occurrences of two or more words, by the shortest chain of any pair of them.

    `starts` gets the newest, as many as it has room for.
    """
    rarest, count = 1, 0
    for offset in range(2, len(phrase)):
        if _chain_of(occurrences, phrase, offset).length < _chain_of(occurrences, phrase, rarest).length:
            rarest = offset
    cell = int(_chain_of(occurrences, phrase, rarest).newest)
    while cell:
        block = cell - cell % _CELLS
        prefetch(occurrences.cells, occurrences.cells[block])
        for each in range(block + 1, cell + 1):
            prefetch(occurrences.history, occurrences.cells[each])
        for each in range(cell, block, -1):
            start = int(occurrences.cells[each]) - rarest
            if _is_at(occurrences.history, start, phrase):
                if count < len(starts):
                    starts[count] = start
                count += 1
                if count == most:
                    return count
        cell = int(occurrences.cells[block])
    return count


count_phrase = entry(_count_phrase)  # the same, for Python to call


@kernel
def is_copy(occurrences: Occurrences, words: Array, position: int, length: int) -> bool:
    """Whether the `length` words up to and with this position, two or more, occur in a message."""
    if position < length or words[position - length + 1] < 0:
        return False
    return _count_phrase(occurrences, words[position - length + 1 : position + 1], 1, words[:0]) > 0


def has_pair(occurrences: Occurrences, words: Array, position: int) -> bool:
    """Whether the word at this position has been seen after the one before it."""
    return count_phrase(occurrences, words[position - 1 : position + 1], 1, words[:0]) > 0


@kernel
def _match_length(history: Array, other: int, words: Array, position: int, most: int) -> int:
    """How many words agree, back from these positions, up to `most`. The start marker counts as one."""
    length = 0
    while length < most and history[other - length] == words[position - length] != 0:
        length += 1
        if words[position - length + 1] < 0:
            break
    return length


@subroutine
def next_copy(
    occurrences: Occurrences, cursor: int, words: Array, position: int, length: int
) -> tuple[int, int]:
    """A further word that has followed the `length` words before `position`, and the cursor for the next.

    The first cursor is 0, and so is that after the last word. Chains hold pairs, so one word needs a scan.
    """
    history = occurrences.history
    if not 0 < length < position or words[position - length] < 0:
        return 0, 0
    while True:
        if length == 1:
            cursor = other = (cursor or len(history)) - 1
        else:
            cursor = (
                _older(occurrences, cursor) if cursor else _chain_of(occurrences, words, position - 1).newest
            )
            other = occurrences.cells[cursor]
        if not cursor:
            return 0, 0
        follower = history[min(other + 1, len(history) - 1)] * (other + 1 < len(history))
        if follower > END_WORD and _match_length(history, other, words, position - 1, length) == length:
            return int(cursor), int(follower)


@kernel
def best_match(
    occurrences: Occurrences, gaps: Array, words: Array, position: int, whole: int, patience: int
) -> tuple[int, int]:
    """The longest match of the words up to and with this position: where it ends, and its length.

    It looks at the newest `patience` occurrences of the last two, and at `whole` unless that is 0: a match
    that is known to be WHOLE. Among equally long ones, it takes one with the gap that most have.
    """
    history, best, longest, votes = occurrences.history, whole, WHOLE if whole else 0, 1
    cell = int(_chain_of(occurrences, words, position).newest)
    while cell and patience and not (whole and position > WHOLE):
        other = int(occurrences.cells[cell])
        length = _match_length(history, other, words, position, WHOLE)
        if length >= 2 and other != whole:
            patience -= 1
            length = WHOLE if words[position - length + 1] < 0 else length
            if length == longest and len(gaps) and gaps[other]:
                votes += 1 if gaps[other] == gaps[best] else -1 if gaps[best] else -votes - 1
            if length > longest or votes < 0:
                best, longest, votes = other, length, 1
            if longest == WHOLE and (votes == _MAJORITY or not len(gaps)):
                break
        cell = _older(occurrences, cell)
    return best, longest
