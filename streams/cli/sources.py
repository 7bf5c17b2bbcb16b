"""The options by which every command reads its sources."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.console import err
from streams.errors import BadValue
from streams.events import Post

if TYPE_CHECKING:
    from streams.reading import Reader

TOKEN_VARIABLE = "STREAMGRAM_TOKEN"
_PANEL = "Reading"

Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...",
        help="Files, folders, globs, URLs of Server-Sent Events or WebSockets, or - for standard input.",
    ),
]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="text, paragraphs, tokens, jsonl, csv, tsv, mbox, git, or a feed: bluesky, mastodon, reddit, "
        "discourse, amazon. By default the name or the first line tells.",
        rich_help_panel=_PANEL,
    ),
]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="FIELD=PATH",
        help="Where records keep their text, id, author, section, thread or time, as in text=record.body.",
        rich_help_panel=_PANEL,
    ),
]
Encoding = Annotated[
    str, typer.Option("--encoding", metavar="NAME", help="The text's encoding.", rich_help_panel=_PANEL)
]
Follow = Annotated[
    bool, typer.Option("--follow", "-f", help="Wait for more at the end.", rich_help_panel=_PANEL)
]
SkipBad = Annotated[
    bool,
    typer.Option(
        "--skip-bad", help="Go on past bad records in files, as in live sources.", rich_help_panel=_PANEL
    ),
]


def open_sources(
    sources: list[str],
    format: str | None = None,
    fields: list[str] | None = None,
    encoding: str = "utf-8",
    follow: bool = False,
    skip_bad: bool = False,
) -> "Reader":
    """One reader for all that a command was given."""
    from streams.formats.choice import Reading
    from streams.reading import Reader
    from streams.sources.network import URL, host_of
    from streams.sources.options import ReadOptions

    pairs = [field.partition("=") for field in fields or ()]
    if wrong := [name for name, equals, _ in pairs if not equals]:
        raise BadValue(f"--field takes FIELD=PATH, as in text=record.body, not {wrong[0]!r}")
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    reading = Reading(format, {name: path for name, _, path in pairs}, encoding)
    reader = Reader(list(sources), ReadOptions(reading, follow, skips_bad=skip_bad, token=token))
    if token and len({host_of(source) for source in sources if URL.match(source)}) > 1:
        raise BadValue(f"{TOKEN_VARIABLE} would go to several hosts: unset it, or read from one")
    return reader


@contextmanager
def progress(verb: str) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and a function that tells it how many messages are done."""
    if not err.is_terminal:
        yield lambda _: None
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn(verb), BarColumn(), TextColumn("{task.completed:,.0f} messages"), TimeElapsedColumn()
    with Progress(*columns, console=err, transient=True, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(verb, total=None)
        yield lambda done: bar.update(task, completed=done)


def read_posts(
    sources: list[str],
    format: str | None = None,
    fields: list[str] | None = None,
    encoding: str = "utf-8",
    verb: str = "Reading",
) -> Iterator[Post]:
    """The posts in the sources, for commands that only look at them. Deletes are passed over."""
    reader = open_sources(sources, format, fields, encoding)
    if format == "tokens":
        raise BadValue("the tokens format is only for learning")
    with progress(verb) as show:
        for done, post in enumerate(event for event in reader if isinstance(event, Post)):
            if done % 256 == 0:
                show(done)
            yield post
