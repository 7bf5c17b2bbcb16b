"""The sharded language model beside the plain one: quality, memory and traffic. Prints the tables of Ray.

    python tests/support/local_ray.py python benchmarks/scaling_ray.py DATA

Each row is measured in a new process, so that its memory is its own.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from language_tools import CORPORA, lines_of, print_table

from imm import InfiniteMarkovModel
from imm.cluster import ShardedLanguageModel
from imm.parallel.round import shards_of
from streams.cluster import connect

WARM_UP = 300  # lines; then the kernels are loaded, and what a process holds counts as fixed


def resident(lm: InfiniteMarkovModel | ShardedLanguageModel) -> np.ndarray:
    """Bytes of the driver, and then of each worker."""
    workers = lm.group.workers() if isinstance(lm, ShardedLanguageModel) else []
    return np.array([psutil.Process().memory_info().rss, *(worker.memory for worker in workers)])


def peak(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def megabytes(*sizes: float) -> str:
    return " / ".join(f"{size / 1e6:,.0f}" for size in sizes)


def measure(data: Path, corpus: str, shards: int, lines: int | None) -> dict[str, str]:
    """With no shards, the model of one process."""
    train, test = lines_of(data, corpus, "train")[:lines], lines_of(data, corpus, "test")[:lines]
    with tempfile.TemporaryDirectory() as folder:
        if shards:
            connect(os.environ["RAY_ADDRESS"])
            lm = ShardedLanguageModel(folder, shards, "whitespace")
        else:
            lm = InfiniteMarkovModel("whitespace", adaptive=False)
        lm.learn_many(train[:WARM_UP])
        fixed, start = resident(lm), time.perf_counter()
        lm.learn_many(iter(train[WARM_UP:]))
        seconds, grown, stats = time.perf_counter() - start, resident(lm) - fixed, lm.stats()
        row = {"thousand tokens/s": f"{stats.tokens / seconds / 1e3:,.0f}"}
        if not shards:
            perplexity = lm.perplexity(test)
            return row | {"perplexity": f"{perplexity:.2f}", "arrays, MB": megabytes(stats.bytes)}

        sizes, learning = lm.shard_sizes(), lm.group.bytes_exchanged
        perplexity = lm.perplexity(test)
        scoring = (lm.group.bytes_exchanged - learning) / sum(len(line.split()) + 1 for line in test)
        lm.save()
        row |= {
            "perplexity": f"{perplexity:.2f}",
            "arrays, MB": megabytes(*(size.bytes for size in sizes)),
            "share of tokens, %": " / ".join(f"{100 * size.tokens / stats.tokens:.0f}" for size in sizes),
            "resident at the start, MB": megabytes(fixed[1:].max()),
            "resident, MB": megabytes(*(fixed + grown)[1:]),
            "peak with a save, MB": megabytes(*(peak(worker.pid) for worker in lm.group.workers())),
            "history cells a token": f"{sum(size.cells for size in lm.shard_sizes()) / stats.tokens:.2f}",
            "dish cells a token": f"{sum(size.dishes for size in sizes) / stats.tokens:.2f}",
            "driver's arrays and ledger, MB": megabytes(stats.bytes - sum(size.bytes for size in sizes)),
            "driver's growth with its log, MB": megabytes(grown[0]),
            "files, MB": megabytes(sum(path.stat().st_size for path in Path(folder).iterdir())),
            "bytes a token learned": f"{learning / stats.tokens:.1f}",
            "bytes a token scored": f"{scoring:.1f}",
        }
        lm.close()
        return row


def largest_shares(train: list[str], counts: tuple[int, ...]) -> list[str]:
    """The part of the tokens that the fullest shard would get. Words are numbered as the model does it."""
    numbers: dict[str, int] = {}
    last_words = (
        last
        for line in train
        for last in (-1, *(numbers.setdefault(word, 2 + len(numbers)) for word in line.split()))
    )
    words = np.fromiter(last_words, np.int32)
    after = np.arange(1, len(words) + 1, dtype=np.int32)
    return [f"{100 * np.bincount(shards_of(words, after, count)).max() / len(words):.1f}" for count in counts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds text/")
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    parser.add_argument("--shards", nargs="+", type=int, default=[1, 2, 4])
    parser.add_argument("--lines", type=int, help="use only so many")
    options = parser.parse_args()
    for corpus in options.corpora:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            columns = [
                pool.submit(measure, options.data, corpus, shards, options.lines).result()
                for shards in (0, *options.shards)
            ]
        header = [corpus, "one process", *(f"shards={count}" for count in options.shards)]
        print_table(header, ([name, *(column.get(name, "") for column in columns)] for name in columns[-1]))
        counts = 4, 8, 16, 32, 64, 256
        shares = largest_shares(lines_of(options.data, corpus, "train")[: options.lines], counts)
        print_table(["shards", *map(str, counts)], [["the largest one's tokens, %", *shares]])


if __name__ == "__main__":
    main()
