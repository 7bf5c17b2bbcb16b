"""Ctrl-C and SIGTERM wait until the models are whole and saved, and then take their usual course."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(BaseException):
    """Breaks off a wait for the caller's iterator."""


class Signals:
    def __init__(self) -> None:
        self.received: int | None = None
        self.may_interrupt = False

    @contextmanager
    def deferred(self) -> Iterator[None]:
        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
        usual = {
            n: handler for n in numbers if (handler := signal.getsignal(n)) not in (None, signal.SIG_IGN)
        }
        for number in usual:
            signal.signal(number, self._receive)
        try:
            yield
        except Interrupted:
            pass
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)
        if self.received:
            signal.raise_signal(self.received)

    def _receive(self, number: int, _: object) -> None:
        self.received = number
        if self.may_interrupt:
            self.may_interrupt = False
            raise Interrupted
