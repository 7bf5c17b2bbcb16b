"""`imm serve`: a model behind HTTP, which learns while it answers."""

from collections.abc import Callable
from typing import Annotated, Any, cast

import typer

from imm.model import InfiniteMarkovModel
from streams.cli.commands import Every, MaxMemory, Name, open_checkpoint, size_in_bytes, with_options
from streams.cli.console import AsJson, ModelPath, out, print_json
from streams.cli.sources import Encoding, Fields, Format, open_sources
from streams.runtime.extras import extra
from streams.text.escaping import printable

Followed = Annotated[
    list[str] | None,
    typer.Option("--follow", "-f", metavar="SOURCE", help="Learn from this too, as it grows. Repeatable."),
]
Token = Annotated[
    str | None,
    typer.Option(envvar="IMM_SERVE_TOKEN", help="Clients must send this secret as a bearer token."),
]


def serve_command(options: Callable[..., dict[str, Any]]) -> Callable[..., None]:
    """The command, with the parameters of `options` for a new model."""

    def serve(
        path: ModelPath,
        follow: Followed = None,
        host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
        port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
        token: Token = None,
        read_only: Annotated[bool, typer.Option("--read-only", help="Refuse to learn and forget.")] = False,
        every: Every = 60.0,
        max_memory: MaxMemory = None,
        format: Format = None,
        fields: Fields = None,
        encoding: Encoding = "utf-8",
        name: Name = None,
        as_json: AsJson = False,
        **chosen: Any,
    ) -> None:
        """Answer over HTTP while learning, with a playground and OpenAI's completions."""
        with extra("serve"):
            from imm.server.live import LiveModel
            from imm.server.process import listen, run, url_of
        from streams.durable.resume import apply_settings

        settings = {key: value for key, value in options(**chosen).items() if value is not None}
        limit = None if max_memory is None else size_in_bytes(max_memory)
        reader = open_sources(follow, format, fields, encoding, follow=True) if follow else None
        with listen(host, port, token) as listener:
            if read_only and not reader:
                live = LiveModel(InfiniteMarkovModel.load(path), path.stem)
                apply_settings(live.lm, settings, path)
            else:
                checkpoint = open_checkpoint(path, InfiniteMarkovModel, settings, every)
                live = LiveModel(
                    cast(InfiniteMarkovModel, checkpoint.models[0]), path.stem, checkpoint, read_only, limit
                )

            def begin() -> None:
                if reader:
                    live.follow(reader, name or True)
                elif read_only:
                    live.follow_file()
                if as_json:
                    print_json({"url": url_of(listener)})
                else:
                    out.print(printable(f"Serving {path} at {url_of(listener)}"), soft_wrap=True)

            run(live, listener, token, begin)

    return with_options(serve, options)
