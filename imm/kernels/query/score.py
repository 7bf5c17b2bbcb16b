"""Probabilities of text that is not being learned. A query lays its words out like the history."""

import math

from imm.kernels.experts.mixture import mix_scores, note_verdict
from imm.kernels.query.walks import Walks, walk_together
from imm.kernels.state import State
from imm.kernels.tree.layout import BLOCK, LEAD, START, Tree, token_positions
from imm.kernels.tree.new_words import spelling_log_probability
from imm.kernels.tree.path import order_prior, walk
from imm.kernels.tree.prefetch import look_ahead_at
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, UNKNOWN_WORD, Batch
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.lexicon import Lexicon, find_word


@kernel
def lay_out(lexicon: Lexicon, batch: Batch, message: int, words: Array) -> int:
    """Write LEAD markers, the message's words, and END. Return the position of END."""
    for position in range(LEAD):
        words[position] = START
    position = LEAD
    for token in range(batch.bounds[message], batch.bounds[message + 1]):
        words[position] = find_word(lexicon, batch.text, batch.tokens[token])
        position += 1
    words[position] = END_WORD
    return position


@kernel
def _spelling(state: State, word: int, batch: Batch, token: int) -> float:
    if word != UNKNOWN_WORD:
        return 0.0
    return spelling_log_probability(state.spelling, batch.text, batch.tokens[token])


@kernel
def _lay_out_and_spell(state: State, batch: Batch, message: int, words: Array, spellings: Array) -> int:
    """Return the number of cells that the message takes."""
    length = lay_out(state.lexicon, batch, message, words) + 1
    for position in range(LEAD, length):
        token = batch.bounds[message] + position - LEAD
        spellings[token + message] = _spelling(state, words[position], batch, token)
    return length


@entry
def lay_out_messages(state: State, batch: Batch, words: Array, spellings: Array) -> None:
    """Lay all messages out. `spellings` gets the log-probability of each new word's spelling, and else 0."""
    top = 0
    for message in range(len(batch.bounds) - 1):
        top += _lay_out_and_spell(state, batch, message, words[top:], spellings)


@subroutine
def _score_block(state: State, words: Array, first: int, start: int, stop: int) -> tuple[int, int]:
    """Put the probabilities of the tokens of `words[start:stop]` in `State.scores`.

    Return their number, and the next block's `first`: where the message before its start begins.
    """
    positions = state.positions[: token_positions(words, start, stop, UNKNOWN_WORD, state.positions)]
    look_ahead_at(state.tree, words, positions, False)
    for row, position in enumerate(positions):
        steps, state.scores[row] = walk(state.tree, words, position, words[position], state.closed_size)
        note_verdict(state.mixer, row, state.tree, words, position, steps, state.scores[row])
    return len(positions), mix_scores(state.mixer, state.tree.words, words, first, positions, state.scores)


@entry
def score(state: State, batch: Batch, words: Array, probabilities: Array, spellings: Array) -> None:
    """Score every token and end, each message on its own. `spellings` gets what `lay_out_messages` gives it.

    `words` is scratch, with room for all the messages and their markers.
    """
    top = first = done = 0
    for message in range(len(batch.bounds) - 1):
        top += _lay_out_and_spell(state, batch, message, words[top:], spellings)
    for start in range(LEAD, top, BLOCK):
        count, first = _score_block(state, words, first, start, min(start + BLOCK, top))
        for row in range(count):
            probabilities[done + row] = state.scores[row]
        done += count


@entry
def score_by_tree(
    tree: Tree, closed_size: int, walks: Walks, words: Array, positions: Array, scores: Array, seen: Array
) -> None:
    """The tree's probability of the word at each position. `seen` gets the word, or if new, UNKNOWN_WORD."""
    for first in range(0, len(positions), len(walks.walkers)):
        some = positions[first : first + len(walks.walkers)]
        walk_together(tree, closed_size, walks, words, some, scores[first:])
        for number in range(len(some)):
            walker = walks.walkers[number]
            seen[first + number] = walker.word * (walker.is_known | (walker.word == END_WORD))


@entry
def score_word(state: State, words: Array, position: int, batch: Batch) -> float:
    """Write the batch's one token, or END if it has none, at `position`. Return its log-probability."""
    words[position] = find_word(state.lexicon, batch.text, batch.tokens[0]) if len(batch.tokens) else END_WORD
    _score_block(state, words, 0, position, position + 1)
    return math.log(state.scores[0]) + _spelling(state, words[position], batch, 0)


@entry
def order_posterior(state: State, words: Array, position: int, posterior: Array) -> int:
    """Write p(n | w, h), in proportion to pi_n P_n(w), for each depth. Return the number of depths."""
    tree = state.tree
    steps, probability = walk(tree, words, position, words[position], state.closed_size)
    for depth in range(steps):
        posterior[depth] = order_prior(tree, depth, steps) * tree.path[depth].probability / probability
    return steps


@entry
def probabilities_at(
    tree: Tree, closed_size: int, words: Array, positions: Array, probabilities: Array
) -> None:
    """One tree's probability of the word at each of these positions."""
    for number, position in enumerate(positions):
        probabilities[number] = walk(tree, words, position, words[position], closed_size)[1]
