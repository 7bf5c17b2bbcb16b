"""Numba's compiler as the rest of the process meets it."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core.compiler_lock import global_compiler_lock


@contextmanager
def compiler_held() -> Iterator[None]:
    """Wait until no other thread is compiling or loading a kernel, and let none start.

    Fork inside this. Otherwise the child may inherit the lock from a thread that it does not have, and hang
    when it needs a kernel.
    """
    with global_compiler_lock:
        yield
