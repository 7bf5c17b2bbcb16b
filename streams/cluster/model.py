"""What sharded models have in common: a folder, a group of shards, saving and merging.

The folder holds the driver's model file, which names one generation of shard files. A save writes a new
generation, then replaces the driver's file, and only then deletes the old one.
"""

import os
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

import ray

from streams import checks
from streams.base.model import StreamModel
from streams.cluster.connection import check_connected
from streams.cluster.group import GENERATION, MOST_SHARDS, ShardGroup
from streams.cluster.host import Shard
from streams.errors import BadType, BadValue
from streams.provenance.provenance import Provenance
from streams.runtime.interrupts import Uninterrupted
from streams.storage import sidecars
from streams.storage.modelfile import Contents, read_header, require
from streams.text.tokenizers import Tokenizer

DRIVER = "driver"


class ShardedModel(StreamModel):
    """A subclass's constructor takes `(folder, shards=None, ...)`, and ends with `_start`.

    `_export` and `_restore` cover the driver's own state; `group` is there once `_restore` has returned.
    """

    shard_class: ClassVar[type[Shard]]
    folder: Path
    group: ShardGroup

    @property
    def settings(self) -> dict[str, Any]:
        return {**super().settings, "shards": self.group.count}

    def save(self, path: str | os.PathLike[str] | None = None) -> None:
        """Checkpoint the driver and every shard in the model's folder. A crash leaves the previous set."""
        if path is not None and Path(path).resolve() != self.folder:
            raise BadValue(
                f"a sharded model is saved in its own folder, {self.folder}: call save() or use a "
                "ShardedCheckpoint, or merge(path) for an ordinary model file"
            )
        super().save(self.folder / DRIVER)

    @classmethod
    def load(cls, path: str | os.PathLike[str], tokens: Any = None) -> Self:
        """Reopen a folder's model, with what its journal adds, on the cluster that this process is in."""
        driver = Path(path, DRIVER).resolve() if os.path.isdir(path) else Path(path).resolve()
        while True:
            checksum = read_header(driver).checksum
            try:
                return super().load(driver, tokens)
            except FileNotFoundError:
                # Another checksum means that a writer has saved, and deleted those shards.
                if read_header(driver).checksum == checksum:
                    raise

    def take_on(self, other: Self) -> None:
        with self._lock:
            self.group.close()
            super().take_on(other)

    def merge(self, path: str | os.PathLike[str]) -> None:
        """Write an ordinary model file. This process must have the memory for the whole model."""
        if Path(path).resolve().parent == self.folder:
            raise BadValue(f"merge into a file outside {self.folder}")
        with self._lock:
            self.group.check()
            whole = self._merged()
            whole.notes = dict(self.notes)
            whole.provenance = Provenance.restore(self.provenance.export(), whole.provenance.ledger)
            whole.save(path)

    def close(self) -> None:
        """End the actors. What was not saved is lost."""
        with self._lock:
            self.group.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise BadType("a sharded model cannot be pickled or copied: save it, or merge it")

    @classmethod
    @contextmanager
    def _opening(cls, path: Path, contents: Contents, tokenizer: Tokenizer) -> Iterator[Self]:
        shards = contents.fact("shards", {"count": int, "generation": str})
        count, generation = shards["count"], shards["generation"]
        require(1 <= count <= MOST_SHARDS and re.fullmatch(GENERATION, generation), "the list of shards")
        model = cls.from_contents(contents, tokenizer)
        model.folder = path.parent
        model.group = ShardGroup(cls.shard_class, model.folder, count, saved=generation)
        with ExitStack() as on_failure:
            on_failure.enter_context(model)
            model._check_shards()
            yield model
            on_failure.pop_all()

    def _write_contents(self, path: str | os.PathLike[str], contents: Contents) -> int:
        with ExitStack() as held, Uninterrupted():
            # Two saves at once would delete each other's shards.
            held.callback(sidecars.lock(self.folder / DRIVER, "saving", patience=-1).release)
            generation = self.group.snapshot()
            contents.facts["shards"] = {"count": self.group.count, "generation": generation}
            self.group.keep(generation)
            checksum = super()._write_contents(path, contents)
            self.group.delete_others()
            return checksum

    def _start(self, folder: str | os.PathLike[str], shards: int | None, *arguments: Any) -> None:
        """Make new shards, by default one for each node. Their class is given these `arguments`."""
        check_connected()
        if shards is None:
            shards = sum(node["Alive"] for node in ray.nodes())
        count = checks.integer("shards", shards, 1, MOST_SHARDS)
        self.folder = make_folder(folder)
        if (self.folder / DRIVER).exists():
            raise BadValue(f"{folder} holds a model already: load it, or choose another folder")
        self.group = ShardGroup(self.shard_class, self.folder, count, arguments)

    def _check_shards(self) -> None:
        """`require` that the shards just loaded agree with the driver, where a kernel relies on that."""

    @abstractmethod
    def _merged(self) -> StreamModel:
        """The same model, whole and in this process."""


def make_folder(folder: str | os.PathLike[str]) -> Path:
    if os.path.isfile(folder):
        raise BadValue(f"{folder} is a file, and a sharded model is a folder")
    Path(folder).mkdir(mode=0o700, exist_ok=True)
    return Path(folder).resolve()
