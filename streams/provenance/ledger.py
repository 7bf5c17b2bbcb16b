"""Which messages a model holds, by id and by author, oldest first."""

from collections import OrderedDict
from itertools import count
from typing import Any, NamedTuple

from streams.storage.modelfile import require, shaped

MADE = "auto:"
_BYTES_AN_ENTRY = 260  # the id, the entry and its place in the ordered dictionary, on 64-bit CPython


class Entry(NamedTuple):
    place: int  # where the model keeps the message
    size: int  # the tokens that count against a window
    author: str | None


class Ledger:
    def __init__(self) -> None:
        self.entries: OrderedDict[str, Entry] = OrderedDict()
        self.tokens = 0
        self._by_author: dict[str, dict[str, None]] = {}
        self.ids_made = 0
        self.changes = 0  # messages that have come or gone

    def new_id(self) -> str:
        while True:
            self.ids_made += 1
            if (id := f"{MADE}{self.ids_made}") not in self.entries:
                return id

    def unused_ids(self, ids: list[str | None]) -> list[str] | None:
        """These ids with a new one for each None, or else None if any is in use or comes twice."""
        made = count(self.ids_made + 1)
        filled = [f"{MADE}{next(made)}" if id is None else id for id in ids]
        if len(set(filled)) < len(filled) or not self.entries.keys().isdisjoint(filled):
            return None
        self.ids_made = next(made) - 1
        return filled

    def add_many(
        self, ids: list[str], places: list[int], sizes: list[int], authors: list[str | None]
    ) -> None:
        self.entries.update(zip(ids, map(Entry._make, zip(places, sizes, authors, strict=True)), strict=True))
        self.tokens += sum(sizes)
        self.changes += len(ids)
        for id, author in zip(ids, authors, strict=True):
            if author is not None:
                self._by_author.setdefault(author, {})[id] = None

    def add(self, id: str, entry: Entry) -> None:
        """Record the newest message. Its id must not be in use."""
        self.entries[id] = entry
        self.tokens += entry.size
        self.changes += 1
        if entry.author is not None:
            self._by_author.setdefault(entry.author, {})[id] = None

    def update(self, id: str, place: int, size: int) -> None:
        """Note that a message has moved or grown. It keeps its age."""
        old = self.entries[id]
        self.entries[id] = Entry(place, size, old.author)
        self.tokens += size - old.size

    def pop(self, id: str) -> Entry:
        entry = self.entries.pop(id)
        self.tokens -= entry.size
        self.changes += 1
        if entry.author is not None:
            del self._by_author[entry.author][id]
            if not self._by_author[entry.author]:
                del self._by_author[entry.author]
        return entry

    def oldest(self) -> str:
        return next(iter(self.entries))

    def ids_of(self, author: str) -> list[str]:
        return list(self._by_author.get(author, ()))

    def bytes_held(self) -> int:
        return len(self.entries) * _BYTES_AN_ENTRY

    def export(self) -> dict[str, Any]:
        columns = {
            name: [entry[i] for entry in self.entries.values()] for i, name in enumerate(Entry._fields)
        }
        return {"id": list(self.entries), **columns, "ids_made": self.ids_made}

    @classmethod
    def restore(cls, saved: object) -> "Ledger":
        """The model checks places and sizes against what it holds."""
        ledger, what = cls(), "the list of messages"
        facts = shaped(
            saved, {"id": list, "place": list, "size": list, "author": list, "ids_made": int}, what
        )
        ids, places, sizes, authors = columns = [facts[name] for name in ("id", *Entry._fields)]
        require({*map(type, ids)} <= {str} and {*map(type, authors)} <= {str, type(None)}, what)
        require({*map(type, places + sizes)} <= {int} and all(0 <= n < 2**62 for n in places + sizes), what)
        require({*map(len, columns)} == {len(set(ids))} and 0 <= facts["ids_made"] < 2**62, what)
        ledger.add_many(ids, places, sizes, authors)
        ledger.ids_made = facts["ids_made"]
        return ledger
