"""`athdp watch`: learn a live source, and print each new or surging subject as it happens."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from athdp.cli.opener import OPENER
from athdp.cli.views import alert_text
from athdp.defaults import THRESHOLD
from streams.cli.commands import Every, MaxMemory, Name, print_tally, size_in_bytes
from streams.cli.console import AsJson, ModelPath, out, print_json
from streams.cli.sources import (
    Follow,
    HowToRead,
    Sources,
    open_sources,
    reads_sources,
)
from streams.runtime.signals import Signals

if TYPE_CHECKING:
    from athdp import Alert


@reads_sources
def watch(
    sources: Sources,
    path: ModelPath,
    threshold: Annotated[float, typer.Option(min=0, help="Raise it for fewer alerts. In nats.")] = THRESHOLD,
    follow: Follow = False,
    name: Name = None,
    every: Every = 60.0,
    max_memory: MaxMemory = None,
    as_json: AsJson = False,
    *,
    how: HowToRead,
    settings: dict[str, Any],
) -> None:
    """Learn as `learn` does, and print each new or surging subject with its words, authors and posts."""
    from athdp import Alert, Watcher

    limit, signals = size_in_bytes(max_memory), Signals()
    reader = open_sources(sources, how, follow)
    checkpoint, model = OPENER.writing(path, None, every, not reader.replayable, **settings)
    closed: list[BaseException] = []  # by the reader of the output; rich answers that with SystemExit

    def announce(alert: Alert) -> None:
        try:
            if as_json:
                print_json(_record(alert))
            else:
                out.print(alert_text(alert), end="\n\n", soft_wrap=True)
        except (BrokenPipeError, SystemExit) as error:  # in the middle of a change, it would cost the save
            closed.append(error)

    with signals.deferred():
        with checkpoint:
            tally = Watcher(model, threshold).follow(
                reader,
                announce,
                checkpoint=checkpoint,
                stop=lambda: bool(signals.received or closed),
                max_memory=limit,
                scope=name or True,
            )
        if closed:
            raise closed[0]
        if not as_json:
            print_tally(tally, model.stats(), path, as_json)


def _record(alert: "Alert") -> dict[str, Any]:
    fields = "id", "author", "section", "thread", "text"
    posts = [
        {**{field: getattr(post, field) for field in fields}, "time": post.time and post.time.isoformat()}
        for post in alert.posts
    ]
    return {**alert._asdict(), "posts": posts}
