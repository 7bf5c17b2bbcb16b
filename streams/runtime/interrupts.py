"""Holding Ctrl-C back while a model is between two consistent states."""

import _signal  # type: ignore[import-not-found, unused-ignore]  # `signal`'s wrappers cost 10 µs a use
from types import FrameType
from typing import Any


class Uninterrupted:
    """A context in which SIGINT waits, and after which it is delivered."""

    __slots__ = ("_frames", "_handler")

    def __enter__(self) -> None:
        self._frames: list[FrameType | None] = []
        self._handler: Any = _signal.getsignal(_signal.SIGINT)
        try:
            if callable(self._handler):
                _signal.signal(_signal.SIGINT, lambda _, frame: self._frames.append(frame))
        except ValueError:  # not the main thread, which alone is interrupted
            self._handler = None

    def __exit__(self, *_: object) -> None:
        if callable(self._handler):
            _signal.signal(_signal.SIGINT, self._handler)
            if self._frames:
                self._handler(_signal.SIGINT, self._frames[0])
