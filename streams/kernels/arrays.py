"""Flat arrays of records, which Python allocates and grows between kernel calls."""

import mmap
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streams.kernels.errors import SizeLimitReached

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of an array of records; assigning to a field writes to the array

LONGEST_ARRAY = 2**31 - 1  # records refer to each other by 32-bit numbers
CACHE_LINE = 64
_LARGE = 1 << 17  # elements
_MOST_SPARE = 1 << 30  # bytes


def record(**fields: DTypeLike) -> np.dtype[Any]:
    """A packed record type whose fields are attributes, compiled or not."""
    if hidden := [name for name in fields if hasattr(np.record, name)]:
        raise ValueError(f"in plain Python, NumPy's own attributes would hide the fields {hidden}")
    return np.dtype((np.record, list(fields.items())))


def _check_length(length: int) -> None:
    if length > LONGEST_ARRAY:
        raise SizeLimitReached("the model has reached its size limit; use window= to bound it")


def zeros(length: int, dtype: DTypeLike) -> Array:
    """A zeroed array on cache lines of its own.

    So no small record straddles two lines, and threads that write to different arrays never contend for one.
    """
    _check_length(length)
    size = length * np.dtype(dtype).itemsize
    memory = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype)


def with_length(array: Array, length: int) -> Array:
    """`array` if it is long enough, or else a longer one, to be used in its place, with room to spare.

    A large array lies at the start of a larger mapping, and mostly grows without being copied. The pages
    beyond it are addresses only, and take no memory.
    """
    if length <= len(array):
        return array
    _check_length(length)
    is_large = length >= _LARGE  # in elements, not bytes, so that parallel arrays grow in step
    length = max(length, min(len(array) + len(array) // (16 if is_large else 2), LONGEST_ARRAY))
    size = length * array.itemsize
    if (
        isinstance(array.base, memoryview)
        and isinstance(array.base.obj, _Mapping)
        and size <= len(array.base.obj)
    ):
        return np.frombuffer(array.base.obj, array.dtype, length)
    if is_large:
        longer = np.frombuffer(_Mapping.of(size + min(3 * size, _MOST_SPARE)), array.dtype, length)
    else:
        longer = zeros(length, array.dtype)
    longer.view(np.uint8)[: array.nbytes] = array.view(np.uint8)  # NumPy would copy field by field
    return longer


class _Mapping(mmap.mmap):
    """Anonymous memory that `with_length` made, and into whose unused end an array may therefore grow."""

    @classmethod
    def of(cls, size: int) -> "_Mapping":
        try:
            mapping = cls(-1, size, access=mmap.ACCESS_COPY)
        except OSError as error:
            raise MemoryError(f"no room for {size:,} more bytes") from error
        with suppress(AttributeError, OSError):  # large pages make random reads faster, where there are any
            mapping.madvise(mmap.MADV_HUGEPAGE)
        return mapping


def bytes_held(state: object) -> int:
    """The memory of the arrays in nested tuples."""
    if isinstance(state, np.ndarray):
        return state.nbytes
    return sum(map(bytes_held, state)) if isinstance(state, tuple) else 0
