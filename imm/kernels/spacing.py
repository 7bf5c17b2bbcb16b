"""The gap before each token of the history: the white space that it was written with.

Gaps are numbered like words, in a lexicon of their own, so one is forgotten with its last use.
"""

from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array, Record, zeros
from streams.kernels.batch import END_WORD, TOKEN, UNKNOWN_WORD, Batch, gap_after, gap_before
from streams.kernels.index import index_room
from streams.kernels.jit.decorators import entry, kernel
from streams.kernels.lexicon import Lexicon, drop_use, find_word, letter_cells_needed, new_lexicon, use_word
from streams.kernels.pool import pool_room

UNKNOWN_GAP = UNKNOWN_WORD  # the token came without its text
NO_GAP = END_WORD
_LAST_GAP = 2**16 - 1


class Spacing(NamedTuple):
    gaps: Array  # as long as the history, or empty if the model learns no spacing
    lexicon: Lexicon
    span: Array  # scratch: where a gap lies in a batch's text


def new_spacing() -> Spacing:
    return Spacing(zeros(0, np.uint16), new_lexicon(), zeros(1, TOKEN))


@kernel
def _span_of(batch: Batch, task: Record, number: int) -> tuple[int, int]:
    """Where the gap before the batch's token lies, or for the task's `stop`, the gap before the end."""
    return gap_before(batch, number) if number < task.stop else gap_after(batch, number - 1)


@kernel
def _are_spaced(spacing: Spacing, task: Record) -> bool:
    """Only whole messages bring their gaps."""
    return len(spacing.gaps) > 0 and task.marker != 0 and task.first < task.stop


@kernel
def gap_bytes_lacking(spacing: Spacing, batch: Batch, task: Record, first: int, count: int) -> int:
    """0 if the gaps of so many of the task's tokens are sure to fit, or else the room to ask for."""
    if not _are_spaced(spacing, task):
        return 0
    last, lexicon = min(first + count - 1, task.stop), spacing.lexicon
    length = 1 + max(_span_of(batch, task, last)[1] - _span_of(batch, task, first)[0], 0)
    letters_fit = pool_room(lexicon.letters) >= letter_cells_needed(count, length)
    return (
        0 if letters_fit and min(pool_room(lexicon.words), index_room(lexicon.numbers)) >= count else length
    )


@kernel
def _use_gap(spacing: Spacing, text: bytes, start: int, stop: int) -> int:
    if start >= stop:
        return NO_GAP if start == stop else UNKNOWN_GAP
    span = spacing.span[0]
    span.start, span.stop = start, stop
    gap = use_word(spacing.lexicon, text, span)
    if gap <= _LAST_GAP:
        return gap
    drop_use(spacing.lexicon, gap)
    return UNKNOWN_GAP


@kernel
def write_gap(spacing: Spacing, position: int, batch: Batch, task: Record, number: int) -> None:
    if _are_spaced(spacing, task):
        start, stop = _span_of(batch, task, number)
        spacing.gaps[position] = _use_gap(spacing, batch.text, start, stop)


@kernel
def wipe_gap(spacing: Spacing, position: int) -> None:
    if len(spacing.gaps):
        drop_use(spacing.lexicon, spacing.gaps[position])
        spacing.gaps[position] = UNKNOWN_GAP


@entry
def has_gaps(spacing: Spacing, place: int, first: int, message: Batch) -> bool:
    """Whether the held message at `place`, which has the same words, has the same gaps where both are known.

    The tokens before `first` are passed over.
    """
    span, count = spacing.span[0], len(message.tokens)
    for number in range(first, count + 1 if count and len(spacing.gaps) else 0):
        held = spacing.gaps[place + number]
        span.start, span.stop = (
            gap_before(message, number) if number < count else gap_after(message, count - 1)
        )
        if held == UNKNOWN_GAP or span.start > span.stop:
            continue
        if held != (NO_GAP if span.start == span.stop else find_word(spacing.lexicon, message.text, span)):
            return False
    return True


@entry
def write_gaps(spacing: Spacing, positions: Array, batch: Batch) -> None:
    """Give each position, which has no gap yet, the batch's token as its gap. Make room first."""
    for number, position in enumerate(positions):
        token = batch.tokens[number]
        spacing.gaps[position] = _use_gap(spacing, batch.text, token.start, token.stop)
