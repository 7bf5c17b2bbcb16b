"""Scores by the tree alone, for many messages at a time."""

import math
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from imm.kernels.query.score import lay_out_messages, score_by_tree
from imm.kernels.query.walks import new_walks
from imm.kernels.state import State
from imm.kernels.tree.layout import BLOCK, LEAD
from imm.results import Score
from streams.kernels.arrays import Array
from streams.kernels.batch import Batch
from streams.kernels.jit.decorators import direct

# A new word is taken for one of so many. Its spelling would make the cost grow with its length, and the size
# of the vocabulary would make a small model lenient.
_UNKNOWN_WORDS = 1_000_000
_new_tuple: Any = tuple.__new__  # makes a `Score` in half the time of its own constructor
_lay_out_messages, _score_by_tree = direct(lay_out_messages), direct(score_by_tree)


class TokenScores(NamedTuple):
    """For each token of some messages, and each end."""

    log_probabilities: Array  # for a new word, that of there being one
    spellings: Array  # the log-probability of a new word's spelling, and else 0
    known: Array


def tree_scores(state: State, batch: Batch) -> TokenScores:
    messages = len(batch.bounds) - 1
    count = len(batch.tokens) + messages
    words, scores, spellings = np.empty(count + LEAD * messages, np.int32), np.empty(count), np.empty(count)
    _lay_out_messages(state._replace(mixer=None), batch, words, spellings)
    positions, known = np.flatnonzero(words >= 0), np.empty(count, np.bool_)
    _score_by_tree(state.tree, state.closed_size, new_walks(BLOCK), words, positions, scores, known)
    return TokenScores(np.log(scores, scores), spellings, known)


def message_scores(state: State, batch: Batch, end: bool) -> list[Score]:
    scores, _, known = tree_scores(state, batch)
    edges = batch.bounds + np.arange(len(batch.bounds))
    firsts, ends = edges[:-1], edges[1:] - 1
    known[ends] = True
    if not end:
        scores[ends] = 0
    unknown, tokens = np.add.reduceat(~known, firsts, dtype=np.int64), ends - firsts + end
    totals = np.add.reduceat(scores, firsts)
    if not state.closed_size:
        totals -= unknown * math.log(_UNKNOWN_WORDS)
    columns = totals, tokens, unknown, np.exp(-totals / np.maximum(tokens, 1))
    return list(map(_new_tuple, repeat(Score), zip(*(each.tolist() for each in columns), strict=True)))
