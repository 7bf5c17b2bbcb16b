"""Who wrote which word. It is derived from the held messages when a query first asks, and then kept up."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from imm.kernels.tree.layout import CUT
from imm.learning.messages import Messages
from imm.settings import MOST_AUTHORS
from streams.kernels.arrays import Array, with_length, zeros
from streams.kernels.batch import END_WORD, FIRST_WORD
from streams.provenance.ledger import Ledger
from streams.runtime.spans import ranges

Value = TypeVar("Value")
_IMAGINED_USES = 0.5  # of each word
_LATEST, _LATEST_MESSAGES = 1 << 14, 1 << 10  # the tokens of an author or a thread that are kept at hand
_MOST_KEPT, _MOST_REMEMBERED = 256, 32  # authors and threads; results


class Bag(NamedTuple):
    """Distinct words in rising order, and how often each comes."""

    words: Array
    counts: Array

    @classmethod
    def of(cls, text: Array) -> "Bag":
        words, counts = np.unique(text[text >= END_WORD], return_counts=True)
        return cls(words, counts.astype(np.int32))

    def plus(self, other: "Bag", sign: int) -> "Bag":
        at = np.searchsorted(self.words, other.words)
        is_new = np.append(self.words, 0)[at] != other.words
        counts = self.counts.copy()
        counts[at[~is_new]] += sign * other.counts[~is_new]
        words = np.insert(self.words, at[is_new], other.words[is_new])
        counts = np.insert(counts, at[is_new], other.counts[is_new])
        return Bag(words[counts > 0], counts[counts > 0])


class Writings(NamedTuple):
    """Of one author or one thread."""

    text: Array  # the latest messages, each behind a marker
    latest: Bag  # of that text
    whole: Bag  # of all the messages


_EMPTY = Bag.of(zeros(0, np.int32))
NO_WRITINGS = Writings(zeros(0, np.int32), _EMPTY, _EMPTY)


def _keep_latest(cache: dict[Any, Any], most: int) -> None:
    if len(cache) > most:
        del cache[next(iter(cache))]


class Authorship:
    """Watches the ledger. A message is counted by the first query after it came, and taken out as it goes.

    Callers hold the model's lock.
    """

    def __init__(self, messages: Messages) -> None:
        self.messages = messages
        self._ledger: Ledger | None = None  # the one that is watched
        self.reset()

    def come(self, ids: Iterable[str]) -> None:
        self._uncounted.update(ids)

    def go(self, id: str) -> None:
        self._remembered.clear()
        if id in self._uncounted:
            self._uncounted.remove(id)
            return
        try:
            self._count([id], -1)
        except MemoryError:  # forgetting must work even so, and the next query counts anew
            self.reset()

    def reset(self) -> None:
        """Drop all that has been derived."""
        if self._ledger:
            self._ledger.watcher = None
        self._ledger, self._uncounted = None, set[str]()
        self._bags: dict[str | None, Bag] = {}
        self._writers = zeros(0, np.int32)
        self._remembered: dict[Hashable, Any] = {}
        self._kept: dict[tuple[str | None, str | None], Writings] = {}

    def writers(self) -> Array:
        """For each word number, how many authors have written it. Unsigned text counts as all."""
        self._catch_up()
        return self._writers[: self.messages.memory.word_limit()]

    def remembered(self, key: Hashable, work_out: Callable[[], Value]) -> Value:
        """A result that is kept until the model changes, as the next key press will need it again."""
        memory = self.messages.memory
        if (key := (key, memory.version, memory.word_limit())) not in self._remembered:
            value = work_out()
            self._remembered[key] = value
            _keep_latest(self._remembered, _MOST_REMEMBERED)
        return self._remembered[key]  # type: ignore[no-any-return]

    def lifts(self, writings: Writings) -> Array:
        """For each word number: its uses in these writings, over those that their size would explain."""
        memory, ledger = self.messages.memory, self.messages.ledger
        own, uses = np.zeros((2, memory.word_limit()), np.float32)
        own[writings.whole.words] = writings.whole.counts
        known = memory.indexed().uses if memory.closed_size else memory.lexicon.words.cells["uses"]
        uses[: len(known)], uses[:FIRST_WORD] = known, (0, len(ledger.entries))
        share = int(writings.whole.counts.sum()) / max(ledger.tokens, 1)
        return np.asarray((own + _IMAGINED_USES) / (share * uses + _IMAGINED_USES))

    def writings(self, author: str | None = None, thread: str | None = None) -> Writings:
        """Of the author, or else of the thread."""
        ledger = self.messages.ledger
        if (thread is None or not ledger.threads) and (author is None or not ledger.author_count()):
            return NO_WRITINGS
        self._catch_up()
        if (writings := self._kept.pop((author, thread), None)) is None:
            ids = ledger.ids_in(str(thread)) if author is None else ledger.ids_of(author)
            if not ids:
                return NO_WRITINGS
            text = self._text(ids if author is None else ids[-_LATEST_MESSAGES:])
            whole = Bag.of(text) if author is None else self._bags.get(author, _EMPTY)
            text = text[-_LATEST:].copy()
            text[0] = text[0] if text[0] < 0 else CUT
            writings = Writings(text, Bag.of(text), whole)
        self._kept[author, thread] = writings
        _keep_latest(self._kept, _MOST_KEPT)
        return writings

    def _text(self, ids: list[str]) -> Array:
        entries = self.messages.ledger.entries
        places, sizes = np.array([entries[id][:2] for id in ids], np.int64).T
        return np.asarray(self.messages.memory.history[ranges(places - 1, sizes + 1)])

    def _catch_up(self) -> None:
        ledger = self.messages.ledger
        if self._ledger is not ledger:
            self.reset()
            self._ledger, ledger.watcher, self._uncounted = ledger, self, set(ledger.entries)
        self._writers = with_length(self._writers, self.messages.memory.word_limit())
        if self._uncounted:
            try:
                self._count(self._uncounted, 1)
                self._uncounted = set()
            except BaseException:  # half a count is of no use
                self.reset()
                raise

    def _count(self, ids: Iterable[str], sign: int) -> None:
        ledger, by_author = self.messages.ledger, defaultdict(list)
        for id in ids:
            by_author[ledger.entries[id].author].append(id)
            self._kept.pop((None, ledger.threads.get(id)), None)
        for author, own in by_author.items():
            change, old = Bag.of(self._text(own)), self._bags.pop(author, _EMPTY)
            new = old.plus(change, sign) if len(old.words) else change
            self._writers[old.words] -= MOST_AUTHORS if author is None else 1
            self._writers[new.words] += MOST_AUTHORS if author is None else 1
            self._kept.pop((author, None), None)
            if len(new.words):
                self._bags[author] = new
