"""The language model beside KenLM, markovify, IRSTLM and PPMd."""

import heapq
import math
import random
import shutil
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import kenlm
import markovify
import pyppmd

from benchmarks.common import cpu_seconds, print_table
from benchmarks.support.corpora import byte_files, lines_of, run_parts, word_count
from benchmarks.support.kenlm_peer import build_kenlm, kenlm_perplexity, kenlm_programs, load_kenlm
from imm import InfiniteMarkovModel

MODES = {"plain": False, "adaptive": True}
SWEEPS = 20
MOST_TO_PRUNE = 5_000_000  # tokens; the search for a threshold is slow


def new_model(adaptive: bool = False, **settings: object) -> InfiniteMarkovModel:
    return InfiniteMarkovModel("whitespace", adaptive, **settings)


def real_contexts(lines: list[str], count: int) -> list[str]:
    """Beginnings of lines, cut before tokens that are drawn evenly from the whole text."""
    split, chance = [line.split() for line in lines], random.Random(0)
    places = chance.sample([(row, at) for row, words in enumerate(split) for at in range(len(words))], count)
    return [" ".join(split[row][:at]) for row, at in places]


def kenlm_top_ten(model: kenlm.Model, vocabulary: list[str], context: str) -> list[str]:
    state, after = kenlm.State(), kenlm.State()
    model.BeginSentenceWrite(state)
    for word in context.split()[-4:]:
        model.BaseScore(state, word, after)
        state, after = after, state
    return heapq.nlargest(10, vocabulary, key=lambda word: model.BaseScore(state, word, after))


def peers_column(text: Path, train: list[str], test: list[str]) -> dict[str, float]:
    kenlm_programs()
    learning = word_count(train) / cpu_seconds(lambda: build_kenlm(text))
    model, vocabulary = load_kenlm(text.with_suffix(".kenlm")), list(set(" ".join(train).split()))
    contexts = real_contexts(test, 50)
    predicting = cpu_seconds(lambda: [kenlm_top_ten(model, vocabulary, each) for each in contexts]) / len(
        contexts
    )
    chain, written = markovify.Chain([line.split() for line in train], 2).compile(inplace=True), []
    generating = cpu_seconds(lambda: written.extend(" ".join(chain.walk()) for _ in range(3000)))
    perplexity = kenlm_perplexity(model, test)
    return {
        "frozen": perplexity,
        "learning": perplexity,
        "learn_many": learning,
        "learn": learning,
        "perplexity": word_count(test) / cpu_seconds(lambda: sum(map(model.score, test)), 5),
        "predict": predicting,
        "predict_live": predicting,
        "generate": word_count(written) / generating,
        "bytes": text.with_suffix(".kenlm").stat().st_size / word_count(train),
    }


def our_column(adaptive: bool, text: Path, train: list[str], test: list[str]) -> dict[str, float]:
    warm = new_model(adaptive)  # loads the compiled code, as the peers' was loaded
    warm.learn_many(test[:9])
    warm.perplexity(test[:9]), warm.predict(""), warm.generate()

    single, words, contexts = new_model(adaptive), word_count(train), real_contexts(test, 2000)
    figures = {"learn": words / cpu_seconds(lambda: [single.learn(line) for line in train])}
    single = None
    lm, written = new_model(adaptive), []
    with open(text, encoding="utf-8") as file:
        figures["learn_many"] = words / cpu_seconds(lambda: lm.learn_many(file))
    figures["bytes"] = lm.stats().bytes / words
    figures["frozen"] = lm.perplexity(test)
    figures["perplexity"] = word_count(test) / cpu_seconds(lambda: lm.perplexity(test), 5)
    figures["predict"] = cpu_seconds(lambda: [lm.predict(each, 10) for each in contexts]) / len(contexts)
    generating = cpu_seconds(lambda: written.extend(lm.generate(max_tokens=1000) for _ in range(3000)))
    figures["generate"] = word_count(written) / generating
    lm.export_arpa(text.with_suffix(".ours"))
    figures["arpa"] = kenlm_perplexity(load_kenlm(text.with_suffix(".ours")), test)
    figures["learning"] = lm.perplexity(test, learn=True)
    figures["predict_live"] = 0.0
    for line, context in zip(train, contexts, strict=False):
        lm.learn(line)
        start = time.perf_counter()
        lm.predict(context, 10)
        figures["predict_live"] += (time.perf_counter() - start) / len(contexts)
    figures["peak"] = peak_memory(adaptive, text)
    return figures


def peak_memory(adaptive: bool, text: Path) -> float:
    """Bytes, of a new process that learns the file."""
    program = f"""
from imm import InfiniteMarkovModel
InfiniteMarkovModel("whitespace", {adaptive}).learn_many(open({str(text)!r}, encoding="utf-8"))
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))"""
    return 1024 * float(
        subprocess.run([sys.executable, "-c", program], check=True, capture_output=True).stdout
    )


def side_by_side(arguments: Namespace) -> None:
    rows = {  # name, unit, and whether more is faster (None: not a speed)
        "frozen": ("perplexity, frozen", 1, None),
        "learning": ("perplexity, `learn=True`", 1, None),
        "arpa": ("perplexity of the tree as 5-gram ARPA, in KenLM", 1, None),
        "learn_many": ("`learn_many`, thousand tokens/s", 1e3, True),
        "learn": ("`learn`, a line a call, thousand tokens/s", 1e3, True),
        "perplexity": ("`perplexity`, thousand tokens/s", 1e3, True),
        "predict": ("`predict(k=10)`, µs", 1e-6, False),
        "predict_live": ("the same, each after a `learn`", 1e-6, False),
        "generate": ("`generate`, thousand tokens/s (peer: markovify)", 1e3, True),
        "bytes": ("memory held, bytes a token", 1, None),
        "peak": ("peak of the whole process, MB", 1e6, None),
    }

    def cell(key: str, column: dict[str, float], peer: dict[str, float]) -> str:
        if key not in column:
            return ""
        _, unit, more_is_faster = rows[key]
        text = f"{column[key] / unit:,.{int(column[key] / unit < 300)}f}"
        if more_is_faster is None or column is peer:
            return text
        ratio = (column[key] / peer[key]) ** (1 if more_is_faster else -1)
        return f"{text} ({ratio:.{1 if 1 <= ratio < 50 else 2 * (ratio < 1)}f}×)"

    for corpus, text, train, test in corpora(arguments):
        columns = [
            peers_column(text, train, test),
            *(our_column(mode, text, train, test) for mode in MODES.values()),
        ]
        table = [[rows[key][0], *(cell(key, column, columns[0]) for column in columns)] for key in rows]
        print_table([corpus, "KenLM 5-gram", *MODES], table)


def corpora(arguments: Namespace) -> Iterator[tuple[str, Path, list[str], list[str]]]:
    for corpus in arguments.corpora:
        train, test = (lines_of(arguments.data, corpus, split) for split in ("train", arguments.split))
        with tempfile.TemporaryDirectory() as folder:
            text = Path(folder, "train.txt")
            text.write_text("\n".join(train) + "\n", encoding="utf-8")
            yield corpus, text, train, test


def papers_claim(arguments: Namespace) -> None:
    """Variable order should predict as well as fixed order 5 from far fewer nodes."""
    for corpus, text, train, test in corpora(arguments):
        rows, nodes = [], []
        for name, settings in (
            ("fixed order 5", {"max_order": 5, "fixed_order": True}),
            ('`stop_prior="compact"`', {"stop_prior": "compact"}),
        ):
            lm = new_model(**settings)
            lm.learn_many(train)
            first = lm.perplexity(test)
            lm.resample(SWEEPS)
            nodes.append(lm.stats().nodes)
            size = f"{nodes[-1]:,} ({nodes[-1] / nodes[0]:.0%})"
            rows.append([name, f"{first:.1f}", f"{lm.perplexity(test):.1f}", size])
        if shutil.which("irstlm") and word_count(train) < MOST_TO_PRUNE:
            perplexity, contexts = pruned_to(nodes[-1], build_kenlm(text).with_suffix(".arpa"), test)
            size = f"{contexts:,} ({contexts / nodes[0]:.0%})"
            rows.append(["KenLM 5-gram, pruned by IRSTLM", f"{perplexity:.1f}", "", size])
        print_table([corpus, "perplexity, one pass", f"after {SWEEPS} sweeps", "nodes (contexts)"], rows)


def pruned_to(contexts: int, arpa: Path, test: list[str]) -> tuple[float, int]:
    """Prune by weighted difference, with the threshold that leaves closest to so many contexts."""
    ordered, pruned = arpa.with_suffix(".sorted"), arpa.with_suffix(".pruned")
    subprocess.run(["irstlm", "sort-lm.pl", "-ilm", arpa, "-olm", ordered], check=True, capture_output=True)
    low, high, results = -12.0, -5.0, []
    for _ in range(8):
        middle = (low + high) / 2
        command = ["irstlm", "prune-lm", f"--threshold={10**middle:.3e}", ordered, pruned]
        subprocess.run(command, check=True, capture_output=True)
        with open(pruned, encoding="utf-8") as file:
            grams = (line.split("\t")[1].rstrip("\n") for line in file if "\t" in line)
            left = len({gram.rpartition(" ")[0] for gram in grams})
        results.append((abs(left - contexts), kenlm_perplexity(load_kenlm(pruned), test), left))
        low, high = (middle, high) if left > contexts else (low, middle)
    return min(results)[1:]


def compression(arguments: Namespace) -> None:
    files = byte_files(arguments.data)
    bits = {
        "PPMd": [
            8 * len(pyppmd.compress(data, max_order=16, mem_size=1 << 28)) / len(data)
            for data in files.values()
        ]
    }
    for name, adaptive in MODES.items():
        models = (InfiniteMarkovModel("bytes", adaptive) for _ in files)
        bits[name] = [
            math.log2(lm.perplexity([data], learn=True))
            for lm, data in zip(models, files.values(), strict=True)
        ]
    rows = [[name, *(f"{value:.3f}" for value in (*row, sum(row) / len(row)))] for name, row in bits.items()]
    print_table(["bits a byte", *files, "mean"], rows)


if __name__ == "__main__":
    run_parts(__doc__, speed=side_by_side, claim=papers_claim, bytes=compression)
