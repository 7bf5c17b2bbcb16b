"""The inputs of the class network and of the gate: the last words, and their endings, each at its place.

An input has an embedding at a place exactly while the messages held have it there COMMON times or more. So a
rare word has no weights, and a common one loses them when its messages are forgotten.
"""

import math
from typing import NamedTuple

import numpy as np

from imm.kernels.experts.layers import BLAME, HIDDEN_ROWS
from imm.kernels.experts.word_classes import ENDINGS, OWN
from streams.kernels.arrays import Array, record, with_length, zeros
from streams.kernels.batch import END_WORD
from streams.kernels.jit.decorators import kernel
from streams.kernels.jit.intrinsics import prefetch
from streams.kernels.jit.simd import WIDTH, Lanes, every, load, new_rows, store, total
from streams.kernels.pool import Pool, allocate, new_pool, pool_room, pool_with_room, pooled_record, release

COMMON = 8
PLACES = 4
INPUTS = 2 * PLACES  # of one context
_MOST_SQUARES = 1e4  # keeps the steps large enough to follow an endless stream

# Inputs are numbered: none, the endings, and then the words. Embedding 0 is all zeros, and stands for none.
_FIRST_WORD_INPUT = 1 + ENDINGS
USE = record(count=np.int32, embedding=np.int32)


class Embeddings(NamedTuple):
    uses: Array  # for each input, for each place
    numbers: Pool  # hands out the embeddings
    rows: int  # of one embedding: the network's HIDDEN_ROWS, and then the gate's
    weights: Array
    squares: Array  # for each embedding: the sum of its squared gradients in the network
    context: Array  # scratch: the embeddings of one context


def new_embeddings(gate_rows: int) -> Embeddings:
    numbers, rows = new_pool(pooled_record(unused=np.int32)), HIDDEN_ROWS + gate_rows
    return Embeddings(
        zeros(0, USE), numbers, rows, new_rows(rows), zeros(1, np.float32), zeros(INPUTS, np.int32)
    )


def with_room(embeddings: Embeddings, more: int, word_limit: int) -> Embeddings:
    numbers = pool_with_room(embeddings.numbers, more)
    return embeddings._replace(
        uses=with_length(embeddings.uses, PLACES * (_FIRST_WORD_INPUT + word_limit)),
        numbers=numbers,
        weights=with_length(embeddings.weights, WIDTH * embeddings.rows * len(numbers.cells)),
        squares=with_length(embeddings.squares, len(numbers.cells)),
    )


@kernel
def has_room(embeddings: Embeddings, tokens: int) -> bool:
    return pool_room(embeddings.numbers) >= INPUTS * tokens


@kernel
def _word_use(word: int, place: int) -> int:
    """END is never in a context, so the markers take its number."""
    return PLACES * (_FIRST_WORD_INPUT + (END_WORD if word < 0 else word)) + place


@kernel
def _ending_use(ending: int, place: int) -> int:
    return PLACES * max(ending - OWN + 1, 0) + place


@kernel
def count_of(embeddings: Embeddings, word: int) -> int:
    """How many tokens follow this word."""
    return int(embeddings.uses[_word_use(word, 0)].count)


@kernel
def _count_use(embeddings: Embeddings, at: int, change: int) -> None:
    use = embeddings.uses[at]
    use.count += change
    if (use.count >= COMMON) != (use.embedding > 0):
        for row in range(embeddings.rows):
            store(embeddings.weights, embeddings.rows * use.embedding + row, every(0))
        embeddings.squares[use.embedding] = 0
        if use.embedding:
            release(embeddings.numbers, use.embedding, 0)
        use.embedding = 0 if use.embedding else allocate(embeddings.numbers, 0)


@kernel
def count_context(embeddings: Embeddings, members: Array, words: Array, position: int, change: int) -> None:
    """Count a token's context once more, given that there `has_room`, or once less."""
    word = 0
    for place in range(PLACES):
        word = word if word < 0 else int(words[position - 1 - place])
        _count_use(embeddings, _word_use(word, place), change)
        if word > 0:
            _count_use(embeddings, _ending_use(members[word].ending, place), change)


@kernel
def look_up(embeddings: Embeddings, members: Array, words: Array, position: int) -> None:
    """Find the embeddings of a token's context, for the functions below."""
    word = 0
    for place in range(PLACES):
        word = word if word < 0 else int(words[position - 1 - place])
        member = members[max(word, 0)]
        ending = _ending_use(member.ending * int(member.count > 0), place)
        embeddings.context[2 * place] = embeddings.uses[_word_use(word, place)].embedding
        embeddings.context[2 * place + 1] = embeddings.uses[ending].embedding


@kernel
def first_row(embeddings: Embeddings, number: int) -> int:
    """Of one of the context's INPUTS. It is 0 for one without an embedding, which must not be trained."""
    return embeddings.rows * int(embeddings.context[number])


@kernel
def summed(embeddings: Embeddings, row: int) -> Lanes:
    lanes = every(0)
    for number in range(INPUTS):
        lanes = lanes + load(embeddings.weights, first_row(embeddings, number) + row)
    return lanes


@kernel
def train(embeddings: Embeddings, activity: Array, rate: float) -> None:
    """One step of AdaGrad on the network's rows, with one rate for each embedding."""
    weights, squares, blame = embeddings.weights, embeddings.squares, every(0)
    for row in range(HIDDEN_ROWS):
        blame = blame + load(activity, BLAME + row) * load(activity, BLAME + row)
    square = np.float32(total(blame))
    for number in range(INPUTS):
        at, first = embeddings.context[number], first_row(embeddings, number)
        squares[at] = min(squares[at] + square, np.float32(_MOST_SQUARES))
        step = every(np.float32(rate * int(at > 0)) / math.sqrt(np.float32(1) + squares[at]))
        for row in range(HIDDEN_ROWS):
            store(weights, first + row, load(weights, first + row) + step * load(activity, BLAME + row))


@kernel
def prefetch_uses(embeddings: Embeddings, word: int) -> None:
    prefetch(embeddings.uses, _word_use(word, 0))


@kernel
def prefetch_weights(embeddings: Embeddings, word: int) -> None:
    """The step after `prefetch_uses`."""
    for place in range(PLACES):
        number = int(embeddings.uses[_word_use(word, place)].embedding)
        for row in range(HIDDEN_ROWS + 1):
            prefetch(embeddings.weights, WIDTH * (embeddings.rows * number + row))
