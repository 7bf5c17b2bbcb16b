"""The bytes of a file, block by block: to its end, or for as long as it grows."""

import os
from collections.abc import Iterator
from pathlib import Path

from streams.errors import SourceError
from streams.sources.records import BLOCK

_REMEMBERED = 256  # bytes


class Truncated(Exception):
    """What was read of a followed file is no longer in it."""


def whole(path: Path) -> Iterator[bytes]:
    from xopen import xopen

    with xopen(path, "rb", threads=0) as file:
        try:
            yield from iter(lambda: file.read1(BLOCK), b"")  # type: ignore[attr-defined]
        except Exception as error:  # each decompressor has errors of its own
            raise SourceError(f"{path} is damaged or cut short ({error})") from None


def growing(path: Path) -> Iterator[bytes]:
    """An empty block while there is nothing new. Ends when the file is replaced, or raises `Truncated`."""
    with open(path, "rb", buffering=0) as file:
        latest = b""
        while True:
            replaced = _is_replaced(path, file.fileno())  # asked first, so that the old file is read out
            # Reading the latest bytes again shows a truncation even if the file has grown back since.
            file.seek(-len(latest), os.SEEK_CUR)
            block = file.read(len(latest) + BLOCK)
            if not block.startswith(latest):
                raise Truncated
            if replaced and block == latest:
                return
            yield block[len(latest) :]
            latest = block[-_REMEMBERED:]


def _is_replaced(path: Path, descriptor: int) -> bool:
    """Until the new file has its first byte, a program may still be writing to the old one."""
    try:
        named = path.stat()
    except FileNotFoundError:
        return False
    return named.st_size > 0 and not os.path.samestat(named, os.fstat(descriptor))
