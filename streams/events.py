"""What travels from a source to the models."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Post:
    """A message, and what is known about it. `section` is a path such as "a/b/c"."""

    text: str
    id: str | int | None = None
    author: str | None = None
    section: str = ""
    thread: str | None = None
    time: datetime | float | str | None = None


@dataclass(frozen=True, slots=True)
class Delete:
    """A request to forget the message with this id. Unless it is `final`, its source may restore that."""

    id: str | int
    final: bool = field(default=True, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class DeleteAuthor:
    """A request to forget all that an author wrote, as when an account is closed.

    Unless it is `final`, the source is about to send again those messages that still exist.
    """

    author: str
    final: bool = field(default=True, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Fragment:
    """The next whole words of a message that is still being written. A line break ends the message."""

    text: str


Event: TypeAlias = Post | Delete | DeleteAuthor | Fragment
