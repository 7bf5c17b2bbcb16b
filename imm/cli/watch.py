"""`imm watch`: print the surprising lines of a log as they come."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from streams.cli.console import AsJson, counted, err, out, print_json
from streams.cli.sources import (
    Follow,
    HowToRead,
    open_sources,
    reads_sources,
)
from streams.errors import BadValue
from streams.events import Post
from streams.text.escaping import printable

if TYPE_CHECKING:
    from imm.watch import Verdict


@reads_sources
def watch(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[SOURCE]...", help="Logs. By default standard input.")
    ] = None,
    warmup: Annotated[int, typer.Option(min=0, help="Lines to learn before the first alert.")] = 200,
    margin: Annotated[float, typer.Option(min=0, help="Raise it for fewer alerts. In nats.")] = 4.0,
    window: Annotated[int, typer.Option(min=1, help="Tokens to remember.")] = 1_000_000,
    follow: Follow = False,
    as_json: AsJson = False,
    *,
    how: HowToRead,
) -> None:
    """Print the surprising lines of a log as they come: tail -F app.log | imm watch"""
    from imm.watch import Watcher

    if how.format == "tokens":
        raise BadValue("watch judges whole lines, so it cannot read the tokens format")
    # The keys of a JSON log are part of what is usual.
    format = how.format or (None if how.fields or how.pattern or how.skip else "text")
    reader = open_sources(sources or ["-"], replace(how, format=format, skip_bad=True), follow)
    if format == "text":
        reader.options.on_format = None  # nothing was chosen for the user
    watcher = Watcher(warmup, window, margin)
    if not sources and sys.stdin.isatty():
        err.print("Reading lines from the keyboard. Ctrl-D ends.", style="dim")
    number = 0
    for number, line in enumerate((event.text for event in reader if isinstance(event, Post)), 1):
        if (verdict := watcher.see(line)).alert:
            (_print_record if as_json else _print_marked)(number, line, verdict)
    if number <= warmup:
        advice = "so nothing was judged: lower --warmup"
        err.print(f"The input ended in the warm-up, after {counted(number, 'line')}, {advice}.", style="dim")


def _print_record(number: int, line: str, verdict: "Verdict") -> None:
    _, surprise, threshold, start, end = verdict
    place = {"token": line[start:end], "start": start, "end": end}
    print_json({"number": number, "text": line, **place, "surprise": surprise, "threshold": threshold})


def _print_marked(number: int, line: str, verdict: "Verdict") -> None:
    parts = line[: verdict.start], line[verdict.start : verdict.end], line[verdict.end :]
    before, word, after = (printable(part).replace("\n", "\\n") for part in parts)
    marked = (f"»{word}«", "bold red")  # the marks stay when colour is lost in a pipe
    out.print(Text.assemble((f"{verdict.surprise:4.1f} ", "dim"), before, marked, after), soft_wrap=True)
