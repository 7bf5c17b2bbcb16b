"""Worker threads, which long jobs use in short turns, so that no request waits for the whole of another."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
_TURN_SECONDS = 0.002


class Executor:
    """Owns a few threads, which do blocking work for the event loop, in the order in which it was asked for.

    An iterator has a thread for one turn, and then queues again. A turn is never shorter than one item.
    Work whose caller is cancelled gets no further turn.
    """

    def __init__(self, name: str, threads: int = 1) -> None:
        self._threads = ThreadPoolExecutor(threads, f"imm {name}")

    async def run(self, function: Callable[..., Item], *arguments: Any) -> Item:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    async def turns(self, items: Iterator[Item]) -> AsyncIterator[list[Item]]:
        """Yield a list of items after each turn. The iterator is advanced only while the caller asks."""
        more = True
        while more:
            ready, more = await self.run(_turn, items)
            if ready:
                yield ready

    async def collect(self, items: Iterator[Item]) -> list[Item]:
        return [item async for ready in self.turns(items) for item in ready]


def _turn(items: Iterator[Item]) -> tuple[list[Item], bool]:
    ready, deadline = [], time.monotonic() + _TURN_SECONDS
    for item in items:
        ready.append(item)
        if time.monotonic() >= deadline:
            return ready, True
    return ready, False
