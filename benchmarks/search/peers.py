"""Counting phrases beside tokengrams, and scoring and pruning beside KenLM."""

import json
import lzma
import random
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tokengrams import InMemoryIndex

from benchmarks.common import cpu_seconds, print_table
from benchmarks.support.corpora import lines_of, run_parts, word_count
from benchmarks.support.kenlm_peer import build_kenlm, kenlm_perplexity, kenlm_programs, load_kenlm
from imm import InfiniteMarkovModel
from imm.storage.arpa import escaped
from streams.text.sentences import sentences

PHRASES, SCANS = 5000, 300
ROUNDS = 9
LIVE_LINES = 2000


def corpora(arguments: Namespace) -> Iterator[tuple[str, list[str], list[str]]]:
    for corpus in arguments.corpora:
        yield corpus, *(lines_of(arguments.data, corpus, split) for split in ("train", arguments.split))


@contextmanager
def as_file(lines: list[str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        (text := Path(folder, "train.txt")).write_text("\n".join(lines) + "\n", encoding="utf-8")
        yield text


def learned(lines: list[str], tokens: str = "whitespace", adaptive: bool = False) -> InfiniteMarkovModel:
    lm = InfiniteMarkovModel(tokens, adaptive)
    lm.learn_many(lines)
    return lm


def timed(ask: Callable[[Any], Any], questions: Sequence[Any]) -> tuple[list[Any], list[str]]:
    """The answers, and the median and the 99th percentile of their times in µs."""
    answers, times = [], []
    for question in questions:
        start = time.perf_counter()
        answers.append(ask(question))
        times.append(time.perf_counter() - start)
    return answers, [f"{1e6 * each:,.1f}" for each in np.percentile(times, [50, 99])]


def scan(ids: np.ndarray, phrase: list[int]) -> int:
    """One pass over 16-bit ids for the first token, and then only the places that still match."""
    starts = np.flatnonzero(ids[: len(ids) - len(phrase) + 1] == phrase[0])
    for offset, id in enumerate(phrase[1:], 1):
        starts = starts[ids[starts + offset] == id]
    return len(starts)


def drawn_phrases(lines: list[str]) -> list[list[str]]:
    """Of 1 to 12 tokens, equally many of each length."""
    draw, long = random.Random(0), [words for words in map(str.split, lines) if len(words) >= 12]
    chosen = enumerate(draw.choices(long, list(map(len, long)), k=PHRASES))
    return [words[draw.randint(0, len(words) - 1 - at % 12) :][: 1 + at % 12] for at, words in chosen]


def counting(arguments: Namespace) -> None:
    learned(["a b"]).find("a b")  # loads the compiled code, as the peer's was loaded
    for corpus, train, test in corpora(arguments):
        numbers, phrases, built = {"\n": 0}, drawn_phrases(test), []
        ids = [numbers.setdefault(word, len(numbers)) for line in train for word in [*line.split(), "\n"]]
        numbered, texts = [list(map(numbers.get, each)) for each in phrases], list(map(" ".join, phrases))
        their_build = cpu_seconds(lambda: built.append(InMemoryIndex(ids)))  # noqa: B023
        expected, their_times = timed(built[0].count, numbered)
        scanned, scan_times = timed(partial(scan, np.array(ids, np.uint16)), numbered[:SCANS])
        lm = learned(train)
        before, our_build = lm.stats().bytes, cpu_seconds(partial(lm.count, "of the"))
        counts, our_times = timed(lm.count, texts)
        assert counts == expected
        assert scanned == expected[:SCANS]
        others = [[f"`{ask.__name__}`", *timed(ask, texts)[1], "", ""] for ask in (lm.find, lm.longest_match)]
        size = f"{(lm.stats().bytes - before) / word_count(train):.1f}"
        print_table(
            [corpus, "median, µs", "99th percentile, µs", "building, CPU s", "index, bytes a token"],
            [
                ["tokengrams", *their_times, f"{their_build:.2f}", ""],
                ["NumPy scan", *scan_times, "", ""],
                ["`count`", *our_times, f"{our_build:.2f}", size],
                *others,
            ],
        )
        print(f"Indexing each message as it comes adds {upkeep(lm, test[:LIVE_LINES]):.1%} to learning.\n")


def upkeep(lm: InfiniteMarkovModel, lines: list[str]) -> float:
    """The time by which the first search after a `learn` is slower than the same again, over the learning."""
    spent = np.zeros(3)
    for line in lines:
        for number, (call, text) in enumerate([(lm.learn, line), *[(lm.count, "<none> <none>")] * 2]):
            start = time.perf_counter()
            call(text)
            spent[number] += time.perf_counter() - start
    return (spent[1] - spent[2]) / spent[0]


def speed(arguments: Namespace) -> None:
    for corpus, train, test in corpora(arguments):
        with as_file(train) as text:
            peer = load_kenlm(build_kenlm(text))
        plain, adaptive, default = (
            learned(train),
            learned(train, adaptive=True),
            learned(train, "words", True),
        )
        work = {
            "KenLM's `score`": lambda: list(map(peer.score, test)),  # noqa: B023
            "plain `perplexity`": partial(plain.perplexity, test),
            "plain `score_many`": partial(plain.score_many, test),
            "adaptive `score_many`": partial(adaptive.score_many, test),
            'the same with `tokens="words"`': partial(default.score_many, test),
        }
        rounds = [[cpu_seconds(each, collect=False) for each in work.values()] for _ in range(ROUNDS)]
        times = dict(zip(work, np.min(rounds, axis=0), strict=True))
        theirs = next(iter(times.values()))
        rows = [
            [name, f"{word_count(test) / it / 1e3:,.0f}", f"{theirs / it:.2f}"] for name, it in times.items()
        ]
        print_table([corpus, "thousand tokens/s", "times KenLM's"], rows)


def n_grams(arpa: Path) -> int:
    with open(arpa, encoding="utf-8") as lines:
        return sum("\t" in line for line in lines)


def pruning(arguments: Namespace) -> None:
    for corpus, train, test in corpora(arguments):
        with as_file(train) as text:
            files = {name: text.with_suffix(f".{name}") for name in ("lmplz", "plain", "adaptive")}
            options = ["-o", "5", "-S", "2G", "-T", text.parent, "--text", text, "--arpa", files["lmplz"]]
            command = [kenlm_programs() / "lmplz", *options, "--prune", "0", "1"]
            subprocess.run(command, check=True, capture_output=True)
            for name in "plain", "adaptive":
                learned(train, adaptive=name == "adaptive").export_arpa(files[name], min_count=2)
            rows = [
                [
                    name,
                    f"{kenlm_perplexity(load_kenlm(file), test):.1f}",
                    f"{n_grams(file):,}",
                    f"{file.stat().st_size / 1e6:.1f}",
                ]
                for name, file in files.items()
            ]
        print_table([corpus, "perplexity", "n-grams", "MB"], rows)


def raw_sentences(data: Path, name: str) -> list[str]:
    """Of a compression corpus's file, or of a folder of JSON Lines, in their order."""
    paths = sorted((data / name).glob("*.xz")) or sorted(data.glob(f"{name}*.xz"))
    text = b"".join(lzma.decompress(path.read_bytes()) for path in paths).decode(errors="replace")
    parts = [json.loads(line)["text"] for line in text.split("\n") if line] if text[0] == "{" else [text]
    return [line for part in parts for line in sentences(" ".join(part.split()))]


def fakes(real: list[str], foreign: list[str]) -> dict[str, list[str]]:
    """Each shuffled or repeated one is made of a real sentence's words, and has as many."""
    draw, split = random.Random(0), [line.split() for line in real]

    def repeated(words: list[str], length: int) -> str:
        start = draw.randint(0, len(words) - length)
        return " ".join((words[start : start + length] * len(words))[: len(words)])

    return {
        "shuffled": [" ".join(draw.sample(words, len(words))) for words in split],
        "one word repeated": [repeated(words, 1) for words in split],
        "three words repeated": [repeated(words, 3) for words in split],
        "German": foreign[: len(real)],
    }


def area_under_curve(real: list[float], fake: list[float]) -> float:
    """How often a real sentence has a lower perplexity than a fake one."""
    return float(np.mean(np.less.outer(real, fake)) + np.mean(np.equal.outer(real, fake)) / 2)


def separation(arguments: Namespace) -> None:
    """KenLM gets the tokens of our tokenizer, which serve it better than splitting at white space."""
    foreign = [line for line in raw_sentences(arguments.data, "labelled/gnad") if len(line.split()) >= 6]
    rows = []
    for name in "forum/gbadev", "forum/svn", "labelled/agnews", "bytes/book1":
        lines = raw_sentences(arguments.data, name)
        lines = lines[: len(lines) * 9 // 10] if arguments.split == "valid" else lines
        train, held_out = lines[: len(lines) * 9 // 10], lines[len(lines) * 9 // 10 :]
        real, lm = [line for line in held_out if len(line.split()) >= 6][:2000], learned(train, "words", True)

        def split(line: str, lm: InfiniteMarkovModel = lm) -> str:
            return " ".join(map(escaped, lm.tokenizer.encode(line)))

        with as_file(list(map(split, train))) as text:
            peer = load_kenlm(build_kenlm(text))
        texts = [real, *(kinds := fakes(real, foreign)).values()]
        for scorer, scores in (
            ("KenLM", [[peer.perplexity(split(line)) for line in lines] for lines in texts]),
            ("`score_many`", [[score.perplexity for score in lm.score_many(lines)] for lines in texts]),
        ):
            areas = (f"{area_under_curve(scores[0], fake):.4f}" for fake in scores[1:])
            rows.append([Path(name).name, scorer, *areas])
    print_table(["text", "scorer", *kinds], rows)


if __name__ == "__main__":
    run_parts(__doc__, counting=counting, speed=speed, separation=separation, pruning=pruning)
