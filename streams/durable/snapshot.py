"""Saving in a forked process, so that learning and queries wait only for the fork."""

import gc
import json
import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn


def start_saving(models: Sequence[Any], paths: Sequence[Path]) -> Callable[[], None]:
    """Save the models as they are now. Return a function that waits for that, and raises if it failed."""
    ours, theirs = socket.socketpair()
    with theirs, ExitStack() as held:
        for model in models:
            held.enter_context(model.reading())
        if compiler := sys.modules.get("numba.core.compiler_lock"):
            held.enter_context(compiler.global_compiler_lock)  # the child may have a kernel to load
        child = _fork()
        if child is None:
            ours.close()
            _save(models, paths)
            return lambda: None
        if child == 0:
            ours.close()
            _be_the_child(models, paths, theirs)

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


def _save(models: Sequence[Any], paths: Sequence[Path]) -> None:
    for model, path in zip(models, paths, strict=True):
        model.save(path)


def _be_the_child(models: Sequence[Any], paths: Sequence[Path], parent: socket.socket) -> NoReturn:
    try:
        gc.disable()  # a collection would touch, and so copy, every page
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.SIG_IGN)  # the parent waits for this save before it stops
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
        failure = None
        try:
            _save(models, paths)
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
