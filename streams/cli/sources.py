"""The options by which every command reads its sources."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.console import err, with_options
from streams.errors import BadValue
from streams.events import Post
from streams.text.escaping import printable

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
        help="text, paragraphs, sentences, tokens, file, json, jsonl, csv, tsv, mbox, git, subtitles, irc, "
        "whatsapp, telegram, discord, slack, twitter, bluesky, mastodon, reddit, discourse, amazon. "
        "By default the name or the first line tells.",
        rich_help_panel=_PANEL,
    ),
]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="FIELD=PATH",
        help="Where records keep their text, id, author, section, thread or time, as in text=record.body, "
        "or text=2 for a column.",
        rich_help_panel=_PANEL,
    ),
]
Encoding = Annotated[
    str, typer.Option("--encoding", metavar="NAME", help="The text's encoding.", rich_help_panel=_PANEL)
]
Pattern = Annotated[
    str | None,
    typer.Option(
        "--pattern",
        metavar="REGEX",
        help="The line that begins a message, with groups named after fields: '(?P<author>\\w+): '.",
        rich_help_panel=_PANEL,
    ),
]
Dates = Annotated[
    str | None,
    typer.Option(
        "--dates",
        metavar="ORDER",
        help="day-first or month-first, where a file's dates do not show it.",
        rich_help_panel=_PANEL,
    ),
]
Markup = Annotated[
    str | None,
    typer.Option(
        "--markup",
        metavar="KIND",
        help="What to take out: auto, html, entities, bbcode or none. By default the format tells.",
        rich_help_panel=_PANEL,
    ),
]
Skip = Annotated[
    list[str] | None,
    typer.Option(
        "--skip",
        metavar="FIELD=VALUE",
        help="Leave out such records, as in author=bot. Repeatable.",
        rich_help_panel=_PANEL,
    ),
]
Headers = Annotated[
    list[str] | None,
    typer.Option(
        "--header", metavar="'NAME: VALUE'", help="Send this to URLs. Repeatable.", rich_help_panel=_PANEL
    ),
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


@dataclass(frozen=True)
class HowToRead:
    """A command that is decorated with `reads_sources` has these as options, and gets them as `how`."""

    format: Format = None
    fields: Fields = None
    encoding: Encoding = "utf-8"
    pattern: Pattern = None
    dates: Dates = None
    markup: Markup = None
    skip: Skip = None
    headers: Headers = None
    skip_bad: SkipBad = False


def reads_sources(command: Callable[..., None]) -> Callable[..., None]:
    return with_options(command, HowToRead, "how")


def open_sources(sources: list[str], how: HowToRead, follow: bool = False) -> "Reader":
    """One reader for all that a command was given. It says on standard error how it reads them."""
    from streams.formats.choice import Reading
    from streams.reading import Reader
    from streams.sources.network.subscription import URL, host_of
    from streams.sources.options import ReadOptions

    mapped = dict(_pairs(how.fields, "=", "--field takes FIELD=PATH, as in text=record.body"))
    unwanted: dict[str, list[str]] = {}
    for name, value in _pairs(how.skip, "=", "--skip takes FIELD=VALUE, as in author=bot"):
        unwanted.setdefault(name, []).append(value)
    options = ReadOptions(
        Reading(how.format, mapped, how.encoding, how.pattern, how.dates, how.markup, unwanted),
        follow,
        skips_bad=how.skip_bad,
        token=os.environ.get(TOKEN_VARIABLE, "").strip() or None,
        headers=dict(_pairs(how.headers, ":", "--header takes 'NAME: VALUE'")),
        on_format=lambda line: err.print(printable(line), style="dim"),
    )
    reader = Reader(list(sources), options)
    if (options.token or how.headers) and len(
        {host_of(source) for source in sources if URL.match(source)}
    ) > 1:
        what = TOKEN_VARIABLE if options.token else "--header"
        raise BadValue(f"{what} would go to several hosts: unset it, or read from one")
    return reader


def _pairs(given: list[str] | None, sign: str, usage: str) -> Iterator[tuple[str, str]]:
    for name, found, value in (each.partition(sign) for each in given or ()):
        if not found:
            raise BadValue(usage + f", not {name!r}" * (sign == "="))  # a header may be a secret
        yield name, value


@contextmanager
def progress(
    verb: str, things: str = "messages", total: int | None = None
) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and a function that tells it how many things are done."""
    if not err.is_terminal:
        yield lambda _: None
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn(verb),
        BarColumn(),
        TextColumn("{task.completed:,.0f} " + things),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=err, transient=True, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(verb, total=total)
        yield lambda done: bar.update(task, completed=done)


def read_posts(sources: list[str], how: HowToRead, verb: str = "Reading") -> Iterator[Post]:
    """The posts in the sources, for commands that only look at them. Deletes are passed over."""
    reader = open_sources(sources, how)
    if how.format == "tokens":
        raise BadValue("the tokens format is only for learning")
    with progress(verb) as show:
        for done, post in enumerate(event for event in reader if isinstance(event, Post)):
            if done % 256 == 0:
                show(done)
            yield post
