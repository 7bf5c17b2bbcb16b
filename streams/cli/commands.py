"""The `learn`, `forget` and `merge` commands, which both command lines register with `add_commands`."""

import inspect
import os
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streams.cli.cluster import (
    Ray,
    ShardedClass,
    Shards,
    latest_model,
    model_file,
    open_sharded_checkpoint,
)
from streams.cli.console import AsJson, ModelPath, out, print_json
from streams.cli.sources import (
    Encoding,
    Fields,
    Follow,
    Format,
    SkipBad,
    Sources,
    open_sources,
    progress,
    read_posts,
)
from streams.errors import BadValue
from streams.text.escaping import printable

if TYPE_CHECKING:
    from streams.durable.checkpoint import Checkpoint
    from streams.feeding.intake import Tally

__all__ = [
    "Encoding",
    "Fields",
    "Format",
    "Sources",
    "add_commands",
    "become_writer",
    "open_checkpoint",
    "read_posts",
]

Every = Annotated[float, typer.Option("--every", metavar="SECONDS", min=0, help="Time between saves.")]
MaxMemory = Annotated[
    str | None,
    typer.Option(
        "--max-memory",
        metavar="SIZE",
        help="Save and stop when the model takes this much, as in 8G. By default a quarter of memory "
        "(with --ray, for each shard).",
    ),
]
Name = Annotated[
    str | None,
    typer.Option(
        "--name", metavar="NAME", help="One id means one message in all the sources that are given this name."
    ),
]


def add_commands(
    app: typer.Typer,
    model_class: Any,
    options: Callable[..., dict[str, Any]],
    default_path: Path | None = None,
    sharded: ShardedClass = None,
) -> None:
    """Give `app` its `learn` and `forget` commands, and `merge` if the model can be `sharded`.

    `model_class` is the class, or a function that imports and returns it. The parameters of `options` are
    typer options, which `learn` gets besides its own. It returns the constructor's arguments, with None for
    those that the user left out; the rest make a new model, and must agree with an existing one.

        def options(window: Annotated[int | None, typer.Option()] = None) -> dict[str, Any]:
            return {"window": window}

        add_commands(app, InfiniteMarkovModel, options)

    Without `default_path`, `-m` is required. `sharded` imports and returns the class that `--ray` uses.
    """
    default: Any = default_path or ...

    def learn(
        sources: Sources,
        path: ModelPath = default,
        follow: Follow = False,
        format: Format = None,
        fields: Fields = None,
        encoding: Encoding = "utf-8",
        skip_bad: SkipBad = False,
        name: Name = None,
        every: Every = 60.0,
        max_memory: MaxMemory = None,
        ray: Ray = None,
        shards: Shards = None,
        as_json: AsJson = False,
        **chosen: Any,
    ) -> None:
        """Learn from files or live sources. An existing model goes on where it left off."""
        from streams.feeding.feed import feed
        from streams.feeding.memory_limit import default_limit
        from streams.runtime.signals import Signals

        if shards is not None and ray is None:
            raise BadValue("--shards needs --ray ADDRESS")
        limit = None if max_memory is None else size_in_bytes(max_memory)
        reader = open_sources(sources, format, fields, encoding, follow, skip_bad)
        settings = {**options(**chosen), "shards": shards}
        opened = become_writer(path, ray, model_class, sharded, settings, every, not reader.replayable)
        if limit is None and ray is not None:
            limit = default_limit() * opened.models[0].settings["shards"]
        signals = Signals()
        with signals.deferred():
            with opened, progress("Learning") as show:
                tally = feed(
                    reader,
                    checkpoint=opened,
                    stop=lambda: bool(signals.received),
                    max_memory=limit,
                    scope=name or True,
                    on_progress=lambda tally: show(tally.learned),
                )
                stats = opened.models[0].stats()
            _report(tally, stats, path, as_json)

    def forget(
        path: ModelPath = default,
        id: Annotated[str | None, typer.Option("--id", metavar="ID", help="One message.")] = None,
        author: Annotated[str | None, typer.Option("--author", metavar="NAME", help="All by one.")] = None,
        ray: Ray = None,
        as_json: AsJson = False,
    ) -> None:
        """Unlearn a message or an author, and save. This also reaches a model that is being written."""
        if (id is None) == (author is None):
            raise BadValue("forget takes exactly one of --id and --author")
        count = _forget(
            model_file(path, ray), lambda: become_writer(path, ray, model_class, sharded, {}), id, author
        )
        if as_json:
            print_json({"forgotten": count})
        else:
            later = " If a source brings that id, it will be held back." * (id is not None and not count)
            out.print(f"Forgot {_counted(count, 'message')}.{later}")

    def merge(
        output: Annotated[Path, typer.Argument(metavar="FILE", help="The model file to write.")],
        path: ModelPath = default,
        ray: Ray = "auto",
    ) -> None:
        """Join the shards of a model that was learned with --ray into an ordinary model file."""
        if output.exists():
            raise BadValue(f"{output} exists already")
        with latest_model(path, ray, model_class, sharded) as model:
            model.merge(output)
        out.print(printable(f"Wrote {output}."), soft_wrap=True)

    app.command()(with_options(learn, options))
    app.command()(forget)
    if sharded:
        app.command()(merge)


def with_options(command: Callable[..., None], options: Callable[..., Any]) -> Callable[..., None]:
    """Make typer see the parameters of `options` in place of the command's `**chosen`."""
    parameters = list(inspect.signature(command).parameters.values())[:-1]
    for added in inspect.signature(options, eval_str=True).parameters.values():
        parameters.append(added.replace(kind=added.KEYWORD_ONLY))
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def become_writer(
    path: Path,
    ray: str | None,
    model_class: Any,
    sharded: ShardedClass,
    settings: dict[str, Any],
    every: float = 60.0,
    journal: bool = False,
) -> "Checkpoint":
    """Of an ordinary model, or with a `ray` address, of a sharded one."""
    if ray is None:
        return open_checkpoint(model_file(path, ray), model_class, settings, every, journal)
    return open_sharded_checkpoint(path, ray, sharded, settings, every, journal)


def open_checkpoint(
    path: Path, model_class: Any, settings: dict[str, Any], every: float = 60.0, journal: bool = True
) -> "Checkpoint":
    """Become the writer of the model at `path`, or of a new one with the `settings` that are not None."""
    from streams.durable.checkpoint import Checkpoint
    from streams.durable.resume import apply_settings

    given = {name: value for name, value in settings.items() if value is not None}

    def load_or_make() -> Any:
        kind: Any = model_class if isinstance(model_class, type) else model_class()
        if not path.exists():
            return kind(**given)
        model = kind.load(path)
        apply_settings(model, given, path)
        return model

    return Checkpoint([path], load_or_make, every=every, journal=journal)


def _forget(path: Path, open_writer: Callable[[], "Checkpoint"], id: str | None, author: str | None) -> int:
    from streams.durable import requests

    while True:
        if not requests.is_being_written(path.resolve()):
            os.stat(path)  # a missing model is an error here, not a new model
            with open_writer() as checkpoint:
                return checkpoint.forget(id, author)
        if (count := requests.ask(path.resolve(), id, author)) is not None:
            return count


def size_in_bytes(size: str) -> int:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)(i?)b?", size.lower())):
        raise BadValue(f"--max-memory takes a size such as 500M or 8G, not {size!r}")
    unit: int = (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
    return int(float(match[1]) * unit)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _report(tally: "Tally", stats: Any, path: Path, as_json: bool) -> None:
    if as_json:
        print_json({**asdict(tally), "messages": stats.messages, "tokens": stats.tokens})
        return
    remarks = {
        f"{tally.replaced:,} of them replaced an earlier wording.": tally.replaced,
        f"Passed over {_counted(tally.known, 'message')} known already.": tally.known,
        f"Held back {_counted(tally.suppressed, 'message')} forgotten earlier.": tally.suppressed,
        f"Forgot {_counted(tally.forgotten, 'message')}.": tally.forgotten,
        f"{_counted(tally.unmatched, 'delete')} matched no single message.": tally.unmatched,
        f"Skipped {_counted(tally.bad, 'bad record')}.": tally.bad,
    }
    lines = [
        f"Learned {_counted(tally.learned, 'message')}." if tally.learned else "Found nothing new to learn.",
        *(remark for remark, count in remarks.items() if count),
        f"{path} holds {_counted(stats.messages, 'message')} and {_counted(stats.tokens, 'token')}.",
    ]
    out.print(printable(" ".join(lines)), soft_wrap=True)
