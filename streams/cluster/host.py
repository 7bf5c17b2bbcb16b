"""The actor that holds one shard.

Requests and replies travel as pickled bytes. So they can be counted, a logged request cannot change, and
arrays arrive writable, as the kernels are compiled for. No pickle is ever stored.
"""

import os
import pickle
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import psutil

from streams.storage.modelfile import Contents, damage_reported, read_model, require, write_model


class Shard(Protocol):
    """A part of a model, made by `ShardClass(number, count, *arguments)`.

    Its methods must be deterministic, also across `export` and `restore`: recovery repeats them.
    """

    kind: ClassVar[str]  # names the class in its files

    def export(self) -> Contents:
        """The live state, with nothing that was forgotten."""

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        """Check it all: it came from a file."""


class Worker(NamedTuple):
    pid: int
    memory: int  # resident bytes, Python and Ray included


class Blank(Exception):
    """Ray has restarted the actor, so it holds no shard."""


class Host:
    def __init__(self) -> None:
        self._shard: Any = None
        self._steps, self._reply = 0, b""

    def make(self, shard_class: Any, folder: Path, arguments: tuple[Any, ...]) -> None:
        os.stat(folder)  # a node that cannot see it should say so now, not at the first save
        self._shard, self._steps = shard_class(*arguments), 0

    def load(self, shard_class: type[Shard], path: Path) -> None:
        self._shard = None  # its memory is needed
        contents = read_model(path, shard_class.kind)
        with damage_reported(path):
            require(contents.facts.get("file") == path.name, "its name")
            self._shard, self._steps = shard_class.restore(contents), 0

    def save(self, path: Path) -> None:
        contents = self._held().export()
        contents.facts["file"] = path.name
        write_model(path, self._shard.kind, contents)

    def change(self, step: int, request: bytes) -> bytes:
        """Ray may deliver a request twice. The second time it only gets the same reply."""
        self._held()
        if step != self._steps:
            self._reply, self._steps = self.ask(request), step
        return self._reply

    def ask(self, request: bytes) -> bytes:
        method, arguments = pickle.loads(request)
        return pickle.dumps(getattr(self._held(), method)(*arguments), pickle.HIGHEST_PROTOCOL)

    def worker(self) -> Worker:
        self._held()
        return Worker(os.getpid(), psutil.Process().memory_info().rss)

    def _held(self) -> Any:
        if self._shard is None:
            raise Blank
        return self._shard
