"""The options that make a new model, which `learn` and `watch` share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streams.cli.console import Workers
from streams.errors import BadValue

_NEW = "A new model"


def settings(
    tokens: Annotated[
        str | None, typer.Option(help="content (the default), words or whitespace.", rich_help_panel=_NEW)
    ] = None,
    stop_words: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More words to leave out.", rich_help_panel=_NEW)
    ] = None,
    author_weight: Annotated[
        float | None, typer.Option(help="From 0 (themes, the default) to 1 (people).", rich_help_panel=_NEW)
    ] = None,
    style: Annotated[
        bool | None, typer.Option(help="Learn how authors write (the default).", rich_help_panel=_NEW)
    ] = None,
    window: Annotated[
        int | None, typer.Option(help="Keep the latest posts, up to so many tokens.", rich_help_panel=_NEW)
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Of the sampler.", rich_help_panel=_NEW)] = None,
    workers: Workers = None,
) -> dict[str, Any]:
    return {**locals(), "stop_words": stop_words and _words_in(stop_words)}


def _words_in(path: Path) -> tuple[str, ...]:
    try:
        return tuple(sorted(set(path.read_text("utf-8-sig").split())))
    except UnicodeDecodeError:
        raise BadValue(f"{path} is not text in UTF-8") from None
