"""The commands that ask a saved model something, and leave it as it is."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from imm.cli.display import ranking, shown
from imm.results import END
from streams.cli.console import AsJson, Device, ModelPath, Workers, out, print_facts, print_json, print_line
from streams.cli.models import Opener, Ray, check_is_not_model
from streams.cli.sources import (
    HowToRead,
    Sources,
    read_posts,
    reads_sources,
)
from streams.errors import BadValue
from streams.events import Post
from streams.text.escaping import printable

if TYPE_CHECKING:
    from imm.model import InfiniteMarkovModel

Beginning = Annotated[
    str,
    typer.Argument(
        metavar="[TEXT]", help="The beginning of a message, or - for each line of standard input."
    ),
]
Author = Annotated[str | None, typer.Option(help="Who is writing. Others' words may be private.")]
Thread = Annotated[str | None, typer.Option(help="The thread that they are writing in.")]
Block = Annotated[list[str] | None, typer.Option(help="Never write this word or phrase. Repeatable.")]
_GENERATED_AT_ONCE = 256
OPENER: "Opener[InfiniteMarkovModel]" = Opener("imm:InfiniteMarkovModel", "imm.cluster:ShardedLanguageModel")


def _texts(text: str) -> Iterator[str]:
    if text != "-":
        yield text
        return
    for number, line in enumerate(sys.stdin.buffer, 1):  # blank ones too, so that each line has an answer
        try:
            yield line.decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise BadValue(f"line {number:,} of standard input is not UTF-8") from None


def predict(
    path: ModelPath,
    text: Beginning = "",
    k: Annotated[int, typer.Option("-k", min=1, help="How many.")] = 10,
    author: Author = None,
    thread: Thread = None,
    block: Block = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """The likeliest next tokens."""
    with OPENER.reading(path, ray) as lm:
        of_bytes = lm.settings["tokens"] == "bytes"
        for context in _texts(text):
            predictions = lm.predict(context, k, author=author, thread=thread, blocked=block or ())
            if not as_json:
                out.print(ranking((shown(token, of_bytes), p) for token, p in predictions))
                continue
            for token, p in predictions:
                print_json({"context": context, "token": None if token is END else token, "probability": p})


def complete(
    path: ModelPath,
    text: Beginning = "",
    k: Annotated[int, typer.Option("-k", min=1, help="How many.")] = 3,
    author: Author = None,
    thread: Thread = None,
    block: Block = None,
    min_probability: Annotated[float, typer.Option(min=0, max=1, help="Offer nothing less likely.")] = 0.0,
    as_json: AsJson = False,
) -> None:
    """Ways to finish a half-typed word, or to go on after it."""
    lm = OPENER.load(path)
    for typed in _texts(text):
        completions = lm.complete(typed, k, author, thread, block or (), min_probability)
        if as_json:
            for completion in completions:
                print_json({"typed": typed, **completion._asdict()})
        else:
            rows = [
                (Text.assemble((printable(typed[:start]), "dim"), printable(ending)), probability)
                for ending, start, probability in completions
            ]
            out.print(ranking(rows) if rows else "There is nothing to offer.")


def generate(
    path: ModelPath,
    text: Beginning = "",
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="Messages to write.")] = 1,
    max_tokens: Annotated[int, typer.Option(help="The longest continuation.")] = 100,
    min_tokens: Annotated[int, typer.Option(help="The shortest continuation.")] = 0,
    temperature: Annotated[float, typer.Option(help="Lower is tamer; 0 takes the likeliest token.")] = 1.0,
    top_k: Annotated[int | None, typer.Option(help="Draw among so many likeliest tokens.")] = None,
    top_p: Annotated[float | None, typer.Option(help="Draw among the likeliest, up to this share.")] = None,
    stop: Annotated[list[str] | None, typer.Option(help="End before this string. Repeatable.")] = None,
    author: Author = None,
    thread: Thread = None,
    block: Block = None,
    max_copy: Annotated[int | None, typer.Option(help="The most learned tokens to repeat in a row.")] = None,
    max_chars: Annotated[int | None, typer.Option(help="End at a sentence's end within so many.")] = None,
    smoothed: Annotated[bool, typer.Option("--smoothed", help="Draw from the whole distribution.")] = False,
    seed: Annotated[int | None, typer.Option(min=0, help="The same seed gives the same text.")] = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Write text in the manner of what was learned."""
    import numpy as np

    lm, seeds = OPENER.load(path), np.random.default_rng(seed)
    for prompt in _texts(text):
        for done in range(0, count, _GENERATED_AT_ONCE):
            prompts = [prompt] * min(count - done, _GENERATED_AT_ONCE)
            continuations = lm.generate_many(
                *(prompts, max_tokens, temperature, top_k, top_p, int(seeds.integers(2**63)), device),
                stop=stop or None,
                min_tokens=min_tokens,
                author=author,
                thread=thread,
                blocked=block or (),
                max_copy=max_copy,
                max_chars=max_chars,
                smoothed=smoothed,
            )
            for continuation in continuations:
                if as_json:
                    print_json({"prompt": prompt, "text": continuation})
                else:
                    print(printable(f"{prompt}{continuation}"), flush=True)


@reads_sources
def evaluate(
    sources: Sources,
    path: ModelPath,
    learn: Annotated[
        bool, typer.Option("--learn", help="Learn each token after scoring it. Not saved.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Draw the learning curve and the Markov orders: .png, .svg or .pdf."
        ),
    ] = None,
    workers: Workers = None,
    ray: Ray = None,
    as_json: AsJson = False,
    *,
    how: HowToRead,
) -> None:
    """The perplexity of a text: lower is better."""
    if ray is not None and (learn or plot):
        raise BadValue("--learn and --plot need an ordinary model: merge the shards first")
    messages = 0

    def texts(posts: Iterator[Post]) -> Iterator[str]:
        nonlocal messages
        for messages, post in enumerate((post for post in posts if post.text.strip()), 1):  # noqa: B007
            yield post.text
        if not messages:
            raise BadValue("the sources hold no text")

    with OPENER.reading(path, ray, workers=workers) as lm:
        stream = texts(read_posts(sources, how, "Scoring"))
        if plot is None:
            perplexity = lm.perplexity(stream, learn)
        else:
            from imm.plot import plot_evaluation

            check_is_not_model(plot, path)
            frozen, learning = plot_evaluation(lm, stream, plot)
            perplexity = (learning if learn else frozen).perplexity
    facts = {"messages": messages, "perplexity": perplexity, "bits_per_token": math.log2(perplexity)}
    print_facts(facts, as_json)


def info(path: ModelPath, ray: Ray = None, as_json: AsJson = False) -> None:
    """A model's size, settings and surest phrases."""
    with OPENER.reading(path, ray) as lm:
        facts = {**lm.stats()._asdict(), "settings": lm.settings}
        phrases = lm.phrases(8) if ray is None else []
    if as_json:
        print_json({**facts, "phrases": [phrase.text for phrase in phrases]})
    else:
        print_facts(facts, as_json)
        out.print("", ranking((shown(phrase.text), phrase.probability) for phrase in phrases))


def export(
    path: ModelPath,
    output: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="By default MODEL.arpa.")] = None,
    named_output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The same.")
    ] = None,
    arpa: Annotated[bool, typer.Option("--arpa", help="The only format, so this may be left out.")] = True,
    order: Annotated[int, typer.Option(help="The longest n-gram: 2 to 6.")] = 5,
    min_count: Annotated[int, typer.Option(min=1, help="Leave out words and n-grams that are rarer.")] = 1,
    min_authors: Annotated[int, typer.Option(min=1, help="Leave out those that fewer have written.")] = 1,
) -> None:
    """Write the tree as an ARPA n-gram file, which KenLM and most decoders read."""
    lm, target = OPENER.load(path), output or named_output or path.with_suffix(".arpa")
    check_is_not_model(target, path)
    lm.export_arpa(target, order, min_count, min_authors)
    print_line(f"Wrote {target}.")
