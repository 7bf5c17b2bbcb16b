"""`Change`: one step of learning and forgetting, with every decision already taken."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any

from streams.events import Post
from streams.provenance.provenance import Update, checked_salt
from streams.storage.modelfile import require, shaped

POST_SHAPE = (object,) * len(fields(Post))  # the model checks a post's fields
_values_of = attrgetter(*(each.name for each in fields(Post)))


@dataclass(slots=True)
class Change:
    """A model carries the parts out in this order. Repeating that on the same state gives the same model."""

    forget: list[str] = field(default_factory=list)  # ids to unlearn, and to remember as forgotten
    discard: list[str] = field(default_factory=list)  # ids to unlearn and no more, such as a double's
    posts: list[Post] = field(default_factory=list)
    fragments: list[tuple[str, str]] = field(default_factory=list)  # an id, and more text or "\n" to end it
    read: Update | None = None
    ids_made: int = 0  # the count of made-up ids, those of this change included
    salt: str = ""

    def __bool__(self) -> bool:
        return bool(self.forget or self.discard or self.posts or self.fragments or self.read)

    def to_json(self) -> bytes:
        posts, read = list(map(_values_of, self.posts)), self.read and self.read.to_json()
        parts = [self.forget, self.discard, posts, self.fragments, read, self.ids_made, self.salt]
        return json.dumps(parts, default=_plain, separators=(",", ":")).encode()

    @classmethod
    def from_json(cls, saved: Any) -> "Change":
        shape = [str], [str], [POST_SHAPE], [(str, str)], object, int, str
        forget, discard, posts, fragments, read, ids_made, salt = shaped(saved, shape, "an entry")
        require(0 <= ids_made < 2**61, "the count of ids")
        update = None if read is None else Update.from_json(read)
        return cls(
            forget, discard, [Post(*post) for post in posts], fragments, update, ids_made, checked_salt(salt)
        )


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, Sequence) else str(value)
