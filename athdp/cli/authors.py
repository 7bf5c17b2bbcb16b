"""The commands that ask about authors."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from athdp import Attribution, Clue
from athdp.cli import views
from athdp.cli.opener import OPENER
from streams import Post
from streams.cli.console import AsJson, Device, ModelPath, Workers, out, print_json
from streams.cli.models import Ray
from streams.cli.sources import (
    HowToRead,
    Sources,
    read_posts,
    reads_sources,
)
from streams.errors import BadValue

if TYPE_CHECKING:
    from athdp import ATHDP

_POSTS_AT_ONCE = 1024
_CLUES = 5


@reads_sources
def attribute(
    sources: Sources,
    path: ModelPath,
    top: Annotated[int, typer.Option("--top", "-k", min=1, help="Authors to name for a post.")] = 3,
    why: Annotated[bool, typer.Option("--why", help="Show the words that weighed most.")] = False,
    together: Annotated[
        bool, typer.Option("--together", help="Give one answer for all the posts, as by one writer.")
    ] = False,
    strangers: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The expected share of posts by unknown authors.")
    ] = None,
    workers: Workers = None,
    device: Device = None,
    ray: Ray = None,
    as_json: AsJson = False,
    *,
    how: HowToRead,
) -> None:
    """Guess who wrote each post, from its style and its place. This is evidence, not proof."""
    if why and ray is not None:
        raise BadValue("--why needs style, which a sharded model does not have")
    with OPENER.reading(path, ray, workers=workers) as model:

        def show(label: str, facts: dict[str, Any], posts: list[Post], result: list[Attribution]) -> None:
            clues = _clues(model, posts, result[0].author) if why else []
            if as_json:
                reasons = {"clues": [clue._asdict() for clue in clues]} if why else {}
                print_json({**facts, "authors": [guess._asdict() for guess in result], **reasons})
            else:
                words = f"  ({views.one_line(clue.word for clue in clues)})" if clues else ""
                line = Text.assemble((views.one_line([label]), "dim"), "  ", guesses(result), words)
                out.print(line, soft_wrap=True)

        stream = read_posts(sources, how)
        if together:
            posts = list(stream)
            result = model.attribute(posts, top, together=True, strangers=strangers, device=device)
            show(f"{len(posts):,} post{'s' * (len(posts) > 1)}", {"posts": len(posts)}, posts, result)
            return
        while posts := list(islice(stream, _POSTS_AT_ONCE)):
            results = model.attribute(posts, top, strangers=strangers, device=device)
            for post, result in zip(posts, results, strict=True):
                show(post.text[:40] if post.id is None else str(post.id), {"id": post.id}, [post], result)


def similar(
    name: Annotated[str, typer.Argument(metavar="AUTHOR")],
    path: ModelPath,
    top: Annotated[int, typer.Option("--top", "-k", min=1, help="How many.")] = 5,
    style: Annotated[
        bool, typer.Option("--style", help="Compare how they write, to find a second account.")
    ] = False,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Show the authors whose topics, or whose style, are most like this one's."""
    with OPENER.reading(path, ray) as model:
        if name not in model.authors():
            raise BadValue(f"{path} holds no post by {name!r}")
        for found in model.similar_authors(name, top, rule="style" if style else "topics"):
            if as_json:
                print_json(found._asdict())
            else:
                out.print(Text(f"{found.similarity:.2f}  {views.one_line([found.author])}"))


def _clues(model: "ATHDP", posts: list[Post], author: str | None) -> list[Clue]:
    """The words that speak most for an author, with their weights added up over the posts."""
    weights: dict[str, float] = defaultdict(float)
    for post in posts if author is not None else []:
        for word, weight in model.clues(post, author, _CLUES):
            weights[word] += weight
    return sorted(map(Clue._make, weights.items()), key=lambda clue: -clue.weight)[:_CLUES]


def guesses(attributions: Sequence[Attribution]) -> Text:
    names = (
        Text("someone else", "italic") if a is None else Text(views.one_line([a]), "bold")
        for a, _ in attributions
    )
    parts = (name + Text(f" {p:.0%}", "not bold") for name, (_, p) in zip(names, attributions, strict=True))
    return Text(", ").join(parts)
