"""The language model's batched queries on a device, beside this machine's CPU. Prints a Markdown table."""

import argparse
import lzma
import os
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch

from imm import InfiniteMarkovModel
from streams.runtime import devices

NEW_TOKENS = 16
SAMPLING = {"temperature": 0.8, "top_k": 50, "top_p": 0.9, "min_tokens": NEW_TOKENS, "seed": 0}


def lines_of(folder, split):
    return lzma.decompress((folder / f"{split}.txt.xz").read_bytes()).decode().rstrip("\n").split("\n")


def beginnings(lines, count):
    """Of lines taken at random, each cut at a random word."""
    random = np.random.default_rng(0)
    chosen = (lines[number].split() for number in random.integers(len(lines), size=count))
    return [" ".join(words[: random.integers(len(words) + 1)]) for words in chosen]


def seconds(work, device, repeats):
    """The median of several runs, after one that compiles and sends the rows."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work(device=device)
        torch.zeros(1, device=device).item()  # waits for the device
        times.append(time.perf_counter() - start)
    return np.median(times[1:])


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds text/")
    parser.add_argument("--device", default="cuda", help="meta counts the bytes, and needs no GPU")
    parser.add_argument("--corpus", default="eltec")
    parser.add_argument("--lines", type=int, help="to learn; by default all")
    parser.add_argument("--contexts", type=int, default=4096)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=5)
    chosen = parser.parse_args()
    device, folder = devices.torch_device(chosen.device), chosen.data / "text" / chosen.corpus
    train, test = lines_of(folder, "train")[: chosen.lines], lines_of(folder, "test")
    contexts, traffic, times = beginnings(test, chosen.contexts), [], []
    for name in "adaptive", "plain":
        lm = InfiniteMarkovModel("whitespace", adaptive=name == "adaptive")
        lm.learn_many(train)
        lm.workers = chosen.workers
        first, again = (megabytes_sent(lm, contexts, device) for _ in range(2))
        lm.learn(test[0])
        traffic.append(f"| {name} | {first} | {again} | {megabytes_sent(lm, contexts, device)} |")
        queries = {
            "`distribution`": partial(lm.distribution, contexts),
            f"`generate_many`, {NEW_TOKENS} tokens": partial(
                lm.generate_many, contexts, NEW_TOKENS, **SAMPLING
            ),
        }
        for query, work in queries.items() if device.type != "meta" else ():
            cpu, there = (1000 * seconds(work, each, chosen.repeats) for each in ("cpu", device))
            times.append(f"| {name} | {query} | {cpu:,.0f} | {there:,.1f} | {cpu / there:.1f} |")
        if device.type != "meta":  # the kernels draw sparsely, so they are the CPU's best way to generate
            kernels = seconds(lambda device: work(), "cpu", chosen.repeats) * 1000  # noqa: B023
            times.append(
                f"| {name} | the same, against `device=None` | {kernels:,.0f} | | {kernels / there:.1f} |"
            )
    print(f"{len(contexts):,} contexts, {len(lm.vocabulary):,} columns, {chosen.workers} workers\n")
    print("| MB sent by `distribution` | first call | later calls | after one more line |\n|---|---|---|---|")
    print(*traffic, sep="\n")
    if times:
        print(
            f"\n| model | query | CPU, ms | {device}, ms | ratio |\n|---|---|---|---|---|", *times, sep="\n"
        )


if __name__ == "__main__":
    main()
