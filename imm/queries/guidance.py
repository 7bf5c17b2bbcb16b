"""Exponential tilting of the predictions, by who is writing and where. `imm.dense.predictor` applies it.

    p(w | h, writer) = p(w | h) exp(b_1 t_w + b_2 u_w) / Z(h)

t_w is the log of how much likelier a guide, such as a topic model, finds w there than anywhere. u_w is the
same for the author's own learned messages. A product suits such experts better than a sum would: they know
nothing of grammar, and a word that they have no view on keeps its odds. Callers hold the model's lock.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from imm.queries.suggestions.authorship import Authorship
from imm.results import UNKNOWN
from streams import checks
from streams.errors import BadValue
from streams.events import Post
from streams.kernels.arrays import Array

if TYPE_CHECKING:
    import torch


@runtime_checkable
class Guide(Protocol):
    """A model of which words are used by whom and where. `athdp.ATHDP` is one."""

    @property
    def vocabulary(self) -> Sequence[Any]: ...

    def word_distribution(self, posts: Iterable[Post]) -> "torch.Tensor": ...

    def reading(self) -> AbstractContextManager[object]: ...


class Leaning(NamedTuple):
    """How much each kind of knowledge counts."""

    guide: float = 0.4
    author: float = 0.7


def origin_of(author: Any = None, section: Any = None, thread: Any = None, **_: object) -> Post | None:
    """Who writes and where, as a post without text, or None if nothing is known."""
    if author is section is thread is None:
        return None
    author, section = checks.label("author", author), "/".join(checks.section_path("section", section))
    thread = checks.label("thread", thread)
    if author is None and not section and thread is None:
        return None
    return Post((), None, author, section, thread)  # type: ignore[arg-type]


class Guidance:
    """Owns a model's link to its guide and the `leaning` (b_1, b_2). It follows both models as they learn."""

    def __init__(self, authorship: Authorship, guide: Guide | None = None) -> None:
        self._authorship, self._memory = authorship, authorship.messages.memory
        self.guide, self.leaning = guide, Leaning()
        self._matched: tuple[object, object, Array] = (None, None, np.empty(0))

    def check(self, origin: Post) -> None:
        if self.guide is None and origin.section:
            raise BadValue("section needs a topic model: call join(topics) first")

    def tilt(self, ratios: Array) -> Array:
        """The logarithm of each column's factor, b_1 t_w + b_2 u_w, given the `log_ratios`."""
        return np.asarray(np.clip(self.leaning.guide * ratios[0] + self.leaning.author * ratios[1], -30, 30))

    def log_ratios(self, origin: Post) -> Array:
        """The rows t and u, with a column for each of the vocabulary."""
        assert self.guide is not None
        with self.guide.reading():
            there, anywhere = self.guide.word_distribution([origin, Post(origin.text)]).cpu().numpy()
            theirs = self._guides_columns(self.guide.vocabulary)
        guided = np.append(np.log((there + 1e-30) / (anywhere + 1e-30)), 0)[theirs]
        lifts = self._authorship.lifts(self._authorship.writings(origin.author))
        return np.array([guided, np.log(lifts[self._memory.columns()])])

    def _guides_columns(self, theirs: Sequence[Any]) -> Array:
        """The tokenizers may differ: a token is matched as it is, in lower case, or not at all (-1)."""
        ours = self._memory.vocabulary()
        if self._matched[0] is not ours or self._matched[1] is not theirs:
            known = {token: column for column, token in enumerate(theirs) if token is not UNKNOWN}
            lowered = (token.lower() if isinstance(token, str) else token for token in ours)
            found = [known.get(token, known.get(low, -1)) for token, low in zip(ours, lowered, strict=True)]
            self._matched = ours, theirs, np.array(found)
        return self._matched[2]
