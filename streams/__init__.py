"""What both models stand on: posts, sources, tokenizers and storage."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streams.errors import BadRecord, ModelFileError, SourceError
from streams.events import Delete, DeleteAuthor, Fragment, Post

if TYPE_CHECKING:
    from streams.durable.checkpoint import Checkpoint
    from streams.feeding.feed import feed
    from streams.feeding.memory_limit import MemoryLimitReached
    from streams.reading import read
    from streams.storage.sidecars import WriterActive

__all__ = [
    "BadRecord",
    "Checkpoint",
    "Delete",
    "DeleteAuthor",
    "Fragment",
    "MemoryLimitReached",
    "ModelFileError",
    "Post",
    "SourceError",
    "WriterActive",
    "feed",
    "read",
]

# Imported on first use, so that a command that only answers a query starts sooner.
_MODULES = {
    "Checkpoint": "durable.checkpoint",
    "MemoryLimitReached": "feeding.memory_limit",
    "WriterActive": "storage.sidecars",
    "feed": "feeding.feed",
    "read": "reading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'streams' has no attribute {name!r}")
    return getattr(import_module(f"streams.{_MODULES[name]}"), name)
