"""What all the benchmarks share: the timer, measuring memory, and the table printer."""

import gc
import math
import multiprocessing
import resource
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any


def seconds(
    work: Callable[[], object],
    repeats: int = 1,
    clock: Callable[[], float] = time.perf_counter,
    summary: Callable[[list[float]], float] = min,
    collect: bool = True,
    enough: float = math.inf,
) -> float:
    """The `summary` of so many runs, or of three or more once they have taken `enough` seconds in all.

    With `collect`, garbage is collected before each run, so that none pays for what another left behind.
    """
    times: list[float] = []
    while len(times) < repeats and (len(times) < 3 or sum(times) <= enough):
        if collect:
            gc.collect()
        start = clock()
        work()
        times.append(clock() - start)
    return summary(times)


def _processor_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


cpu_seconds = partial(seconds, clock=_processor_time)  # child processes included


def peak_bytes(pid: int | str = "self") -> int:
    """Linux only. In a child process, `ru_maxrss` would count its parent's memory too."""
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def in_own_process(function: Callable[..., Any], *arguments: Any, start: str = "spawn") -> Any:
    """Call a function so that what it does to memory is apart from every other measurement."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as process:
        return process.submit(function, *arguments).result()


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is made."""
    for cells in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print()


def rows_of(columns: Sequence[Mapping[str, str]]) -> list[list[str]]:
    """A row for each name in the last column. A column that lacks the name has an empty cell."""
    return [[name, *(column.get(name, "") for column in columns)] for name in columns[-1]]
