"""`imm demo`: a short tour of the model."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer
from rich.columns import Columns
from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from imm.cli.display import bar, by_order, order_legend, ranking, shown
from streams.cli.console import out
from streams.cli.sources import HowToRead, read_posts, reads_sources
from streams.errors import BadValue
from streams.text.escaping import printable

if TYPE_CHECKING:
    from imm.model import InfiniteMarkovModel

_STEPS = 7
_MOST_HELD_OUT = 300
_MOST_EXPLAINED = 40  # tokens


@reads_sources
def demo(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="By default, the prose of Python's language reference."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the generated text.")] = 0,
    *,
    how: HowToRead,
) -> None:
    """Watch a model learn a text, then predict, write and explain."""
    from imm.model import InfiniteMarkovModel
    from imm.sample_text import reference_prose
    from streams.text import words

    texts = [post.text for post in read_posts(sources, how)] if sources else reference_prose()
    texts = [text for text in texts if words.split(text[:200])]
    if not texts:
        raise BadValue("the sources hold no text")
    stride = max(20, len(texts) // _MOST_HELD_OUT)
    held_out = texts[stride // 2 :: stride]
    del texts[stride // 2 :: stride]

    lm = InfiniteMarkovModel()
    _learn(lm, texts, held_out)
    _predict(lm, texts)
    _heading("Generated text")
    for text in lm.generate_many([""] * 4, seed=seed, min_tokens=10, max_chars=180):
        out.print(Padding(Text(printable(text)), (0, 0, 1, 2), expand=False))
    _explain(lm, held_out or texts)


def _heading(title: str) -> None:
    out.print(title, style="bold")


def _learn(lm: "InfiniteMarkovModel", texts: list[str], held_out: list[str]) -> None:
    worst, done = 0.0, 0
    for step in range(_STEPS):
        stop = -(-len(texts) >> _STEPS - 1 - step)
        if stop > done:
            lm.learn_many(texts[done:stop])
            perplexity = lm.perplexity(held_out or texts)
            if not done:
                _heading(f"Perplexity on {'held-out' if held_out else 'the whole'} text, as more arrives")
            done, worst = stop, max(worst, perplexity)
            out.print(f"  {lm.stats().tokens:>11,} tokens {perplexity:>11,.0f} ", bar(perplexity / worst, 40))
    out.print()


def _predict(lm: "InfiniteMarkovModel", texts: list[str]) -> None:
    from streams.text import words

    openings = Counter(lm.detokenize(words.split(text[:200])[:2]).strip() for text in texts)
    _heading("What comes next")
    panels = [
        Group(
            Text(f"{printable(opening)} …", "italic"),
            ranking(((shown(t), p) for t, p in lm.predict(opening, 5)), 8),
        )
        for opening, _ in openings.most_common(3)
    ]
    out.print(Padding(Columns(panels, padding=(0, 3)), (0, 0, 1, 2), expand=False))


def _explain(lm: "InfiniteMarkovModel", texts: list[str]) -> None:
    from streams.text.sentences import sentences

    explained = (lm.explain(sentences(text[:1000])[0])[:-1] for text in texts[:_MOST_HELD_OUT])
    varied = max(explained, key=lambda it: (len(it) <= _MOST_EXPLAINED, len({each.order for each in it})))
    _heading("Markov order: at order n, a word was predicted from the n - 1 tokens before it")
    note = Text("It is high after a familiar phrase, and low after one that the model has not seen.", "dim")
    shown_text = by_order(lm, varied[:_MOST_EXPLAINED])
    out.print(Padding(Group(shown_text, order_legend(), note), (0, 0, 0, 2), expand=False))
