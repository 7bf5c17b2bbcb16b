"""The commands that ask about authors."""

from collections.abc import Sequence
from itertools import islice
from typing import Annotated

import typer
from rich.text import Text

from athdp import Attribution
from athdp.cli import views
from athdp.cli.opener import OPENER
from streams.cli.console import AsJson, Device, ModelPath, Workers, out, print_json
from streams.cli.models import Ray
from streams.cli.sources import Encoding, Fields, Format, Markup, Pattern, Sources, read_posts
from streams.errors import BadValue

_POSTS_AT_ONCE = 1024


def attribute(
    sources: Sources,
    path: ModelPath,
    top: Annotated[int, typer.Option("--top", "-k", min=1, help="Authors to name for a post.")] = 3,
    why: Annotated[bool, typer.Option("--why", help="Show the words that weighed most.")] = False,
    strangers: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The expected share of posts by unknown authors.")
    ] = None,
    format: Format = None,
    fields: Fields = None,
    encoding: Encoding = "utf-8",
    pattern: Pattern = None,
    markup: Markup = None,
    workers: Workers = None,
    device: Device = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Guess who wrote each post, from its style and its place. This is evidence, not proof."""
    if why and ray is not None:
        raise BadValue("--why needs style, which a sharded model does not have")
    with OPENER.reading(path, ray, workers=workers) as model:
        stream = read_posts(sources, format, fields, encoding, pattern=pattern, markup=markup)
        while posts := list(islice(stream, _POSTS_AT_ONCE)):
            results = model.attribute(posts, top, strangers=strangers, device=device)
            for post, result in zip(posts, results, strict=True):
                clues = model.clues(post) if why and result[0].author is not None else []
                if as_json:
                    reasons = {"clues": [clue._asdict() for clue in clues]} if why else {}
                    print_json({"id": post.id, "authors": [guess._asdict() for guess in result], **reasons})
                else:
                    name = views.one_line([post.text[:40] if post.id is None else post.id])
                    words = f"  ({views.one_line(clue.word for clue in clues)})" if clues else ""
                    out.print(Text.assemble((name, "dim"), "  ", guesses(result), words), soft_wrap=True)


def similar(
    name: Annotated[str, typer.Argument(metavar="AUTHOR")],
    path: ModelPath,
    top: Annotated[int, typer.Option("--top", "-k", min=1, help="How many.")] = 5,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Show the authors whose topics are most like this one's."""
    with OPENER.reading(path, ray) as model:
        if name not in model.authors():
            raise BadValue(f"{path} holds no post by {name!r}")
        for found in model.similar_authors(name, top):
            if as_json:
                print_json(found._asdict())
            else:
                out.print(Text(f"{found.similarity:.2f}  {views.one_line([found.author])}"))


def guesses(attributions: Sequence[Attribution]) -> Text:
    names = (
        Text("someone else", "italic") if a is None else Text(views.one_line([a]), "bold")
        for a, _ in attributions
    )
    parts = (name + Text(f" {p:.0%}", "not bold") for name, (_, p) in zip(names, attributions, strict=True))
    return Text(", ").join(parts)
