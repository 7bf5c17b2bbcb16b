"""Loops: where a message has said the same twice in a row, and goes on saying it."""

from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.kernels.index import combine
from streams.kernels.jit.decorators import entry

SLOTS = 1 << 10


@entry
def cap_loops(words: Array, least: int, cap: float, latest: Array, scores: Array) -> None:
    """Lower to `cap` the score of each token in a loop that has repeated a whole turn and `least` tokens.

    `words` are those of messages and their ends. The period is the distance to the latest same pair of words.
    `latest` is scratch: SLOTS zeros.
    """
    first = period = repeated = 0
    for at in range(len(words)):
        word = words[at]
        slot = combine(words[at - 1] if at else END_WORD, word) & SLOTS - 1
        if word == END_WORD:
            first, period = at + 1, 0
        elif period and word != UNKNOWN_WORD and word == words[at - period]:
            repeated += 1
            if repeated >= max(period, least):
                scores[at] = min(scores[at], cap)
        elif (word == words[latest[slot]]) & (latest[slot] > first):
            period, repeated = at - latest[slot], 2
        else:
            period = 0
        latest[slot] = at
