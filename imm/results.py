"""What queries return."""

from enum import Enum
from typing import NamedTuple, TypeAlias


class Marker(Enum):
    """Tokens that no text can spell."""

    END = "END"  # of a message
    UNKNOWN = "UNKNOWN"  # any word that the model has not seen

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


END, UNKNOWN = Marker.END, Marker.UNKNOWN
Token: TypeAlias = str | int | Marker


class Prediction(NamedTuple):
    token: Token
    probability: float


class Completion(NamedTuple):
    """`typed[:start] + text` is the completed text. `probability` is of its first word."""

    text: str
    start: int
    probability: float


class Explanation(NamedTuple):
    """One token of a message.

    `orders[n - 1]` is the posterior probability that it was drawn at Markov order n, that is from the n - 1
    tokens before it. The last entry is for the longest context that the model knows, and all longer ones.
    """

    token: Token
    probability: float
    log_prob: float
    orders: tuple[float, ...]

    @property
    def order(self) -> int:
        """The likeliest Markov order."""
        return 1 + self.orders.index(max(self.orders))


class Phrase(NamedTuple):
    """A context and a word. `probability` is that of the word coming next, at exactly this order."""

    tokens: tuple[Token, ...]
    text: str
    probability: float


class Match(NamedTuple):
    """One occurrence of a phrase, at `lm.text(id)[start:end]`."""

    id: str
    author: str | None
    start: int
    end: int


class Copy(NamedTuple):
    """`text[start:end]` occurs in the message `id`."""

    start: int
    end: int
    id: str


class Score(NamedTuple):
    """Of one message, for comparing it with others."""

    log_prob: float  # natural
    tokens: int  # that were scored, the end included if it was
    unknown: int  # those that the model has not seen
    perplexity: float  # exp(-log_prob / tokens), or 1 without tokens


class Stats(NamedTuple):
    messages: int
    tokens: int  # the end of a message counts as one
    nodes: int  # contexts in the suffix tree
    bytes: int  # memory held, spare room and the learned text included
    words: int  # in the vocabulary
