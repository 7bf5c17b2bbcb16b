"""Bringing the recent text, and the caches over it, to the place that is being learned or asked about.

Cells are pushed and popped like a stack's. A query pushes its words, and whoever comes next pops those that
it does not share. To go back further than the ring remembers, the caches are built again from the history.
"""

from typing import NamedTuple

from imm.kernels.experts import context_cache, word_cache
from imm.kernels.experts.context_cache import FARTHEST, ContextCache, new_context_cache
from imm.kernels.experts.recent_text import (
    REACH,
    RING,
    RecentText,
    cell_at,
    in_ring,
    new_recent_text,
    signature_at,
)
from imm.kernels.experts.word_cache import LAST_CELL, WordCache, new_word_cache
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import kernel, subroutine

_FIRST_CELL = 2 * FARTHEST  # so that no link leads below 0


class Caches(NamedTuple):
    """All of it follows from the history, and queries write to it. Each thread has its own."""

    recent: RecentText
    words: WordCache
    contexts: ContextCache


def new_caches(top: int, word_limit: int) -> Caches:
    return Caches(new_recent_text(top), new_word_cache(word_limit), new_context_cache())


def lose_history(caches: Caches, top: int) -> None:
    """Note that the history's tokens have moved, and now lie below `top`."""
    marks = caches.recent.marks[0]
    marks.held, marks.query, marks.top = 0, 0, top


@kernel
def push(caches: Caches, word: int, rarity: int) -> None:
    recent, marks = caches.recent, caches.recent.marks[0]
    number = int(marks.now)
    cell = cell_at(recent, number)
    cell.word, cell.rarity, cell.signature = word, rarity, signature_at(recent, number)
    word_cache.learn(caches.words, recent, number)
    context_cache.learn(caches.contexts, recent, number)
    marks.now, marks.oldest = number + 1, max(marks.oldest, number + 1 - RING)


@kernel
def push_held(caches: Caches, history: Array, rarities: Array, position: int) -> None:
    """Go on with the history, after `recall_history`."""
    marks = caches.recent.marks[0]
    caches.recent.positions[in_ring(marks.now)] = position
    push(caches, history[position], rarities[position])
    marks.held, marks.stop = marks.now, position + 1


@subroutine
def rewind(caches: Caches, number: int) -> bool:
    """Pop the cells from this one on. False if the ring has lost what came before them."""
    marks = caches.recent.marks[0]
    if number - REACH < marks.oldest or not _FIRST_CELL <= number < LAST_CELL:
        return False
    for popped in range(marks.now - 1, number - 1, -1):
        word_cache.unlearn(caches.words, caches.recent, popped)
        context_cache.unlearn(caches.contexts, caches.recent, popped)
    marks.now = number
    return True


@subroutine
def start_over(caches: Caches) -> None:
    """Empty the caches. The ring then stands for a text with nothing before it."""
    recent, marks = caches.recent, caches.recent.marks[0]
    word_cache.clear(caches.words, recent)
    context_cache.clear(caches.contexts)
    recent.positions[:] = -1
    for cell in recent.cells:
        cell.word = cell.rarity = cell.signature = 0
    marks.now, marks.oldest, marks.held, marks.query = _FIRST_CELL, _FIRST_CELL - REACH, 0, 0


@subroutine
def note_change(caches: Caches, start: int, stop: int) -> None:
    """Note that the history is changing between these positions."""
    recent, marks = caches.recent, caches.recent.marks[0]
    marks.query, marks.top = 0, max(marks.top, stop)
    if marks.held - REACH < marks.oldest:
        marks.held = 0
    elif stop > recent.positions[in_ring(marks.held - REACH)]:
        while marks.held - REACH >= marks.oldest and recent.positions[in_ring(marks.held - 1)] >= start:
            marks.held -= 1
        marks.stop = min(marks.stop, start)
    elif stop > recent.positions[in_ring(marks.oldest)]:  # it is out of reach, unless cells are popped
        marks.oldest = marks.held - REACH


@subroutine
def recall_history(caches: Caches, history: Array, rarities: Array, stop: int) -> None:
    """Make the recent text end before this position."""
    marks = caches.recent.marks[0]
    if stop < marks.stop:
        note_change(caches, stop, marks.stop)
    if stop - marks.stop > RING or not rewind(caches, marks.held):
        start_over(caches)
        first, found = stop, 0
        while first and found < REACH:
            first -= 1
            found += int(history[first] != 0)
        marks.stop, marks.oldest = first, marks.now if first else marks.oldest
    for position in range(marks.stop, stop):
        if history[position]:
            push_held(caches, history, rarities, position)
    marks.held, marks.stop, marks.query = marks.now, stop, 0


@kernel
def recall_all(caches: Caches, history: Array, rarities: Array) -> None:
    """Make the recent text end with the history's last token."""
    marks = caches.recent.marks[0]
    while marks.top and history[marks.top - 1] <= 0:
        marks.top -= 1
    recall_history(caches, history, rarities, marks.top)


@subroutine
def begin_query(caches: Caches, history: Array, rarities: Array, words: Array, stop: int) -> int:
    """Get ready for a query's words before `stop`. Return the first of them that is still to be pushed."""
    recent, marks = caches.recent, caches.recent.marks[0]
    if marks.query:  # the last query was probably this one less a word
        same, end = max(marks.oldest, marks.query), min(marks.now, marks.query + stop)
        while same < end and cell_at(recent, same).word == words[same - marks.query]:
            same += 1
        if marks.query + stop - same < RING and rewind(caches, same):
            return int(same - marks.query)
    if stop < RING:
        recall_all(caches, history, rarities)
        marks.query = marks.held
        return 0
    start_over(caches)
    marks.oldest, marks.query = marks.now, marks.now - (stop - REACH)
    return stop - REACH
