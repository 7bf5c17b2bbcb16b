"""Learning one message token by token, as it is typed or spoken."""

from contextlib import AbstractContextManager
from typing import Self

from imm.learning.batches import batch_of_token
from imm.learning.messages import Messages, OpenMessage
from imm.results import END, Token
from streams.errors import BadValue
from streams.provenance.ledger import Ledger
from streams.text import words
from streams.text.tokenizers import Tokenizer

_REMEMBERED = 1000  # characters, in which an open quote is looked for


class Writer:
    """Made by `InfiniteMarkovModel.writer`. Other messages may be learned while it is open.

    It writes only to the message that it began. If that is forgotten meanwhile, the next token begins it
    anew, unless another message has taken its id.

    >>> from imm import InfiniteMarkovModel
    >>> lm = InfiniteMarkovModel()
    >>> with lm.writer(id="talk") as writer:
    ...     scores = [writer.push(word) for word in ["good", "morning"]]
    >>> lm.ids(), lm.stats().tokens
    (['talk'], 3)
    """

    def __init__(
        self,
        messages: Messages,
        tokenizer: Tokenizer,
        lock: AbstractContextManager[object],
        id: str | None,
        author: str | None,
    ) -> None:
        """The caller holds the `lock`."""
        if id in messages.open_messages:
            raise BadValue(f"id {id!r} has an open writer: close that, or forget its message")
        self._messages, self._tokenizer, self._lock = messages, tokenizer, lock
        self._given_id, self._author, self._closed = id, author, False
        self._text = ""  # the end of what has been written
        self._begin(id)

    def push(self, token: Token) -> float:
        """Learn a token. Return the log-probability that it had just before, its spelling included."""
        if self._closed:
            raise BadValue("the writer is closed")
        batch, messages = batch_of_token(self._tokenizer, token), self._messages
        with self._lock:
            if messages.open_messages.get(self.id) is not self._message:
                if self.id not in messages.ledger.entries:
                    self._begin(self.id)
                elif self._given_id is None and self._ledger is not messages.ledger:
                    self._begin(None)  # the model has taken on another, which had made up the same id
                else:
                    raise BadValue(f"id {self.id!r} now belongs to another message")
            piece = self._spaced(token)
            gap = piece.removesuffix(str(token)).encode() if self._tokenizer.keeps_gaps else None
            log_probability = messages.extend(self.id, batch, gap=gap)
            self._text = (self._text + piece)[-_REMEMBERED:]
        self._closed = token is END
        return log_probability

    def close(self) -> str:
        """Learn the end of the message, and return its id."""
        with self._lock:
            if self._messages.open_messages.get(self.id) is self._message:
                self.push(END)
        self._closed = True
        return self.id

    def _spaced(self, token: Token) -> str:
        """The token behind its usual gap, if the model keeps gaps."""
        return (
            words.join(self._text, [token]) if self._tokenizer.keeps_gaps and isinstance(token, str) else ""
        )

    def _begin(self, id: str | None) -> None:
        self.id: str = self._messages.open(id, self._author)
        self._text = ""
        self._message: OpenMessage = self._messages.open_messages[self.id]
        self._ledger: Ledger = self._messages.ledger

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
