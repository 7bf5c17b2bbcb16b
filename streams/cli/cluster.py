"""`--ray` and `--shards`: commands on a model that is spread over a Ray cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from streams.errors import BadValue

if TYPE_CHECKING:
    from streams.durable.checkpoint import Checkpoint

ShardedClass: TypeAlias = Callable[[], Any] | None  # imports and returns a `ShardedModel` class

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


def model_file(path: Path, address: str | None) -> Path:
    """The file that the writer of the model at `path` locks."""
    if address is not None:
        from streams.cluster.model import DRIVER

        return path / DRIVER
    if path.is_dir():
        raise BadValue(f"{path} is a folder: a sharded model needs --ray ADDRESS, or to be merged first")
    return path


def open_sharded_checkpoint(
    folder: Path, address: str, sharded: ShardedClass, settings: dict[str, Any], every: float, journal: bool
) -> "Checkpoint":
    """Become the writer of the model in `folder`, or of a new one with the `settings` that are not None."""
    from streams.cluster import ShardedCheckpoint
    from streams.durable.resume import apply_settings

    kind = _joined(address, sharded)
    given = {name: value for name, value in settings.items() if value is not None}

    def load_or_make() -> Any:
        if not model_file(folder, address).exists():
            return kind(folder, **given)
        model = kind.load(folder)
        apply_settings(model, given, folder)
        return model

    return ShardedCheckpoint(folder, load_or_make, every, journal)


@contextmanager
def latest_model(path: Path, address: str | None, model_class: Any, sharded: ShardedClass) -> Iterator[Any]:
    """The saved model with what its journal adds, for a command that leaves it as it is."""
    file = model_file(path, address)
    if address is None:
        yield model_class.load(file)
    else:
        with _joined(address, sharded).load(file) as model:
            yield model


def _joined(address: str, sharded: ShardedClass) -> Any:
    from streams.cluster import connect

    if sharded is None:
        raise BadValue("this model cannot be sharded")
    connect(address)
    return sharded()
