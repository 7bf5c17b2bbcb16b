"""Python iterables, plain or asynchronous, of events, messages or dictionaries; and data frames."""

import asyncio
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import islice
from typing import Any

from streams import checks
from streams.errors import BadValue, InputError
from streams.events import Event, Fragment, Post
from streams.formats import frames
from streams.formats.choice import JSON
from streams.formats.fields.mapping import Mapper
from streams.formats.fields.presets import presets
from streams.formats.jsonl import JsonLines
from streams.sources.chunk import Chunk
from streams.sources.options import ReadOptions

_BATCH = 1024


def object_chunks(items: Iterable[Any], options: ReadOptions) -> Iterator[Chunk]:
    """An item that is not there yet may be slow to come, so only a list or a frame is taken in batches."""
    reading, is_frame, is_column = options.reading, checks.is_frame(items), frames.is_column(items)
    is_at_hand = isinstance(items, Sequence) or ((is_frame or is_column) and isinstance(items, Sized))

    def each() -> Iterable[Any]:
        return frames.rows_of(items) if is_frame else frames.cells_of(items) if is_column else items

    def ahead(other: Mapper) -> Iterator[object]:
        return (other.event(dict(item)) for item in each() if isinstance(item, Mapping))

    mapper = reading.mapper(ahead=ahead if is_at_hand else None)
    is_json = reading.format in ("jsonl", JSON) or reading.format in presets()
    json_lines = JsonLines(mapper)

    def event_of(item: Any) -> Event | None:
        if isinstance(item, Event):
            return item
        if isinstance(item, Mapping):
            return mapper.event(dict(item))
        if isinstance(item, str) and reading.format == "tokens":
            return Fragment(item)
        if isinstance(item, str) and is_json:
            return json_lines.event(item)
        if isinstance(item, Sequence) or hasattr(item, "tolist"):
            return Post(item)  # models take a sequence of tokens as a text
        raise BadValue(f"it is a {type(item).__name__}, not a message, a dictionary, a Post or a Delete")

    numbered, size = enumerate(each(), 1), _BATCH if is_at_hand else 1
    while batch := list(islice(numbered, size)):
        events: list[Event] = []
        for number, item in batch:
            try:
                events += filter(None, [event_of(item)])
            except InputError as error:
                yield Chunk(events)
                events = []
                options.refuse(f"{'row' if is_frame else 'item'} {number}", error)
        yield Chunk(events)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def awaited(items: AsyncIterable[Any], loop: asyncio.AbstractEventLoop | None) -> Iterator[Any]:
    """The items, awaited on `loop`, which another thread runs, or else on a loop of their own."""
    iterator, end = aiter(items), object()

    async def following() -> Any:
        return await anext(iterator, end)

    with asyncio.Runner() as runner:
        while True:
            step = following()
            item = asyncio.run_coroutine_threadsafe(step, loop).result() if loop else runner.run(step)
            if item is end:
                return
            yield item
