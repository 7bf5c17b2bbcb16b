"""Locks that a forked child finds free, and that guard nothing half done.

Only the forking thread lives on in the child. So a fork waits until it holds every model's lock, and Numba's.
"""

import os
import threading
from contextlib import ExitStack
from weakref import WeakSet

from streams.kernels.jit.compiler import compiler_held

_locks: "WeakSet[threading.RLock]" = WeakSet()
_listing = threading.RLock()
_forking = threading.local()


def fork_safe_lock() -> "threading.RLock":
    with _listing:
        _locks.add(lock := threading.RLock())
    return lock


def _take_all() -> None:
    # A thread may hold one model's lock while it waits for another's, so wait for only one at a time.
    busy = _listing
    while True:
        with ExitStack() as held:
            held.enter_context(busy)
            held.enter_context(_listing)
            for busy in list(_locks):
                if not busy.acquire(blocking=False):
                    break
                held.callback(busy.release)
            else:
                held.enter_context(compiler_held())
                _forking.held = held.pop_all()
                return


def _release_all() -> None:
    if held := vars(_forking).pop("held", None):
        held.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
