"""Predictions that know who is writing, and where.

    p(w | h, writer) = p(w | h) exp(b_1 t_w + b_2 u_w) / Z(h)

t_w is the log of how much likelier a guide, such as a topic model, finds w there than anywhere. u_w is the
same for the author's own learned messages. A product suits such experts better than a sum would: they know
nothing of grammar, and a word that they have no view on keeps its odds. Callers hold the model's lock.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypedDict, runtime_checkable

import numpy as np

from imm.dense.host_rows import prefixes_of
from imm.kernels.tree.layout import LEAD
from imm.queries.predictor import Reader
from imm.results import UNKNOWN
from streams import checks
from streams.base.ledger import Ledger
from streams.errors import BadValue
from streams.events import Post
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD
from streams.runtime.spans import ranges
from streams.text.tokenizers import Packed

if TYPE_CHECKING:
    import torch

_IMAGINED_USES = 0.5  # of each word
_TOKENS_TO_FIT = 5000
_NEWTON_STEPS = 3


@runtime_checkable
class Guide(Protocol):
    """A model of which words are used by whom and where. `athdp.ATHDP` is one."""

    @property
    def vocabulary(self) -> Sequence[Any]: ...

    def word_distribution(self, posts: Iterable[Post]) -> "torch.Tensor": ...

    def reading(self) -> AbstractContextManager[object]: ...


class Origin(TypedDict, total=False):
    """Who writes a message, and where."""

    author: str | None
    section: str | None
    thread: str | None


class Leaning(NamedTuple):
    """How much each kind of knowledge counts."""

    guide: float = 0.4
    author: float = 0.7


def origin_of(
    author: str | None = None, section: str | None = None, thread: str | None = None
) -> Post | None:
    """A post without text, or None if nothing is known."""
    section = "/".join(map(str, section)) if isinstance(section, list | tuple) else section
    names = checks.label("author", author), checks.label("section", section), checks.label("thread", thread)
    if names[0] is None and not names[1] and names[2] is None:
        return None
    return Post((), None, names[0], names[1] or "", names[2])  # type: ignore[arg-type]


class Guidance:
    def __init__(self, reader: Reader, ledger: Ledger, guide: Guide | None = None) -> None:
        self.reader, self._ledger, self.guide, self.leaning = reader, ledger, guide, Leaning()
        self._matched: tuple[object, object, Array] = (None, None, np.empty(0))
        self._counted: tuple[int, Array, Array] = (-1, np.empty(0), np.empty(0))

    def check(self, origin: Post) -> None:
        if self.guide is None and (origin.section or origin.thread is not None):
            raise BadValue("section and thread need a topic model: call join(topics) first")

    def tilt(self, origin: Post) -> Array:
        """The logarithm of each column's factor."""
        self.check(origin)
        return self._tilt(self._log_ratios(origin))

    def distribution(
        self, contexts: list[Packed], tilt: Array, device: Any = None, workers: int = 1
    ) -> "torch.Tensor":
        from imm.dense.distribution import distribution
        from streams.runtime.devices import torch_device

        rows = distribution(self.reader, contexts, torch_device(device), workers)
        rows *= rows.new_tensor(np.exp(tilt))
        return rows.div_(rows.sum(1, keepdim=True))

    def scores(self, packed: Packed, origin: Post | None) -> Array:
        """The log-probability of each token and of the end."""
        scores = self.reader.scores(self.reader.tokenizer.batch([packed]))
        if origin is None:
            return scores
        tilt = self.tilt(origin)
        means = self._means(packed, np.exp(tilt)[None])[:, 0]
        return np.asarray(scores + tilt[self._columns_of(packed)] - np.log(means))

    def fit(self, messages: Iterable[tuple[Packed, Post]]) -> None:
        """Maximise the likelihood of messages that neither model has learned, by Newton's method."""
        sample, tokens = [], 0
        for packed, origin in messages:
            sample.append((packed, origin, self._columns_of(packed)))
            if (tokens := tokens + len(sample[-1][-1])) > _TOKENS_TO_FIT:
                break
        for _ in range(_NEWTON_STEPS):
            gradient, curvature = np.subtract(Leaning(), self.leaning), np.eye(2)  # a unit normal prior
            for packed, origin, columns in sample:
                ratios = self._log_ratios(origin)
                terms = np.vstack([np.ones(ratios.shape[1]), ratios, *(ratios[:, None] * ratios)])
                moments = self._means(packed, terms * np.exp(self._tilt(ratios)))
                firsts, seconds = np.split(moments[:, 1:] / moments[:, :1], [2], axis=1)
                gradient += ratios[:, columns].sum(1) - firsts.sum(0)
                curvature += seconds.sum(0).reshape(2, 2) - firsts.T @ firsts
            step = np.clip(np.linalg.solve(curvature, gradient), -0.5, 0.5)
            self.leaning = Leaning(*np.clip(self.leaning + step, 0, 2).tolist())

    def _tilt(self, ratios: Array) -> Array:
        return np.asarray(np.clip(self.leaning.guide * ratios[0] + self.leaning.author * ratios[1], -30, 30))

    def _log_ratios(self, origin: Post) -> Array:
        columns, totals = self._counts()
        ratios = np.zeros((2, len(columns)))
        if self.guide is not None:
            with self.guide.reading():
                there, anywhere = self.guide.word_distribution([origin, Post(origin.text)]).cpu().numpy()
                theirs = self._guides_columns(self.guide.vocabulary)
            ratios[0] = np.append(np.log((there + 1e-30) / (anywhere + 1e-30)), 0)[theirs]
        if origin.author is not None and (ids := self._ledger.ids_of(origin.author)):
            own = self._uses(ids, columns)
            expected = totals * own.sum() / max(totals.sum(), 1)
            ratios[1] = np.log((own + _IMAGINED_USES) / (expected + _IMAGINED_USES))
        return ratios

    def _counts(self) -> tuple[Array, Array]:
        """Each column's word, and its uses by everyone."""
        if self._counted[0] != self.reader.memory.version:
            columns, state = self.reader.columns(), self.reader.memory.state
            if state.closed_size:
                uses = np.bincount(np.maximum(state.trees[0].words, 0), minlength=columns.max() + 1)[columns]
            else:
                uses = state.lexicon.words.cells["uses"][columns].astype(np.int64)
            uses[-2:] = len(self._ledger.entries), 0
            self._counted = self.reader.memory.version, columns, uses
        return self._counted[1:]

    def _uses(self, ids: Iterable[str], columns: Array) -> Array:
        spans = np.array([self._ledger.entries[id][:2] for id in ids], np.int64).reshape(-1, 2)
        words = self.reader.memory.state.trees[0].words[ranges(*spans.T)]
        return np.asarray(np.bincount(words, minlength=columns.max() + 1)[columns])

    def _guides_columns(self, theirs: Sequence[Any]) -> Array:
        """The tokenizers may differ: a token is matched as it is, in lower case, or not at all (-1)."""
        ours = self.reader.vocabulary()
        if self._matched[0] is not ours or self._matched[1] is not theirs:
            known = {token: column for column, token in enumerate(theirs) if token is not UNKNOWN}
            lowered = (token.lower() if isinstance(token, str) else token for token in ours)
            found = [known.get(token, known.get(low, -1)) for token, low in zip(ours, lowered, strict=True)]
            self._matched = ours, theirs, np.array(found)
        return self._matched[2]

    def _columns_of(self, packed: Packed) -> Array:
        """Of each token, and of END."""
        from imm.dense.device_cache import resident

        words, end = self.reader.words(packed)
        words[end] = END_WORD
        return resident(self.reader).column_of[words[LEAD:]]

    def _means(self, packed: Packed, values: Array) -> Array:
        """The mean of each row of values under p(. | h), before each token and the end."""
        from imm.dense.distribution import in_chunks
        from streams.runtime.devices import send, torch_device

        (words, end), device = self.reader.words(packed), torch_device(None)
        columns = send(values.T.astype(np.float32), device)
        chunks = in_chunks(self.reader, prefixes_of(words, LEAD, end), device)
        return np.concatenate([(rows @ columns).numpy() for _, rows in chunks], dtype=np.float64)
