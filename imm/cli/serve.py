"""`imm serve`: a model behind HTTP, which learns while it answers."""

from typing import Annotated, Any

import typer

from imm.cli.queries import OPENER
from streams.cli.commands import Every, MaxMemory, Name, print_tally, size_in_bytes
from streams.cli.console import AsJson, ModelPath, print_json, print_line
from streams.cli.sources import (
    HowToRead,
    open_sources,
    reads_sources,
)
from streams.runtime.extras import extra

Followed = Annotated[
    list[str] | None,
    typer.Option("--follow", "-f", metavar="SOURCE", help="Learn from this too, as it grows. Repeatable."),
]
Token = Annotated[
    str | None,
    typer.Option(envvar="IMM_SERVE_TOKEN", help="Clients must send this secret as a bearer token."),
]


@reads_sources
def serve(
    path: ModelPath,
    follow: Followed = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    token: Token = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse changes and searches.")] = False,
    every: Every = 60.0,
    max_memory: MaxMemory = None,
    name: Name = None,
    as_json: AsJson = False,
    *,
    how: HowToRead,
    settings: dict[str, Any],
) -> None:
    """Answer over HTTP while learning, with a playground and OpenAI's completions."""
    with extra("serve"):
        from imm.server.live import LiveModel
        from imm.server.process import listen, run, url_of

    limit = size_in_bytes(max_memory)
    reader = open_sources(follow, how, follow=True) if follow else None
    with listen(host, port, token) as listener:
        if read_only and not reader:
            checkpoint, lm = None, OPENER.load(path, **settings)
        else:
            checkpoint, lm = OPENER.writing(path, None, every, journal=True, **settings)
        live = LiveModel(lm, path.stem, checkpoint, read_only, limit)

        def begin() -> None:
            if as_json:
                print_json({"url": url_of(listener)})
            else:
                print_line(f"Serving {path} at {url_of(listener)}")
            if reader:
                live.follow(reader, lambda tally: print_tally(tally, lm.stats(), path, as_json), name or True)
            elif read_only:
                live.follow_file()

        run(live, listener, token, begin)
