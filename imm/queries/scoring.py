"""Scores by the tree alone, for many tokens at a time."""

import math
from itertools import repeat
from typing import Any

import numpy as np

from imm.kernels.query.loops import SLOTS, cap_loops
from imm.kernels.query.score import lay_out_messages, score_by_tree
from imm.kernels.query.walks import new_walks
from imm.kernels.state import State
from imm.kernels.tree.layout import BLOCK, LEAD
from imm.results import Score
from streams.kernels.arrays import Array
from streams.kernels.batch import UNKNOWN_WORD, Batch
from streams.kernels.jit.decorators import direct
from streams.kernels.lexicon import word_count
from streams.text.tokenizers import Tokenizer

_FEWEST_CHOICES = 2048  # or a tiny model would rate any text as likely
_SMALL_ALPHABET = 512
_LOOP_OF_WORDS, _LOOP_OF_LETTERS = 3, 24  # the repeated tokens that make one
_new_tuple: Any = tuple.__new__  # makes a `Score` in half the time of its own constructor
_lay_out_messages, _score_by_tree = direct(lay_out_messages), direct(score_by_tree)
_cap_loops = direct(cap_loops)


def tree_scores(state: State, batch: Batch) -> tuple[Array, Array, Array]:
    """For each token and each end: its log-probability, that of its spelling if it is a new word, and its
    word number, which is UNKNOWN_WORD if the model has not seen it."""
    messages = len(batch.bounds) - 1
    count = len(batch.tokens) + messages
    words, scores, spellings = np.empty(count + LEAD * messages, np.int32), np.empty(count), np.empty(count)
    _lay_out_messages(state._replace(mixer=None), batch, words, spellings)
    positions, seen = np.flatnonzero(words >= 0), np.empty(count, np.int32)
    _score_by_tree(state.tree, state.closed_size, new_walks(BLOCK), words, positions, scores, seen)
    return np.log(scores, scores), spellings, seen


def message_scores(state: State, tokenizer: Tokenizer, batch: Batch, end: bool) -> list[Score]:
    """Scores for comparing messages, in which no token can weigh much more than a rare word does.

    Under the root lies an even choice, as with a closed vocabulary, so an unknown word is a little less
    likely than any known one. The choice is among a quarter as many as there are words, which lets rare
    names count for less, and the order of words for more. A token in a loop is no likelier than that choice.
    """
    choices = state.closed_size or max(word_count(state.lexicon) // 4, _FEWEST_CHOICES)
    scores, _, words = tree_scores(state._replace(closed_size=choices), batch)
    are_letters = tokenizer.name == "chars" or choices <= _SMALL_ALPHABET
    least = _LOOP_OF_LETTERS if are_letters else _LOOP_OF_WORDS
    _cap_loops(words, least, -math.log(choices), np.zeros(SLOTS, np.int32), scores)

    edges = batch.bounds + np.arange(len(batch.bounds))
    firsts, ends = edges[:-1], edges[1:] - 1
    if not end:
        scores[ends] = 0
    totals, tokens = np.add.reduceat(scores, firsts), ends - firsts + end
    unknown = np.add.reduceat(words == UNKNOWN_WORD, firsts, dtype=np.int64)
    columns = totals, tokens, unknown, np.exp(-totals / np.maximum(tokens, 1))
    return list(map(_new_tuple, repeat(Score), zip(*(each.tolist() for each in columns), strict=True)))
