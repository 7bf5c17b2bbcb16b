"""Model files: safetensors with a format version and a checksum, written atomically. No pickle is run."""

import glob
import json
import os
import re
import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
from numpy.typing import DTypeLike, NDArray

from streams.errors import BadType, BadValue, InputError, ModelFileError

FORMAT_VERSION = 2
_HEADER = "streamgram"
_FACTS = "facts"  # JSON, stored as an array because safetensors limits the size of its header
_DTYPE = re.compile("BOOL|[IU](?:8|16|32|64)|F(?:32|64)")
_ROWS_AT_ONCE = 1 << 16
_SPARE_BYTES = 1 << 22
_PARTIAL = ".partial"
_replacing = threading.Lock()


def _renew_lock() -> None:
    global _replacing
    _replacing = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)  # the lock's holder, if any, stays in the parent


class Header(NamedTuple):
    version: int
    kind: str
    checksum: int


@dataclass
class Contents:
    """All that a model is: `facts` that JSON can hold, and arrays of plain numbers."""

    facts: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    version: int = FORMAT_VERSION  # of the file that it was read from
    checksum: int = 0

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


def parse_json(data: bytes) -> Any:
    try:
        return json.loads(data.decode("utf-8", "surrogatepass"))
    except (ValueError, RecursionError) as error:
        raise BadValue(f"its JSON cannot be read ({error})") from None


def write_model(path: str | os.PathLike[str], kind: str, contents: Contents) -> int:
    """Return the file's checksum."""
    arrays = {name: np.atleast_1d(array) for name, array in contents.arrays.items()}
    try:
        facts = json.dumps(contents.facts, ensure_ascii=False).encode("utf-8", "surrogatepass")
    except (TypeError, ValueError) as error:  # all other facts are our own
        raise BadType(f"notes must hold only what JSON can: {error}") from error
    arrays[_FACTS] = np.frombuffer(facts, np.uint8)
    header = {"version": contents.version, "kind": kind, "crc32": (checksum := _checksum(arrays))}
    replace_file(path, _safetensors(arrays, {_HEADER: json.dumps(header)}))
    return checksum


def _safetensors(arrays: dict[str, NDArray[Any]], metadata: dict[str, str]) -> Iterator[bytes | memoryview]:
    """A file's parts, straight from the arrays. The library would copy them, and abort if memory ran out."""
    names = sorted(arrays, key=lambda name: (-arrays[name].itemsize, name))  # which keeps each aligned
    index: dict[str, Any] = {"__metadata__": metadata}
    start = 0
    for name in names:
        array = arrays[name]
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        index[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [start, start + array.nbytes]}
        start += array.nbytes
    text = json.dumps(index, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    yield len(text).to_bytes(8, "little") + text
    for name in names:
        yield from _bytes_of(arrays[name])


def _bytes_of(array: NDArray[Any]) -> Iterator[memoryview]:
    """In parts, so that a strided array is never copied whole."""
    for start in range(0, len(array), _ROWS_AT_ONCE):
        yield np.ascontiguousarray(array[start : start + _ROWS_AT_ONCE]).reshape(-1).view(np.uint8).data


def replace_file(path: str | os.PathLike[str], data: bytes | Iterable[bytes | memoryview]) -> None:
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


def read_header(path: str | os.PathLike[str]) -> Header:
    with _opened(path) as (_, header):
        return header


def read_model(path: str | os.PathLike[str], kind: str) -> Contents:
    with _opened(path) as (file, header), damage_reported(path):
        if header.kind != kind:
            raise ModelFileError(f"{path} holds an {header.kind} model, not an {kind} model")
        names = file.keys()
        require(all(_DTYPE.fullmatch(file.get_slice(name).get_dtype()) for name in names), "an array's type")
        np.empty(os.path.getsize(path) + _SPARE_BYTES, np.uint8)  # raises where the library would abort
        arrays = {name: file.get_tensor(name) for name in names}
        require(all(array.ndim for array in arrays.values()), "an array's shape")
        require(header.checksum == _checksum(arrays) and _FACTS in arrays, "its checksum")
        facts = shaped(parse_json(arrays.pop(_FACTS).tobytes()), dict, "its list of facts")
        return Contents(facts, arrays, header.version, header.checksum)


@contextmanager
def damage_reported(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report what our checks refuse, in making sense of a file, as damage to that file."""
    try:
        yield
    except ModelFileError:
        raise
    except InputError as error:
        raise ModelFileError(f"{path} is corrupted: {error}") from error


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[Any, Header]]:
    open(path, "rb").close()  # the usual errors, with the file's name, for one that cannot be opened
    try:
        with safetensors.safe_open(os.fspath(path), framework="numpy") as file:
            if _HEADER not in (file.metadata() or {}):
                raise ModelFileError(f"{path} is not a streamgram model")
            with damage_reported(path):
                saved = shaped(parse_json(file.metadata()[_HEADER].encode()), {"version": int}, "its header")
                if saved["version"] > FORMAT_VERSION:
                    raise ModelFileError(
                        f"{path} was saved by a newer streamgram (format {saved['version']}, and this one "
                        f"reads up to {FORMAT_VERSION}): upgrade streamgram"
                    )
                header = Header(saved["version"], saved.get("kind"), saved.get("crc32", 0))
                require(header.version >= 1 and shaped(header, (int, str, int), "its header"), "its version")
            yield file, header
    except safetensors.SafetensorError as error:
        raise ModelFileError(f"{path} is not a streamgram model, or is truncated ({error})") from None


def _checksum(arrays: dict[str, NDArray[Any]]) -> int:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), checksum)
        for part in _bytes_of(array):
            checksum = zlib.crc32(part, checksum)
    return checksum
