"""The likeliest words among those that begin with what has been typed."""

import numpy as np

from imm.kernels.blend import Blend
from imm.kernels.experts.mixture import weigh_unlisted
from imm.kernels.query.distribution import blend_context, mass_of, weigh_all
from imm.kernels.query.top_k import offer, sort_best_first
from imm.kernels.state import State
from streams.kernels.arrays import Array, Record
from streams.kernels.batch import FIRST_WORD, Batch
from streams.kernels.jit.decorators import entry, kernel
from streams.kernels.lexicon import Lexicon, letter
from streams.kernels.pool import pool_top

_OTHER_CASE = 0.05  # the weight of a word whose case differs from what was typed
_LOOK_UP_COST = 50  # of one word's mass, against its share in weighing them all
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)


@kernel
def _fit(lexicon: Lexicon, word: int, text: bytes, prefix: Record) -> float:
    """1 if the word begins with the prefix, _OTHER_CASE if it does but for ASCII case, or else 0."""
    fit = 1.0 if lexicon.words.cells[word].length >= prefix.stop - prefix.start else 0.0
    for offset in range(prefix.stop - prefix.start if fit else 0):
        own, typed = letter(lexicon, word, offset), text[prefix.start + offset]
        if _LOWER[own] != _LOWER[typed]:
            return 0.0
        if own != typed:
            fit = _OTHER_CASE
    return fit


@kernel
def _best_fit(lexicon: Lexicon, word: int, prefixes: Batch) -> float:
    initial = _LOWER[lexicon.words.cells[word].head & np.uint64(0xFF)]
    for number in range(len(prefixes.tokens)):
        prefix = prefixes.tokens[number]
        if initial == _LOWER[prefixes.text[prefix.start]]:
            fit = _fit(lexicon, word, prefixes.text, prefix)
            if fit:
                return _OTHER_CASE if number else fit
    return 0.0


@entry
def mark_fitting(lexicon: Lexicon, prefix: Batch, fits: Array) -> None:
    """For each word, note whether it begins with the prefix, in just that case."""
    for word in range(FIRST_WORD, pool_top(lexicon.words)):
        fits[word] = _best_fit(lexicon, word, prefix) == 1


@entry
def top_completions(
    blend: Blend, state: State, words: Array, position: int, prefixes: Batch, k: int, fitting: Array
) -> tuple[int, float]:
    """Rank the words with one of the prefixes: the typed one, then its other cases outside ASCII.

    Return how many are in `candidates`, and the mass of all that fit. `fitting` is scratch like them.
    """
    blend_context(blend, state, words, position)
    found = 0
    for word in range(FIRST_WORD, pool_top(state.lexicon.words)):
        fit = _best_fit(state.lexicon, word, prefixes)
        if fit:
            fitting[found].word, fitting[found].mass = word, fit
            found += 1
    are_many = found * _LOOK_UP_COST > pool_top(state.lexicon.words)
    if are_many:
        weigh_all(blend, state)
    else:
        weigh_unlisted(state.mixer)
    for each in fitting[:found]:
        each.mass *= blend.candidates[each.word].mass if are_many else mass_of(blend, state, each.word)
    count, total = 0, 0.0
    for each in fitting[:found]:
        count, total = offer(blend.candidates, count, k, each.word, each.mass), total + each.mass
    sort_best_first(blend.candidates, count)
    return count, total
