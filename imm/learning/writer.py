"""Learning one message token by token, as it is typed or spoken."""

from contextlib import AbstractContextManager
from typing import Self

from imm.learning.batches import Label
from imm.learning.messages import History
from imm.queries.cursor import batch_of_token
from imm.results import END, Token
from streams.errors import BadValue
from streams.text.tokenizers import Tokenizer


class Writer:
    """Made by `InfiniteMarkovModel.writer`. Other messages may be learned while it is open.

    If its message is forgotten meanwhile, the next token begins it anew.
    """

    def __init__(
        self, history: History, tokenizer: Tokenizer, lock: AbstractContextManager[object], label: Label
    ) -> None:
        self._history, self._tokenizer, self._lock, self._author = history, tokenizer, lock, label.author
        self._closed = False
        with lock:
            self.id = history.open(label)

    def push(self, token: Token) -> float:
        """Learn a token. Return the log-probability that it had just before, its spelling included."""
        if self._closed:
            raise BadValue("the writer is closed")
        batch = batch_of_token(self._tokenizer, token)
        with self._lock:
            if self.id not in self._history.open_rooms:
                if self.id in self._history.ledger.entries:
                    raise BadValue(f"id {self.id!r} now belongs to another message")
                self._history.open(Label(self.id, self._author))
            log_probability = self._history.extend(self.id, batch)
        self._closed = token is END
        return log_probability

    def close(self) -> str:
        """Learn the end of the message, and return its id."""
        with self._lock:
            if not self._closed and self.id in self._history.open_rooms:
                self.push(END)
        self._closed = True
        return self.id

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
