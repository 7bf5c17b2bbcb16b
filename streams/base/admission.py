"""What learning a message means, for every model.

- A message without an id gets one that neither the model nor the rest of its list uses.
- One that is held already, with the same author and tokens, is a replay: it changes nothing, and keeps its
  age. Any other message with a held id is an edit: the old one goes, and the new one is the newest.
- Of several messages with one id in a list, the last one stays.
- A window keeps the newest messages that fit in it.
- A call that fails is rolled back.

`StreamModel._learn` takes the lock and leads an `Admission` through a list, a portion at a time.
"""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeAlias, TypeVar

from streams.provenance.ledger import Entry, Ledger
from streams.runtime.interrupts import Uninterrupted

Body = TypeVar("Body")  # what a model needs of a checked message
Copy = TypeVar("Copy")  # what it needs to put a held message back
Item: TypeAlias = tuple[Body, str | None, str | None]  # with its id and author; plain, as there are millions


class Call:
    """One list that is being learned: how it is to be done, and all that is needed to roll it back.

    Other threads may change the model between two portions. What they learn or forget is left as it is.
    """

    ids_made = tokens = 0  # the ledger's count before the call; the tokens that were scored
    log_probability = 0.0  # of those tokens
    forgotten: frozenset[str] = frozenset()  # by other threads, since the call began

    def __init__(self, items: list[Item[Any]], workers: int, scored: bool) -> None:
        self.workers, self.scored, self.given = workers, scored, {id for _, id, _ in items}
        self.ids: list[str] = []  # of the messages so far
        self.displaced: dict[str, tuple[Entry, Any]] = {}  # messages from before, each with its copy
        self.turns: list[int] = []  # `Ledger.changes` before and after each portion

    def has_added(self, entry: Entry) -> bool:
        return bisect(self.turns, entry.arrival) % 2 == 1

    def forget_author(self, author: str) -> None:
        """Never restore this author's messages. The ledger cannot name those that the call has displaced."""
        self.forgotten |= {id for id, (entry, _) in self.displaced.items() if entry.author == author}


class Admission(ABC, Generic[Body]):
    """The only one to change a model's ledger and its counts, which it keeps in step.

    Callers hold the model's lock, except for `batches` and `portions`.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def batches(self, items: Iterator[Item[Body]], workers: int) -> Iterator[list[Item[Body]]]:
        """Cut an iterator, which may have no end, into lists that are each learned whole or not at all."""
        return self.portions(items, workers)

    @abstractmethod
    def portions(self, items: Iterable[Item[Body]], workers: int) -> Iterator[list[Item[Body]]]:
        """Cut a list into what is learned in one hold of the lock."""

    def learn(self, portion: list[Item[Body]], call: Call) -> None:
        ledger = self.ledger
        if not call.turns:
            call.ids_made = ledger.ids_made
        call.turns.append(ledger.changes)
        try:
            call.ids += (ids := ledger.filled([id for _, id, _ in portion], call.given))
            call.log_probability += self._learn(portion, ids, call) or 0.0
        finally:
            call.turns.append(ledger.changes)

    def roll_back(self, call: Call, error: Exception) -> None:
        """Undo a call that has raised `error`. If that fails too, `error` gets a note that says so."""
        if not call.turns:
            return
        was_alone = [*call.turns[2::2], self.ledger.changes] == call.turns[1::2]
        try:
            with Uninterrupted():
                self._undo(call, error)
        except Exception as second:
            lost = sum(id not in self.ledger.entries for id in call.displaced)
            error.add_note(
                f"Restoring the model failed too ({second!r}). It lacks {lost:,} of the messages that the "
                "call replaced or pushed out, and the others may be out of order."
            )
        else:
            if was_alone:
                self.ledger.ids_made = call.ids_made

    @abstractmethod
    def forget(self, ids: Iterable[str]) -> None:
        """Unlearn messages that the ledger holds, and take them out of it."""

    @abstractmethod
    def _learn(self, portion: list[Item[Body]], ids: list[str], call: Call) -> float | None:
        """Learn the portion under these ids. Return its log-probability, if the model scores as it learns.

        Even if this fails, the ledger must list just what is counted.
        """

    @abstractmethod
    def _undo(self, call: Call, error: Exception) -> None: ...


class LocalAdmission(Admission[Body], Generic[Body, Copy]):
    """For a model in this process, which can have a window, and can read a message back to restore it.

    A subclass's `_learn` calls `_make_way` for each message that is no replay, and adds it to the ledger.
    """

    def __init__(self, ledger: Ledger, window: int | None) -> None:
        self.ledger, self.window = ledger, window

    def _is_replay(self, message: Any, id: str, author: str | None) -> bool:
        held = self.ledger.entries.get(id)
        return held is not None and held.author == author and self._holds(held, message)

    def _make_way(self, id: str, size: int, call: Call | None, grows: bool = False) -> list[str]:
        """The messages to forget before one of this size is added, or else `grows` by so much."""
        entries = self.ledger.entries
        leaving = [id] if id in entries and not grows else []
        if self.window:
            excess = self.ledger.tokens + size - self.window - (entries[id].size if leaving else 0)
            for other in entries:
                if excess <= 0:
                    break
                if other != id:
                    leaving.append(other)
                    excess -= entries[other].size
        if leaving and call:
            self._keep(leaving, call)
        return leaving

    def _keep(self, ids: list[str], call: Call) -> None:
        """Copy held messages that are about to go or to change, but for those that the call has added."""
        for id in ids:
            entry = self.ledger.entries[id]
            is_kept = id in call.displaced and call.displaced[id][0].arrival == entry.arrival
            if not is_kept and (entry.arrival < call.turns[0] or not call.has_added(entry)):
                call.displaced[id] = entry, self._copy(id, entry)

    def _undo(self, call: Call, error: Exception) -> None:
        entries, arrivals = self.ledger.entries, {}
        kept = {entry.arrival for entry, _ in call.displaced.values()}
        ids = filter(entries.get, dict.fromkeys(call.ids))
        if spoiled := [id for id in ids if call.has_added(entries[id]) or entries[id].arrival in kept]:
            self.forget(spoiled)
        try:
            for id, (entry, copy) in sorted(call.displaced.items(), key=lambda item: -item[1][0].arrival):
                if id in entries or id in call.forgotten:
                    continue
                if self.window and self.ledger.tokens + entry.size > self.window:
                    break  # other threads have filled the window
                self._put_back(id, entry, copy)
                arrivals[id] = entry.arrival
        finally:
            if arrivals:
                self._backdate(arrivals)

    def _backdate(self, arrivals: dict[str, int]) -> None:
        """Give messages that were put back their old places in the order."""
        self.ledger.backdate(arrivals)

    @abstractmethod
    def _holds(self, entry: Entry, message: Any) -> bool:
        """Whether the message that `_is_replay` was given has just the tokens of the held one."""

    @abstractmethod
    def _copy(self, id: str, entry: Entry) -> Copy: ...

    @abstractmethod
    def _put_back(self, id: str, entry: Entry, copy: Copy) -> None:
        """Learn a copied message as the newest. It fits in the window."""
