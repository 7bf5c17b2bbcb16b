"""The commands. `learn` and `forget` are the ones that `imm` has too."""

from typing import Annotated, Any

import typer

from athdp import Topic
from athdp.cli import views
from athdp.cli.authors import attribute, similar
from athdp.cli.demo import demo
from athdp.cli.opener import OPENER
from athdp.cli.report import report
from athdp.cli.settings import settings
from athdp.cli.themes import assign, themes
from athdp.cli.watch import watch
from streams.cli import console
from streams.cli.commands import add_commands
from streams.cli.compiling import compile_command
from streams.cli.console import AsJson, Device, ModelPath, Workers, counted, out, print_facts, print_json
from streams.cli.models import Ray, model_file
from streams.cli.sources import HowToRead, Sources, read_posts, reads_sources
from streams.errors import BadValue

app = console.new_app("Find the topics of a forum's authors and sections, as its posts arrive.")
app.command()(demo)
add_commands(app, OPENER, settings)
app.command()(console.with_options(watch, settings, "settings"))
app.command()(themes)
app.command()(assign)
app.command()(report)
app.command()(attribute)
app.command()(similar)
app.command()(compile_command("athdp.rehearsal"))


@app.command()
def resample(
    path: ModelPath,
    sweeps: Annotated[int, typer.Option(min=0, help="Passes over all the posts.")] = 100,
    workers: Workers = None,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """Improve the topics by going over all that was learned again. This also reaches a running writer."""
    from athdp import ATHDP
    from streams.durable import requests

    file = model_file(path, ray).resolve()
    if requests.is_being_written(file):
        left = requests.ask_to_resample(file, ATHDP.kind, sweeps, device)
        out.print(f"The model's running writer did {counted(sweeps - left, 'sweep')}, on its own workers.")
        if not (sweeps := left):
            return
    model_file(path, ray).stat()  # a missing model is an error here, not a new model
    checkpoint, model = OPENER.writing(path, ray, workers=workers)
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
    """Show the fine topics, heaviest first. Filler comes last, but in JSON."""
    if author is not None and (section or tree):
        raise BadValue("--author cannot go with --section or --tree")
    section = "/".join(filter(None, section.split("/")))
    with OPENER.reading(path, ray) as model:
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
                shown = views.filler_last(found)[: top or 20]
                out.print(views.topic_table(shown, f"{len(shown):,} of {counted(len(found), 'topic')}"))


@app.command("eval")
@reads_sources
def evaluate(
    sources: Sources,
    path: ModelPath,
    workers: Workers = None,
    device: Device = None,
    ray: Ray = None,
    as_json: AsJson = False,
    *,
    how: HowToRead,
) -> None:
    """Score posts that the model has not learned: completion perplexity, and authors named right."""
    with OPENER.reading(path, ray, workers=workers) as model:
        posts = list(read_posts(sources, how))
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
    with OPENER.reading(path, ray) as model:
        facts = {**model.stats()._asdict(), "sections": len(model.sections()) - 1}
        print_facts({**facts, "settings": model.settings, "priors": model.priors}, as_json)


def main() -> None:
    console.run(app)


def _records(found: list[Topic]) -> list[dict[str, Any]]:
    return [{**topic._asdict(), "is_filler": topic.is_filler} for topic in found]
