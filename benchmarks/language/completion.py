"""Keystrokes saved by `complete`: on clean text and with typos, and for named authors on a forum."""

import json
import lzma
import time
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from random import Random
from string import ascii_lowercase, punctuation
from typing import Any

import numpy as np

from benchmarks.common import print_table
from benchmarks.support.corpora import lines_of, run_parts
from imm import InfiniteMarkovModel
from streams import Post

SHOWN = 3
LINES = 400
POSTS = 500
TYPO_RATE = 1 / 20  # of words
Suggest = Callable[[str], list[str]]


class FrequencyAndRecency:
    """A word's share of all text, plus as much again for its share of about the last `SPAN` words."""

    SPAN = 1000

    def __init__(self, lines: list[str]) -> None:
        counts = Counter(word for line in lines for word in line.split())
        self.words, self.numbers = list(counts), {word: number for number, word in enumerate(counts)}
        self.shares, self.recent = np.array(list(counts.values())) / counts.total(), np.zeros(len(counts))
        by_prefix = defaultdict(list)
        for word, number in self.numbers.items():
            for length in range(len(word)):
                by_prefix[word[:length]].append(number)
        self.by_prefix = {prefix: np.array(numbers) for prefix, numbers in by_prefix.items()}

    def suggest(self, typed: str) -> list[str]:
        before, space, prefix = typed.rpartition(" ")
        if prefix not in self.by_prefix:
            return []
        numbers = self.by_prefix[prefix]
        scores = self.shares[numbers] + self.recent[numbers]
        best = np.argpartition(-scores, min(SHOWN, len(scores)) - 1)[:SHOWN]
        return [before + space + self.words[number] for number in numbers[best]]

    def see(self, word: str) -> None:
        self.recent *= 1 - 1 / self.SPAN
        self.recent[self.numbers[word]] += 1 / self.SPAN


class Timed:
    """A model's suggestions as whole texts, and how long each call took."""

    def __init__(self, lm: InfiniteMarkovModel) -> None:
        self.lm, self.times, self.asker = lm, list[float](), dict[str, Any]()

    def __call__(self, typed: str) -> list[str]:
        start = time.perf_counter()
        completions = self.lm.complete(typed, SHOWN, **self.asker)
        self.times.append(time.perf_counter() - start)
        return [typed[: each.start] + each.text for each in completions]


def typos(line: str, random: Random) -> dict[int, str]:
    """By where it happens: a slip in one word of 20, and the rest of that word as it is then typed."""
    slips, start = {}, 0
    for word in line.split(" "):
        if word.isalpha() and len(word) > 1 and random.random() < TYPO_RATE:
            at, key = random.randrange(len(word) - 1), random.choice(ascii_lowercase)
            own, following, rest = word[at], word[at + 1], word[at + 2 :]
            typed = random.choice([following + own, following, key + following, key + own + following]) + rest
            if typed != word[at:]:
                slips[start + at] = typed
        start += len(word) + 1
    return slips


def keystrokes(
    line: str,
    suggest: Suggest,
    see: Callable[[str], object] = len,
    slips: Mapping[int, str] = {},
    ends_word: str = " ",
) -> int:
    """One key types a character, or takes a right suggestion together with any space after it.

    After a slip the typist goes on to the end of the word, and unless a suggestion has mended it, deletes
    back to the slip and types on from there.
    """
    line, done, keys = line + " ", 0, 0

    def taken(typed: str) -> int:
        right = [len(text) for text in suggest(typed) if line.startswith(text) and len(text) >= done]
        ends = (end + (line[end] == " ") for end in right if line[end] in ends_word)
        return max((end for end in ends if end > done), default=0)

    while done < len(line):
        start, reached = line.rfind(" ", 0, done) + 1, taken(line[:done])
        for count in range(1, len(slips[done]) + 1) if done in slips and not reached else ():
            reached, keys = taken(line[:done] + slips[done][:count]), keys + 1
            if reached:
                break
            keys += count * (count == len(slips[done]))
        done, keys = reached or done + 1, keys + 1
        for word in line[start : line.rfind(" ", 0, done) + 1].split():
            see(word)
    return keys


def saved(keys: int, lines: list[str]) -> str:
    return f"{1 - keys / sum(len(line) + 1 for line in lines):.1%}"


def waits(times: list[float]) -> list[str]:
    return [f"{1e3 * wait:.3f}" for wait in np.percentile(times, [50, 99])]


def wikitext(arguments: Namespace, with_typos: bool) -> None:
    train, test = (lines_of(arguments.data, "wikitext2", split) for split in ("train", arguments.split))
    test, random = [" ".join(line.split()) for line in test[:LINES]], Random(0)
    typing = [(line, typos(line, random) if with_typos else {}) for line in test]
    baseline = FrequencyAndRecency(train)
    keys = sum(keystrokes(line, baseline.suggest, baseline.see, slips) for line, slips in typing)
    rows = [["frequency and recency", saved(keys, test), "", "", "", ""]]
    for name, adaptive in ("plain", False), ("adaptive", True):
        suggest, predicting, keys = Timed(lm := InfiniteMarkovModel("whitespace", adaptive)), [], 0
        lm.learn_many(train)
        lm.complete("warm upp")
        for line, slips in typing:
            keys += keystrokes(line, suggest, slips=slips)
            for end in (at for at, character in enumerate(line) if character == " "):
                start = time.perf_counter()
                lm.predict(line[:end])
                predicting.append(time.perf_counter() - start)
            lm.learn(line)
        rows.append([name, saved(keys, test), *waits(suggest.times), *waits(predicting)])
    times = ["median, ms", "99th percentile, ms", "`predict`'s median", "its 99th percentile"]
    print_table(["completer", "keystrokes saved", *times], rows)


def forum_in_time_order(data: Path, name: str, is_raw: bool) -> list[Post]:
    """With the text as it was written but on one line, or else as the data set's own content words."""
    lines = b"".join(lzma.decompress(path.read_bytes()) for path in sorted(data.glob(f"forum/{name}/*.xz")))
    records = sorted(map(json.loads, lines.splitlines()), key=lambda record: record["time"])
    texts = (" ".join(it["text"].split() if is_raw else it["tokens"]) for it in records)
    return [
        Post(text, it["id"], it["author"], thread=it["thread"])
        for text, it in zip(texts, records, strict=True)
    ]


def forum(arguments: Namespace, is_raw: bool) -> None:
    """Each of the last posts is typed by every asker, and then learned. `valid` ends half-way through."""
    posts = forum_in_time_order(arguments.data, "gbadev", is_raw)
    posts = posts[: len(posts) // 2] if arguments.split == "valid" else posts
    lm, test = InfiniteMarkovModel(), posts[-POSTS:]
    lm.learn_many(posts[:-POSTS])
    lm.complete("warm upp", author=test[0].author)
    askers = {"unnamed": (), "`author`": ("author",), "`author` and `thread`": ("author", "thread")}
    timed, keys = {name: Timed(lm) for name in askers}, Counter[str]()
    for post in test:
        for name, fields in askers.items():
            timed[name].asker = {field: getattr(post, field) for field in fields}
            keys[name] += keystrokes(post.text, timed[name], ends_word=" " + punctuation)
        lm.learn(post)
    texts = [post.text for post in test]
    rows = [
        [name, saved(keys[name], texts), f"{1e3 * np.mean(each.times):.3f}", *waits(each.times)]
        for name, each in timed.items()
    ]
    print_table(["asker", "keystrokes saved", "mean, ms", "median, ms", "99th percentile, ms"], rows)


if __name__ == "__main__":
    run_parts(
        __doc__,
        clean=partial(wikitext, with_typos=False),
        typos=partial(wikitext, with_typos=True),
        forum=partial(forum, is_raw=True),
        content=partial(forum, is_raw=False),
    )
