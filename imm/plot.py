"""The picture of `imm eval --plot`: the learning curve, and the histogram of Markov orders."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from imm.model import InfiniteMarkovModel
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.runtime.extras import extra
from streams.storage.modelfile import replace_file

with extra("report"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, LogFormatter, PercentFormatter

_FORMATS = ("png", "svg", "pdf")
_COLOURS = {"as saved": "#8a93a3", "learning as it reads": "#2f5fc4"}
_FEWEST_ORDERS, _MOST_ORDERS, _TAIL = 4, 16, 0.005
_STRETCHES = 60


class Curve(NamedTuple):
    tokens: Array  # of each stretch
    losses: Array  # of each stretch: minus its log-probability
    orders: Array  # orders[n - 1] is the expected share of the tokens at Markov order n

    @property
    def perplexity(self) -> float:
        return math.exp(self.losses.sum() / self.tokens.sum())


def trace(lm: InfiniteMarkovModel, messages: Sequence[str], learn: bool) -> Curve:
    """Score a text stretch by stretch. With `learn`, a stretch's orders are those before it is learned."""
    if not messages:
        raise BadValue("messages is empty, so it has no perplexity")
    tokens, losses, orders = [], [], [0.0]
    for stretch in _stretches(messages):
        count = 0
        for message in stretch:
            for explanation in lm.explain(message):
                count += 1
                orders += [0.0] * (len(explanation.orders) - len(orders))
                for depth, share in enumerate(explanation.orders):
                    orders[depth] += share
        tokens.append(count)
        losses.append(count * math.log(lm.perplexity(stretch, learn)))
    return Curve(np.array(tokens), np.array(losses), np.array(orders) / sum(tokens))


def _stretches(messages: Sequence[str]) -> Iterator[Sequence[str]]:
    """Runs of whole messages, with about as many characters each."""
    ends = np.cumsum([len(message) + 1 for message in messages])
    cuts = np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], _STRETCHES + 1)[1:]) + 1).tolist()
    return (messages[start:end] for start, end in zip([0, *cuts], cuts, strict=False))


def plot_evaluation(lm: InfiniteMarkovModel, messages: Iterable[str], path: Path) -> tuple[Curve, Curve]:
    """Score the messages with the model as it is, and then while it learns them. Draw and return both."""
    format = path.suffix.lower().removeprefix(".")
    if format not in _FORMATS:
        raise BadValue(f"{path} must end in .png, .svg or .pdf")
    messages = list(messages)
    curves = trace(lm, messages, learn=False), trace(lm, messages, learn=True)
    draw(*curves).savefig(picture := io.BytesIO(), format=format, dpi=150)
    replace_file(path, picture.getvalue())
    return curves


def draw(frozen: Curve, learning: Curve) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    curves = dict(zip(_COLOURS, (frozen, learning), strict=True))
    _draw_perplexities(left, curves)
    _draw_orders(right, curves)
    for axes in left, right:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", which="both", alpha=0.2)
        axes.set_axisbelow(True)
        axes.legend(frameon=False)
    return figure


def _draw_perplexities(axes: Axes, curves: dict[str, Curve]) -> None:
    for name, curve in curves.items():
        read, colour = curve.tokens.cumsum(), _COLOURS[name]
        label = f"{name}: {curve.perplexity:,.{2 if curve.perplexity < 1e3 else 0}f}"
        axes.plot(read, np.exp(curve.losses / curve.tokens), ".", color=colour, alpha=0.4)
        axes.plot(read, np.exp(curve.losses.cumsum() / read), color=colour, linewidth=2, label=label)
    axes.set(xlabel="tokens read", ylabel="perplexity", yscale="log", xlim=(0, None))
    axes.set_title("Learning curve (line: so far; dots: each stretch)", loc="left")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(LogFormatter())
    axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.7)))


def _draw_orders(axes: Axes, curves: dict[str, Curve]) -> None:
    """The last bar holds all the higher orders too."""
    needed = max(np.searchsorted(curve.orders.cumsum(), 1 - _TAIL) + 1 for curve in curves.values())
    bars = int(np.clip(needed, _FEWEST_ORDERS, _MOST_ORDERS))
    orders = np.arange(1, bars + 1)
    for offset, (name, curve) in zip((-0.2, 0.2), curves.items(), strict=True):
        shares = np.bincount(np.minimum(np.arange(len(curve.orders)), bars - 1), curve.orders, bars)
        axes.bar(orders + offset, shares, 0.4, color=_COLOURS[name], label=name)
    axes.set_xticks(orders, [*map(str, orders[:-1]), f"{bars}+"])
    axes.set(xlabel="order (1: no context)", ylabel="share of tokens")
    axes.set_title("Markov orders", loc="left")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
