"""The records that a model has read, in the order of their sources."""

from array import array
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array
from streams.runtime.forks import fork_safe_lock
from streams.storage.modelfile import Contents, require, within

NONE = -1  # in place of a row's number
_BYTES_AN_INDEX_ENTRY = 110
_indexing = fork_safe_lock()


class Kind(IntEnum):
    HEAD = 0  # begins a transcript
    POST = 1
    OTHER = 2  # a delete or a fragment
    GAP = 3  # stands for rows that a window has dropped


class Record(NamedTuple):
    """What a source said, as salted hashes. 0 means that the source left it out."""

    kind: int
    text: int = 0
    words: int = 0  # of the author and the text together, to compare with what format 1 kept
    id: int = 0  # as the source spells it
    author: int = 0
    time: int = 0
    place: int = 0  # of the section and the thread


class Row(NamedTuple):
    """A record to add to a transcript, and the message that it became."""

    after: int  # the row that it follows, or NONE for a head
    record: Record
    source: str = ""
    message: int = 0  # the salted hash of the message's id in the model
    scope: str = ""  # what that id has before the source's own
    number: int = 0  # of an id that the model made up; in a gap, how many rows were dropped


_COLUMNS = {
    **dict(zip(Record._fields, "BQQQIII", strict=True)),
    "source": "I",
    "message": "Q",
    "scope": "I",
    "number": "Q",
    "left": "B",
    "head": "i",
    "next": "i",
}


class _Index:
    """Chains of the rows that have one value in a column. It is built by its first use, and then kept up."""

    def __init__(self, column: "array[int]") -> None:
        self._column, self._latest, self._earlier = column, dict[int, int](), array("i")

    def __len__(self) -> int:
        return len(self._latest)

    def rows(self, value: int, most: int | None = None) -> Sequence[int]:
        """The latest first."""
        latest, earlier = self._latest, self._earlier
        if len(earlier) < len(self._column):
            with _indexing:  # a feed looks rows up without the model's lock
                for row, each in enumerate(self._column[len(earlier) :], len(earlier)):
                    before, latest[each] = latest.get(each, NONE), row
                    earlier.append(before)
        if not value or (row := latest.get(value, NONE)) == NONE:
            return ()
        rows = [row]
        while len(rows) != most and (row := earlier[row]) != NONE:
            rows.append(row)
        return rows


class Transcripts:
    """Owns one table of rows, and indexes that find a row by its id, its text and its time.

    A transcript is a linked list of rows, known by the number of its head. It holds all versions of one text:
    a line that is inserted into the file is linked in at its place, and a line that leaves the file stays,
    with `left` set. Only `keep` changes the rows' numbers. The columns are those of `Record` and `Row`;
    `source` and `scope` point into `names`. On a head, `left` says that the text's ids are only row numbers.
    """

    def __init__(self) -> None:
        self.columns = {name: array(code) for name, code in _COLUMNS.items()}
        (
            *self._record,
            self.source,
            self.message,
            self.scope,
            self.number,
            self.left,
            self.head,
            self.next,
        ) = self.columns.values()
        self.kind, self.text, self.words, self.id, self.author, self.time, self.place = self._record
        self.names = [""]
        self.has_stand_ins = False  # whether any row `lacks_text`
        self._name_numbers = {"": 0}
        self.by_id, self.by_text, self.by_time = _Index(self.id), _Index(self.text), _Index(self.time)

    def __len__(self) -> int:
        return len(self.next)

    def record(self, row: int) -> Record:
        return Record._make([column[row] for column in self._record])

    def source_of(self, row: int) -> str:
        return self.names[self.source[row]]

    def scope_of(self, row: int) -> str:
        return self.names[self.scope[row]]

    def following(self, row: int) -> Iterator[int]:
        while (row := self.next[row]) != NONE:
            yield row

    def lacks_text(self, row: int) -> bool:
        """A row that comes from format 1 has its words in place of its text."""
        return 0 < self.words[row] == self.text[row] and self.kind[row] == Kind.POST

    def is_same(self, record: Record, row: int) -> bool:
        """What only one of the two has, such as a time, makes no difference."""
        if record.text != self.text[row] and not (record.words and record.words == self.text[row]):
            return False
        id, author, time, place = self.id[row], self.author[row], self.time[row], self.place[row]
        return not (
            (record.id and id and (record.id != id or (record.place and place and record.place != place)))
            or (record.author and author and record.author != author)
            or (record.time and time and record.time != time)
        )

    def add(self, rows: Sequence[Row]) -> None:
        """The rows get the next numbers, so one may follow another of the same call."""
        if not rows:
            return
        afters, records, sources, messages, scopes, numbers = zip(*rows, strict=True)
        for column, values in zip(self._record, zip(*records, strict=True), strict=True):
            column.extend(values)
        for name in dict.fromkeys((*sources, *scopes)):
            if self._name_numbers.setdefault(name, len(self.names)) == len(self.names):
                self.names.append(name)
        self.source.extend(map(self._name_numbers.__getitem__, sources))
        self.scope.extend(map(self._name_numbers.__getitem__, scopes))
        self.has_stand_ins |= any(self.words[-len(rows) :])
        self.message.extend(messages)
        self.number.extend(numbers)
        self.left.frombytes(bytes(len(rows)))
        head, next = self.head, self.next
        for row, after in enumerate(afters, len(next)):
            head.append(row if after == NONE else head[after])
            next.append(NONE if after == NONE else next[after])
            if after != NONE:
                next[after] = row

    def keep(self, wanted: Array) -> tuple["Transcripts", Array]:
        """A table of only the wanted rows, with a gap in place of each run of others.

        Also return each old row's new number, which for a dropped row is its gap's. A transcript whose head
        is not wanted goes altogether, and its rows get NONE.
        """
        table = {name: np.array(column) for name, column in self.columns.items()}
        stands_for = np.full(len(self) + 1, NONE)  # the last cell maps NONE to itself
        for head in np.flatnonzero((table["kind"] == Kind.HEAD) & wanted).tolist():
            rows = np.array([head, *self.following(head)])
            is_gap = ~wanted[rows] | (table["kind"][rows] == Kind.GAP)
            stays = ~(is_gap & np.roll(is_gap, 1))
            kept, gaps = rows[stays], rows[stays & is_gap]
            sizes = np.where(table["kind"][rows] == Kind.GAP, table["number"][rows], 1).astype(np.uint64)
            dropped = np.add.reduceat(sizes, np.flatnonzero(stays))[is_gap[stays]]
            for name in *Record._fields, "message", "scope", "left":
                table[name][gaps] = 0
            table["kind"][gaps], table["number"][gaps] = Kind.GAP, dropped
            table["next"][kept] = [*kept[1:], NONE]
            stands_for[rows] = kept[np.cumsum(stays) - 1]
        kept = np.flatnonzero(stands_for[:-1] == np.arange(len(self)))
        moved_to = np.where(stands_for == NONE, NONE, np.searchsorted(kept, stands_for))
        table = {name: column[kept] for name, column in table.items()}
        table["head"], table["next"] = moved_to[table["head"]], moved_to[table["next"]]
        used, numbers = np.unique(np.concatenate([[0], table["source"], table["scope"]]), return_inverse=True)
        table["source"], table["scope"] = np.split(numbers[1:], 2)
        return self._of(table, [self.names[number] for number in used]), moved_to

    def bytes_held(self) -> int:
        row = sum(column.itemsize for column in self.columns.values())
        return row * len(self) + _BYTES_AN_INDEX_ENTRY * (
            len(self.by_id) + len(self.by_text) + len(self.by_time)
        )

    def export(self) -> dict[str, Array]:
        return {f"transcripts.{name}": np.array(column) for name, column in self.columns.items()}

    @classmethod
    def restore(cls, contents: Contents, names: list[str]) -> "Transcripts":
        size = len(contents.array("transcripts.kind", np.uint8))
        table = {name: contents.array(f"transcripts.{name}", code, size) for name, code in _COLUMNS.items()}
        linked = table["next"][table["next"] != NONE]
        sound = within(linked, 0, size - 1) and within(table["head"], 0, size - 1) and names[:1] == [""]
        sound = sound and all(within(table[name], 0, len(names) - 1) for name in ("source", "scope"))
        require(sound, "a transcript")
        # With one link to each row but the heads, no walk from a head can go round in a circle.
        is_head = table["kind"] == Kind.HEAD
        sound = np.array_equal(np.bincount(linked, minlength=size), ~is_head) and is_head[table["head"]].all()
        require(sound, "the order of a transcript")
        transcripts = cls._of(table, names)
        reached = sum(
            sum(1 for _ in transcripts.following(head)) for head in np.flatnonzero(is_head).tolist()
        )
        require(reached == len(linked), "the order of a transcript")
        return transcripts

    @classmethod
    def _of(cls, table: dict[str, Array], names: list[str]) -> "Transcripts":
        transcripts = cls()
        for name, column in transcripts.columns.items():
            column.frombytes(table[name].astype(column.typecode).tobytes())
        transcripts.names, transcripts.has_stand_ins = names, bool(table["words"].any())
        transcripts._name_numbers = {name: number for number, name in enumerate(names)}
        return transcripts
