"""Output for people and for programs, and errors without tracebacks."""

import json
import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from streams.errors import InputError
from streams.runtime.log import log
from streams.text.escaping import printable

# Markup is off, so that users' text is printed as it is; styles go through `rich.text.Text`.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)

ModelPath = Annotated[Path, typer.Option("--model", "-m", metavar="FILE", help="The model file.")]
Workers = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", min=1, help="Threads for bulk work. By default, as saved."),
]
Device = Annotated[
    str | None, typer.Option("--device", metavar="NAME", help="Where torch does batched work, as in cuda.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]

_COMPILING = "Compiling for this machine. This happens once, and takes up to a minute."


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(f"warning: {printable(record.getMessage())}", style="yellow")


_WARNINGS = _Warnings(logging.WARNING)


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record), flush=True)


def new_app(help: str) -> typer.Typer:
    return typer.Typer(help=help, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def run(app: typer.Typer) -> None:
    """Run a command line. Bad input ends it with one line on standard error, and status 1."""
    if sys.argv[1:] and "--help" not in sys.argv:  # help need not wait for Numba's import
        from streams.kernels.jit.compiler import on_first_compilation

        on_first_compilation(lambda: err.print(_COMPILING, style="dim"))
    log.addHandler(_WARNINGS)
    try:
        app()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        sys.exit(1)
    except (OSError, InputError, OverflowError, MemoryError, ModuleNotFoundError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        err.print(f"error: {printable(message or type(error).__name__)}", style="red")
        sys.exit(1)
