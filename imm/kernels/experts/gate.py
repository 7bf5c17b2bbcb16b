"""The gate: a network with one hidden layer that turns what is known of a context into experts' weights.

It never sees the word being predicted, so the mixture is a distribution.
"""

import math

from imm.kernels.experts.layout import (
    FIRST_PAIR_INPUT,
    FIRST_WORD_INPUT,
    LAST_WORDS,
    PAIR_EXPERT,
    PAIR_INPUTS,
    SIGNS,
    Mixer,
)
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD
from streams.kernels.index import combine
from streams.kernels.jit.decorators import kernel
from streams.kernels.jit.simd import WIDTH, Lanes, every, load, store, total, where_positive

HIDDEN, WEIGHTS, _ERRORS, _BLAME = range(4)  # rows of `Mixer.scratch`
_INPUTS = WIDTH + LAST_WORDS + 1
_COMMON_PAIR = 16  # the sign of a restaurant with over 16 customers
_INPUT_RATE = 0.5
_OUTPUT_RATE = 0.002
_LEAST_SQUARES = 1e-30  # marks a row as trained
_MOST_SQUARES = 1e4  # keeps the steps large enough to follow an endless stream


@kernel
def word_input(word: int, back: int) -> int:
    # END is never in a context, so the markers have its rows.
    return FIRST_WORD_INPUT + LAST_WORDS * (END_WORD if word < 0 else int(word)) + back


@kernel
def pair_input(words: Array, position: int) -> int:
    return FIRST_PAIR_INPUT + combine(combine(0, words[position - 1]), words[position - 2]) % PAIR_INPUTS


@kernel
def _input(mixer: Mixer, row: int, words: Array, position: int, number: int) -> int:
    if number < WIDTH:
        return int(number * SIGNS + mixer.signs[row, number])
    if number < WIDTH + LAST_WORDS:
        return word_input(words[position - 1 - (number - WIDTH)], number - WIDTH)
    return pair_input(words, position) if mixer.signs[row, PAIR_EXPERT] >= _COMMON_PAIR else FIRST_PAIR_INPUT


@kernel
def _exponential(logits: Lanes) -> Lanes:
    """Close to exp, as (1 + x / 256) ** 256, for x cut to [-20, 20]."""
    low = logits + every(20)
    low = where_positive(low, low)
    high = every(40) - low
    power = every(1 + 20 / 256) - where_positive(high, high) * every(1 / 256)
    for _ in range(8):
        power = power * power
    return power


@kernel
def weigh_experts(mixer: Mixer, row: int, words: Array, position: int) -> float:
    """Put the experts' weights in `scratch[WEIGHTS]`, and return their sum."""
    scratch, hidden = mixer.scratch, every(0)
    for number in range(_INPUTS):
        hidden = hidden + load(mixer.inputs, _input(mixer, row, words, position, number))
    store(scratch, HIDDEN, where_positive(hidden, hidden))
    logits = load(mixer.outputs, WIDTH)
    for unit in range(WIDTH):
        logits = logits + every(scratch[HIDDEN, unit]) * load(mixer.outputs, unit)
    store(scratch, WEIGHTS, _exponential(logits))
    weights = 0.0
    for expert in range(WIDTH):
        scratch[WEIGHTS, expert] *= mixer.opinions[row, expert] >= 0
        weights += float(scratch[WEIGHTS, expert])
    return weights


@kernel
def mixed_probability(mixer: Mixer, row: int, weights: float) -> float:
    probability = 0.0
    for expert in range(WIDTH):
        probability += mixer.scratch[WEIGHTS, expert] * mixer.opinions[row, expert]
    return probability / weights


@kernel
def train_gate(
    mixer: Mixer, row: int, words: Array, position: int, weights: float, probability: float
) -> None:
    """One step up the gradient of log p. By an expert's logit, that is its posterior less its prior."""
    scratch, bookmarks = mixer.scratch, mixer.bookmarks[0]
    inverse, share = 1 / probability, 1 / weights
    for expert in range(WIDTH):
        scratch[_ERRORS, expert] = (
            scratch[WEIGHTS, expert] * share * (mixer.opinions[row, expert] * inverse - 1)
        )
    errors = load(scratch, _ERRORS)
    bookmarks.updates += 1
    step = errors * every(_OUTPUT_RATE * (1 + 80_000 / (bookmarks.updates + 10_000)))
    store(mixer.outputs, WIDTH, load(mixer.outputs, WIDTH) + step)
    for unit in range(WIDTH):
        outputs = load(mixer.outputs, unit)
        scratch[_BLAME, unit] = total(outputs * errors)
        store(mixer.outputs, unit, outputs + every(scratch[HIDDEN, unit]) * step)
    blame = where_positive(load(scratch, HIDDEN), load(scratch, _BLAME))
    squares = total(blame * blame)
    for number in range(_INPUTS):  # AdaGrad, with one rate a row
        at = _input(mixer, row, words, position, number)
        mixer.input_squares[at] = min(max(mixer.input_squares[at] + squares, _LEAST_SQUARES), _MOST_SQUARES)
        rate = _INPUT_RATE / math.sqrt(1 + mixer.input_squares[at])
        store(mixer.inputs, at, load(mixer.inputs, at) + every(rate) * blame)


@kernel
def clear_word(mixer: Mixer, word: int) -> None:
    for back in range(LAST_WORDS):
        store(mixer.inputs, word_input(word, back), every(0))
        mixer.input_squares[word_input(word, back)] = 0
