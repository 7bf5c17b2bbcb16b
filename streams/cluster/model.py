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
from streams.durable import files, journal
from streams.durable.progress import NOTE, catch_up
from streams.errors import BadType, BadValue
from streams.runtime.interrupts import Uninterrupted
from streams.storage.modelfile import damage_reported, read_model, require, write_model
from streams.text.tokenizers import restore_tokenizer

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
        with files.overwriting(self.folder / DRIVER):
            self.save_as_writer()

    def save_as_writer(self) -> None:
        """`save`, for the `ShardedCheckpoint` that has locked the folder."""
        with self._lock, ExitStack() as held, Uninterrupted():
            # Two saves at once would delete each other's shards.
            held.callback(files.lock(self.folder / DRIVER, "saving", patience=-1).release)
            generation = self.group.snapshot()
            contents = self._contents()
            contents.facts["shards"] = {"count": self.group.count, "generation": generation}
            self.group.keep(generation)
            write_model(self.folder / DRIVER, self.kind, contents)
            self.group.delete_others()

    @classmethod
    def load(cls, path: str | os.PathLike[str], tokens: Any = None) -> Self:
        """Reopen a folder's model, with what its journal adds, on the cluster that this process is in."""
        driver = Path(path, DRIVER).resolve() if os.path.isdir(path) else Path(path).resolve()
        entries = list(journal.entries(driver))  # first, as in `StreamModel.load`
        contents = read_model(driver, cls.kind)
        with damage_reported(driver):
            count, generation = contents.facts["shards"]["count"], contents.facts["shards"]["generation"]
            sound = type(count) is int and 1 <= count <= MOST_SHARDS and re.fullmatch(GENERATION, generation)
            require(sound, "the list of shards")
            model = cls._from_contents(contents, restore_tokenizer(contents.facts["tokenizer"], tokens))
        model.folder = driver.parent
        try:
            model.group = ShardGroup(cls.shard_class, model.folder, count, saved=generation)
        except FileNotFoundError:
            if read_model(driver, cls.kind).facts["shards"]["generation"] == generation:
                raise
            return cls.load(path, tokens)  # a writer has saved meanwhile, and deleted those files
        with ExitStack() as on_failure, damage_reported(model.folder):
            on_failure.enter_context(model)
            model._check_shards()
            if NOTE in model.notes:
                catch_up(model, entries)
            on_failure.pop_all()
        return model

    def merge(self, path: str | os.PathLike[str]) -> None:
        """Write an ordinary model file. This process must have the memory for the whole model."""
        if Path(path).resolve().parent == self.folder:
            raise BadValue(f"merge into a file outside {self.folder}")
        with self._lock:
            self.group.check()
            whole = self._merged()
            whole.notes = dict(self.notes)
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

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Around a change to both the driver and the shards. If it fails half-way, nothing more is saved."""
        with self._lock, Uninterrupted():
            self.group.check()
            try:
                yield
            except BaseException as error:
                self.group.fail(error)
                raise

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
