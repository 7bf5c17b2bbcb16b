"""The language model's batched queries on a device, beside this machine's CPU."""

import os
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch

from benchmarks.common import print_table, seconds
from benchmarks.support.corpora import corpus_parser, lines_of
from imm import InfiniteMarkovModel
from streams.runtime import devices

NEW_TOKENS = 16
SAMPLING = {"temperature": 0.8, "top_k": 50, "top_p": 0.9, "min_tokens": NEW_TOKENS, "seed": 0}


def beginnings(lines, count):
    """Of lines taken at random, each cut at a random word."""
    random = np.random.default_rng(0)
    chosen = (lines[number].split() for number in random.integers(len(lines), size=count))
    return [" ".join(words[: random.integers(len(words) + 1)]) for words in chosen]


def milliseconds(work, device, repeats):
    """The median of several runs, after one that compiles and sends the rows."""

    def run():
        work(device=device)
        torch.zeros(1, device=device).item()  # waits for the device

    run()
    return 1000 * seconds(run, repeats, summary=np.median)


@contextmanager
def counting_bytes():
    send, sizes = devices.send, []
    devices.send = lambda array, device: sizes.append(array.nbytes) or send(array, device)
    try:
        yield sizes
    finally:
        devices.send = send


def megabytes_sent(lm, contexts, device):
    with counting_bytes() as sizes:
        lm.distribution(contexts, device)
    return f"{sum(sizes) / 1e6:,.2f}"


def main():
    parser = corpus_parser(__doc__)
    parser.add_argument("--device", default="cuda", help="meta counts the bytes, and needs no GPU")
    parser.add_argument("--corpus", default="eltec")
    parser.add_argument("--lines", type=int, help="to learn; by default all")
    parser.add_argument("--contexts", type=int, default=4096)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=5)
    chosen = parser.parse_args()
    device, train = devices.torch_device(chosen.device), lines_of(chosen.data, chosen.corpus, "train")
    train, test = train[: chosen.lines], lines_of(chosen.data, chosen.corpus, chosen.split)
    contexts, traffic, times = beginnings(test, chosen.contexts), [], []
    for name in "adaptive", "plain":
        lm = InfiniteMarkovModel("whitespace", adaptive=name == "adaptive")
        lm.learn_many(train)
        lm.workers = chosen.workers
        first, again = (megabytes_sent(lm, contexts, device) for _ in range(2))
        lm.learn(test[0])
        traffic.append([name, first, again, megabytes_sent(lm, contexts, device)])
        queries = {
            "`distribution`": partial(lm.distribution, contexts),
            f"`generate_many`, {NEW_TOKENS} tokens": partial(
                lm.generate_many, contexts, NEW_TOKENS, smoothed=True, **SAMPLING
            ),
        }
        for query, work in queries.items() if device.type != "meta" else ():
            cpu, there = (milliseconds(work, each, chosen.repeats) for each in ("cpu", device))
            times.append([name, query, f"{cpu:,.0f}", f"{there:,.1f}", f"{cpu / there:.1f}"])
        if device.type != "meta":  # the kernels draw sparsely, so they are the CPU's best way to generate
            kernels = milliseconds(lambda device: work(), "cpu", chosen.repeats)  # noqa: B023
            times.append(
                [name, "the same, against `device=None`", f"{kernels:,.0f}", "", f"{kernels / there:.1f}"]
            )
    print(f"{len(contexts):,} contexts, {len(lm.vocabulary):,} columns, {chosen.workers} workers\n")
    print_table(["MB sent by `distribution`", "first call", "later calls", "after one more line"], traffic)
    if times:
        print_table(["model", "query", "CPU, ms", f"{device}, ms", "ratio"], times)


if __name__ == "__main__":
    main()
