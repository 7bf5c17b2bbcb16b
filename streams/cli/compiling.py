"""Telling the user why a first run is slow."""

from collections.abc import Callable

from numba.core import event


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, tell: Callable[[], None]) -> None:
        self._tell: Callable[[], None] | None = tell

    def on_start(self, _: object) -> None:
        tell, self._tell = self._tell, None
        if tell:
            tell()

    def on_end(self, _: object) -> None:
        pass


def on_first_compilation(tell: Callable[[], None]) -> None:
    event.register("numba:compile", _FirstCompilation(tell))
