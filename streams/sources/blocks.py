"""The bytes of a file, block by block: to its end, or for as long as it grows."""

import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from streams.errors import SourceError
from streams.sources.records import BLOCK

_REMEMBERED = 256  # bytes
_ROTATING_SECONDS = 2.0  # for which a program may go on writing to a log that has lost its name


class Changed(Exception):
    """What was read of a file is no longer in it, or no longer under its name."""


def whole(path: Path) -> Iterator[bytes]:
    from xopen import xopen

    with xopen(path, "rb", threads=0) as file:
        try:
            yield from iter(lambda: file.read1(BLOCK), b"")  # type: ignore[attr-defined]
        except Exception as error:  # each decompressor has errors of its own
            raise SourceError(f"{path} is damaged or cut short ({error})") from None


def _without_locking(path: str, flags: int) -> int:
    """On Windows a file that is opened in the usual way cannot be renamed or deleted, and so not rotated."""
    if sys.platform == "win32" and os.fspath(path).isascii():  # an older Python's call takes no other name
        import _winapi
        import msvcrt

        shared = 0x1 | 0x2 | 0x4  # FILE_SHARE_READ, FILE_SHARE_WRITE and FILE_SHARE_DELETE
        handle = _winapi.CreateFile(
            os.fspath(path), _winapi.GENERIC_READ, shared, 0, _winapi.OPEN_EXISTING, 0, 0
        )
        return msvcrt.open_osfhandle(handle, flags)
    return os.open(path, flags)


def growing(path: Path) -> Iterator[bytes]:
    """An empty block while there is nothing new. Ends when the file is replaced, or raises `Changed`."""
    with open(path, "rb", buffering=0, opener=_without_locking) as file:
        latest, named_at, seen = b"", time.monotonic(), os.fstat(file.fileno())
        while True:
            before, seen = seen, os.fstat(file.fileno())
            try:  # asked first, so that the old file is read out
                named, named_at = path.stat(), time.monotonic()
            except FileNotFoundError:
                named = seen
            # Until the new file has its first byte, a program may still be writing to the old one.
            is_replaced = named.st_size > 0 and not os.path.samestat(named, seen)
            # Reading the latest bytes again shows a truncation even if the file has grown back since.
            file.seek(-len(latest), os.SEEK_CUR)
            block = file.read(len(latest) + BLOCK)
            is_edited = seen.st_size == before.st_size and seen.st_mtime_ns != before.st_mtime_ns
            if not block.startswith(latest) or (is_edited and block == latest):
                raise Changed
            if block == latest and is_replaced:
                return
            if block == latest and time.monotonic() > named_at + _ROTATING_SECONDS:
                raise Changed
            yield block[len(latest) :]
            latest = block[-_REMEMBERED:]
