"""`imm score`: a row for each message, as the messages come."""

import json
import math
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from imm.cli.queries import OPENER
from imm.results import Score
from streams.cli.console import AsJson, ModelPath, err
from streams.cli.sources import (
    Follow,
    HowToRead,
    Sources,
    open_sources,
    reads_sources,
)
from streams.errors import BadValue
from streams.events import Post
from streams.text.escaping import printable

if TYPE_CHECKING:
    from imm.model import InfiniteMarkovModel
    from streams.sources.chunk import Chunk

_HEADER = "id\tperplexity\tlog_prob\ttokens\tunknown\ttext"


@reads_sources
def score(
    sources: Sources,
    path: ModelPath,
    most: Annotated[
        float | None, typer.Option("--max-perplexity", metavar="X", help="Drop the messages above this.")
    ] = None,
    least: Annotated[
        float | None, typer.Option("--min-perplexity", metavar="X", help="Drop the messages below this.")
    ] = None,
    end: Annotated[bool, typer.Option("--end/--no-end", help="Score the end of each message too.")] = True,
    as_text: Annotated[bool, typer.Option("--text", help="Print only the messages that are kept.")] = False,
    follow: Follow = False,
    as_json: AsJson = False,
    *,
    how: HowToRead,
) -> None:
    """Score each message, to filter or rank them.

    The columns are id, perplexity, log_prob, tokens, unknown and text. A message without an id is numbered.
    """
    from streams import checks

    low = 0 if least is None else checks.number("--min-perplexity", least, 0)
    high = math.inf if most is None else checks.number("--max-perplexity", most, low)
    if as_text and as_json:
        raise BadValue("--text and --json cannot go together")
    if how.format == "tokens":
        raise BadValue("the tokens format is only for learning")
    reader = open_sources(sources, how, follow)
    lm, row = OPENER.load(path), _text if as_text else _json if as_json else _row
    header, kept, read = [_HEADER] * (row is _row and sys.stdout.isatty()), 0, 0
    for scored in _scored(lm, reader.chunks(), end):
        rows = [
            row(read + number if post.id is None else post.id, post.text, score)
            for number, (post, score) in enumerate(scored, 1)
            if low <= score.perplexity <= high
        ]
        if rows:
            print("\n".join(header + rows), flush=True)
            header = []
        kept, read = kept + len(rows), read + len(scored)
    if least is not None or most is not None:
        err.print(f"Kept {kept:,} of {read:,}.", style="dim")


def _scored(
    lm: "InfiniteMarkovModel", chunks: "Iterator[Chunk]", end: bool
) -> Iterator[list[tuple[Post, Score]]]:
    """A chunk is what a source has ready, so no row waits for later input."""
    for chunk in chunks:
        posts = [event for event in chunk.events if isinstance(event, Post) and event.text.strip()]
        yield list(zip(posts, lm.score_many([post.text for post in posts], end), strict=True))


def _row(id: object, text: str, score: Score) -> str:
    name, line = (printable(" ".join(each.split())) for each in (str(id), text))
    return f"{name}\t{score.perplexity:.2f}\t{score.log_prob:.3f}\t{score.tokens}\t{score.unknown}\t{line}"


def _json(id: object, text: str, score: Score) -> str:
    return json.dumps({"id": str(id), **score._asdict(), "text": text})


def _text(id: object, text: str, score: Score) -> str:
    return printable(text) if sys.stdout.isatty() else text
