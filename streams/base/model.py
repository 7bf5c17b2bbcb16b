"""What the models have in common: a lock, a ledger, forgetting, and files."""

import os
import threading
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

from streams import checks
from streams.base.ledger import Ledger
from streams.durable import files, journal
from streams.durable.progress import NOTE, catch_up
from streams.errors import BadType, BadValue
from streams.runtime.threads import MOST_WORKERS
from streams.storage.modelfile import Contents, damage_reported, read_model, write_model
from streams.text.tokenizers import Tokenizer, restore_tokenizer


class StreamModel(ABC):
    """Every public method takes the lock, so one thread may learn while others query."""

    kind: ClassVar[str]  # names the class in model files
    _settings: Any  # a dataclass of the constructor's arguments, but for `tokens`

    def __init__(self, tokenizer: Tokenizer, ledger: Ledger | None = None) -> None:
        self._lock = threading.RLock()
        self._tokenizer = tokenizer
        self._ledger = ledger or Ledger()
        self.notes: dict[str, Any] = {}
        """Anything that JSON can hold, saved with the model."""

    def reading(self) -> AbstractContextManager[object]:
        """Hold the model, and so its columns, still across several calls while another thread learns."""
        return self._lock

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that the model was made with."""
        name = self._tokenizer.name
        return {"tokens": self._tokenizer.size if name == "integers" else name, **asdict(self._settings)}

    @property
    def workers(self) -> int:
        """The threads for bulk learning, sweeps and batch scoring. It may be changed at any time."""
        return int(self._settings.workers)

    @workers.setter
    def workers(self, count: int) -> None:
        with self._lock:
            self._settings.workers = checks.integer("workers", count, 1, MOST_WORKERS)

    @property
    def tokenizer(self) -> Tokenizer:
        """What the model made of its `tokens` argument."""
        return self._tokenizer

    def __contains__(self, id: object) -> bool:
        """Whether the model holds a message with this id."""
        return checks.label("id", id) in self._ledger.entries

    def ids(self, author: str | None = None) -> list[str]:
        """The ids of the messages now held, or of one author's, oldest first."""
        author = checks.label("author", author)
        with self._lock:
            return list(self._ledger.entries) if author is None else self._ledger.ids_of(author)

    def forget(self, id: str | int | None = None, author: str | None = None) -> int:
        """Unlearn one message, or all of an author's. Return how many there were."""
        if (id is None) == (author is None):
            raise BadValue("forget takes exactly one of id and author")
        id, author = checks.label("id", id), checks.label("author", author)
        with self._lock:
            if author is not None:
                ids = self._ledger.ids_of(author)
            else:
                ids = [id] if id is not None and id in self._ledger.entries else []
            if ids:
                self._forget(ids)
            return len(ids)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model atomically. The file holds the learned text, so only its owner may read it.

        While a feed or a server is writing to `path`, this raises `WriterActive`.
        """
        with self._lock, files.overwriting(_resolved(path)):
            write_model(path, self.kind, self._contents())

    @classmethod
    def load(cls, path: str | os.PathLike[str], tokens: Any = None) -> Self:
        """Read a saved model, with all that its writer has learned and forgotten since the save.

        `tokens` is only for a tokenizer of your own, which files do not hold.
        """
        # The journal comes first: a writer takes a segment away only after saving a file that holds it all.
        entries = list(journal.entries(_resolved(path)))
        contents = read_model(path, cls.kind)
        with damage_reported(path):
            tokenizer = restore_tokenizer(contents.facts["tokenizer"], tokens)
            model = cls._from_contents(contents, tokenizer)
            if NOTE in model.notes:
                catch_up(model, entries)
        return model

    def take_on(self, other: Self) -> None:
        """Become `other`, which must not be used again. This is how a checkpoint resumes an empty model."""
        with self._lock:  # which stays, since other threads may be waiting for it
            vars(self).update(vars(other), _lock=self._lock)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            contents = self._contents()
            contents.arrays = {name: array.copy() for name, array in contents.arrays.items()}
            return self._from_contents, (contents, self._tokenizer)

    def _contents(self) -> Contents:
        contents = self._export()
        contents.facts.update(
            tokenizer=self._tokenizer.export(), ledger=self._ledger.export(), notes=self.notes
        )
        return contents

    @classmethod
    def _from_contents(cls, contents: Contents, tokenizer: Tokenizer) -> Self:
        model = cls.__new__(cls)
        StreamModel.__init__(model, tokenizer, Ledger.restore(contents.facts["ledger"]))
        model.notes = dict(contents.facts["notes"])
        model._restore(contents)
        return model

    @abstractmethod
    def _forget(self, ids: list[str]) -> None:
        """Unlearn messages that the ledger holds, and take them out of it."""

    @abstractmethod
    def _export(self) -> Contents:
        """The settings and the live state, with nothing that was forgotten."""

    @abstractmethod
    def _restore(self, contents: Contents) -> None:
        """Set up from `_export`'s result, in place of `__init__`. Check it all: it came from a file."""


def _resolved(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise BadType(f"path must be a string or a Path, not {type(path).__name__}")
    return Path(os.path.realpath(path))
