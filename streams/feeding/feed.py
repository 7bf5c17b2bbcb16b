"""`feed`: from a source into models, for as long as it lasts."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from streams import checks
from streams.durable.checkpoint import SCOPE_MARK, Checkpoint, Place
from streams.errors import BadType, BadValue
from streams.events import Chunk, Delete, Event, Post
from streams.feeding.memory_limit import check_memory, default_limit
from streams.learner import Learner, Tally
from streams.reading import Reader, read, stop_reading
from streams.repeats import Repeats
from streams.runtime.signals import Signals

_EVENTS_BETWEEN_MEMORY_CHECKS = 64


def feed(
    events: Any,
    *models: Any,
    checkpoint: Place | Checkpoint | None = None,
    every: float = 60.0,
    stop: threading.Event | Callable[[], bool] | None = None,
    max_memory: int | None = None,
    scope: bool | str = False,
    on_progress: Callable[[Tally], object] | None = None,
) -> Tally:
    """Learn the posts in `events` and forget its deletes, until it ends or `stop` is set or returns true.

    `events` is what `read` returned, or an iterable. With `checkpoint`, the models are saved there every
    `every` seconds and at the end, with their position in each source. If it exists, an empty model takes
    on the saved one, and the sources resume. It is a file for one model, a folder or a list of files for
    several, or an open `Checkpoint`, which has its models already.

    `scope=True` keeps the sources' ids apart, as "source#id"; a string is used for the source's name.
    When the models take more than `max_memory` bytes, they are saved and `MemoryLimitReached` is raised.
    """
    if isinstance(events, str | os.PathLike):
        raise BadType("events must be an iterable; for a file or a URL, pass streams.read(source)")
    reader = events if isinstance(events, Reader) and not events.started else read(events)
    limit = default_limit() if max_memory is None else checks.integer("max_memory", max_memory, 1)
    checks.number("every", every, 0)
    if not isinstance(checkpoint, Checkpoint) and not (models and all(map(_is_model, models))):
        raise BadType("feed needs one or more models after the events")
    signals, asked_to_stop = Signals(), _as_function(stop)
    with signals.deferred(), ExitStack() as cleanup:
        if checkpoint is not None and not isinstance(checkpoint, Checkpoint):
            checkpoint = Checkpoint(checkpoint, *models, every=every, journal=not reader.replayable)
            cleanup.enter_context(checkpoint)
        learner = _attach(reader, checkpoint, models, cleanup)
        repeats = checkpoint.repeats if checkpoint else Repeats(models, {})
        stopping = stop_reading.set(lambda: bool(signals.received) or asked_to_stop())
        cleanup.callback(stop_reading.reset, stopping)
        unchecked = 0
        for chunk in _interruptible(reader, signals) if not asked_to_stop() else ():
            if checkpoint and checkpoint.failure:
                raise checkpoint.failure
            if chunk.events or chunk.source:
                chunk = _scoped(repeats.left_out(chunk), chunk.source if scope is True else scope or "")
                rejections = checkpoint.apply(chunk) if checkpoint else learner.apply(chunk.events)
                if not checkpoint:
                    repeats.note(chunk)
                for error in rejections:
                    reader.context.refuse(chunk.source or "a post", error)
                if (unchecked := unchecked + len(chunk.events)) >= _EVENTS_BETWEEN_MEMORY_CHECKS:
                    unchecked = 0
                    check_memory(learner.models, limit)
            learner.tally.bad = reader.bad
            if on_progress:
                on_progress(learner.tally)
    return replace(learner.tally, bad=reader.bad)


def _is_model(model: Any) -> bool:
    return hasattr(model, "learn_many") and not isinstance(model, type)


def _as_function(stop: Any) -> Callable[[], bool]:
    function = getattr(stop, "is_set", stop) if stop is not None else bool
    if not callable(function):
        raise BadType(f"stop must be a threading.Event or a function, not {type(stop).__name__}")
    return function


def _attach(reader: Reader, checkpoint: Checkpoint | None, models: Any, cleanup: ExitStack) -> Learner:
    cleanup.callback(reader.close)
    if checkpoint is None:
        learner = Learner(models)
        cleanup.callback(learner.write_notes)
        cleanup.callback(learner.end_message)
        return learner
    if models and list(map(id, models)) != list(map(id, checkpoint.models)):
        raise BadValue("the models are not the checkpoint's; leave them out")
    context = reader.context
    context.positions = dict(checkpoint.positions)
    context.home, context.own = checkpoint.paths[0].parent, frozenset(checkpoint.paths)
    return checkpoint.learner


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


def _scoped(chunk: Chunk, scope: str) -> Chunk:
    def renamed(event: Event) -> Event:
        if not isinstance(event, Post | Delete) or event.id is None:
            return event
        id = f"{scope}{SCOPE_MARK}{event.id}"
        if isinstance(event, Delete):
            return Delete(id)
        return Post(event.text, id, event.author, event.section, event.thread, event.time)

    return chunk._replace(events=list(map(renamed, chunk.events)), scope=scope) if scope else chunk
