"""Opening the model that a command names: a file, or with `--ray` the folder of a sharded model."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, cast

import typer

from streams.errors import BadValue

if TYPE_CHECKING:
    from streams.base.model import StreamModel
    from streams.cluster import ShardedModel
    from streams.durable.checkpoint import Checkpoint

Model = TypeVar("Model", bound="StreamModel")
_CHANGEABLE = {"min_authors", "hide_secrets"}  # besides `workers`, which `apply_settings` sets

Ray = Annotated[
    str | None,
    typer.Option(
        "--ray",
        metavar="ADDRESS",
        help="Use the Ray cluster at HOST:PORT, or auto. The model is then a folder that all nodes see.",
    ),
]
Shards = Annotated[
    int | None,
    typer.Option("--shards", metavar="N", min=1, help="Of a new model, with --ray. By default one a node."),
]


@dataclass(frozen=True)
class Opener(Generic[Model]):
    """Opens models of one kind. Each method takes the `--ray` address, or None for an ordinary file.

    `settings` are the constructor's arguments, with None for those that the user left out. They make a new
    model, and must agree with an existing one, of which only a few can change. A sharded model is typed
    as the ordinary class, so a command that offers `--ray` must call only the methods that both have.
    """

    ordinary: str  # as "module:Class", since importing either is slow
    sharded: str

    def load(self, path: Path, ray: str | None = None, **settings: Any) -> Model:
        """The saved model with what its journal adds. It takes no lock, and writes no file."""
        from streams.durable.resume import apply_settings

        model = self._class(ray).load(model_file(path, ray))
        for name in _CHANGEABLE & _given(settings).keys():
            setattr(model, name, settings[name])
        apply_settings(model, _given(settings), path)
        return model

    @contextmanager
    def reading(self, path: Path, ray: str | None, **settings: Any) -> Iterator[Model]:
        """Like `load`, and it ends a sharded model's actors afterwards."""
        model = self.load(path, ray, **settings)
        with nullcontext() if ray is None else cast("ShardedModel", model):
            yield model

    def writing(
        self, path: Path, ray: str | None, every: float = 60.0, journal: bool = False, **settings: Any
    ) -> "tuple[Checkpoint, Model]":
        """Become the writer of the model, which is made if there is none. Close the checkpoint to save."""
        from streams.durable.checkpoint import Checkpoint

        file, make = model_file(path, ray), self._class(ray)

        def load_or_make() -> Any:
            folder: list[Any] = [] if ray is None else [path]
            return self.load(path, ray, **settings) if file.exists() else make(*folder, **_given(settings))

        if ray is None:
            checkpoint = Checkpoint([file], load_or_make, every=every, journal=journal)
        else:
            from streams.cluster import ShardedCheckpoint

            checkpoint = ShardedCheckpoint(path, load_or_make, every, journal)
        return checkpoint, cast(Model, checkpoint.models[0])

    def _class(self, ray: str | None) -> type[Model]:
        if ray is not None:
            from streams.cluster import connect

            connect(ray)
        return cast(type[Model], pkgutil.resolve_name(self.ordinary if ray is None else self.sharded))


def model_file(path: Path, ray: str | None) -> Path:
    """The file that the writer of the model at `path` locks."""
    from streams import checks

    checks.path("the model's name", str(path))
    with suppress(FileNotFoundError):
        path.stat()  # for the system's own words on a loop of links, or on a name that is too long
    if ray is not None:
        from streams.cluster.model import DRIVER

        return path / DRIVER
    if path.is_dir():
        raise BadValue(f"{path} is a folder: a sharded model needs --ray ADDRESS, or to be merged first")
    return path


def check_is_not_model(target: Path, model: Path) -> None:
    with suppress(FileNotFoundError):
        if target.samefile(model):
            raise BadValue(f"{target} is the model itself: name another file")


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
