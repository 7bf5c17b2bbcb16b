"""Model files: safetensors with a format version and a checksum, written atomically. No pickle is run."""

import glob
import json
import os
import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import DTypeLike, NDArray

from streams.errors import BadValue, ModelFileError

FORMAT_VERSION = 1
_HEADER = "streamgram"
_FACTS = "facts"  # JSON, stored as an array because safetensors limits the size of its header
_PARTIAL = ".partial"
_replacing = threading.Lock()


def _renew_lock() -> None:
    global _replacing
    _replacing = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)  # the lock's holder, if any, stays in the parent


@dataclass
class Contents:
    """All that a model is: `facts` that JSON can hold, and arrays of plain numbers."""

    facts: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    def fact(self, name: str, shape: Any) -> Any:
        """A fact, checked against a shape. See `shaped`."""
        return shaped(self.facts.get(name), shape, f"its {name}")

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> NDArray[Any]:
        """An array, checked for its type and shape. None allows any length; the default is one axis."""
        require(name in self.arrays, f"the list of arrays, which lacks {name},")
        array, shape = self.arrays[name], shape or (None,)
        fits = len(shape) == array.ndim and all(
            wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
        )
        require(array.dtype == dtype and fits, f"the type or shape of {name}")
        return array


def require(condition: object, what: str) -> None:
    """Check a model that is being restored, before any kernel trusts it."""
    if not condition:
        raise BadValue(f"{what} is wrong")


def within(values: NDArray[Any], least: float, most: float | NDArray[Any]) -> bool:
    return bool(((least <= values) & (values <= most)).all())


def shaped(value: Any, shape: Any, what: str) -> Any:
    """`value`, which came from JSON, once it is checked against `shape`.

    A shape is a type or a union of types, `[shape]` for a list of any length, a tuple of shapes for a list
    of just these, `{"name": shape}` for an object that has at least these names, or `{str: shape}`.
    """
    require(_has_shape(value, shape), what)
    return value


def _has_shape(value: Any, shape: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list | tuple) and all(map(_has_shape, value, repeat(shape[0])))
    if isinstance(shape, tuple):
        fits = isinstance(value, list | tuple) and len(value) == len(shape)
        return fits and all(map(_has_shape, value, shape))
    if not isinstance(shape, dict):
        return isinstance(value, shape) and not (shape is int and isinstance(value, bool))
    if not isinstance(value, dict):
        return False
    if str in shape:
        return all(map(_has_shape, value.values(), repeat(shape[str])))
    return all(name in value and _has_shape(value[name], part) for name, part in shape.items())


def write_model(path: str | os.PathLike[str], kind: str, contents: Contents) -> None:
    # safetensors would write the memory behind a strided array, not its elements.
    arrays = {name: np.ascontiguousarray(array) for name, array in contents.arrays.items()}
    facts = json.dumps(contents.facts, ensure_ascii=False).encode("utf-8", "surrogatepass")
    arrays[_FACTS] = np.frombuffer(facts, np.uint8)
    header = {"version": FORMAT_VERSION, "kind": kind, "crc32": _checksum(arrays)}
    replace_file(path, safetensors.numpy.save(arrays, {_HEADER: json.dumps(header)}))


def replace_file(path: str | os.PathLike[str], data: bytes | Iterable[bytes]) -> None:
    """Write a file that only its owner can read. After a crash it holds the old data or the new."""
    target = Path(path).resolve()
    prefix = f".{target.name}."
    with _replacing:
        # What a killed writer left behind may hold text that has been forgotten since.
        for leftover in target.parent.glob(glob.escape(prefix) + "?" * 8 + _PARTIAL):
            leftover.unlink(missing_ok=True)
        try:
            descriptor, partial = tempfile.mkstemp(_PARTIAL, prefix, target.parent)
            try:
                with open(descriptor, "wb") as file:
                    file.writelines([data] if isinstance(data, bytes) else data)
                    file.flush()
                    os.fsync(descriptor)
                os.replace(partial, target)
            finally:
                Path(partial).unlink(missing_ok=True)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    """Make the renaming of a file outlast a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read_model(path: str | os.PathLike[str], kind: str) -> Contents:
    open(path, "rb").close()  # the usual errors, with the file's name, for one that cannot be opened
    try:
        with safetensors.safe_open(os.fspath(path), framework="numpy") as file:
            if _HEADER not in (file.metadata() or {}):
                raise ModelFileError(f"{path} is not a streamgram model")
            with damage_reported(path):
                header = json.loads(file.metadata()[_HEADER])
                _check_header(path, header, kind)
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ModelFileError(f"{path} is not a streamgram model, or is truncated ({error})") from None
    with damage_reported(path):
        require(header["crc32"] == _checksum(arrays), "its checksum")
        return Contents(json.loads(arrays.pop(_FACTS).tobytes().decode("utf-8", "surrogatepass")), arrays)


@contextmanager
def damage_reported(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report whatever goes wrong in making sense of a file as damage to that file."""
    try:
        yield
    except ModelFileError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelFileError(f"{path} is corrupted: {detail}") from error


def _check_header(path: str | os.PathLike[str], header: dict[str, Any], kind: str) -> None:
    if header["version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} was saved by a newer streamgram (format {header['version']}, and this one reads up "
            f"to {FORMAT_VERSION}): upgrade streamgram"
        )
    require(header["version"] >= 1, "its version")
    if header["kind"] != kind:
        raise ModelFileError(f"{path} holds an {header['kind']} model, not an {kind} model")


def _checksum(arrays: dict[str, NDArray[Any]]) -> int:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum
