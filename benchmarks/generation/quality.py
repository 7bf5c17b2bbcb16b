"""Generated sentences beside markovify's and real ones:  python -m benchmarks.generation.quality DATA"""

import argparse
import json
import lzma
import math
import random
import re
from collections.abc import Callable
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

import markovify

from benchmarks.common import cpu_seconds, print_table, rows_of
from imm import InfiniteMarkovModel
from streams import read

SAMPLES, SHOWN, RUN = 300, 5, 6
_JUDGED = 48  # distilgpt2's tokens of each sample
_TIMED = 3000  # sentences


def sentences_of(data: Path, name: str) -> list[str]:
    """Both sides learn the same sentences."""
    if name == "gbadev":
        with lzma.open(data / "forum/gbadev/train.jsonl.xz", "rt", encoding="utf-8") as file:
            text = "\n\n".join(json.loads(line)["text"] for line in file)
    else:
        text = lzma.decompress((data / "bytes" / f"{name}.xz").read_bytes()).decode("latin-1")
    return [str(post.text) for post in read(StringIO(text), format="sentences")]  # type: ignore[union-attr]


def ours(sentences: list[str], adaptive: bool = True) -> InfiniteMarkovModel:
    lm = InfiniteMarkovModel(adaptive=adaptive)
    lm.learn_many(sentences)
    return lm


def theirs(sentences: list[str]) -> Any:
    """Without its filter, which would keep every sentence with a quote or a bracket from being learned."""
    parsed = [sentence.split() for sentence in sentences]
    return markovify.Text(None, state_size=2, parsed_sentences=parsed).compile()


def their_samples(peer: Any, count: int, seed: int) -> list[str]:
    random.seed(seed)
    return [peer.make_sentence(test_output=False) for _ in range(count)]


@cache
def _judge() -> tuple[Any, Any]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    return AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name).eval()


def bits_a_character(samples: list[str]) -> float:
    import torch

    (tokenizer, llm), nats, characters = _judge(), 0.0, 0
    encoded = sorted((tokenizer.encode(sample)[:_JUDGED] for sample in samples), key=len)
    for first in range(0, len(encoded), 10):
        batch = encoded[first : first + 10]
        labels = torch.tensor(
            [[tokenizer.bos_token_id, *ids, *[-100] * (len(batch[-1]) - len(ids))] for ids in batch]
        )
        with torch.inference_mode():
            nats += float(llm(labels.clamp(min=0), labels=labels).loss) * sum(map(len, batch))
        characters += sum(len(tokenizer.decode(ids)) for ids in batch)
    return nats / math.log(2) / characters


def words_in(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)*", text.lower())


def runs(texts: list[str], length: int = RUN) -> list[tuple[str, ...]]:
    return [
        tuple(words[at : at + length])
        for words in map(words_in, texts)
        for at in range(len(words) - length + 1)
    ]


def is_unbalanced(text: str) -> bool:
    return text.count('"') % 2 == 1 or any(
        text.count(a) != text.count(b) for a, b in ("()", "[]", "{}", "“”")
    )


def quality(name: str, sentences: list[str], seed: int) -> None:
    peer, source = theirs(sentences), set(runs(sentences))
    sides = {
        "real": random.Random(seed).sample(sentences, SAMPLES),
        "markovify": their_samples(peer, SAMPLES, seed),
        "imm": ours(sentences).generate_many([""] * SAMPLES, seed=seed),
    }
    words = {side: words_in(" ".join(samples)) for side, samples in sides.items()}
    fewest, columns = min(map(len, words.values())), []
    for side, samples in sides.items():
        own, whole = runs(samples), sentences if side == "real" else samples
        columns.append(
            {
                "bits a character": f"{bits_a_character(samples):.3f}",
                "copied six-word runs": f"{sum(run in source for run in own) / len(own):.1%}",
                f"distinct among {fewest:,} words": f"{len(set(words[side][:fewest])):,}",
                "unbalanced": f"{sum(map(is_unbalanced, whole)) / len(whole):.1%}",
            }
        )
    print_table([name, *sides], rows_of(columns))
    for side in "markovify", "imm":
        print(f"{side}:\n\n```text", *sides[side][:SHOWN], "```\n", sep="\n")


def last_subject(sentences: list[str], other: list[str], seed: int) -> str:
    """The share of samples that have more pairs of words from the appended text than from the first one."""
    tail = other[: len(sentences) // 19]
    main, last = set(runs(sentences, 2)), set(runs(tail, 2))
    samples = ours(sentences + tail).generate_many([""] * SAMPLES, seed=seed)
    leanings = [sum((pair in last) - (pair in main) for pair in runs([sample], 2)) for sample in samples]
    return f"{sum(leaning > 0 for leaning in leanings) / SAMPLES:.1%}"


def speeds(name: str, sentences: list[str]) -> list[str]:
    def rate(write: Callable[[], list[str]]) -> float:
        return sum(len(sample.split()) for sample in write()) / cpu_seconds(write, 3)

    peer, default, plain = theirs(sentences), ours(sentences), ours(sentences, adaptive=False)
    baseline = rate(lambda: their_samples(peer, _TIMED, 0))
    rates = (
        rate(lambda: [default.generate(seed=seed) for seed in range(_TIMED)]),
        rate(lambda: default.generate_many([""] * _TIMED, seed=0)),
        rate(lambda: plain.generate_many([""] * _TIMED, seed=0)),
    )
    return [name, f"{baseline:,.0f}", *(f"{each / baseline:.1f}×" for each in rates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds bytes/ and forum/")
    parser.add_argument(
        "--only", nargs="+", choices=(parts := ["quality", "subject", "speed"]), default=parts
    )
    parser.add_argument("--texts", nargs="+", default=["book1", "gbadev", "lcet10.txt"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    texts = {name: sentences_of(options.data, name) for name in options.texts}
    for name in texts if "quality" in options.only else ():
        quality(name, texts[name], options.seed)
    if "subject" in options.only:
        other = sentences_of(options.data, "news")
        shares = ([name, last_subject(texts[name], other, options.seed)] for name in texts)
        print_table(["with Usenet news as its last 5%", "samples from that"], shares)
    if "speed" in options.only:
        header = ["words a second", "markovify", "`generate`", "`generate_many`", "the same, plain"]
        print_table(header, (speeds(name, texts[name]) for name in texts))


if __name__ == "__main__":
    main()
