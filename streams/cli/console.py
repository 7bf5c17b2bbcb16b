"""Output for people and for programs, and one line for an error that is not our fault."""

import atexit
import codecs
import inspect
import io
import json
import logging
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from streams.errors import BadValue, InputError
from streams.kernels import compilation
from streams.kernels.errors import SizeLimitReached
from streams.runtime.log import log
from streams.text.escaping import printable

# Markup is off, so that users' text is printed as it is; styles go through `rich.text.Text`.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def _holding_data(device: str | None) -> str | None:
    """Checked first, so that a mistake costs no reading."""
    if device is None:
        return None
    from streams.runtime.devices import torch_device

    if torch_device(device).type == "meta":
        raise BadValue("the device meta holds no data, so it can give no answer")
    return device


ModelPath = Annotated[Path, typer.Option("--model", "-m", metavar="FILE", help="The model file.")]
Workers = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", min=1, help="Threads for bulk work. By default, as saved."),
]
Device = Annotated[
    str | None,
    typer.Option(
        "--device", metavar="NAME", callback=_holding_data, help="Where torch does batched work, as in cuda."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]

_COMPILING = "Compiling for this machine. This happens once, and takes up to half a minute."
_PLAIN_ORNAMENTS = str.maketrans("█▉▊▋▌▍▎▏■⟨⟩→", "#####   #<>>")


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    """For characters that the output's encoding lacks: our bars in ASCII, and escapes for learned text."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(_PLAIN_ORNAMENTS)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(f"{record.levelname.lower()}: {printable(self.format(record))}", style="yellow")


_WARNINGS = _Warnings(logging.WARNING)


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record), flush=True)


def print_line(text: str) -> None:
    out.print(printable(text), soft_wrap=True)


def print_facts(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(facts)
        return
    table = Table.grid(padding=(0, 2))
    for name, value in facts.items():
        table.add_row(Text(name.replace("_", " "), "bold"), _readable(value))
    out.print(table)


def _readable(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={_readable(part)}" for name, part in value.items() if part is not None)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{round(value, 3):,}"
    return "-" if value is None else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def with_options(command: Callable[..., None], group: Callable[..., Any], name: str) -> Callable[..., None]:
    """Make typer see the parameters of `group` in place of the command's parameter `name`.

    The command gets what `group` returns for them.
    """
    own, added = inspect.signature(command).parameters, inspect.signature(group).parameters

    @wraps(command)
    def call(**given: Any) -> None:
        made = group(**{option: given.pop(option) for option in added})
        command(**given, **{name: made})

    parameters = [
        it.replace(kind=it.KEYWORD_ONLY) for it in [*own.values(), *added.values()] if it.name != name
    ]
    vars(call)["__signature__"] = inspect.Signature(parameters)
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def new_app(help: str) -> typer.Typer:
    return typer.Typer(help=help, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@cache
def _begin_compiling(helper: str | None) -> None:
    err.print(_COMPILING, style="dim")
    if helper and (os.cpu_count() or 1) > 1:
        nothing = subprocess.DEVNULL
        process = subprocess.Popen(
            [sys.executable, "-Pm", helper], stdin=nothing, stdout=nothing, stderr=nothing
        )
        atexit.register(process.kill)


def _compiling(helper: str | None, kernel: str) -> AbstractContextManager[object]:
    _begin_compiling(helper)
    return err.status(Text(f"Compiling {kernel}", "dim")) if err.is_terminal else nullcontext()


def run(app: typer.Typer, helper: str | None = None) -> None:
    """Run a command line. While it compiles, the module `helper` compiles more on another core.

    Bad input, a missing extra, and a full disk, memory or model end it with one line on standard error, and
    status 1. Any other exception is a fault of the program, and keeps its traceback.
    """
    compilation.around = partial(_compiling, helper)
    if isinstance(sys.stdout, io.TextIOWrapper):
        codecs.register_error("streamgram", _spelled_out)
        sys.stdout.reconfigure(errors="streamgram")
    log.addHandler(_WARNINGS)
    try:
        app()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        sys.exit(1)
    except (InputError, OSError, MemoryError, SizeLimitReached, ModuleNotFoundError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        message = " ".join([message or type(error).__name__, *getattr(error, "__notes__", ())])
        err.print(f"error: {printable(message)}", style="red")
        sys.exit(1)
