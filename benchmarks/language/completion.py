"""Keystrokes saved by `complete`, beside a completer that ranks words by frequency and recency."""

import time
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from benchmarks.common import print_table
from benchmarks.support.corpora import corpus_parser, lines_of
from imm import InfiniteMarkovModel

SHOWN = 3
LINES = 400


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


def keystrokes(line: str, suggest: Callable[[str], list[str]], see: Callable[[str], object]) -> int:
    """One key types a character, or takes a right suggestion together with the space after it."""
    line, done, keys = line + " ", 0, 0
    while done < len(line):
        right = [len(text) + 1 for text in suggest(line[:done]) if line.startswith(text + " ")]
        start, done, keys = line.rfind(" ", 0, done) + 1, max(right, default=done + 1), keys + 1
        for word in line[start : line.rfind(" ", 0, done) + 1].split():
            see(word)
    return keys


def main(arguments: Namespace) -> None:
    train, test = (lines_of(arguments.data, "wikitext2", split) for split in ("train", arguments.split))
    test = [" ".join(line.split()) for line in test[:LINES]]
    characters, baseline = sum(len(line) + 1 for line in test), FrequencyAndRecency(train)
    keys = sum(keystrokes(line, baseline.suggest, baseline.see) for line in test)
    rows = [["frequency and recency", f"{1 - keys / characters:.1%}", "", ""]]
    for name, adaptive in ("plain", False), ("adaptive", True):
        lm, times, keys = InfiniteMarkovModel("whitespace", adaptive), [], 0
        lm.learn_many(train)
        lm.complete("warm u")

        def suggest(typed: str, lm: InfiniteMarkovModel = lm, times: list[float] = times) -> list[str]:
            start = time.perf_counter()
            completions = lm.complete(typed, SHOWN)
            times.append(time.perf_counter() - start)
            return [typed[: each.start] + each.text for each in completions]

        for line in test:
            keys += keystrokes(line, suggest, lambda _: None)
            lm.learn(line)
        waits = (f"{1e3 * wait:.2f}" for wait in np.percentile(times, [50, 99]))
        rows.append([name, f"{1 - keys / characters:.1%}", *waits])
    print_table(["completer", "keystrokes saved", "median, ms", "99th percentile, ms"], rows)


if __name__ == "__main__":
    main(corpus_parser(__doc__).parse_args())
