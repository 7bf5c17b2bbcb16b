"""Cache models of an author's and a thread's text, as further experts of a blend.

    p(w | h) = (p_model(w | h) + sum over experts of odds c(h, w) / (c(h) + doubt)) / total

c counts in that one text, after the expert's `length` last words of h. So an expert that has not seen the
context abstains, and one that has seen it often has its full odds against the model.
"""

from imm.kernels.blend import ORDERS, Blend, add_loose, clear_blend
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD
from streams.kernels.jit.decorators import entry, kernel, subroutine


@kernel
def _shared_length(text: Array, other: int, words: Array, position: int, most: int) -> int:
    """How many words agree before these positions, up to `most`. The start marker counts as one."""
    length = 0
    while length < most and text[other - length - 1] == words[position - length - 1]:
        length += 1
        if words[position - length] < 0:
            break
    return length


@kernel
def _add_followers(blend: Blend, experts: Array, words: Array, position: int) -> None:
    """Add the masses of the experts on one text."""
    text, found, last, count = blend.voices.text, blend.voices.found, words[position - 1], 0
    for other in range(experts[0].start + 1, experts[0].stop):
        if text[other - 1] == last and text[other] >= END_WORD:
            found[count].word = text[other]
            found[count].length = _shared_length(text, other, words, position, experts[ORDERS - 1].length)
            count += 1
    for expert in experts:
        seen = 0
        for each in found[:count]:
            seen += each.length >= expert.length
        worth = expert.odds / (seen + expert.doubt)
        for each in found[:count]:
            add_loose(blend, each.word, worth * (each.length >= expert.length))


@subroutine
def add_voices(blend: Blend, words: Array, position: int) -> None:
    """Add the experts' masses to the blend, and to its `total`."""
    voices, summary = blend.voices, blend.summary[0]
    before = summary.loose_mass
    for each in voices.unigrams:
        add_loose(blend, each.word, each.mass)
    for first in range(0, len(voices.experts), ORDERS):
        _add_followers(blend, voices.experts[first : first + ORDERS], words, position)
    summary.total += summary.loose_mass - before


@entry
def blend_voices(blend: Blend, words: Array, position: int) -> None:
    """The same, with nothing else in the blend."""
    clear_blend(blend)
    add_voices(blend, words, position)
