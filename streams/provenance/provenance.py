"""`Provenance`: the part of a model that knows what it has read and what it has forgotten."""

import re
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import accumulate, islice
from typing import Any
from weakref import WeakSet

import numpy as np

from streams import checks
from streams.errors import BadValue
from streams.events import Event
from streams.provenance.bookmarks import Bookmark, Prefix
from streams.provenance.hashes import Hashes
from streams.provenance.ledger import Ledger
from streams.provenance.transcripts import NONE, Kind, Record, Row, Transcripts
from streams.runtime.log import log
from streams.storage.modelfile import Contents, require, shaped

SCOPE_MARK = "#"  # between a source's name and an id from it
FORGETS_UNDER_A_WINDOW = 250_000
LONG_RUN = 16  # so many different records in a row do not come twice by chance
_NEIGHBOURS = 2  # rows kept on each side of a forgotten message's, which is known by them
_SPARE_ROWS = 4096  # that a window keeps besides those of its messages
_BYTES_A_FORGET = 130
_BOOKMARK = (str, (int, int, int | None, int), int, int, int, int, int, bool, bool, str)
_ROW = (int, (int,) * len(Record._fields), str, int, str, int)


def scoped(scope: str, id: str) -> str:
    return f"{scope}{SCOPE_MARK}{id}" if scope else id


@dataclass(slots=True)
class Update:
    """What reading some records adds to a model's provenance."""

    rows: list[Row] = field(default_factory=list)
    left: list[tuple[int, bool]] = field(default_factory=list)  # rows that have left their file, or are back
    outdated: list[Bookmark] = field(default_factory=list)
    bookmarks: list[tuple[Bookmark, int]] = field(default_factory=list)
    positions: dict[str, tuple[Any, int]] = field(default_factory=dict)
    prune: bool = False

    @classmethod
    def from_json(cls, saved: Any) -> "Update":
        shape = [_ROW], [(int, bool)], [_BOOKMARK], [(_BOOKMARK, int)], {str: (object, int)}, bool
        rows, left, outdated, bookmarks, positions, prune = shaped(saved, shape, "what was read")
        for _, (kind, text, words, id, *short), _, message, _, number in rows:
            sound = all(0 <= value < 2**64 for value in (text, words, id, message, number))
            require(sound and 0 <= kind < Kind.GAP and all(0 <= value < 2**32 for value in short), "a record")
        return cls(
            [Row(after, Record(*record), *rest) for after, record, *rest in rows],
            left,
            list(map(_bookmark, outdated)),
            [(_bookmark(bookmark), row) for bookmark, row in bookmarks],
            positions,
            prune,
        )

    def to_json(self) -> list[Any]:
        return [self.rows, self.left, self.outdated, self.bookmarks, self.positions, self.prune]


def _bookmark(saved: list[Any]) -> Bookmark:
    bookmark = Bookmark(saved[0], Prefix(*saved[1]), *saved[2:])
    require(0 <= bookmark.unfinished <= bookmark.prefix.length and bookmark.records >= 0, "a bookmark")
    return bookmark


class Cursor:
    """A running reader's place in the transcripts, which follows its rows when they are pruned."""

    def __init__(self, row: int, first_new: int) -> None:
        self.row = row  # the last one read, or NONE before a new transcript
        self.first_new = first_new  # rows from here on were added since the reader began
        self.holds_rows = False  # the reader has other rows' numbers too, so nothing may be pruned


class Provenance:
    """Owns the transcripts, the place reached in each source, and the hashes of forgotten ids.

    It changes only through `update`, `remember` and `lift`, which the model calls under its lock, and which
    give the same result when a journal is replayed. An id counts as forgotten only while it is not held.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.transcripts = Transcripts()
        self.bookmarks: dict[Bookmark, int] = {}  # of files, oldest first, each with the last row read
        self.positions: dict[str, tuple[Any, int]] = {}  # the same for URLs and repositories, by name
        self.forgotten: OrderedDict[int, None] = OrderedDict()
        self.salt = ""
        self._changes = 0
        self.cursors: WeakSet[Cursor] = WeakSet()
        self._hashes = Hashes("")
        self._rows_after_pruning = 0
        self._counted: tuple[object, dict[int, tuple[dict[int, int], list[int]]]] = None, {}

    @property
    def changes(self) -> int:
        """A count that rises whenever the model learns, forgets or reads."""
        return self._changes + self.ledger.changes

    def hashes(self, first_use: object = None) -> Hashes:
        """The first use settles the salt. It is not random, so that equal calls give equal files."""
        if not self.salt:
            latest = islice(reversed(self.ledger.entries.items()), LONG_RUN)
            seed = ascii((first_use, self.ledger.tokens, [(id, it.size, it.author) for id, it in latest]))
            self.salt = blake2b(seed.encode(), digest_size=16).hexdigest()
        if self._hashes.salt != self.salt:
            self._hashes = Hashes(self.salt)
        return self._hashes

    def records(self, events: list[Event]) -> list[Record]:
        return self.hashes(events[0] if events else None).records(events, self.transcripts.has_stand_ins)

    def is_forgotten(self, id: str) -> bool:
        if not self.forgotten or id in self.ledger.entries:
            return False
        return self.hashes().of_message(id) in self.forgotten

    def remember(self, ids: list[str], window: int | None) -> None:
        """Note that these ids were forgotten, whether or not they were ever held."""
        for id in ids:
            message = self.hashes(id).of_message(id)
            self.forgotten[message] = None
            self.forgotten.move_to_end(message)
        while window and len(self.forgotten) > FORGETS_UNDER_A_WINDOW:
            self.forgotten.popitem(last=False)
        self._changes += len(ids)

    def lift(self, ids: Iterable[str]) -> None:
        """Note that these ids were learned again on purpose."""
        for id in ids if self.forgotten else ():
            self.forgotten.pop(self.hashes().of_message(id), None)

    def ids_for(self, id: str) -> list[str]:
        """The model's ids, held or not, for what sources have called `id`, the latest first."""
        transcripts = self.transcripts
        if not len(transcripts):
            return []
        rows = transcripts.by_id.rows(self.hashes().of_label(id))
        return list(dict.fromkeys(scoped(transcripts.scope_of(row), id) for row in rows))

    def forgotten_before(self, bookmark: Bookmark) -> int:
        """How many posts of a bookmark's text are forgotten."""
        transcripts, row = self.transcripts, self.bookmarks.get(bookmark, NONE)
        if row == NONE or not self.forgotten:
            return 0
        if self._counted[0] != (state := len(transcripts), len(self.forgotten)):
            self._counted = state, {}
        if (head := transcripts.head[row]) not in (counted := self._counted[1]):  # many files may share one
            rows = [row for row in transcripts.following(head) if not transcripts.left[row]]
            totals = list(accumulate((transcripts.message[row] in self.forgotten for row in rows), initial=0))
            counted[head] = (
                ({row: place for place, row in enumerate(rows, 1)}, totals) if totals[-1] else ({}, [0])
            )
        places, totals = counted[head]
        stop = max(places.get(row, 0) - bool(bookmark.unfinished), 0)
        return min(totals[stop] - totals[max(stop - bookmark.records, 0)], bookmark.posts)

    def ids_to_forget(self, id: object, author: object) -> list[str]:
        """What `forget` means by its arguments. A source's own id is enough if only one message has it."""
        if (id is None) == (author is None):
            raise BadValue("forget takes exactly one of id and author")
        name = checks.label("id", id)
        ids = self.ledger.ids_of(str(checks.label("author", author))) if name is None else self._named(name)
        if ids:
            self.hashes(ids[0])  # a change carries the salt, so that is settled first
        return ids

    def update(self, update: Update) -> None:
        transcripts, size = self.transcripts, len(self.transcripts) + len(update.rows)
        for number, (after, record, _, _, _, _) in enumerate(update.rows, len(transcripts)):
            if not (0 <= after < number if record.kind else after == NONE):  # only a head follows nothing
                raise BadValue("the order of a transcript is wrong")
        _check_rows([row for _, row in (*update.bookmarks, *update.positions.values())], size)
        require(all(0 <= row < size for row, _ in update.left), "a row that left its file")
        transcripts.add(update.rows)
        for number, has_left in update.left:
            transcripts.left[number] = has_left
        for bookmark in *update.outdated, *(bookmark for bookmark, _ in update.bookmarks):
            self.bookmarks.pop(bookmark, None)
        self.bookmarks.update(update.bookmarks)
        self.positions.update(update.positions)
        if update.prune:
            self._prune()
        self._changes += 1

    def is_worth_pruning(self) -> bool:
        """For a model with a window, whose memory must stay flat."""
        enough = 3 * max(self._rows_after_pruning, len(self.ledger.entries) + _SPARE_ROWS) // 2
        return len(self.transcripts) > enough and not any(cursor.holds_rows for cursor in self.cursors)

    def bytes_held(self) -> int:
        return self.transcripts.bytes_held() + _BYTES_A_FORGET * len(self.forgotten)

    def export(self) -> Contents:
        if not self.salt:
            return Contents({}, {})
        facts = {
            "salt": self.salt,
            "names": list(self.transcripts.names),
            "bookmarks": list(self.bookmarks.items()),
            "positions": dict(self.positions),
            "pruned": self._rows_after_pruning,
        }
        forgotten = np.fromiter(self.forgotten, np.uint64, len(self.forgotten))
        return Contents({"provenance": facts}, {"forgotten": forgotten, **self.transcripts.export()})

    @classmethod
    def restore(cls, contents: Contents, ledger: Ledger) -> "Provenance":
        provenance = cls(ledger)
        if "provenance" not in contents.facts:
            return provenance
        places = {"bookmarks": [(_BOOKMARK, int)], "positions": {str: (object, int)}}
        facts = contents.fact("provenance", {"salt": str, "names": [str], "pruned": int, **places})
        provenance.salt, provenance._rows_after_pruning = checked_salt(facts["salt"]), facts["pruned"]
        provenance.forgotten.update(dict.fromkeys(contents.array("forgotten", np.uint64).tolist()))
        provenance.transcripts = Transcripts.restore(contents, facts["names"])
        bookmarks = [(_bookmark(bookmark), row) for bookmark, row in facts["bookmarks"]]
        provenance.update(Update(bookmarks=bookmarks, positions=facts["positions"]))
        return provenance

    def _named(self, name: str) -> list[str]:
        held = self.ledger.entries
        known = self.ids_for(name)
        others = [full for full in reversed(known) if full in held and full != name]
        if name in held and others:
            log.warning(
                "other sources have a message %s too, and those stay: %s", name, ", ".join(others[:10])
            )
        elif len(others) > 1:
            raise BadValue(f"several sources have this id; name one of {', '.join(others[:10])}")
        return [name] if name in held else others or known or [name]

    def _prune(self) -> None:
        """Keep the rows of held and forgotten messages, the latest others, and of each file its ends
        and a sample."""
        transcripts, hashes = self.transcripts, self.hashes()
        messages, heads = np.array(transcripts.message), np.array(transcripts.head)
        is_forgotten = np.isin(messages, np.fromiter(self.forgotten, np.uint64))
        wanted = np.isin(messages, np.fromiter(map(hashes.of_message, self.ledger.entries), np.uint64))
        # A message that is edited without end must not keep all its versions.
        wanted[np.flatnonzero(wanted)[: -len(self.ledger.entries) - _SPARE_ROWS]] = False
        wanted[-_SPARE_ROWS:] = True
        reached = [row for row in self.bookmarks.values() if row != NONE]
        wanted[reached] = True
        files, texts = set(heads[reached].tolist()), np.array(transcripts.text)
        in_files = np.flatnonzero(np.isin(heads, heads[reached]) & (texts > 0) & ~wanted)
        wanted[in_files[np.argsort(texts[in_files], kind="stable")[:_SPARE_ROWS]]] = (
            True  # the same each time
        )
        for head in np.unique(heads[wanted | is_forgotten]).tolist():
            rows = np.array([head, *transcripts.following(head)])
            for place in np.flatnonzero(is_forgotten[rows]).tolist():
                wanted[rows[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]] = True
            wanted[head] = True
            if head in files:
                wanted[rows[: LONG_RUN + 1]] = wanted[rows[-LONG_RUN:]] = True
        self.transcripts, moved_to = transcripts.keep(wanted)
        self.bookmarks = {bookmark: int(moved_to[row]) for bookmark, row in self.bookmarks.items()}
        self.positions = {name: (at, int(moved_to[row])) for name, (at, row) in self.positions.items()}
        for cursor in self.cursors:
            cursor.row = int(moved_to[cursor.row])
            cursor.first_new = int(moved_to[: cursor.first_new].max(initial=NONE)) + 1
        self._rows_after_pruning = len(self.transcripts)


def checked_salt(salt: str) -> str:
    require(re.fullmatch("(?:[0-9a-f]{32})?", salt), "the salt")
    return salt


def _check_rows(rows: list[int], size: int) -> None:
    require(all(NONE <= row < size for row in rows), "the place in a source")
