"""Predictions that people can read, from a model whose tokens are bytes or word pieces."""

import heapq
from collections.abc import Iterator
from itertools import count

from imm.queries.cursor import Cursor
from imm.queries.drafting import INCOMPLETE
from imm.results import END, Prediction, Token
from imm.server.token_text import TokenText, is_unfinished

_MOST_EXPANSIONS = 32
_SPARE = 8  # tokens beyond k, in place of those that lead to no character


def readable_predictions(token_text: TokenText, cursor: Cursor, k: int) -> Iterator[Prediction]:
    """The likeliest tokens as text, best first. The tokens of one character make one prediction."""
    frontier: list[tuple[float, int, list[Token]]] = []
    ties, width = count(), k + _SPARE

    def expand(tokens: list[Token], minus_probability: float) -> None:
        ahead = cursor.copy()
        for token in tokens:
            ahead.push(token)
        for token, probability in ahead.predict(width):
            if not (tokens and token is END):
                heapq.heappush(frontier, (minus_probability * probability, next(ties), [*tokens, token]))

    expand([], -1.0)
    expansions = 0
    while frontier and k:
        minus_probability, _, tokens = heapq.heappop(frontier)
        text = "" if tokens == [END] else token_text.text(tokens)
        if INCOMPLETE not in text:
            k -= 1
            yield Prediction(END if tokens == [END] else text, -minus_probability)
        elif is_unfinished(text, tokens) and expansions < _MOST_EXPANSIONS:
            expansions += 1
            expand(tokens, minus_probability)
