"""Numba's compiler as the rest of the process meets it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock


@contextmanager
def compiler_held() -> Iterator[None]:
    """Wait until no other thread is compiling or loading a kernel, and let none start.

    Fork inside this. Otherwise the child may inherit the lock from a thread that it does not have, and hang
    when it needs a kernel.
    """
    with global_compiler_lock:
        yield


def on_first_compilation(tell: Callable[[], None]) -> None:
    """Call `tell` once, when a kernel next has to be compiled. Loading one from the cache does not count."""
    event.register("numba:compile", _FirstCompilation(tell))


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, tell: Callable[[], None]) -> None:
        self._tell: Callable[[], None] | None = tell

    def on_start(self, _: object) -> None:
        tell, self._tell = self._tell, None
        if tell:
            tell()

    def on_end(self, _: object) -> None:
        pass
