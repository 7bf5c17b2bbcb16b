"""The `learn`, `forget` and `merge` commands, which both command lines register with `add_commands`."""

import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from streams.cli.console import AsJson, ModelPath, counted, print_json, print_line, with_options
from streams.cli.models import Opener, Ray, Shards, model_file
from streams.cli.sources import (
    Follow,
    HowToRead,
    Sources,
    open_sources,
    progress,
    reads_sources,
)
from streams.errors import BadValue
from streams.runtime.signals import Signals

if TYPE_CHECKING:
    from streams.base.model import Sizes
    from streams.cluster import ShardedModel
    from streams.feeding.intake import Tally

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
    app: typer.Typer, opener: Opener[Any], options: Callable[..., dict[str, Any]], can_search: bool = False
) -> None:
    """Give `app` its `learn`, `forget` and `merge` commands.

    The parameters of `options` are typer options, which `learn` gets besides its own. It returns the
    constructor's arguments, with None for those that the user left out.
    """

    @reads_sources
    def learn(
        sources: Sources,
        path: ModelPath,
        follow: Follow = False,
        name: Name = None,
        every: Every = 60.0,
        max_memory: MaxMemory = None,
        ray: Ray = None,
        shards: Shards = None,
        as_json: AsJson = False,
        *,
        how: HowToRead,
        settings: dict[str, Any],
    ) -> None:
        """Learn from files or live sources. An existing model goes on where it left off."""
        from streams.feeding.feed import feed
        from streams.feeding.memory_limit import default_limit

        if shards is not None and ray is None:
            raise BadValue("--shards needs --ray ADDRESS")
        limit = size_in_bytes(max_memory)
        reader = open_sources(sources, how, follow)
        checkpoint, model = opener.writing(path, ray, every, not reader.replayable, shards=shards, **settings)
        if limit is None and ray is not None:
            limit = default_limit() * model.settings["shards"]
        signals = Signals()
        with signals.deferred():
            with checkpoint, progress("Learning") as show:
                tally = feed(
                    reader,
                    checkpoint=checkpoint,
                    stop=lambda: bool(signals.received),
                    max_memory=limit,
                    scope=name or True,
                    on_progress=lambda tally: show(tally.learned),
                )
                stats = model.stats()
            print_tally(tally, stats, path, as_json)

    def forget(
        path: ModelPath,
        id: Annotated[str | None, typer.Option("--id", metavar="ID", help="One message.")] = None,
        author: Annotated[str | None, typer.Option("--author", metavar="NAME", help="All by one.")] = None,
        containing: Annotated[
            str | None,
            typer.Option(
                "--containing",
                metavar="TEXT",
                help="All that hold these tokens in a row, as search finds them.",
                hidden=not can_search,
            ),
        ] = None,
        ray: Ray = None,
        as_json: AsJson = False,
    ) -> None:
        """Unlearn messages, and save. This also reaches a model that is being written."""
        if [id, author, containing].count(None) != 2:
            last = ", --author and --containing" if can_search else " and --author"
            raise BadValue(f"forget takes exactly one of --id{last}")
        count = _forget(opener, path, ray, id, author, containing)
        if as_json:
            print_json({"forgotten": count})
        elif count:
            print_line(f"Forgot {counted(count, 'message')}.")
        elif containing is not None:
            print_line(f"{path} holds no message with these tokens in a row. Case counts.")
        elif id is None:
            print_line(f"{path} holds no message by {author!r}.")
        else:
            print_line(f"{path} holds no message with the id {id!r}. If one comes, it will be held back.")

    def merge(
        output: Annotated[Path, typer.Argument(metavar="FILE", help="The model file to write.")],
        path: ModelPath,
        ray: Ray = "auto",
    ) -> None:
        """Join the shards of a model that was learned with --ray into an ordinary model file."""
        if output.exists() or output.is_symlink():
            raise BadValue(f"{output} exists already")
        with opener.reading(path, ray) as model:
            cast("ShardedModel", model).merge(output)
        print_line(f"Wrote {output}.")

    app.command()(with_options(learn, options, "settings"))
    app.command()(forget)
    app.command()(merge)


def size_in_bytes(size: str | None) -> int | None:
    if size is None:
        return None
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)(i?)b?", size.lower()):
        amount = float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
        if 1 <= amount < 2**63:
            return int(amount)
    raise BadValue(f"--max-memory takes a size such as 500M or 8G, not {size!r}")


def print_tally(tally: "Tally", stats: "Sizes", path: Path, as_json: bool) -> None:
    """Say what became of all that a feed has read, and what the model holds now."""
    if as_json:
        print_json({**asdict(tally), "messages": stats.messages, "tokens": stats.tokens})
        return
    which = "which" if tally.learned == 1 else f"of which {tally.replaced:,}"
    edits = f", {which} replaced an earlier wording" if tally.replaced else ""
    remarks = {
        f"Learned {counted(tally.learned, 'message')}{edits}.": tally.learned,
        "Found nothing new to learn.": not tally.learned,
        f"Passed over {counted(tally.known, 'known message')}.": tally.known,
        f"Passed over {counted(tally.empty, 'record')} without text.": tally.empty,
        f"Held back {counted(tally.suppressed, 'forgotten message')}.": tally.suppressed,
        f"Forgot {counted(tally.forgotten, 'message')}.": tally.forgotten,
        f"Could not match {counted(tally.unmatched, 'delete')} to a message.": tally.unmatched,
        f"Skipped {counted(tally.bad, 'bad record')}.": tally.bad,
    }
    holds = f"{path} holds {counted(stats.messages, 'message')} and {counted(stats.tokens, 'token')}."
    print_line(" ".join([*filter(remarks.get, remarks), holds]))


def _forget(opener: Opener[Any], path: Path, ray: str | None, *which: str | None) -> int:
    """Ask the model's writer, or become the writer if there is none, or if it ends before it answers."""
    from streams.durable import requests

    file = model_file(path, ray)
    while True:
        if not requests.is_being_written(file.resolve()):
            file.stat()  # a missing model is an error here, not a new model
            with opener.writing(path, ray)[0] as checkpoint:
                return checkpoint.forget(*which)
        if (count := requests.ask(file.resolve(), *which)) is not None:
            return count
