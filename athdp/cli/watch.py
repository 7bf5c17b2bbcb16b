"""`athdp watch`: learn a live source, and print each new or surging subject as it happens."""

from typing import Annotated, Any

import typer

from athdp import Alert, Watcher
from athdp.cli.opener import OPENER
from athdp.cli.settings import settings
from athdp.cli.views import alert_text
from athdp.queries.subjects import THRESHOLD
from streams.cli.commands import Every, MaxMemory, Name, print_tally, size_in_bytes
from streams.cli.console import AsJson, ModelPath, out, print_json
from streams.cli.sources import (
    Dates,
    Encoding,
    Fields,
    Follow,
    Format,
    Headers,
    Markup,
    Pattern,
    Skip,
    SkipBad,
    Sources,
    open_sources,
)
from streams.runtime.signals import Signals


def watch(
    sources: Sources,
    path: ModelPath,
    threshold: Annotated[float, typer.Option(min=0, help="Raise it for fewer alerts. In nats.")] = THRESHOLD,
    follow: Follow = False,
    format: Format = None,
    fields: Fields = None,
    encoding: Encoding = "utf-8",
    pattern: Pattern = None,
    dates: Dates = None,
    markup: Markup = None,
    skip: Skip = None,
    headers: Headers = None,
    skip_bad: SkipBad = False,
    name: Name = None,
    every: Every = 60.0,
    max_memory: MaxMemory = None,
    as_json: AsJson = False,
    **chosen: Any,
) -> None:
    """Learn as `learn` does, and print each new or surging subject with its words, authors and posts."""
    limit, signals = size_in_bytes(max_memory), Signals()
    reader = open_sources(
        sources,
        format,
        fields,
        encoding,
        follow,
        skip_bad,
        pattern=pattern,
        dates=dates,
        markup=markup,
        skip=skip,
        headers=headers,
    )
    checkpoint, model = OPENER.writing(path, None, every, not reader.replayable, **settings(**chosen))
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


def _record(alert: Alert) -> dict[str, Any]:
    fields = "id", "author", "section", "thread", "text"
    posts = [
        {**{field: getattr(post, field) for field in fields}, "time": post.time and post.time.isoformat()}
        for post in alert.posts
    ]
    return {**alert._asdict(), "posts": posts}
