"""The messages that a model holds: where they lie, and the jobs that put them in and take them out.

Messages lie in the history oldest first, each behind its markers. A forgotten one leaves a gap of zeros,
and the gaps are closed when they make up half of it.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from imm.kernels.experts.longest_match import LONGEST_KEY
from imm.kernels.learn.block import RESAMPLE, SEAT, UNSEAT
from imm.kernels.learn.tasks import ADMIT, ERASE, LEARN, PLACE, SIZE, WRITE
from imm.kernels.tree.layout import CUT, LEAD, START
from imm.learning.batches import Label
from imm.learning.memory import NO_BATCH, Memory, Task, write_tasks
from imm.parallel.threads import Crew
from streams.base.ledger import Entry, Ledger
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, Batch
from streams.runtime.interrupts import Uninterrupted
from streams.runtime.threads import clear_side_by_side
from streams.text.vocabulary import words_of

_MANY = 16  # messages


@dataclass(slots=True)
class Outcome:
    last_id: str = ""
    new_ids: list[str] = field(default_factory=list)
    tokens: int = 0
    log_probability: float = 0.0


@dataclass(slots=True)
class _Job:
    batch: Batch
    tasks: list[Task] = field(default_factory=list)
    table: Array | None = None  # in place of the list
    added: set[str] = field(default_factory=set)
    log_probability: float = 0.0

    def write(self, place: int, size: int, first: int, stop: int, marker: int) -> None:
        """Learn a message. Those that follow each other are seated together, which fills the blocks."""
        start = self.tasks.pop()[1] if self.tasks and self.tasks[-1][0] == ADMIT else place
        self.tasks += (WRITE, place, size, first, stop, marker), (ADMIT, start, place + size - start, 0, 0, 0)


def _task(steps: int, place: int, size: int) -> Task:
    return steps, place, size, 0, 0, 0


def _part(batch: Batch, first: int, stop: int) -> Batch:
    return batch._replace(tokens=batch.tokens[first:stop])


def _erasure(entry: Entry) -> Task:
    return _task(ERASE, entry.place - LEAD, entry.size + LEAD)


class History:
    def __init__(self, memory: Memory, ledger: Ledger, window: int | None, top: int = 0) -> None:
        self.memory, self.ledger, self.window = memory, ledger, window
        self._crew = Crew(memory)
        self.top = top  # no message lies beyond
        self.open_rooms: dict[str, int] = {}  # for each message still being written, the tokens that fit

    def learn(self, batch: Batch, labels: list[Label], scored: bool = False, workers: int = 1) -> Outcome:
        """Learn whole messages. If they are `scored`, none is skipped as a replay or cut to the window."""
        self.memory.clear = partial(clear_side_by_side, workers=workers) if workers > 1 else None
        bounds, outcome = batch.bounds.tolist(), Outcome()
        self._make_room(len(batch.tokens) + len(labels), len(labels))
        done = len(labels) if self._learn_if_all_new(batch, labels, workers, outcome) else 0
        while done < len(labels):
            with self._job(batch, workers) as job:
                while done < len(labels) and self._plan(
                    job, labels[done], bounds[done], bounds[done + 1], scored, outcome
                ):
                    done += 1
            outcome.log_probability += job.log_probability
            if done < len(labels) and not job.tasks:
                self._learn_singly(batch, labels[done], bounds[done], bounds[done + 1], outcome)
                self._make_room(len(batch.tokens) + len(labels), len(labels))
                done += 1
        return outcome

    def _learn_if_all_new(self, batch: Batch, labels: list[Label], workers: int, outcome: Outcome) -> bool:
        """Many messages that take no other's place need no plan each."""
        if (
            self.window
            or len(labels) < _MANY
            or not (ids := self.ledger.unused_ids([id for id, _ in labels]))
        ):
            return False
        writes = write_tasks(batch.bounds[:-1], batch.bounds[1:], self.top)
        places, sizes = writes[:, PLACE].tolist(), writes[:, SIZE].tolist()
        with self._job(batch, workers) as job:
            self.top, job.added = places[-1] + sizes[-1], set(ids)
            job.table = np.vstack([writes, _task(ADMIT, places[0], self.top - places[0])])
            self.ledger.add_many(ids, places, sizes, [author for _, author in labels])
        outcome.last_id, outcome.new_ids, outcome.tokens = ids[-1], ids, sum(sizes)
        outcome.log_probability = job.log_probability
        return True

    def _plan(self, job: _Job, label: Label, first: int, stop: int, scored: bool, outcome: Outcome) -> bool:
        """Add the tasks that learn one message. False if it cannot be part of this job."""
        (id, author), marker = label, START
        if self.window and stop - first >= self.window:
            if scored:
                return False
            first, marker = stop - self.window + 1, CUT
        if id is None or id not in self.ledger.entries:
            id = self.ledger.new_id() if id is None else id
            outcome.new_ids.append(id)
        elif id in job.added:  # its tokens, to compare with, are not in the history yet
            return False
        elif not scored and self._holds(id, author, _part(job.batch, first, stop)):
            outcome.last_id = id
            return True
        else:
            job.tasks.append(self._remove(id))
        size = stop - first + 1
        self._evict(job.tasks, size)
        job.write(self._add(id, author, size, size), size, first, stop, marker)
        job.added.add(id)
        outcome.last_id = id
        outcome.tokens += size
        return True

    def _learn_singly(self, batch: Batch, label: Label, first: int, stop: int, outcome: Outcome) -> None:
        outcome.last_id = self.open(label)
        outcome.tokens += stop - first + 1
        for token in range(first, stop + 1):
            outcome.log_probability += self.extend(outcome.last_id, _part(batch, token, min(token + 1, stop)))

    def open(self, label: Label) -> str:
        """Begin a message that `extend` will continue."""
        self._make_room(0, 1)
        id = self.ledger.new_id() if label.id is None else label.id
        with self._job(NO_BATCH) as job:
            if id in self.ledger.entries:
                job.tasks.append(self._remove(id))
            job.tasks.append((LEARN, self._add(id, label.author, 0, 0), 0, 0, 0, START))
            self.open_rooms[id] = 0
        return id

    def extend(self, id: str, batch: Batch) -> float:
        """Add the batch's one token to an open message, or with none, its end. Return its log-probability."""
        self._make_room(1, 0)
        with Uninterrupted():
            if self.ledger.entries[id].size == self.window:
                self._cut(id, 1 + self.ledger.entries[id].size // 32)
            place, size, _ = self.ledger.entries[id]
            if size == self.open_rooms[id]:
                if next(reversed(self.ledger.entries)) == id:
                    self.open_rooms[id] += 1
                    self.top = max(self.top, place + size + 1)
                else:
                    place = self._move_to_top(id, room=2 * size + 8)
            with self._job(batch) as job:
                self._evict(job.tasks, 1, spare=id)
                job.tasks.append((LEARN, place + size, 1, 0, len(batch.tokens), 0))
            self.ledger.update(id, place, size + 1)
            if not len(batch.tokens):
                del self.open_rooms[id]
        return job.log_probability

    def forget(self, ids: Iterable[str]) -> None:
        with self._job(NO_BATCH) as job:
            job.tasks += map(self._remove, ids)

    def resample(self, ids: Iterable[str], workers: int) -> None:
        entries = [self.ledger.entries[id] for id in ids if id in self.ledger.entries]
        self.memory.reserve(sum(entry.size for entry in entries) // 16)  # most seats are freed ones
        self.memory.forget_query()
        with self._job(NO_BATCH, workers) as job:
            job.tasks += (_task(RESAMPLE, entry.place, entry.size) for entry in entries)

    def close_gaps(self) -> None:
        entries = self.ledger.entries
        places = np.array([entry.place - LEAD for entry in entries.values()], np.int64)
        spans = np.array(
            [LEAD + self.open_rooms.get(id, entry.size) for id, entry in entries.items()], np.int64
        )
        top = int(spans.sum())
        if top == self.top:
            return
        shifts = places - (np.cumsum(spans) - spans)
        kept = np.arange(top) + np.repeat(shifts, spans)
        with Uninterrupted():
            self.memory.keep_positions(kept, self.top)
            for (id, entry), shift in zip(list(entries.items()), shifts.tolist(), strict=True):
                self.ledger.update(id, entry.place - shift, entry.size)
            self.top = top

    def _make_room(self, tokens: int, messages: int) -> None:
        self.memory.reserve(min(tokens, self.window or tokens))
        self._make_history_room(tokens + LEAD * messages)

    def _make_history_room(self, span: int) -> None:
        if self.top + span > len(self.memory.state.trees[0].words):
            if 2 * (self.ledger.tokens + LEAD * len(self.ledger.entries)) <= self.top:
                self.close_gaps()
            self.memory.lengthen_history(self.top + span)

    def _add(self, id: str, author: str | None, size: int, room: int) -> int:
        place = self.top + LEAD
        self.top = place + room
        self.ledger.add(id, Entry(place, size, author))
        return place

    def _remove(self, id: str) -> Task:
        self.open_rooms.pop(id, None)
        return _erasure(self.ledger.pop(id))

    def _evict(self, tasks: list[Task], incoming: int, spare: str | None = None) -> None:
        while self.window and self.ledger.tokens + incoming > self.window:
            tasks.append(self._remove(next(id for id in self.ledger.entries if id != spare)))

    def _holds(self, id: str, author: str | None, batch: Batch) -> bool:
        place, size, held_author = self.ledger.entries[id]
        if (held_author, size) != (author, len(batch.tokens) + 1):
            return False
        held = self.memory.state.trees[0].words[place : place + size]
        return held[-1] == END_WORD and np.array_equal(held[:-1], words_of(self.memory.state.lexicon, batch))

    def _move_to_top(self, id: str, room: int) -> int:
        """Give an open message that others have been written behind a new place, with room to grow."""
        self._make_history_room(LEAD + room)
        old = self.ledger.entries[id]
        self.memory.run([_task(UNSEAT, old.place, old.size)])
        self.ledger.pop(id)
        place, self.open_rooms[id] = self._add(id, old.author, old.size, room), room
        words = self.memory.state.trees[0].words
        words[place - LEAD : place + old.size] = words[old.place - LEAD : old.place + old.size]
        words[old.place - LEAD : old.place + old.size] = 0
        self.memory.run([_task(SEAT, place, old.size)])
        return place

    def _cut(self, id: str, count: int) -> None:
        """Drop an open message's first tokens, and seat again those whose context held them."""
        place, size, _ = self.ledger.entries[id]
        tree = self.memory.state.trees[0]
        depths = tree.depths[place + count : place + size][: tree.census[0].deepest + LONGEST_KEY + 1]
        offsets = np.arange(len(depths))
        touched = int(offsets[(depths > offsets + 1) | (offsets < LONGEST_KEY)].max(initial=-1)) + 1
        self.memory.run([_task(UNSEAT, place + count, touched), _erasure(Entry(place, count, None))])
        self.ledger.update(id, place + count, size - count)
        self.open_rooms[id] -= count
        self.memory.run([(LEARN, place + count, 0, 0, 0, CUT), _task(SEAT, place + count, touched)])

    @contextmanager
    def _job(self, batch: Batch, workers: int = 1) -> Iterator[_Job]:
        """Collect tasks while the ledger is brought up to date, then run them."""
        job = _Job(batch)
        with Uninterrupted():
            try:
                yield job
                tasks = job.tasks if job.table is None else job.table
                if workers > 1:
                    job.log_probability = self._crew.run(tasks, batch, workers)
                else:
                    job.log_probability = self.memory.run(tasks, batch)
            except (MemoryError, OverflowError):
                self._take_back(job)
                raise

    def _take_back(self, job: _Job) -> None:
        """After a job has failed half-way, erase what it was adding, and finish what it was erasing."""
        erasures = [
            _task(ERASE, place, size)
            for steps, place, size, *_ in job.tasks
            if steps in (LEARN, WRITE, ERASE)
        ]
        self.memory.run(
            erasures + [self._remove(id) for id in sorted(job.added) if id in self.ledger.entries]
        )
