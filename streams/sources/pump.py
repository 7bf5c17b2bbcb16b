"""Sources that may wait run in threads, so that they can be merged, and left at any moment."""

import queue
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

from streams.sources.chunk import Chunk

_TICK_SECONDS = 0.05


class Inlet(NamedTuple):
    chunks: Iterator[Chunk]
    ahead: int = 1  # chunks that may be read and not yet used; then the source has to wait


def pumped(inlets: list[Inlet], closed: threading.Event, stop: Callable[[], bool]) -> Iterator[Chunk]:
    """Chunks as they come, those that have piled up joined into one, and an empty one when idle."""
    arrivals: queue.SimpleQueue[tuple[Chunk | BaseException | None, threading.Semaphore]]
    arrivals = queue.SimpleQueue()

    def pump(inlet: Inlet) -> None:
        room = threading.Semaphore(inlet.ahead - 1)
        try:
            for chunk in inlet.chunks:
                arrivals.put((chunk, room))
                while not room.acquire(timeout=_TICK_SECONDS) and not closed.is_set():
                    pass
                if closed.is_set():
                    break
            arrivals.put((None, room))
        except BaseException as error:
            arrivals.put((error, room))

    for inlet in inlets:
        threading.Thread(target=pump, args=(inlet,), name="streams source", daemon=True).start()
    running, failure = len(inlets), None
    try:
        while running and not (closed.is_set() and arrivals.empty()):  # what was read is not dropped
            try:
                ready = [arrivals.get(timeout=_TICK_SECONDS)]
            except queue.Empty:
                ready = []
            ready += [arrivals.get() for _ in range(arrivals.qsize())]
            yield from _joined([item for item, _ in ready if isinstance(item, Chunk)]) or [Chunk([])]
            failure = next((item for item, _ in ready if isinstance(item, BaseException)), failure)
            if failure or stop():
                closed.set()
            for item, room in ready:
                running -= not isinstance(item, Chunk)
                room.release()
        if failure:
            raise failure
    finally:
        closed.set()


def _joined(chunks: list[Chunk]) -> list[Chunk]:
    joined: list[Chunk] = []
    for chunk in chunks:
        if joined and joined[-1].source == chunk.source and not (chunk.opening or joined[-1].opening):
            joined[-1].events.extend(chunk.events)
            joined[-1] = joined[-1]._replace(position=chunk.position)
        else:
            joined.append(chunk)
    return joined
