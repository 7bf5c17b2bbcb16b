"""The `imm` command."""

from typing import Annotated, Any

import typer

from imm.cli import queries
from imm.cli.demo import demo
from imm.cli.score import score
from imm.cli.search import search
from imm.cli.serve import serve
from imm.cli.watch import watch
from streams.cli.commands import add_commands
from streams.cli.compiling import compile_command
from streams.cli.console import Workers, new_app, run, with_options

_PANEL = "A new model"


def model_options(
    tokens: Annotated[
        str | None,
        typer.Option(
            metavar="KIND", help="words (the default), whitespace, chars or bytes.", rich_help_panel=_PANEL
        ),
    ] = None,
    adaptive: Annotated[
        bool | None,
        typer.Option(
            "--adaptive/--plain",
            help="--plain is the tree alone: faster and smaller.",
            rich_help_panel=_PANEL,
        ),
    ] = None,
    max_order: Annotated[
        int | None, typer.Option(help="The longest n-gram in the tree.", rich_help_panel=_PANEL)
    ] = None,
    window: Annotated[
        int | None, typer.Option(help="Keep only the latest so many tokens.", rich_help_panel=_PANEL)
    ] = None,
    seed: Annotated[int | None, typer.Option(help="For the sampler.", rich_help_panel=_PANEL)] = None,
    min_authors: Annotated[
        int | None,
        typer.Option(
            help="Offer a named author only what so many wrote. By default 2.", rich_help_panel=_PANEL
        ),
    ] = None,
    hide_secrets: Annotated[
        bool | None,
        typer.Option(
            "--hide-secrets/--show-secrets",
            help="Offer nobody else one author's secrets (the default).",
            rich_help_panel=_PANEL,
        ),
    ] = None,
    workers: Workers = None,
) -> dict[str, Any]:
    return locals()


app = new_app("A language model that learns from live text, and can unlearn it again.")
app.command()(demo)
add_commands(app, queries.OPENER, model_options, can_search=True)
app.command()(queries.predict)
app.command()(queries.complete)
app.command()(queries.generate)
app.command("eval")(queries.evaluate)
app.command()(score)
app.command()(search)
app.command()(watch)
app.command()(queries.info)
app.command()(queries.export)
app.command()(with_options(serve, model_options, "settings"))
app.command()(compile_command("imm.rehearsal"))


def main() -> None:
    run(app, helper="imm.rehearsal")
