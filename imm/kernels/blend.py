"""A next-word distribution as a short list of weighted rows, which every query reads.

    p(w) = sum over terms of weight * (c_w - d t_w)  +  loose[w]  +  floor  +  unlisted(w)

`loose` holds what no stored row does, such as the word of a chain. `floor` is a closed vocabulary's base.
`unlisted` comes from the mixture's experts that favour too many words to list, and are asked word by word.
The masses add up to `total`, which is 1 unless an asker's `voices` have put more in `loose`.
"""

from typing import NamedTuple

import numpy as np

from imm.kernels.tree.layout import LONGEST_ORDER, Tree
from imm.kernels.tree.restaurant import discounted
from streams.kernels.arrays import Array, Record, record, zeros
from streams.kernels.batch import UNKNOWN_WORD
from streams.kernels.jit.decorators import kernel

TERM = record(
    node=np.int64,
    weight=np.float64,
    discount=np.float64,
    mass=np.float64,  # of the whole row
    rank=np.int64,  # how far top-k has read
)
CANDIDATE = record(word=np.int64, mass=np.float64)
SUMMARY = record(
    terms=np.int64,
    loose=np.int64,
    loose_mass=np.float64,
    unlisted_mass=np.float64,
    floor=np.float64,
    unknown=np.float64,
    stamp=np.int64,
    total=np.float64,
)
SLOT = record(loose=np.float64, stamp=np.int64)
_NOMINATED = 1e-300  # a mass that lists a word, and changes no sum


ORDERS = 3  # the experts with a context that one text has
EXPERT = record(start=np.int64, stop=np.int64, length=np.int64, odds=np.float64, doubt=np.float64)
FOLLOWER = record(word=np.int32, length=np.int32)


class Voices(NamedTuple):
    """Experts on the texts of an author and of a thread. See `query/voices.py`."""

    text: Array  # messages, each behind a marker
    unigrams: Array  # CANDIDATE records: what the experts without a context say
    experts: Array  # for each stretch of the text, by rising length of context
    found: Array  # scratch


NO_VOICES = Voices(zeros(0, np.int32), zeros(0, CANDIDATE), zeros(0, EXPERT), zeros(0, FOLLOWER))


class Blend(NamedTuple):
    """One context's distribution. It is scratch: `blend_context` fills it, and the next query reuses it."""

    summary: Array
    terms: Array
    by_word: Array
    loose_words: Array
    candidates: Array
    voices: Voices


def new_blend(words: int) -> Blend:
    """A blend for word numbers below `words`."""
    terms = zeros(LONGEST_ORDER, TERM)
    return Blend(
        zeros(1, SUMMARY),
        terms,
        zeros(words, SLOT),
        zeros(words, np.int32),
        zeros(words, CANDIDATE),
        NO_VOICES,
    )


@kernel
def add_loose(blend: Blend, word: int, mass: float) -> None:
    summary = blend.summary[0]
    if mass > 0:
        if not blend.by_word[word].loose:
            blend.loose_words[summary.loose] = word
            summary.loose += 1
        blend.by_word[word].loose += mass
        summary.loose_mass += mass


@kernel
def nominate(blend: Blend, word: int) -> None:
    """Have top-k look at a word that may be in no row that it reads."""
    add_loose(blend, word, _NOMINATED)


@kernel
def add_row(blend: Blend, tree: Tree, step: Record, weight: float) -> None:
    """Add weight * (c_w - d t_w) for the dishes of one step."""
    if step.node < 0:
        add_loose(blend, tree.words[-step.node], weight * (1 - step.discount))
        return
    summary, node = blend.summary[0], tree.nodes.cells[step.node]
    term = blend.terms[summary.terms]
    term.node, term.weight, term.discount = step.node, weight, step.discount
    term.mass = weight * discounted(node, step.discount)
    summary.terms += 1


@kernel
def clear_blend(blend: Blend) -> None:
    summary = blend.summary[0]
    for number in range(summary.loose):
        blend.by_word[blend.loose_words[number]].loose = 0
    summary.terms = summary.loose = 0
    summary.loose_mass = summary.unlisted_mass = summary.floor = summary.unknown = 0.0
    summary.total = 1.0
    summary.stamp += 2  # see `bar`


@kernel
def bar(blend: Blend, word: int) -> None:
    """Keep a word from being ranked or drawn, until the next context."""
    blend.by_word[word].stamp = blend.summary[0].stamp + 1


@kernel
def is_barred(blend: Blend, word: int) -> bool:
    return bool(blend.by_word[word].stamp > blend.summary[0].stamp or word == UNKNOWN_WORD)
