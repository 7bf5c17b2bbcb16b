"""`read`: the one way in, for every kind of source."""

import io
import os
from collections.abc import AsyncIterable, Callable, Iterator, Mapping
from contextvars import ContextVar
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from streams import checks
from streams.errors import BadRecord
from streams.events import Event
from streams.formats import frames
from streams.formats.choice import GIT, Reading
from streams.runtime.log import log
from streams.sources import git, objects, pipes
from streams.sources.chunk import Chunk
from streams.sources.files import folders
from streams.sources.network import subscription
from streams.sources.options import ReadOptions
from streams.sources.pump import Inlet, pumped

_MESSAGES_AHEAD = 256

stop_reading: ContextVar[Callable[[], bool]] = ContextVar("stop_reading", default=lambda: False)
"""Set by `feed`, so that its `stop` reaches a reader that waits inside the caller's own generator."""


def read(
    source: Any,
    *,
    format: str | None = None,
    fields: Mapping[str, str] | None = None,
    follow: bool = False,
    encoding: str = "utf-8",
    on_bad: Callable[[BadRecord], object] | None = None,
    token: str | None = None,
    headers: Mapping[str, str] | None = None,
    pattern: str | None = None,
    dates: str | None = None,
    markup: str | None = None,
    skip: Mapping[str, Any] | None = None,
) -> "Reader":
    """An iterator of the events in `source`: each a `Post`, a `Delete` or a `DeleteAuthor`.

    `source` is a file, a folder, a glob, "-" for standard input, a URL of Server-Sent Events or of a
    WebSocket, a list of `Path`s, an open file, a data frame, or any iterable or async iterable of messages,
    events or dictionaries. `follow` waits for more at the end. `token` and `headers` are sent to URLs.

    `fields` maps a post's fields to a record's, as in `{"text": "record.body"}`, and `skip` leaves records
    out by their values, as in `{"author": ["bot"]}`. `pattern` is a regular expression for the line that
    begins a message, with groups named after fields. `dates` is "day-first" or "month-first". `markup` is
    "auto", "html", "entities", "bbcode" or "none".

    A bad record raises `BadRecord`, unless the source is live or `on_bad` is given: then it is counted,
    and passed to `on_bad` or logged.
    """
    several = isinstance(source, list | tuple) and source and all(isinstance(s, os.PathLike) for s in source)
    reading = Reading(format, fields, encoding, pattern, dates, markup, skip)
    options = ReadOptions(reading, checks.flag("follow", follow), on_bad, token=token, headers=headers or {})
    return Reader(list(source) if several else [source], options)


class Reader(Iterator[Event]):
    """Made by `read`. It opens nothing until it is first asked, and reads only as fast as it is asked."""

    def __init__(self, sources: list[Any], options: ReadOptions) -> None:
        subscription.check_credentials(options.token, options.headers)
        self.options = options
        self._sources = [(self._kind(source), source) for source in map(_named, sources)]
        kinds = {kind for kind, _ in self._sources}
        self.replayable = not options.follow and kinds <= {"files", "git"}
        self.threaded = options.follow or bool(kinds & {"stdin", "pipe", "url", "async"})
        options.skips_bad |= self.threaded or options.on_bad is not None
        self._loop = objects.running_loop()
        self._events: Iterator[Event] | None = None

    @property
    def bad(self) -> int:
        """How many bad records were skipped so far."""
        return self.options.bad

    @property
    def started(self) -> bool:
        return self._events is not None

    def __next__(self) -> Event:
        if self._events is None:
            self._events = (event for chunk in self.chunks() for event in chunk.events)
        return next(self._events)

    def close(self) -> None:
        """End the reading, from any thread."""
        self.options.closed.set()

    def chunks(self) -> Iterator[Chunk]:
        """The events in batches, from where `options` says. While idle, an empty one now and then."""
        self._events = self._events or iter(())
        stop, closed = stop_reading.get(), self.options.closed
        inlets = list(self._inlets())
        if self.options.follow:
            yield from pumped(inlets, closed, stop)
        elif self.threaded:
            in_turn = chain.from_iterable(inlet.chunks for inlet in inlets)
            yield from pumped([Inlet(in_turn, min(inlet.ahead for inlet in inlets))], closed, stop)
        else:
            for chunk in chain.from_iterable(inlet.chunks for inlet in inlets):
                yield chunk
                if closed.is_set() or stop():
                    return

    def _kind(self, source: Any) -> str:
        if isinstance(source, io.IOBase):
            return "stream"
        if isinstance(source, AsyncIterable):
            return "async"
        if not isinstance(source, str):
            if not (checks.is_frame(source) or frames.is_column(source)):
                checks.plural("source", source)
            return "objects"
        if source == "-":
            return "stdin"
        if subscription.URL.match(source):
            subscription.host_of(source)
            subscription.require_live_extra()
            return "url"
        checks.path("a source", source)
        if self.options.reading.format == GIT or git.is_repository(source):
            return "git"
        if os.path.exists(source) and not (os.path.isfile(source) or os.path.isdir(source)):
            return "pipe"
        if not self.options.follow:
            folders.require_files(source)
        elif not os.path.exists(source) and not folders.expand(source):
            log.warning("waiting for %s, which is not there yet", source)
        return "files"

    def _inlets(self) -> Iterator[Inlet]:
        options = self.options
        named = [source for kind, source in self._sources if kind == "files"]
        for is_files, group in groupby(self._sources, lambda pair: pair[0] == "files"):
            if not is_files:
                yield from (self._inlet(kind, source) for kind, source in group)
            elif named:  # all together, so that a file that is named twice is read once
                yield Inlet(folders.Files(named, options).chunks())
                named = []

    def _inlet(self, kind: str, source: Any) -> Inlet:
        options = self.options
        match kind:
            case "stdin":
                return Inlet(pipes.stdin_chunks(options))
            case "pipe":
                return Inlet(pipes.pipe_chunks(source, options))
            case "stream":
                return Inlet(pipes.stream_chunks(source, str(getattr(source, "name", "stream")), options))
            case "git":
                return Inlet(git.git_chunks(source, options))
            case "url":
                return Inlet(subscription.Subscription(source, options).chunks(), _MESSAGES_AHEAD)
            case "async":
                # The loop that made the reader cannot serve it while this very thread waits for it.
                usable = self._loop and self._loop.is_running() and self._loop is not objects.running_loop()
                source = objects.awaited(source, self._loop if usable else None)
        return Inlet(objects.object_chunks(source, options))


def _named(source: Any) -> Any:
    return str(Path(source)) if isinstance(source, os.PathLike) else source
