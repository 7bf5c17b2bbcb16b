"""Messages on their way in: checked, labelled and cut into batches."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from imm.results import END
from streams import checks
from streams.events import Post
from streams.kernels.batch import Batch
from streams.text.tokenizers import Message, Packed, Tokenizer


class Label(NamedTuple):
    id: str | None
    author: str | None


NO_LABEL = Label(None, None)


def label_of(message: Message, id: Any = None, author: Any = None) -> Label:
    if isinstance(message, Post):
        id, author = message.id if id is None else id, message.author if author is None else author
    return Label(checks.label("id", id), checks.label("author", author))


def batches(
    tokenizer: Tokenizer, messages: Iterable[Message], most: int
) -> Iterator[tuple[list[Packed], list[Label]]]:
    """Check the messages, and yield them packed, with their labels, `most` bytes or ids at a time."""
    packed: list[Packed] = []
    labels: list[Label] = []
    pack, size = tokenizer.pack, 0
    for message in checks.plural("messages", messages):
        packed.append(pack(message, "each of messages"))
        labels.append(label_of(message) if isinstance(message, Post) else NO_LABEL)
        size += len(packed[-1]) + 8
        if size >= most:
            yield packed, labels
            packed, labels, size = [], [], 0
    if packed:
        yield packed, labels


def batch_of_token(tokenizer: Tokenizer, token: Any) -> Batch:
    """One token as a message of its own, or END as an empty one."""
    is_byte = isinstance(token, bytes) and len(token) == 1
    return tokenizer.batch([tokenizer.pack([] if token is END else token if is_byte else [token], "token")])
