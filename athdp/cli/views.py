"""Topics, sections and attributions as a terminal shows them."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from athdp import ATHDP, Topic
from streams.text.escaping import printable

_COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red", "bright_cyan", "bright_magenta")


def topic_table(topics: Sequence[Topic], title: str | None = None) -> Table:
    table = Table("topic", "share", "words", "authors", title=title, title_justify="left", box=None)
    table.columns[0].justify = table.columns[1].justify = "right"
    for topic in topics:
        words, authors = (
            Text(one_line(topic.words), _colour(topic)),
            Text(one_line(topic.authors[:3], ", "), "dim"),
        )
        table.add_row(str(topic.id), f"{topic.weight:.1%}", words, authors)
    return table


def section_tree(model: ATHDP, top: str = "", topics: int = 3, words: int = 2) -> Tree:
    """The sections in and under `top`, each with its heaviest topics."""
    branches: dict[str, Tree] = {}
    for path in sections_under(model, top):
        parent, _, name = path.rpartition("/")
        label = Text.assemble((one_line([name or "/"]), "bold"))
        for topic in model.section_topics(path, words)[:topics]:
            label.append(f"  {topic.weight:.0%} {one_line(topic.words)}", _colour(topic))
        branches[path] = branches[parent].add(label) if branches else Tree(label)
    return branches[top]


def sections_under(model: ATHDP, top: str) -> list[str]:
    return [path for path in model.sections() if not top or f"{path}/".startswith(f"{top}/")]


def one_line(items: Iterable[object], separator: str = " ") -> str:
    return printable(" ".join(separator.join(map(str, items)).split()))


def _colour(topic: Topic) -> str:
    return _COLOURS[topic.id % len(_COLOURS)]
