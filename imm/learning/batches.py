"""Checked messages in batches, which the kernels take in one call."""

from collections.abc import Iterable, Iterator
from typing import Any

from imm.results import END
from streams.base.admission import Item
from streams.kernels.batch import Batch
from streams.text.tokenizers import Packed, Tokenizer


class ItemInThread(tuple[Packed, str | None, str | None]):
    """The `Item` of a message that was written in a thread."""

    thread: str


def thread_of(item: Item[Packed]) -> str | None:
    return item.thread if isinstance(item, ItemInThread) else None


def batches(items: Iterable[Item[Packed]], most: int) -> Iterator[list[Item[Packed]]]:
    """The messages, about `most` bytes or ids at a time."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += len(item[0]) + 8
        if size >= most:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def batch_of_token(tokenizer: Tokenizer, token: Any) -> Batch:
    """One token as a message of its own, or END as an empty one."""
    is_byte = isinstance(token, bytes) and len(token) == 1
    return tokenizer.batch([tokenizer.pack([] if token is END else token if is_byte else [token], "token")])
