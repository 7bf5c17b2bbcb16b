"""The commands. `learn` and `forget` are the ones that `imm` has too."""

from itertools import islice
from typing import Annotated, Any

import typer
from rich.text import Text

from athdp import ATHDP, Topic
from athdp.cli import views
from athdp.cli.demo import demo
from athdp.cli.report import report
from streams.cli import console
from streams.cli.commands import add_commands
from streams.cli.console import AsJson, Device, ModelPath, Workers, counted, out, print_facts, print_json
from streams.cli.models import Opener, Ray, model_file
from streams.cli.sources import Encoding, Fields, Format, Sources, read_posts
from streams.errors import BadValue

_POSTS_AT_ONCE = 1024
_NEW = "A new model"
_OPENER = Opener(ATHDP, "athdp.cluster:ShardedATHDP")


def _settings(
    tokens: Annotated[
        str | None, typer.Option(help="content (the default), words or whitespace.", rich_help_panel=_NEW)
    ] = None,
    author_weight: Annotated[
        float | None, typer.Option(help="From 0 (themes, the default) to 1 (people).", rich_help_panel=_NEW)
    ] = None,
    style: Annotated[
        bool | None, typer.Option(help="Learn how authors write (the default).", rich_help_panel=_NEW)
    ] = None,
    window: Annotated[
        int | None, typer.Option(help="Keep the latest posts, up to so many tokens.", rich_help_panel=_NEW)
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Of the sampler.", rich_help_panel=_NEW)] = None,
    workers: Workers = None,
) -> dict[str, Any]:
    return locals()


app = console.new_app("Find the topics of a forum's authors and sections, as its posts arrive.")
app.command()(demo)
add_commands(app, ATHDP, _settings, _OPENER.sharded)
app.command()(report)


@app.command()
def resample(
    path: ModelPath,
    sweeps: Annotated[int, typer.Option(min=0, help="Passes over all the posts.")] = 100,
    workers: Workers = None,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """Improve the topics by going over all that was learned again, and save."""
    model_file(path, ray).stat()  # a missing model is an error here, not a new model
    checkpoint, model = _OPENER.writing(path, ray, workers=workers)
    with checkpoint:
        model.resample(sweeps, device)
        count = model.stats().topics
    out.print(f"The model has {counted(count, 'topic')}.")


@app.command()
def topics(
    path: ModelPath,
    section: Annotated[str, typer.Option(metavar="PATH", help="Only in and under this section.")] = "",
    author: Annotated[str | None, typer.Option(metavar="NAME", help="Only this author's.")] = None,
    tree: Annotated[bool, typer.Option("--tree", help="Show each section's topics.")] = False,
    top: Annotated[
        int | None, typer.Option(min=1, help="How many topics: 20, 3 in a tree, all in JSON.")
    ] = None,
    words: Annotated[int | None, typer.Option(min=1, help="Words a topic: 10, or 2 in a tree.")] = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Show the topics, heaviest first."""
    if author is not None and (section or tree):
        raise BadValue("--author cannot go with --section or --tree")
    section = "/".join(filter(None, section.split("/")))
    with _OPENER.reading(path, ray) as model:
        if author is not None and author not in model.authors():
            raise BadValue(f"{path} holds no post by {author!r}")
        if section not in model.sections():
            raise BadValue(f"{path} has no section {section!r}; --tree lists them")
        if tree and not as_json:
            out.print(views.section_tree(model, section, top or 3, words or 2))
        elif tree:
            for name in views.sections_under(model, section):
                print_json(
                    {"section": name, "topics": _records(model.section_topics(name, words or 10)[:top])}
                )
        else:
            count = words or 10
            found = (
                model.section_topics(section, count) if author is None else model.author_topics(author, count)
            )
            if as_json:
                for record in _records(found[:top]):
                    print_json(record)
            else:
                shown = found[: top or 20]
                out.print(views.topic_table(shown, f"{len(shown):,} of {counted(len(found), 'topic')}"))


@app.command()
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
    workers: Workers = None,
    device: Device = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Guess who wrote each post, from its style and its place. This is evidence, not proof."""
    if why and ray is not None:
        raise BadValue("--why needs style, which a sharded model does not have")
    with _OPENER.reading(path, ray, workers=workers) as model:
        stream = read_posts(sources, format, fields, encoding)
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
                    out.print(
                        Text.assemble((name, "dim"), "  ", views.guesses(result), words), soft_wrap=True
                    )


@app.command()
def similar(
    name: Annotated[str, typer.Argument(metavar="AUTHOR")],
    path: ModelPath,
    top: Annotated[int, typer.Option("--top", "-k", min=1, help="How many.")] = 5,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Show the authors whose topics are most like this one's."""
    with _OPENER.reading(path, ray) as model:
        if name not in model.authors():
            raise BadValue(f"{path} holds no post by {name!r}")
        for found in model.similar_authors(name, top):
            if as_json:
                print_json(found._asdict())
            else:
                out.print(Text(f"{found.similarity:.2f}  {views.one_line([found.author])}"))


@app.command("eval")
def evaluate(
    sources: Sources,
    path: ModelPath,
    format: Format = None,
    fields: Fields = None,
    encoding: Encoding = "utf-8",
    workers: Workers = None,
    device: Device = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Score posts that the model has not learned: completion perplexity, and authors named right."""
    with _OPENER.reading(path, ray, workers=workers) as model:
        posts = list(read_posts(sources, format, fields, encoding))
        signed = [post for post in posts if post.author is not None]
        named = model.attribute(signed, 1, device=device)
        right = sum(best.author == post.author for (best,), post in zip(named, signed, strict=True))
        facts = {
            "posts": len(posts),
            "perplexity": model.perplexity(posts, device),
            "attribution_accuracy": right / len(signed) if signed else None,
        }
    print_facts(facts, as_json)


@app.command()
def info(path: ModelPath, ray: Ray = None, as_json: AsJson = False) -> None:
    """Show a model's size and settings."""
    with _OPENER.reading(path, ray) as model:
        facts = {**model.stats()._asdict(), "sections": len(model.sections()) - 1}
        print_facts({**facts, "settings": model.settings, "priors": model.priors}, as_json)


def main() -> None:
    console.run(app)


def _records(found: list[Topic]) -> list[dict[str, Any]]:
    return [topic._asdict() for topic in found]
