"""Where in the history a pair of words occurs, and so where a text that is being written has been seen.

Positions whose last two words hash alike are chained, newest first. Forgotten ones stay in their chains, so
every reader checks a position against the history.
"""

from typing import NamedTuple

from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD
from streams.kernels.index import combine
from streams.kernels.jit.decorators import entry, kernel

WHOLE = 128  # a match is this long if it reaches back to the start of both messages, and never longer
_CHAIN_END = -1
_MAJORITY = 3  # a lead in votes that ends a search


class Occurrences(NamedTuple):
    history: Array
    newest: Array  # of each chain; its length is a power of two
    older: Array  # for each position: the next in its chain, or 0 if it is in none


@kernel
def _chain_of(occurrences: Occurrences, words: Array, position: int) -> int:
    return combine(words[position - 1], words[position]) >> 1 & len(occurrences.newest) - 1


@entry
def chain_positions(occurrences: Occurrences, start: int, stop: int) -> None:
    """Add the tokens between these positions that are not chained yet."""
    for position in range(start, stop):
        if occurrences.history[position] >= END_WORD and not occurrences.older[position]:
            chain = _chain_of(occurrences, occurrences.history, position)
            occurrences.older[position] = occurrences.newest[chain] or _CHAIN_END
            occurrences.newest[chain] = position


@kernel
def _match_length(history: Array, other: int, words: Array, position: int, most: int) -> int:
    """How many words agree, back from these positions, up to `most`. The start marker counts as one."""
    length = 0
    while length < most and history[other - length] == words[position - length] != 0:
        length += 1
        if words[position - length + 1] < 0:
            break
    return length


@kernel
def is_copy(occurrences: Occurrences, words: Array, position: int, length: int) -> bool:
    """Whether the `length` words up to and with this position, two or more, occur in a message."""
    if position < length or words[position - length + 1] < 0:
        return False
    other = occurrences.newest[_chain_of(occurrences, words, position)]
    while other > 0:
        if _match_length(occurrences.history, other, words, position, length) == length:
            return True
        other = occurrences.older[other]
    return False


@kernel
def best_match(
    occurrences: Occurrences, gaps: Array, words: Array, position: int, whole: int, patience: int
) -> tuple[int, int]:
    """The longest match of the words up to and with this position: where it ends, and its length.

    It looks at the newest `patience` occurrences of the last two, and at `whole` unless that is 0: a match
    that is known to be WHOLE. Among equally long ones, it takes one with the gap that most have.
    """
    history, best, longest, votes = occurrences.history, whole, WHOLE if whole else 0, 1
    other = occurrences.newest[_chain_of(occurrences, words, position)]
    while other > 0 and patience and not (whole and position > WHOLE):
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
        other = occurrences.older[other]
    return best, longest


@entry
def has_pair(occurrences: Occurrences, words: Array, position: int) -> bool:
    """Whether the word at this position has been seen after the one before it."""
    other = occurrences.newest[_chain_of(occurrences, words, position)]
    while other > 0 and _match_length(occurrences.history, other, words, position, 2) < 2:
        other = occurrences.older[other]
    return bool(other > 0)
