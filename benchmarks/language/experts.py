"""What each part of the adaptive mixture gives, how it does on raw text, and whether it finds its depth."""

import asyncio
import json
import lzma
import math
import random
from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.support.corpora import byte_files, lines_of, run_parts
from imm import InfiniteMarkovModel
from imm.kernels.experts import class_network, context_cache, tree_experts, word_cache
from imm.kernels.experts.mixture import FAMILIES

LEFT_OUT = {
    "nothing": None,
    "the restaurants, the base and the match": tree_experts,
    "the context caches": context_cache,
    "the word caches": word_cache,
    "the class network": class_network,
}
ORDERS = (3, 5, 8, 12, 16, 24, 32, 64)


def without(family: object, tokens: str) -> InfiniteMarkovModel:
    """A logit that learning cannot make up for silences experts. The gate still sees their features."""
    lm, owners = InfiniteMarkovModel(tokens), [each for each in FAMILIES for _ in range(each.EXPERTS)]
    gate = lm._memory.state.mixer.gate
    silenced = [expert for expert, owner in enumerate(owners) if expert and owner is family]
    gate.rows.reshape(gate.firsts[-1], -1)[: gate.firsts[1], silenced] = -1e4
    return lm


def ablation(arguments: Namespace) -> None:
    train, test = (lines_of(arguments.data, "wikitext2", split) for split in ("train", arguments.split))
    files, rows = byte_files(arguments.data).values(), []
    for name, family in LEFT_OUT.items():
        lm = without(family, "whitespace")
        lm.learn_many(train)
        bits = np.mean([np.log2(without(family, "bytes").perplexity([data], learn=True)) for data in files])
        rows.append([name, f"{lm.perplexity(test):.1f}", f"{lm.perplexity(test, True):.1f}", f"{bits:.3f}"])
    print_table(["left out", "wikitext2, frozen", "`learn=True`", "bits a byte, mean"], rows)


def raw_text(arguments: Namespace) -> None:
    rows = []
    for forum in "gbadev", "gotools", "svn":
        train, test = (
            _texts(arguments.data / "forum" / forum / f"{split}.jsonl.xz") for split in ("train", "test")
        )
        for learned, scored in (train, test), (train[:200], train[200:300]):
            rows.append([forum, f"{len(learned):,}"])
            for adaptive in False, True:
                lm = InfiniteMarkovModel(adaptive=adaptive)
                lm.learn_many(learned)
                size = lm.stats().bytes / 1e6
                rows[-1].append(f"{lm.perplexity(scored):,.0f} / {lm.perplexity(scored, True):,.0f}")
            rows[-1].append(f"{size:.1f}")
    print_table(["forum", "posts", "plain", "adaptive", "its MB"], rows)


def _texts(path: Path) -> list[str]:
    with lzma.open(path) as file:
        return [json.loads(line)["text"] for line in file]


def _genome(length: int = 400_000) -> list[int]:
    """Made up: bases that depend on the last two, and copies of earlier stretches with a few changed."""
    chance, bases = random.Random(0), [0, 0]
    weights = [[1 + chance.random() for _ in range(4)] for _ in range(16)]
    while len(bases) < length:
        for _ in range(chance.randrange(2000)):
            bases += chance.choices(range(4), weights[4 * bases[-2] + bases[-1]])
        copied = bases[chance.randrange(len(bases)) :][: chance.randrange(1000)]
        bases += [base if chance.random() < 0.95 else chance.randrange(4) for base in copied]
    return bases


def depth(arguments: Namespace) -> None:
    code = [path.read_text("utf-8") for path in sorted(Path(asyncio.__file__).parent.glob("*.py"))]
    log = Path("/var/log/dpkg.log").read_text().splitlines()[:6000]
    book, rows = byte_files(arguments.data)["alice29.txt"].decode(), []
    sets = {"alice29.txt": [book], "Python's asyncio": code, "dpkg's log": log}
    cases = [(name, tokens, messages) for name, messages in sets.items() for tokens in ("words", "bytes")]
    for name, tokens, messages in [*cases, ("a made-up genome", 4, [_genome()])]:
        default, *fixed = (
            math.log2(InfiniteMarkovModel(tokens, True, order, bool(order)).perplexity(messages, learn=True))
            for order in (None, *ORDERS)
        )
        rows.append([name, f"`{tokens!r}`", f"{default:.3f}", f"{min(fixed):.3f}", ORDERS[np.argmin(fixed)]])
    print_table(["text", "`tokens`", "default", "best fixed order", "which is"], rows)


if __name__ == "__main__":
    run_parts(__doc__, ablation=ablation, raw=raw_text, depth=depth)
