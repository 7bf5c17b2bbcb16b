"""What both models stand on: posts, sources, tokenizers and storage."""

from typing import TYPE_CHECKING

from streams.errors import BadRecord, ModelFileError, SourceError
from streams.events import Delete, DeleteAuthor, Fragment, Post
from streams.runtime.lazy import lazy_names

if TYPE_CHECKING:
    from streams.durable.checkpoint import Checkpoint
    from streams.feeding.feed import feed
    from streams.feeding.memory_limit import MemoryLimitReached
    from streams.reading import read
    from streams.storage.sidecars import WriterActive
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "durable.checkpoint": "Checkpoint",
            "feeding.feed": "feed",
            "feeding.memory_limit": "MemoryLimitReached",
            "reading": "read",
            "storage.sidecars": "WriterActive",
        },
    )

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
