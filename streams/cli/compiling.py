"""The `compile` command, which both command lines have."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib import import_module

from streams.cli.console import print_line
from streams.cli.sources import progress

_MOST_PROCESSES = 4  # each takes about a gigabyte


def compile_command(module: str) -> Callable[[], None]:
    """The `stages` of that module are lists of calls that between them use every kernel."""

    def compile() -> None:
        """Compile all that there is for this machine now, so that no later call waits for it."""
        from streams.kernels.jit.cache import cache_home

        cache_home().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_home()).close()  # or all the work would be lost
        stages, done = import_module(module).stages(), 0
        processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
        with (
            ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool,
            progress("Compiling", "steps", sum(map(len, stages))) as show,
        ):
            for tasks in stages:
                for task in as_completed(map(pool.submit, tasks)):
                    task.result()
                    show(done := done + 1)
        print_line(f"The compiled code is in {cache_home()}.")

    return compile
