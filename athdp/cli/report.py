"""The `report` command."""

from os.path import realpath
from pathlib import Path
from typing import Annotated

import typer

from athdp.cli.opener import OPENER
from athdp.cli.themes import Count
from athdp.defaults import TITLE
from streams.cli.console import ModelPath, counted, err, print_json, print_line
from streams.cli.models import check_is_not_model
from streams.cli.sources import (
    HowToRead,
    read_posts,
    reads_sources,
)
from streams.errors import BadValue


@reads_sources
def report(
    path: ModelPath,
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE...]", help="What was learned, to quote posts as they were written."),
    ] = None,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="NAME.html (by default MODEL.html), NAME.json, NAME.csv for a file a table, "
            "or NAME.npz for pyLDAvis. Repeatable.",
        ),
    ] = None,
    title: Annotated[str, typer.Option(help="The page's heading.")] = TITLE,
    themes: Count = None,
    examples: Annotated[int, typer.Option(min=0, help="Posts to quote for each topic; 0 quotes none.")] = 5,
    all_posts: Annotated[bool, typer.Option("--all-posts", help="Put every post in the page.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the tables' rows as JSON Lines.")] = False,
    *,
    how: HowToRead,
) -> None:
    """Write a page of the themes, topics, sections, authors and trends, or their tables."""
    from athdp.report.report import Report
    from streams.storage.modelfile import replace_file

    originals = read_posts(sources, how) if sources else ()
    model = OPENER.load(path)
    findings = Report(model, originals, title=title, themes=themes, examples=examples, all_posts=all_posts)
    if examples and (unfound := findings.summary["posts"] - findings.summary["posts_with_text"]):
        advice = "The sources lack the text." if sources else "Name the sources to quote the text."
        err.print(f"note: {counted(unfound, 'post')} can only be shown as tokens. {advice}", style="dim")
    outputs = outputs or ([] if as_json else [path.with_suffix(".html")])
    files = {target: data for output in outputs for target, data in findings.files(output).items()}
    for target in files:  # before any is written
        check_is_not_model(target, path)
        if realpath(target) in map(realpath, sources or ()):
            raise BadValue(f"{target} is one of the sources: name another file")
    for target, data in files.items():
        replace_file(target, data)
        if not as_json:
            print_line(f"Wrote {target}.")
    if as_json:
        for table, records in findings.tables().items():
            for record in records:
                print_json({"table": table, **record})
