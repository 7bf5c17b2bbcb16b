"""A position in a text, which its caller owns and moves one token at a time."""

from contextlib import AbstractContextManager
from typing import Any

from imm.queries.context import Context
from imm.results import END, Prediction, Token
from streams import checks
from streams.kernels.batch import Batch
from streams.text.tokenizers import Tokenizer


def batch_of_token(tokenizer: Tokenizer, token: Any) -> Batch:
    """One token as a message of its own, or END as an empty one."""
    is_byte = isinstance(token, bytes) and len(token) == 1
    return tokenizer.batch([tokenizer.pack([] if token is END else token if is_byte else [token], "token")])


class Cursor:
    """Made by `InfiniteMarkovModel.cursor`. It never changes the model, and stays valid as that learns."""

    def __init__(self, context: Context, lock: AbstractContextManager[object]) -> None:
        self._context, self._lock = context, lock

    def push(self, token: Token) -> float:
        """Step over a token, and return its log-probability. After END, a new message begins."""
        reader = self._context.reader
        batch = batch_of_token(reader.tokenizer, token)
        with self._lock:
            log_probability = reader.score_word(reader.memory.state, *self._context.place(), batch)
        if token is END:
            self._context = Context(reader, [])
        else:
            self._context.tokens += token if isinstance(token, bytes) else [token]
        return log_probability

    def predict(self, k: int = 10) -> list[Prediction]:
        """The `k` likeliest next tokens."""
        k = checks.integer("k", k)
        with self._lock:
            return self._context.reader.predict(*self._context.place(), k)

    def copy(self) -> "Cursor":
        """An independent cursor at the same position."""
        return Cursor(self._context.copy(), self._lock)

    __copy__ = copy
