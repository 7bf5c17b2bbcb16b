"""Running kernels side by side. They release the GIL, so threads are enough."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

import numpy as np

from streams.kernels.arrays import Array
from streams.runtime.interrupts import Uninterrupted

MOST_WORKERS = 256
_WORTH_A_THREAD = 1 << 20  # bytes

Part = TypeVar("Part")
Result = TypeVar("Result")


def side_by_side(
    function: Callable[[Part], Result], parts: Iterable[Part], workers: int = MOST_WORKERS
) -> list[Result]:
    """`map` on this thread and others, each of which takes the next part when it is free.

    Every call has ended when this returns or raises. No thread outlives it, so the process may fork.
    """
    waiting = list(enumerate(parts))
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    turns, threads = iter(waiting), []

    def work() -> None:
        try:
            for number, part in turns:
                results[number] = function(part)
                if errors:
                    break
        except BaseException as error:
            errors.append(error)

    with suppress(RuntimeError):  # the system allows no more threads, so fewer do the work
        for _ in range(1, min(workers, len(waiting))):
            (thread := threading.Thread(target=work)).start()
            threads.append(thread)
    work()
    with Uninterrupted():
        for thread in threads:
            thread.join()
    if errors:
        raise errors[0]
    return [results[number] for number, _ in waiting]


def clear_side_by_side(array: Array, workers: int) -> None:
    """Zero a new array. The first touch of a page is slow, so the threads share that too."""
    if array.nbytes >= workers * _WORTH_A_THREAD:
        side_by_side(lambda part: part.fill(0), np.array_split(array.view(np.uint8), workers))
