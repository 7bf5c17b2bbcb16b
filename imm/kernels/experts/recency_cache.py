"""Experts on the latest RECENT tokens, which vote for themselves with a weight that fades with distance.

In the five experts the votes come from: all tokens; all, the surprising ones louder; those after the same
word as now; after the same two or three words; and after the same word two places back. They are counted
by a scan, so a query's own words join in at no cost, and a forgotten message leaves no trace.
"""

import math
from typing import Any

import numpy as np

from imm.kernels.experts.layout import REACH, RECENT, RECENT_EXPERT, RECENT_EXPERTS, Mixer
from imm.kernels.tree.layout import BLOCK, LEAD, Tree
from imm.kernels.tree.path import walk
from imm.kernels.tree.prefetch import look_ahead
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import kernel, subroutine

Votes = tuple[int, int, int, int, int]
NEAR = 1024  # beyond it, only the three kinds of vote that matter most are counted, which is twice as fast

# Whole numbers, so that the sums vectorise and do not depend on their order. The oldest token comes first.
FADING = np.round(4096 / (1 + np.arange(RECENT, 0, -1) / 50)).astype(np.int16)


@kernel
def rarity(tree: Tree, probability: float) -> int:
    """After `walk`: 255 for a new word, and half of that for one that the tree gave one in a thousand."""
    return 1 + int(254 / (1 + 1000 * probability * (tree.path[0].rank >= 0)))


@kernel
def forget_copy(mixer: Mixer, changed_up_to: int) -> None:
    """Note that the history has changed somewhere before this position."""
    marks = mixer.bookmarks[0]
    marks.queried = 0
    if changed_up_to > marks.first:
        marks.first = marks.stop = marks.copied = 0


@subroutine
def recall_history(mixer: Mixer, history: Array, stop: int) -> int:
    """Make the copy end at the position `stop`. Return the cell after it."""
    marks, words, rarities = mixer.bookmarks[0], mixer.recent_words, mixer.recent_rarities
    if stop == marks.stop:
        return int(LEAD + marks.copied)
    if stop < marks.stop or marks.copied + stop - marks.stop > 2 * REACH:
        first, found = stop, 0
        while first and found < REACH + BLOCK:
            first -= 1
            found += history[first] != 0
        marks.first = marks.stop = first
        marks.copied = 0
    cell = LEAD + marks.copied
    for position in range(marks.stop, stop):
        words[cell], rarities[cell] = history[position], mixer.rarities[position]
        cell += history[position] != 0
    marks.stop, marks.copied, marks.queried = stop, cell - LEAD, 0
    return int(cell)


@kernel
def note_voter(mixer: Mixer | None, cell: int, word: int, tree: Tree, probability: float) -> None:
    """After `walk` in the main tree."""
    if mixer is not None:
        mixer.recent_words[cell], mixer.recent_rarities[cell] = word, rarity(tree, probability)


@subroutine
def recall_query(
    mixer: Mixer | None, tree: Tree, closed_size: int, words: Array, start: int, stop: int
) -> int:
    """Put a query's words before `start` behind the history's, and return the next cell.

    The caller goes on with `note_voter`, up to `stop`.
    """
    if mixer is None:
        return 0
    marks = mixer.bookmarks[0]
    base = recall_history(mixer, tree.words, marks.top)
    needed = max(0, start - REACH)
    if marks.query_first > needed or stop - marks.query_first > 2 * REACH:
        marks.query_first, marks.queried = needed, 0
    shift = base - marks.query_first
    # The last query was probably this one less a word, and its rarities still hold.
    same = marks.query_first
    while (
        same < min(start, marks.query_first + marks.queried)
        and mixer.recent_words[same + shift] == words[same]
    ):
        same += 1
    if marks.query_first and same < min(start, marks.query_first + marks.queried):  # earlier ones may differ
        same = marks.query_first
    for position in range(same, start):
        if (position - same) % BLOCK == 0 and start - position > LEAD:
            look_ahead(tree, words, max(position, LEAD), min(position + BLOCK, start), False)
        mixer.recent_words[position + shift] = words[position]
        if words[position] > 0:
            _, probability = walk(tree, words, position, words[position], closed_size)
            note_voter(mixer, position + shift, words[position], tree, probability)
    marks.queried = stop - marks.query_first
    return int(start + shift)


@kernel
def _when(condition: bool, votes: Any) -> int:
    """The votes or 0, cut to 32 bits so that sixteen fit in a vector."""
    return np.int32(np.int32(votes) if condition else np.int32(0))  # type: ignore[return-value]


@kernel
def votes_of(mixer: Mixer, cell: int, voter: int, is_near: bool) -> Votes:
    """The votes of the token in the cell `voter` on the one in `cell`. A marker or an unknown has none."""
    words, at = mixer.recent_words, np.uint64(voter)  # an unsigned index keeps the loads in sequence
    plain = _when(words[at] > 0, FADING[np.uint64(voter + RECENT - cell)])
    after_one = _when(words[at - np.uint64(1)] == words[cell - 1], plain)
    two = words[at - np.uint64(2)] == words[cell - 2]
    three = is_near & (words[at - np.uint64(3)] == words[cell - 3])
    longer = _when(two, after_one + _when(three, 4 * after_one))
    loud = _when(True, plain * np.int32(mixer.recent_rarities[at]))
    return _when(is_near, plain), loud, after_one, longer, _when(is_near & two, plain)


@kernel
def _sum(sums: Votes, votes: Votes, counted: bool) -> Votes:
    return (
        _when(True, sums[0] + _when(counted, votes[0])),
        _when(True, sums[1] + _when(counted, votes[1])),
        _when(True, sums[2] + _when(counted, votes[2])),
        _when(True, sums[3] + _when(counted, votes[3])),
        _when(True, sums[4] + _when(counted, votes[4])),
    )


@kernel
def first_voter(cell: int) -> int:
    return max(LEAD, cell - RECENT)


@kernel
def _count(
    mixer: Mixer, cell: int, word: int, voters: tuple[int, int], is_near: bool, cast: Votes, won: Votes
) -> tuple[Votes, Votes]:
    for voter in range(voters[0], voters[1]):
        votes = votes_of(mixer, cell, voter, is_near)
        cast = _sum(cast, votes, True)
        won = _sum(won, votes, mixer.recent_words[np.uint64(voter)] == np.int32(word))
    return cast, won


@subroutine
def consult_recent(mixer: Mixer, row: int, cell: int, word: int) -> Votes:
    """Note the experts' probabilities for `word` in `cell`, and their signs. Return all their votes."""
    none, near = _when(False, 0), max(LEAD, cell - NEAR)
    cast = won = (none, none, none, none, none)
    cast, won = _count(mixer, cell, word, (first_voter(cell), near), False, cast, won)
    cast, won = _count(mixer, cell, word, (near, cell), True, cast, won)
    for expert in range(RECENT_EXPERTS):
        mixer.opinions[row, RECENT_EXPERT + expert] = won[expert] / cast[expert] if cast[expert] else -1.0
        mixer.signs[row, RECENT_EXPERT + expert] = math.frexp(float(cast[expert]) ** 2)[1]
    return cast
