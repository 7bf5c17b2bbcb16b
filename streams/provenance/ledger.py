"""Which messages a model holds, by id, by author and by thread, oldest first."""

from collections import OrderedDict
from collections.abc import Container, Iterable, Sequence, Set
from itertools import count, repeat
from typing import Any, NamedTuple, Protocol

from streams.storage.modelfile import require, shaped

MADE = "auto:"
_BYTES_AN_ENTRY = 300  # the id, the entry and its place in the ordered dictionary, on 64-bit CPython
_BYTES_A_THREAD = 150  # more, for a message that has one
_SAVED = "place", "size", "author"
_new_tuple: Any = tuple.__new__  # makes an `Entry` in half the time of its own constructor


class Entry(NamedTuple):
    place: int  # an offset in a language model's history, a post's node, or the number of a post's shard
    size: int  # the tokens that count against a window
    author: str | None
    arrival: int  # the ledger's `changes` when it came, which orders the messages; it is not saved


class Watcher(Protocol):
    """Keeps something that is derived from the held messages up to date."""

    def come(self, ids: Iterable[str]) -> None:
        """These messages have been entered. Their tokens may not be in the model yet."""

    def go(self, id: str) -> None:
        """This message is about to be taken out. Its entry and its tokens are still there."""


class Ledger:
    """Owns the entries of a model's messages, in the order of their arrival, and the count of made-up ids.

    Anyone may read it under the model's lock. Only the model's `Admission` adds and removes entries.
    """

    def __init__(self) -> None:
        self.entries: OrderedDict[str, Entry] = OrderedDict()
        self.tokens = 0
        self._by_author: dict[str, dict[str, None]] = {}
        self.threads: dict[str, str] = {}  # by id, of the messages that a language model learned with one
        self._by_thread: dict[str, dict[str, None]] = {}
        self.watcher: Watcher | None = None
        self.ids_made = 0
        self.changes = 0  # messages that have come or gone

    def filled(self, ids: list[Any], given: Set[object] = frozenset()) -> list[str]:
        """The list with a made-up id for each None: one that is not held, nor `given` in the whole call."""
        if len(ids) > 1 and len(given) == 1 and None in given:  # bare texts are quickest done all at once
            made = [f"{MADE}{number}" for number in range(self.ids_made + 1, self.ids_made + 1 + len(ids))]
            if self.entries.keys().isdisjoint(made):
                self.ids_made += len(ids)
                return made
        for number, id in enumerate(ids) if None in ids else ():
            if id is None:
                self.ids_made, ids[number] = made_id((self.entries, given), self.ids_made)
        return ids

    def are_new(self, ids: list[str]) -> bool:
        """Whether none of these ids is held, and none comes twice."""
        return len(set(ids)) == len(ids) and self.entries.keys().isdisjoint(ids)

    def add_many(
        self, ids: list[str], places: list[int], sizes: list[int], authors: list[str | None]
    ) -> None:
        rows = zip(places, sizes, authors, count(self.changes))
        self.entries.update(zip(ids, map(_new_tuple, repeat(Entry), rows), strict=True))
        self.tokens += sum(sizes)
        self.changes += len(ids)
        for id, author in zip(ids, authors, strict=True):
            if author is not None:
                self._by_author.setdefault(author, {})[id] = None
        if self.watcher:
            self.watcher.come(ids)

    def add(self, id: str, place: int, size: int, author: str | None) -> None:
        """Record the newest message. Its id must not be in use."""
        self.entries[id] = _new_tuple(Entry, (place, size, author, self.changes))
        self.tokens += size
        self.changes += 1
        if author is not None:
            self._by_author.setdefault(author, {})[id] = None
        if self.watcher:
            self.watcher.come((id,))

    def put_in_thread(self, id: str, thread: str | None) -> None:
        """Say where a message that has just been added was written."""
        if thread is not None:
            self.threads[id] = thread
            self._by_thread.setdefault(thread, {})[id] = None

    def announce_change(self, id: str) -> None:
        """Call it before a held message loses or gains tokens."""
        if self.watcher:
            self.watcher.go(id)
            self.watcher.come((id,))

    def backdate(self, arrivals: dict[str, int]) -> None:
        """Change some messages' arrivals, and sort all of them anew."""
        entries = self.entries
        entries.update({id: entries[id]._replace(arrival=arrival) for id, arrival in arrivals.items()})
        for id in sorted(entries, key=lambda id: entries[id].arrival):
            entries.move_to_end(id)
            if (author := entries[id].author) is not None:
                self._by_author[author][id] = self._by_author[author].pop(id)

    def update(self, id: str, place: int, size: int) -> None:
        """Note that a message has moved or grown. It keeps its age."""
        old = self.entries[id]
        self.entries[id] = Entry(place, size, old.author, old.arrival)
        self.tokens += size - old.size

    def pop(self, id: str) -> Entry:
        if self.watcher:
            self.watcher.go(id)
        entry = self.entries.pop(id)
        self.tokens -= entry.size
        self.changes += 1
        if entry.author is not None:
            _unlist(self._by_author, entry.author, id)
        if id in self.threads:
            _unlist(self._by_thread, self.threads.pop(id), id)
        return entry

    def ids_of(self, author: str) -> list[str]:
        return list(self._by_author.get(author, ()))

    def ids_in(self, thread: str) -> list[str]:
        return sorted(self._by_thread.get(thread, ()), key=lambda id: self.entries[id].arrival)

    def author_count(self) -> int:
        return len(self._by_author)

    def bytes_held(self) -> int:
        return len(self.entries) * _BYTES_AN_ENTRY + len(self.threads) * _BYTES_A_THREAD

    def export(self) -> dict[str, Any]:
        columns = {name: [entry[i] for entry in self.entries.values()] for i, name in enumerate(_SAVED)}
        columns |= {"thread": list(map(self.threads.get, self.entries))} if self.threads else {}
        return {"id": list(self.entries), **columns, "ids_made": self.ids_made}

    @classmethod
    def restore(cls, saved: object) -> "Ledger":
        """The model checks places and sizes against what it holds."""
        ledger, what = cls(), "the list of messages"
        facts = shaped(
            saved, {"id": list, "place": list, "size": list, "author": list, "ids_made": int}, what
        )
        ids, places, sizes, authors = columns = [facts[name] for name in ("id", *_SAVED)]
        require({*map(type, ids)} <= {str} and {*map(type, authors)} <= {str, type(None)}, what)
        require({*map(type, places + sizes)} <= {int} and all(0 <= n < 2**62 for n in places + sizes), what)
        require({*map(len, columns)} == {len(set(ids))} and 0 <= facts["ids_made"] < 2**62, what)
        ledger.add_many(ids, places, sizes, authors)
        if "thread" in facts:
            require(len(shaped(facts["thread"], [str | None], what)) == len(ids), what)
            for id, thread in zip(ids, facts["thread"], strict=True):
                ledger.put_in_thread(id, thread)
        ledger.ids_made = facts["ids_made"]
        return ledger


def _unlist(groups: dict[str, dict[str, None]], name: str, id: str) -> None:
    del groups[name][id]
    if not groups[name]:
        del groups[name]


def made_id(taken: Sequence[Container[object]], made: int) -> tuple[int, str]:
    """For a message without an id: the next number after `made` whose id is not `taken`, and that id."""
    while True:
        id = f"{MADE}{(made := made + 1)}"
        for ids in taken:
            if id in ids:
                break
        else:
            return made, id
