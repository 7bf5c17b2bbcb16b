"""The messages that a model holds: where they lie, and the jobs that put them in and take them out.

Messages lie in the history oldest first, each behind its markers. A forgotten one leaves a gap of zeros,
and the gaps are closed when they make up half of it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from imm.kernels.experts.embeddings import PLACES
from imm.kernels.learn.tasks import ADMIT, ERASE, LEARN, RESAMPLE, SEAT, TASK, UNSEAT, WRITE, Task
from imm.kernels.spacing import has_gaps
from imm.kernels.tree.layout import CUT, LEAD, START
from imm.learning.batches import ItemInThread, batches, thread_of
from imm.memory import NO_BATCH, Memory
from imm.parallel.threads import ThreadedJobs
from streams.base.admission import Call, Item, LocalAdmission
from streams.kernels.arrays import Array
from streams.kernels.batch import AT_SEPARATORS, END_WORD, FIRST_WORD, SEPARATOR, Batch
from streams.provenance.ledger import Entry, Ledger
from streams.runtime.interrupts import Uninterrupted
from streams.runtime.threads import clear_side_by_side
from streams.text.tokenizers import Packed, Tokenizer, from_utf8
from streams.text.vocabulary import spelled, words_of

_MANY = 16  # messages
_BATCH_SIZE, _SHARED_BATCH_SIZE = 1 << 15, 1 << 17  # bytes or ids, for one thread and for several


@dataclass(slots=True, eq=False)
class OpenMessage:
    """A message that is still being written. Its writer knows it by identity, since an id can be reused."""

    room: int = 0  # the tokens that fit in its stretch of the history


# A message's word numbers or their spellings, its end included; its gaps' numbers and their spellings; its
# marker; if it is open, its identity; and its thread.
_Copy = tuple[Packed, Array, bytes, int, OpenMessage | None, str | None]


class _Job(Uninterrupted):
    """A context in which tasks are collected while the ledger is brought up to date. Leaving it runs them."""

    bulk: Array | None = None  # TASK records that are run in place of `tasks`
    log_probability = 0.0

    def __init__(self, messages: "Messages", batch: Batch, workers: int = 1) -> None:
        self.messages, self.batch, self.workers = messages, batch, workers
        self.tasks: list[Task] = []
        self.added: set[str] = set()

    def __enter__(self) -> Self:  # type: ignore[override]
        Uninterrupted.__enter__(self)
        return self

    def __exit__(self, failure: object = None, *_: object) -> None:
        try:
            if failure:
                self.messages._take_back(self)
            else:
                self.messages._run(self)
        finally:
            Uninterrupted.__exit__(self)

    def write(self, place: int, size: int, first: int, stop: int, marker: int) -> None:
        """Learn a message. Those that follow each other are seated together, which fills the blocks."""
        start = self.tasks.pop().place if self.tasks and self.tasks[-1].opcode == ADMIT else place
        self.tasks += Task(WRITE, place, size, first, stop, marker), Task(ADMIT, start, place + size - start)


def _part(batch: Batch, first: int, stop: int) -> Batch:
    return batch._replace(tokens=batch.tokens[first:stop])


class Messages(LocalAdmission[Packed, _Copy]):
    """Keeps the ledger and the memory in step. Callers hold the model's lock.

    After every call, even one that ran out of memory or met Ctrl-C, each entry of the ledger is a stretch of
    the history whose tokens are all seated, the history holds nothing else, and the window is kept.
    """

    def __init__(self, memory: Memory, ledger: Ledger, tokenizer: Tokenizer, window: int | None) -> None:
        super().__init__(ledger, window)
        self.memory, self._tokenizer = memory, tokenizer
        self.open_messages: dict[str, OpenMessage] = {}
        self._threads = ThreadedJobs(memory)

    def take_on(self, other: "Messages") -> None:
        """Hold what `other` holds. An open message stays open if `other` has it just as far."""
        self.open_messages = {
            id: message
            for id, message in self.open_messages.items()
            if id in other.ledger.entries and other._spelled(id) == self._spelled(id)
        }
        for id, message in self.open_messages.items():
            message.room = other.ledger.entries[id].size
        self.memory.take_on(other.memory)
        self.ledger, self.window = other.ledger, other.window
        self._threads = ThreadedJobs(self.memory)

    def portions(self, items: Iterable[Item[Packed]], workers: int) -> Iterator[list[Item[Packed]]]:
        return batches(items, _BATCH_SIZE if workers == 1 else _SHARED_BATCH_SIZE)

    def _learn(self, portion: list[Item[Packed]], ids: list[str], call: Call) -> float:
        """If the call is scored, no message is skipped as a replay or cut to the window."""
        batch, count = self._tokenizer.batch([packed for packed, _, _ in portion]), len(ids)
        self.memory.clear = partial(clear_side_by_side, workers=call.workers) if call.workers > 1 else None
        self._make_room(len(batch.tokens) + count, count)
        if count >= _MANY and not self.window and self.ledger.are_new(ids):
            return self._learn_in_bulk(batch, ids, portion, call)
        bounds, done, total = batch.bounds.tolist(), 0, 0.0
        while done < count:
            with _Job(self, batch, call.workers) as job:
                while done < count and self._plan(
                    job, portion[done], ids[done], bounds[done], bounds[done + 1], call
                ):
                    done += 1
            total += job.log_probability
            if done < count and not job.tasks:  # it is longer than the window, so it goes token by token
                _, _, author = portion[done]
                self.open(ids[done], author, call)
                self.ledger.put_in_thread(ids[done], thread_of(portion[done]))
                for token in range(bounds[done], (stop := bounds[done + 1]) + 1):
                    total += self.extend(ids[done], _part(batch, token, min(token + 1, stop)), call)
                    call.tokens += 1
                self._make_room(len(batch.tokens) + count, count)
                done += 1
        return total

    def _learn_in_bulk(self, batch: Batch, ids: list[str], items: list[Item[Packed]], call: Call) -> float:
        """Learn messages of which none replaces or pushes out another, with no Python step for each."""
        writes = Task.write_messages(batch.bounds[:-1], batch.bounds[1:], self.memory.top)
        places, sizes = writes["place"].tolist(), writes["length"].tolist()
        with _Job(self, batch, call.workers) as job:
            self.memory.top, job.added = places[-1] + sizes[-1], set(ids)
            job.bulk = np.append(
                writes, np.array([Task(ADMIT, places[0], self.memory.top - places[0])], TASK)
            )
            self.ledger.add_many(ids, places, sizes, [author for _, _, author in items])
            if ItemInThread in map(type, items):
                for id, item in zip(ids, items, strict=True):
                    self.ledger.put_in_thread(id, thread_of(item))
        call.tokens += sum(sizes)
        return job.log_probability

    def _plan(self, job: _Job, item: Item[Packed], id: str, first: int, stop: int, call: Call) -> bool:
        """Add the tasks that learn one message. False if it cannot be part of this job."""
        (_, _, author), thread, marker = item, thread_of(item), START
        if self.window and stop - first >= self.window:
            if call.scored:
                return False
            first, marker = stop - self.window + 1, CUT
        if id in self.ledger.entries:
            if id in job.added:  # its tokens, to compare with, are not in the history yet
                return False
            may_be_replay = not call.scored and self.ledger.threads.get(id) == thread
            if may_be_replay and self._is_replay(_part(job.batch, first, stop), id, author):
                return True
        size = stop - first + 1
        for other in self._make_way(id, size, call):
            job.tasks.append(self._remove(other))
        job.write(self._add(id, author, size, size), size, first, stop, marker)
        self.ledger.put_in_thread(id, thread)
        job.added.add(id)
        call.tokens += size
        return True

    def open(self, id: str | None, author: str | None, call: Call | None = None) -> str:
        """Begin a message that `extend` will continue."""
        self._make_room(0, 1)
        (name,) = self.ledger.filled([id])
        with _Job(self, NO_BATCH) as job:
            job.tasks += map(self._remove, self._make_way(name, 0, call))
            job.tasks.append(Task.begin_message(self._add(name, author, 0, 0), START))
            self.open_messages[name] = OpenMessage()
        return name

    def extend(self, id: str, batch: Batch, call: Call | None = None, gap: bytes | None = None) -> float:
        """Add the batch's one token to an open message, or with none, its end. Return its log-probability."""
        self._make_room(1, 0)
        with Uninterrupted():
            self.ledger.announce_change(id)
            if self.ledger.entries[id].size == self.window:
                self._cut(id, 1 + self.ledger.entries[id].size // 32)
            place, size, _, _ = self.ledger.entries[id]
            if size == self.open_messages[id].room:
                if next(reversed(self.ledger.entries)) == id:
                    self.open_messages[id].room += 1
                    self.memory.top = max(self.memory.top, place + size + 1)
                else:
                    place = self._move_to_top(id, room=2 * size + 8)
            with _Job(self, batch) as job:
                job.tasks += map(self._remove, self._make_way(id, 1, call, grows=True))
                job.tasks.append(Task(LEARN, place + size, 1, stop=len(batch.tokens)))
            self.ledger.update(id, place, size + 1)
            if self.memory.index:
                self.memory.index.note_token(place + size)
            if not len(batch.tokens):
                del self.open_messages[id]
            if gap is not None:
                self.memory.write_gaps(np.array([place + size]), [gap])
        return job.log_probability

    def forget(self, ids: Iterable[str]) -> None:
        with _Job(self, NO_BATCH) as job:
            job.tasks += map(self._remove, ids)

    def forget_displaced(self, call: Call, phrase: Packed) -> None:
        """Never restore the messages with this phrase that a running call has replaced or pushed out."""
        call.forgotten |= {id for id, (_, copy) in call.displaced.items() if self._copy_holds(copy, phrase)}

    def resample(self, ids: Iterable[str], workers: int) -> None:
        entries = [self.ledger.entries[id] for id in ids if id in self.ledger.entries]
        self.memory.reserve(sum(entry.size for entry in entries) // 16)  # most seats are freed ones
        with _Job(self, NO_BATCH, workers) as job:
            job.tasks += (Task(RESAMPLE, entry.place, entry.size) for entry in entries)

    def close_gaps(self) -> None:
        """Move the messages down over the gaps that forgotten ones have left, into the ledger's order."""
        entries = self.ledger.entries
        places = np.array([entry.place - LEAD for entry in entries.values()], np.int64)
        rooms = {id: message.room for id, message in self.open_messages.items()}
        spans = np.array([LEAD + rooms.get(id, entry.size) for id, entry in entries.items()], np.int64)
        top = int(spans.sum())
        shifts = places - (np.cumsum(spans) - spans)
        if top == self.memory.top and not shifts.any():
            return
        kept = np.arange(top) + np.repeat(shifts, spans)
        with Uninterrupted():
            self.memory.keep_positions(kept)
            for (id, entry), shift in zip(list(entries.items()), shifts.tolist(), strict=True):
                self.ledger.update(id, entry.place - shift, entry.size)

    def _make_room(self, tokens: int, messages: int) -> None:
        self.memory.reserve(min(tokens, self.window or tokens))
        self._make_history_room(tokens + LEAD * messages)

    def _make_history_room(self, span: int) -> None:
        if self.memory.top + span > len(self.memory.history):
            if 2 * (self.ledger.tokens + LEAD * len(self.ledger.entries)) <= self.memory.top:
                self.close_gaps()
            self.memory.grow_history(self.memory.top + span)

    def _add(self, id: str, author: str | None, size: int, room: int) -> int:
        place = self.memory.top + LEAD
        self.memory.top = place + room
        self.ledger.add(id, place, size, author)
        return place

    def _remove(self, id: str) -> Task:
        self.open_messages.pop(id, None)
        place, size, _, _ = self.ledger.pop(id)
        self._note_erasure(place, size)
        return Task.erase_message(place, size)

    def _note_erasure(self, place: int, size: int) -> None:
        if index := self.memory.index:
            index.note_erasure(self.memory.history, place, place + size)

    def _holds(self, entry: Entry, message: Batch) -> bool:
        if entry.size != len(message.tokens) + 1:
            return False
        held = self.memory.history[entry.place : entry.place + entry.size]
        if held[-1] != END_WORD or not np.array_equal(held[:-1], words_of(self.memory.lexicon, message)):
            return False
        return has_gaps(
            self.memory.spacing, entry.place, int(self.memory.history[entry.place - 1] == CUT), message
        )

    def _copy(self, id: str, entry: Entry) -> _Copy:
        memory, place = self.memory, entry.place
        words = memory.history[place : place + entry.size]
        kept = words.copy() if memory.closed_size else spelled(memory.lexicon, words, SEPARATOR)
        gaps = memory.spacing.gaps[place : place + entry.size].astype(np.int32)
        spaces = spelled(memory.spacing.lexicon, gaps, SEPARATOR)
        marker = memory.history.item(place - 1)
        return kept, gaps, spaces, marker, self.open_messages.get(id), self.ledger.threads.get(id)

    def _copy_holds(self, copy: _Copy, phrase: Packed) -> bool:
        wanted, kept = self._tokenizer.tokens(phrase), copy[0]
        if self.memory.closed_size:
            tokens = (kept - FIRST_WORD).tolist()
        else:
            tokens = list(map(from_utf8, kept.split(SEPARATOR)))
        return any(tokens[at : at + len(wanted)] == wanted for at in range(len(tokens)))

    def _put_back(self, id: str, entry: Entry, copy: _Copy) -> None:
        (kept, gaps, spaces, marker, open_message, thread), size = copy, entry.size
        packed = kept[kept != END_WORD] - FIRST_WORD if self.memory.closed_size else AT_SEPARATORS + kept
        self._make_history_room(LEAD + size)
        with _Job(self, self._tokenizer.batch([packed])) as job:
            job.write(self._add(id, entry.author, size, size), size, 0, len(job.batch.tokens), marker)
            self.ledger.put_in_thread(id, thread)
            job.added.add(id)
        if len(known := np.flatnonzero(gaps)):
            written = spaces.split(SEPARATOR)
            self.memory.write_gaps(self.ledger.entries[id].place + known, [written[at] for at in known])
        if open_message:
            self.open_messages[id], open_message.room = open_message, size

    def _backdate(self, arrivals: dict[str, int]) -> None:
        as_they_lie = {id: self.ledger.entries[id].arrival for id in arrivals}
        self.ledger.backdate(arrivals)
        try:
            self.close_gaps()
        except Exception:  # the history and the ledger must have one order, even if it is the wrong one
            self.ledger.backdate(as_they_lie)
            raise

    def _spelled(self, id: str) -> tuple[str | None, list[Any] | None]:
        """A message's author and, unless it has ended, its tokens."""
        place, size, author, _ = self.ledger.entries[id]
        words = self.memory.history[place : place + size]
        return author, None if END_WORD in words else self.memory.tokens(words)

    def _move_to_top(self, id: str, room: int) -> int:
        """Give an open message that others have been written behind a new place, with room to grow."""
        self._make_history_room(LEAD + room)
        old = self.ledger.entries[id]
        self.memory.run([Task(UNSEAT, old.place, old.size)])
        self.ledger.pop(id)
        self._note_erasure(old.place, old.size)
        place, self.open_messages[id].room = self._add(id, old.author, old.size, room), room
        for column in self.memory.history, self.memory.spacing.gaps:
            column[place - LEAD : place + old.size] = column[old.place - LEAD : old.place + old.size]
            column[old.place - LEAD : old.place + old.size] = 0
        self.memory.run([Task(SEAT, place, old.size)])
        return place

    def _cut(self, id: str, count: int) -> None:
        """Drop an open message's first tokens, and seat again those whose context held them."""
        place, size, _, _ = self.ledger.entries[id]
        tree = self.memory.tree
        depths = tree.depths[place + count : place + size][: tree.census[0].deepest + PLACES + 1]
        offsets = np.arange(len(depths))
        touched = int(offsets[(depths > offsets + 1) | (offsets < PLACES)].max(initial=-1)) + 1
        self._note_erasure(place, count)
        self.memory.run([Task(UNSEAT, place + count, touched), Task.erase_message(place, count)])
        self.ledger.update(id, place + count, size - count)
        self.open_messages[id].room -= count
        self.memory.run([Task.begin_message(place + count, CUT), Task(SEAT, place + count, touched)])

    def _run(self, job: _Job) -> None:
        tasks = job.tasks if job.bulk is None else job.bulk
        try:
            if job.workers > 1:
                job.log_probability = self._threads.run(tasks, job.batch, job.workers)
            else:
                job.log_probability = self.memory.run(tasks, job.batch)
        except Exception:
            self._take_back(job)
            raise

    def _take_back(self, job: _Job) -> None:
        """After a job has failed half-way, erase what it was adding, and finish what it was erasing."""
        self.memory.index = None
        undone = [task._replace(opcode=ERASE) for task in job.tasks if task.opcode in (LEARN, WRITE, ERASE)]
        self.memory.run(undone + [self._remove(id) for id in sorted(job.added) if id in self.ledger.entries])
