"""The commands that show themes, and give rows theirs."""

import sys
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from athdp import Theme
from athdp.cli import views
from athdp.cli.opener import OPENER
from athdp.defaults import MOST_THEMES
from streams.cli.console import AsJson, ModelPath, counted, out, print_json, print_line
from streams.cli.sources import (
    HowToRead,
    Sources,
    read_posts,
    reads_sources,
)
from streams.errors import BadValue

if TYPE_CHECKING:
    from athdp import ATHDP

Count = Annotated[
    int | None,
    typer.Option("--themes", "-n", min=1, max=MOST_THEMES, help="How many themes. By default up to 20."),
]
_POSTS_AT_ONCE, _TOPICS_SHOWN = 1024, 10
_COLUMNS = "id", "theme", "probability", "label"


def themes(
    path: ModelPath,
    count: Count = None,
    theme: Annotated[int | None, typer.Option(metavar="ID", min=0, help="Open one theme.")] = None,
    words: Annotated[int, typer.Option(min=1, help="Words of an opened theme, and in JSON.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Show what the posts are about, in a few themes."""
    model = OPENER.load(path)
    found = list(model.themes(count, words))
    if theme is not None and theme >= len(found):
        raise BadValue(f"there is no theme {theme}: {path} has {counted(len(found), 'theme')}, from 0 on")
    if as_json:
        for each in found if theme is None else [found[theme]]:
            print_json({**each._asdict(), **vars(each)})
    elif theme is None:
        out.print(views.theme_table(found, counted(len(found), "theme")))
    else:
        _open(model, found[theme], words)


@reads_sources
def assign(
    sources: Sources,
    path: ModelPath,
    count: Count = None,
    as_json: AsJson = False,
    *,
    how: HowToRead,
) -> None:
    """Give each row its theme, as CSV. A row without an id has its number. Nothing is learned."""
    from athdp.report.exports import csv_line

    found = OPENER.load(path).themes(count)
    stream = enumerate(read_posts(sources, how), 1)
    rows = list(islice(stream, _POSTS_AT_ONCE))  # a wrong source fails before anything is printed
    sys.stdout.write("" if as_json else csv_line(_COLUMNS))
    while rows:
        for (number, post), (id, chance) in zip(rows, found.assign(post for _, post in rows), strict=True):
            row = number if post.id is None else post.id, id, chance, None if id is None else found[id].label
            if as_json:
                print_json(dict(zip(_COLUMNS, row, strict=True)))
            else:
                sys.stdout.write(csv_line((*row[:2], round(chance, 4), row[3])))
        rows = list(islice(stream, _POSTS_AT_ONCE))


def _open(model: "ATHDP", theme: Theme, words: int) -> None:
    print_line(f"Theme {theme.id}: {views.one_line([theme.label])} ({theme.weight:.1%} of the posts)")
    for title, names in ("Words", theme.words), ("Sections", theme.sections), ("Authors", theme.authors):
        if names:
            print_line(f"{title}: {views.one_line(names, ', ')}")
    topics = {topic.id: topic for topic in model.topics(words)}
    shown = [topics[id] for id in theme.topics[:_TOPICS_SHOWN]]
    title = f"{len(shown):,} of its {counted(len(theme.topics), 'topic')}"
    out.print("", views.topic_table(shown, title), "\nExample posts")
    for post in model.posts(ids=theme.examples):
        print_line(f"  {views.post_line(post)}")
