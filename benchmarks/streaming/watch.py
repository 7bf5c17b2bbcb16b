"""Precision and recall of `imm watch` on real logs, with anomalies that this script plants.

After the warm-up, 2% of lines are planted. Half are lines of another program's log, behind this log's
timestamp. Half are lines of this log with two of their words swapped. Every alert on a line that was not
planted counts as false, even if the line is the first of its kind.
"""

import argparse
import random
import re
import subprocess

from benchmarks.common import print_table
from benchmarks.support.logs import HELD_OUT, TUNING
from imm.watch import Watcher

WARMUP = 200
SHARE = 0.02
SEEDS = range(3)
TIMESTAMP = re.compile(r"(?:\S*\d\S* |UTC )*")
WORD = re.compile(r"(?<![\w/.-])[A-Za-z_][A-Za-z_-]+(?![\w/.-])")


def swapped(line, draw):
    words = list(WORD.finditer(line, TIMESTAMP.match(line).end()))
    pairs = [(a, b) for a in words for b in words if a.start() < b.start() and a[0] != b[0]]
    if not pairs:
        return None
    a, b = draw.choice(pairs)
    return line[: a.start()] + b[0] + line[a.end() : b.start()] + a[0] + line[b.end() :]


def planted(lines, foreign, seed):
    """Pairs of a line and its kind: None if it is real. No planted line repeats another."""
    draw, used, result = random.Random(seed), set(), []
    for number, line in enumerate(lines):
        result.append((line, None))
        if number < WARMUP or draw.random() >= SHARE:
            continue
        kind = draw.choice(["unseen", "order"])
        for _ in range(100):
            other = draw.choice(foreign if kind == "unseen" else lines[:number])
            made = other if kind == "unseen" else swapped(other, draw)
            if made and (words := tuple(WORD.findall(made))) and words not in used:
                used.add(words)
                result.append((TIMESTAMP.match(line)[0] + made[TIMESTAMP.match(made).end() :], kind))
                break
    return result


def watch(lines):
    watcher = Watcher(warmup=WARMUP)
    return [watcher.see(line).alert for line in lines]


def unseen_word_rule(lines):
    """Alerts on a word that has not occurred before. Words with digits are ignored, as `watch` does."""
    seen, alerts = set(), []
    for number, line in enumerate(lines):
        words = {word for word in re.split(r"""[\s"'=,;|()\[\]{}<>]+""", line) if not re.search(r"\d", word)}
        alerts.append(number >= WARMUP and not words <= seen)
        seen |= words
    return alerts


def figures(detector, runs):
    """Precision, recall, and recall on each kind of anomaly."""
    results = []
    for run in runs:
        lines, kinds = zip(*run, strict=True)
        results += zip(detector(lines), kinds, strict=True)

    def recall(*wanted):
        found = [alert for alert, kind in results if kind in wanted]
        return sum(found) / len(found)

    alerts = [kind is not None for alert, kind in results if alert]
    return sum(alerts) / max(len(alerts), 1), recall("unseen", "order"), recall("unseen"), recall("order")


def load_logs():
    logs = {}
    for name, make in (TUNING | HELD_OUT).items():
        try:
            logs[name] = make()
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"No {name} log here: {error}\n")
    return logs


def runs_of(name, logs):
    foreign = [line for other in TUNING if other != name for line in logs.get(other, ())]
    return [planted(logs[name], foreign, seed) for seed in SEEDS]


def rows(logs):
    for name, lines in logs.items():
        for label, detector in ("`watch`", watch), ("unseen word", unseen_word_rule):
            cells = [f"{figure:.2f}" for figure in figures(detector, runs_of(name, logs))]
            yield name, "yes" if name in TUNING else "no", f"{len(lines):,}", label, *cells


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    measures = "precision", "recall", "of unseen lines", "of wrong order"
    print_table(["log", "tuned on", "lines", "detector", *measures], rows(load_logs()))
