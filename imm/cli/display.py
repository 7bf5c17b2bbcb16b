"""How results look on a terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from imm.results import Explanation, Marker, Token
from streams.text.escaping import printable

if TYPE_CHECKING:
    from imm.model import InfiniteMarkovModel

ORDER_COLOURS = ("bright_black", "blue", "cyan", "green", "yellow", "red", "magenta")
_EIGHTHS = " ▏▎▍▌▋▊▉"


def bar(share: float, width: int = 30) -> Text:
    full, rest = divmod(round(8 * width * share), 8)
    return Text("█" * full + _EIGHTHS[rest].strip(), "cyan")


def shown(token: Token, as_byte: bool = False) -> Text:
    if isinstance(token, Marker):
        return Text("⟨end⟩", "dim")
    text = repr(bytes([token]))[1:] if as_byte and isinstance(token, int) else str(token)
    return Text(repr(text) if text.isspace() else printable(text))


def ranking(rows: Iterable[tuple[Text, float]], width: int = 30) -> Table:
    table = Table.grid(padding=(0, 2))
    for justify in "left", "right", "left":
        table.add_column(justify=justify, overflow="fold")
    for name, probability in rows:
        table.add_row(name, f"{probability:.1%}", bar(probability, width))
    return table


def by_order(lm: "InfiniteMarkovModel", explanations: Sequence[Explanation]) -> Text:
    """A sentence with each word in the colour of its Markov order."""
    line = Text()
    for each in explanations:
        piece = printable(lm.detokenize([each.token], line.plain))
        line.append(piece, ORDER_COLOURS[min(each.order, len(ORDER_COLOURS)) - 1])
    return line


def order_legend() -> Text:
    names = [*map(str, range(1, len(ORDER_COLOURS))), f"{len(ORDER_COLOURS)}+"]
    return Text(" ").join(
        Text(f"■ {name}", colour) for name, colour in zip(names, ORDER_COLOURS, strict=True)
    )
