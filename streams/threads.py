"""Running kernels side by side. They release the GIL, so threads are enough."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from streams.kernels.arrays import Array

MOST_WORKERS = 256
_WORTH_A_THREAD = 1 << 20  # bytes

Part = TypeVar("Part")
Result = TypeVar("Result")


def side_by_side(function: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """Call `function` on each part in a thread of its own, the first in this one.

    Every call has ended when this returns or raises. No thread outlives it, so the process may fork.
    """
    first, *others = parts
    with ThreadPoolExecutor(max(len(others), 1)) as threads:
        futures = [threads.submit(function, part) for part in others]
        return [function(first), *(future.result() for future in futures)]


def in_turns(function: Callable[[Part], Result], parts: Sequence[Part], workers: int) -> list[Result]:
    """`map` on threads, which take the parts in turn."""
    count = max(1, min(workers, len(parts)))
    results = side_by_side(lambda first: list(map(function, parts[first::count])), range(count))
    return [results[place % count][place // count] for place in range(len(parts))]


def clear_side_by_side(array: Array, workers: int) -> None:
    """Zero a new array. The first touch of a page is slow, so the threads share that too."""
    if array.nbytes >= workers * _WORTH_A_THREAD:
        side_by_side(lambda part: part.fill(0), np.array_split(array.view(np.uint8), workers))
