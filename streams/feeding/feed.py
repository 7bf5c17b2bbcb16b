"""`feed`: from a source into models, for as long as it lasts."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from streams import checks
from streams.base.model import Portions, StreamModel
from streams.durable.checkpoint import Checkpoint, Location
from streams.durable.learner import Learner
from streams.errors import BadType, BadValue, InputError
from streams.feeding.identity import Scope
from streams.feeding.intake import Intake, Tally
from streams.feeding.memory_limit import check_memory, default_limit
from streams.journal.change import Change
from streams.reading import Reader, read, stop_reading
from streams.runtime.signals import Signals
from streams.sources.chunk import Chunk

_EVENTS_BETWEEN_MEMORY_CHECKS = 64


def feed(
    events: Any,
    *models: StreamModel,
    checkpoint: Location | Checkpoint | None = None,
    every: float = 60.0,
    stop: threading.Event | Callable[[], bool] | None = None,
    max_memory: int | None = None,
    scope: bool | str = False,
    on_progress: Callable[[Tally], object] | None = None,
    portions: Portions | None = None,
) -> Tally:
    """Learn the posts in `events` and forget its deletes, until it ends or `stop` is set or returns true.

    `events` is what `read` returned, or an iterable. What a model has read before is passed over, and what it
    has forgotten stays out. With `checkpoint`, the models are saved there every `every` seconds and at the
    end. If it exists, an empty model takes on the saved one. It is a file for one model, a folder or a list
    of files for several, or an open `Checkpoint`, which has its models already.

    `scope=True` stores all ids as "source#id", and not only those that two sources share. A string goes in
    place of the source's name, and says that one id means one message in all the sources that are given it.
    When the models take more than `max_memory` bytes, they are saved and `MemoryLimitReached` is raised.
    `portions` cuts a list of new posts into smaller ones, between which other threads get their turn.
    """
    if isinstance(events, str | os.PathLike):
        raise BadType("events must be an iterable; for a file or a URL, pass streams.read(source)")
    reader = events if isinstance(events, Reader) and not events.started else read(events)
    limit = default_limit() if max_memory is None else checks.integer("max_memory", max_memory, 1)
    checks.number("every", every, 0)
    if not (models or isinstance(checkpoint, Checkpoint)) or not all(
        isinstance(it, StreamModel) for it in models
    ):
        raise BadType("feed needs one or more models after the events")
    if not isinstance(scope := scope or False, bool | str):
        raise BadType(f"scope must be True, False or a name, not {type(scope).__name__}")
    signals, asked_to_stop = Signals(), _as_function(stop)
    with signals.deferred(), ExitStack() as cleanup:
        cleanup.callback(reader.close)
        if checkpoint is not None and not isinstance(checkpoint, Checkpoint):
            checkpoint = Checkpoint(checkpoint, *models, every=every, journal=not reader.replayable)
            cleanup.enter_context(checkpoint)
        if checkpoint and models and list(map(id, models)) != list(map(id, checkpoint.models)):
            raise BadValue("the models are not the checkpoint's; leave them out")
        feeder = _Feeder(checkpoint or Learner(models), scope, portions)
        feeder.resume(reader, checkpoint)
        stopping = stop_reading.set(lambda: bool(signals.received) or asked_to_stop())
        cleanup.callback(stop_reading.reset, stopping)
        cleanup.callback(feeder.end_messages)
        unchecked = 0
        for chunk in _interruptible(reader, signals) if not asked_to_stop() else ():
            if checkpoint and checkpoint.failure:
                raise checkpoint.failure
            if chunk.events or chunk.source:
                for error in feeder.take(chunk):
                    reader.options.refuse(chunk.source or "a post", error)
                if (unchecked := unchecked + len(chunk.events)) >= _EVENTS_BETWEEN_MEMORY_CHECKS:
                    unchecked = 0
                    check_memory(feeder.models, limit)
            feeder.tally.bad = reader.bad
            if on_progress:
                on_progress(feeder.tally)
    return replace(feeder.tally, bad=reader.bad)


class _Feeder:
    """Owns an `Intake` for each model and each source that is being read. The tally is the first model's."""

    def __init__(self, learner: Learner, scope: bool | str, portions: Portions | None) -> None:
        self._learner, self._scope, self._portions = learner, scope, portions
        self.models, self.tally = learner.models, Tally()
        self._intakes: dict[str, list[Intake]] = {}

    def resume(self, reader: Reader, checkpoint: Checkpoint | None) -> None:
        """Let the reader pass over what all the models have read."""
        options, (first, *others) = reader.options, (model.provenance for model in self.models)
        with self._learner.changing:
            options.bookmarks = [
                it for it in first.bookmarks if all(it in other.bookmarks for other in others)
            ]
            options.positions = {
                name: position
                for name, (position, _) in first.positions.items()
                if all(other.positions.get(name, [None])[0] == position for other in others)
            }
        options.resumes = True
        # Sources are named from the model's folder, as the commands name them, if it has one.
        if files := checkpoint.paths if checkpoint else list(self.models[0].files):
            options.home, options.own = files[0].parent, frozenset(files)

    def take(self, chunk: Chunk) -> list[InputError]:
        """Return why any posts were refused."""
        with self._learner.changing:
            intakes = self._intakes.get(chunk.source)
            if not intakes or intakes[0].opening is not chunk.opening:
                self._end(chunk.source)
                intakes = self._intakes[chunk.source] = self._new_intakes(chunk)
            # All the models give one post one id.
            ids = defaultdict[Hashable, tuple[int, str]](self._learner.made_ids(chunk.events).__next__)
            steps = zip(*(intake.changes(chunk, ids.__getitem__) for intake in intakes), strict=True)
            refusals = [error for changes in steps for error in self._apply(changes)]
            self.tally.learned -= len(refusals)
            if chunk.is_last:
                self._end(chunk.source)
            return refusals

    def end_messages(self) -> None:
        with self._learner.changing:
            for source in list(self._intakes):
                self._end(source)

    def _new_intakes(self, chunk: Chunk) -> list[Intake]:
        name = chunk.source if self._scope is True else self._scope or ""
        scope = Scope(name, is_shared=isinstance(self._scope, str) or not chunk.source)
        tallies = [self.tally, *(Tally() for _ in self.models[1:])]
        return [
            Intake(model.provenance, chunk, scope, bool(model.settings.get("window")), tally)
            for model, tally in zip(self.models, tallies, strict=True)
        ]

    def _end(self, source: str) -> None:
        self._apply(tuple(intake.end() for intake in self._intakes.pop(source, ())))

    def _apply(self, changes: tuple[Change, ...]) -> list[InputError]:
        return self._learner.apply(changes, self._portions) if any(changes) else []


def _as_function(stop: Any) -> Callable[[], bool]:
    function = getattr(stop, "is_set", stop) if stop is not None else bool
    if not callable(function):
        raise BadType(f"stop must be a threading.Event or a function, not {type(stop).__name__}")
    return function


def _interruptible(reader: Reader, signals: Signals) -> Iterator[Chunk]:
    """A reader's own waits end by themselves on a signal. The caller's iterator has to be broken into."""
    chunks = reader.chunks()
    while True:
        signals.may_interrupt = not reader.threaded
        try:
            chunk = next(chunks, None)
        finally:
            signals.may_interrupt = False
        if chunk is None:
            return
        yield chunk
