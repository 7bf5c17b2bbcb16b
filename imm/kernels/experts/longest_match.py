"""The longest-match expert: what followed the longest earlier occurrence of the context will follow again.

The latest token after each context of 4 words is indexed. When a later one takes its place, it moves on to
an index of 8 words, and from there to one of 16, so no token is ever in two.
"""

from imm.kernels.experts.layout import MATCH_EXPERT, Mixer
from streams.kernels.arrays import Array
from streams.kernels.index import (
    combine,
    first_match,
    insert,
    next_match,
    prefetch_key,
    remove,
    replace,
    value_at,
)
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.jit.intrinsics import prefetch

LEVELS = 3
_SHORTEST = 4
LONGEST_KEY = _SHORTEST << LEVELS - 1
_LONGEST_COMPARED = 64


@kernel
def _key(words: Array, position: int, level: int) -> int:
    key = level + 1
    for back in range(1, (_SHORTEST << level) + 1):
        key = combine(key, words[position - back])
        if words[position - back] < 0:
            break
    return key


@kernel
def _shared(history: Array, other: int, words: Array, position: int) -> tuple[int, bool]:
    """How many words two contexts share, and whether that is all of them."""
    for back in range(1, _LONGEST_COMPARED + 1):
        if history[other - back] != words[position - back]:
            return back - 1, False
        if words[position - back] < 0:
            return back, True
    return _LONGEST_COMPARED, True


@subroutine
def _find(mixer: Mixer, history: Array, words: Array, position: int, level: int) -> tuple[int, int, int]:
    """The context's key at this level, the token that is indexed under it or 0, and the words they share."""
    key = _key(words, position, level)
    slot = first_match(mixer.matches, key)
    while value_at(mixer.matches, slot):
        other = value_at(mixer.matches, slot)
        length, whole = _shared(history, other, words, position)
        if mixer.match_levels[other] == level + 1 and (whole or length >= _SHORTEST << level):
            return key, other, length
        slot = next_match(mixer.matches, key, slot)
    return key, 0, 0


@kernel
def prefetch_match(mixer: Mixer, words: Array, position: int) -> None:
    prefetch_key(mixer.matches, _key(words, position, 0))


@kernel
def prefetch_matched(mixer: Mixer, history: Array, position: int) -> None:
    """The step after `prefetch_match`."""
    other = value_at(mixer.matches, first_match(mixer.matches, _key(history, position, 0)))
    if other:
        prefetch(history, other - 1)
        prefetch(mixer.match_levels, other)
        prefetch_key(mixer.matches, _key(history, position, 1))


@kernel
def consult_matches(mixer: Mixer, row: int, history: Array, words: Array, position: int, word: int) -> int:
    """Note the expert's probability for `word`, and its sign. Return the word that it expects, or 0."""
    expected = longest = 0
    for level in range(LEVELS):
        _, other, length = _find(mixer, history, words, position, level)
        if not other:
            break
        if length > longest:
            expected, longest = int(history[other]), length
    mixer.opinions[row, MATCH_EXPERT] = int(expected == word) if expected else -1.0
    mixer.signs[row, MATCH_EXPERT] = min(longest, 12 + longest // 4)
    return expected


@kernel
def index_token(mixer: Mixer, history: Array, position: int) -> None:
    """Given room for one more entry."""
    for level in range(LEVELS):
        key, other, _ = _find(mixer, history, history, position, level)
        mixer.match_levels[position] = level + 1
        if not other:
            insert(mixer.matches, key, position)
            return
        replace(mixer.matches, key, other, position)
        position = other
    mixer.match_levels[position] = 0


@kernel
def unindex_token(mixer: Mixer, history: Array, position: int) -> None:
    if mixer.match_levels[position]:
        remove(mixer.matches, _key(history, position, int(mixer.match_levels[position]) - 1), position)
        mixer.match_levels[position] = 0


@entry
def rebuild_matches(mixer: Mixer, history: Array) -> None:
    for position in range(len(history)):
        if mixer.match_levels[position]:
            insert(mixer.matches, _key(history, position, int(mixer.match_levels[position]) - 1), position)
