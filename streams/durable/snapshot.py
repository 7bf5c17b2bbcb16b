"""Saving in a forked process, so that learning and queries wait only for the fork."""

import gc
import json
import os
import signal
import socket
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

Save = Callable[[], object]


def start_saving(saves: Sequence[Save]) -> Callable[[], None]:
    """Save models as they are now. Return a function that waits for that, and raises if it failed."""
    ours, theirs = socket.socketpair()
    with theirs:
        child = _fork()  # which waits for the models' locks
        if not child:
            ours.close()
            if child == 0:
                _be_the_child(saves, theirs)
            for save in saves:
                save()
            return lambda: None

    def wait() -> None:
        with ours, ours.makefile("rb") as answers:
            answer = answers.readline()
        with suppress(ChildProcessError):
            os.waitpid(child, 0)
        if failure := json.loads(answer or '[null, "the saving process was killed, perhaps for memory"]'):
            raise OSError(*failure)

    return wait


def _fork() -> int | None:
    if not hasattr(os, "fork") or threading.active_count() == 1:  # then nobody waits, and a copy is waste
        return None
    with warnings.catch_warnings(), suppress(OSError):
        warnings.simplefilter("ignore", DeprecationWarning)  # of threads: we hold the locks that it needs
        return os.fork()
    return None


def _be_the_child(saves: Sequence[Save], parent: socket.socket) -> NoReturn:
    try:
        gc.disable()  # a collection would touch, and so copy, every page
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.SIG_IGN)  # the parent waits for this save before it stops
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
        failure = None
        try:
            for save in saves:
                save()
        except Exception as error:
            failure = [getattr(error, "errno", None), getattr(error, "strerror", None) or repr(error)]
        parent.sendall(json.dumps(failure).encode() + b"\n")
    finally:
        os._exit(0)


def _exit_with(parent: socket.socket) -> None:
    """An orphan must not write over the work of the next writer."""
    with suppress(OSError):
        parent.recv(1)
    os._exit(1)
