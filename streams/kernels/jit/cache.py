"""Compiled kernels on disk: a folder for each version of a package's kernels, and a file for each signature.

Numba's own cache misses edits to a callee in another file, ignores bounds checking, cannot be read from a
read-only folder, and has an index that two processes may write at once.
"""

import hashlib
import os
import pickle
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

_PACKAGES = Path(__file__).parents[3]
# The packages whose kernels each package's compiled code may hold.
CALLEES = {"streams": ["streams"], "imm": ["streams", "imm"], "athdp": ["streams", "imm", "athdp"]}
_UNUSED_FOR = 30 * 86_400  # seconds, after which a version's folder is deleted


def cache_home() -> Path:
    home = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "streamgram")


@cache
def cache_folder(package: str) -> Path:
    """It is marked as in use, since several environments may each have a version of their own."""
    key = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK} {sys.version}".encode())
    for name in CALLEES[package]:
        for source in sorted((_PACKAGES / name / "kernels").rglob("*.py")):
            key.update(source.read_bytes())
    folder = cache_home() / f"{package}-{key.hexdigest()[:16]}"
    with suppress(OSError):
        os.utime(folder)
    return folder


def _prune(package: str) -> None:
    for folder in cache_home().glob(f"{package}-{'[0-9a-f]' * 16}"):
        if folder.stat().st_mtime < time.time() - _UNUSED_FOR:
            shutil.rmtree(folder, ignore_errors=True)


class KernelCache(NullCache):  # type: ignore[misc]
    """One kernel's files. Without them, or without a place for them, it is compiled in each process."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._package, self._name = function.__module__.partition(".")[0], function.__qualname__
        self._module = function.__module__

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            parts = pickle.loads(self._file(signature, context).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        context.refresh()
        return CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        assert not result.library.has_dynamic_globals, f"{self._name} holds an address of this process"
        file = self._file(signature, result.target_context)
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            (unfinished := file.with_suffix(f".{os.urandom(8).hex()}")).write_bytes(dumps(result._reduce()))
            unfinished.replace(file)
            _prune(self._package)

    def _file(self, signature: Any, context: Any) -> Path:
        key = f"{self._module} {signature} {context.codegen().magic_tuple()}"  # the last names the processor
        return (
            cache_folder(self._package) / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"
        )
