"""A position in a text, which its caller owns and moves one token at a time."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from imm.kernels.experts.recent_text import REACH
from imm.kernels.tree.layout import LEAD, LONGEST_ORDER
from imm.learning.batches import batch_of_token
from imm.queries.predictor import LocalPredictor, Predictor
from imm.queries.suggestions.offers import Offers
from imm.results import END, Prediction, Token
from streams import checks
from streams.kernels.arrays import Array
from streams.kernels.batch import UNKNOWN_WORD
from streams.text.vocabulary import warn_of_untokenized

_HORIZON = REACH + LONGEST_ORDER  # no earlier token matters


class Context:
    """The beginning of a message that grows token by token, while the model may change.

    Word numbers come and go with the vocabulary, so it owns the tokens, and keeps their numbers as a cache.
    """

    def __init__(self, tokens: list[Any]) -> None:
        self.tokens, self._words, self._version = tokens[-_HORIZON:], np.empty(0, np.int32), -1

    def words(self, predictor: Predictor, room: int = 1) -> tuple[Array, int]:
        """Like `Predictor.words`. Write the numbers of any further tokens there before adding the tokens."""
        if len(self.tokens) > 2 * _HORIZON:
            self.tokens, self._version = self.tokens[-_HORIZON:], -1
        position = LEAD + len(self.tokens)
        if self._version != predictor.memory.version or position + room > len(self._words):
            self._words, _ = predictor.words(predictor.tokenizer.pack(self.tokens), room + position + 64)
            self._version = predictor.memory.version
        return self._words, position

    def copy(self) -> "Context":
        twin = Context([])
        twin.tokens, twin._words, twin._version = self.tokens.copy(), self._words.copy(), self._version
        return twin


class Cursor:
    """Made by `InfiniteMarkovModel.cursor`. It never changes the model, and stays valid as that learns.

    >>> from imm import InfiniteMarkovModel
    >>> lm = InfiniteMarkovModel()
    >>> lm.learn_many(["the tea is hot"] * 5)
    >>> cursor = lm.cursor("the")
    >>> log_probability = cursor.push("tea")
    >>> cursor.predict(1)[0].token
    'is'
    """

    def __init__(
        self,
        predictor: LocalPredictor,
        offers: Callable[[], Offers],
        context: Context,
        lock: AbstractContextManager[object],
    ) -> None:
        self._predictor, self._offers, self._context, self._lock = predictor, offers, context, lock

    def push(self, token: Token) -> float:
        """Step over a token, and return its log-probability. After END, a new message begins."""
        predictor = self._predictor
        batch = batch_of_token(predictor.tokenizer, token)
        with self._lock:
            words, position = self._context.words(predictor)
            score = predictor.step(words, position, batch)
            if words[position] == UNKNOWN_WORD:
                warn_of_untokenized(predictor.tokenizer, predictor.memory.lexicon, [str(token)], "token")
        if token is END:
            self._context = Context([])
        else:
            self._context.tokens += token if isinstance(token, bytes) else [token]
        return score

    def predict(self, k: int = 10) -> list[Prediction]:
        """The `k` likeliest next tokens."""
        k = checks.integer("k", k)
        with self._lock:
            return self._offers().predict(
                *self._context.words(self._predictor), k, lambda: self._context.tokens
            )

    def copy(self) -> "Cursor":
        """An independent cursor at the same position."""
        return Cursor(self._predictor, self._offers, self._context.copy(), self._lock)

    __copy__ = copy
