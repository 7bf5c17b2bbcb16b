"""Themes, topics, sections and alerts as a terminal shows them."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from athdp import LearnedPost, Theme, Topic
from streams.cli.console import counted
from streams.text.escaping import printable

if TYPE_CHECKING:
    from athdp import ATHDP, Alert

_COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red", "bright_cyan", "bright_magenta")
_NAMES_SHOWN, _POSTS_SHOWN, _LONGEST_QUOTE = 5, 3, 100


def theme_table(themes: Sequence[Theme], title: str | None = None) -> Table:
    table = Table("theme", "posts", "label", "topics", title=title, title_justify="left", box=None)
    table.columns[0].justify = table.columns[1].justify = table.columns[3].justify = "right"
    for theme in themes:
        label = Text(one_line([theme.label]), _colour(theme))
        table.add_row(str(theme.id), f"{theme.weight:.1%}", label, str(len(theme.topics)))
    return table


def alert_text(alert: "Alert") -> Text:
    last, more = alert.posts[-1], len(alert.authors) - _NAMES_SHOWN
    when = f"{last.time:%Y-%m-%d %H:%M}  " if last.time else ""
    text = Text.assemble(
        (when, "dim"), (f"{alert.kind.capitalize()} subject: {one_line(alert.words)}", "bold")
    )
    text.append(f"\n  {counted(len(alert.posts), 'post')}")
    if alert.authors:
        text.append(
            f" by {one_line(alert.authors[:_NAMES_SHOWN], ', ')}" + f" and {more:,} more" * (more > 0)
        )
    for post in alert.posts[-_POSTS_SHOWN:]:
        text.append(f"\n  {post_line(post)}", "dim")
    return text


def post_line(post: LearnedPost) -> str:
    text = one_line([post.text] if post.text else post.tokens)
    return f"{one_line([post.id])}  {text[:_LONGEST_QUOTE]}{'…' * (len(text) > _LONGEST_QUOTE)}"


def filler_last(topics: Iterable[Topic]) -> list[Topic]:
    return sorted(topics, key=lambda topic: topic.is_filler)


def topic_table(topics: Sequence[Topic], title: str | None = None) -> Table:
    table = Table("topic", "share", "words", "authors", title=title, title_justify="left", box=None)
    table.columns[0].justify = table.columns[1].justify = "right"
    for topic in topics:
        words, authors = (
            Text("(filler) " * topic.is_filler + one_line(topic.words), _colour(topic)),
            Text(one_line(topic.authors[:3], ", "), "dim"),
        )
        table.add_row(str(topic.id), f"{topic.weight:.1%}", words, authors)
    return table


def section_tree(model: "ATHDP", top: str = "", topics: int = 3, words: int = 2) -> Tree:
    """The sections in and under `top`, each with its heaviest topics."""
    branches: dict[str, Tree] = {}
    for path in sections_under(model, top):
        parent, _, name = path.rpartition("/")
        label = Text.assemble((one_line([name or "/"]), "bold"))
        for topic in filler_last(model.section_topics(path, words))[:topics]:
            label.append(f"  {topic.weight:.0%} {one_line(topic.words)}", _colour(topic))
        branches[path] = branches[parent].add(label) if branches else Tree(label)
    return branches[top]


def sections_under(model: "ATHDP", top: str) -> list[str]:
    return [path for path in model.sections() if not top or f"{path}/".startswith(f"{top}/")]


def one_line(items: Iterable[object], separator: str = " ") -> str:
    return printable(" ".join(separator.join(map(str, items)).split()))


def _colour(topic: Topic | Theme) -> str:
    return _COLOURS[topic.id % len(_COLOURS)]
