"""Who wrote which word. It is derived from the held messages when a query first asks, and then kept up."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar, cast
from weakref import proxy

import numpy as np

from imm.kernels.tree.layout import CUT
from imm.learning.messages import Messages
from streams.kernels.arrays import Array, with_length, zeros
from streams.kernels.batch import END_WORD, FIRST_WORD
from streams.provenance.ledger import Ledger
from streams.runtime.spans import ranges

Value = TypeVar("Value")
_IMAGINED_USES = 0.5  # of each word
_LATEST, _LATEST_MESSAGES = 1 << 14, 1 << 10  # the tokens of an author or a thread that are kept at hand
_MOST_KEPT, _MOST_REMEMBERED = 256, 96  # authors and threads; results


class Bag(NamedTuple):
    """Distinct words in rising order, and how often each comes."""

    words: Array
    counts: Array

    @classmethod
    def of(cls, text: Array) -> "Bag":
        words, counts = np.unique(text[text >= END_WORD], return_counts=True)
        return cls(words, counts.astype(np.int32))

    def plus(self, other: "Bag", sign: int) -> tuple["Bag", Array]:
        """The sum or the difference, and the words that have come or gone with it."""
        at = np.searchsorted(self.words, other.words)
        is_new = self.words.take(at, mode="clip") != other.words
        counts = self.counts.copy()
        counts[at[~is_new]] += sign * other.counts[~is_new]
        if sign < 0:
            gone = at[counts[at] == 0]
            return Bag(np.delete(self.words, gone), np.delete(counts, gone)), self.words[gone]
        at, new = at[is_new], other.words[is_new]
        return Bag(np.insert(self.words, at, new), np.insert(counts, at, other.counts[is_new])), new


class Writings(NamedTuple):
    """Of one author or one thread."""

    text: Array  # the latest messages, each behind a marker
    latest: Bag  # of that text
    whole: Bag  # of all the messages


_EMPTY = Bag.of(zeros(0, np.int32))
NO_WRITINGS = Writings(zeros(0, np.int32), _EMPTY, _EMPTY)


def _keep(cache: dict[Any, Any], key: Hashable, value: object, most: int) -> None:
    """Enter a new key, and drop the one that was used least recently if there are too many."""
    cache[key] = value
    if len(cache) > most:
        del cache[next(iter(cache))]


class Authorship:
    """Watches the ledger. A message is counted by the first query after it came, and taken out as it goes.

    Callers hold the model's lock.
    """

    def __init__(self, messages: Messages) -> None:
        self.messages: Messages = proxy(messages)  # their ledger will refer to this, and must not keep them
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
        self._bags: dict[str, Bag] = {}
        self._writers, self._unsigned = zeros(0, np.int32), zeros(0, np.int32)  # authors and uses, by word
        self._version = -1, 0
        self._remembered: dict[Hashable, Any] = {}
        self._kept: dict[tuple[str | None, str | None], Writings] = {}

    def are_shared(self, least: int) -> Array:
        """For each word number: whether so many authors have written it, or it is in an unsigned message."""
        self._catch_up()
        limit = self.messages.memory.word_limit()
        return np.asarray((self._writers[:limit] >= least) | (self._unsigned[:limit] > 0))

    def remembered(self, key: Hashable, work_out: Callable[[], Value]) -> Value:
        """A result that is kept until the model changes, as the next key press will need it again."""
        memory = self.messages.memory
        if self._version != (version := (memory.version, memory.word_limit())):
            self._version, self._remembered = version, {}
        if (value := self._remembered.pop(key, None)) is None:
            value = work_out()
        _keep(self._remembered, key, value, _MOST_REMEMBERED)
        return cast(Value, value)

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
        _keep(self._kept, (author, thread), writings, _MOST_KEPT)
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
        limit = self.messages.memory.word_limit()
        self._writers, self._unsigned = with_length(self._writers, limit), with_length(self._unsigned, limit)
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
            change = Bag.of(self._text(own))
            if author is None:
                self._unsigned[change.words] += sign * change.counts
                continue
            old = self._bags.pop(author, None)
            new, changed = old.plus(change, sign) if old else (change, change.words)
            self._writers[changed] += sign
            self._kept.pop((author, None), None)
            if len(new.words):
                self._bags[author] = new
