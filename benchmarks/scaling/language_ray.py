"""The sharded language model beside the plain one: quality, memory and traffic.

Each column is measured in a new process, so that its memory is its own.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import in_own_process, peak_bytes, print_table, rows_of, seconds
from benchmarks.support.corpora import CORPORA, corpus_parser, lines_of
from imm import InfiniteMarkovModel
from imm.cluster import ShardedLanguageModel
from imm.parallel.round import shards_of
from streams.cluster import connect

WARM_UP = 300  # lines; then the kernels are loaded, and what a process holds counts as fixed


def resident(lm: InfiniteMarkovModel | ShardedLanguageModel) -> np.ndarray:
    """Bytes of the driver, and then of each worker."""
    workers = lm.group.workers() if isinstance(lm, ShardedLanguageModel) else []
    return np.array([psutil.Process().memory_info().rss, *(worker.memory for worker in workers)])


def megabytes(*sizes: float) -> str:
    return " / ".join(f"{size / 1e6:,.0f}" for size in sizes)


def measure(options: argparse.Namespace, corpus: str, shards: int) -> dict[str, str]:
    """With no shards, the model of one process."""
    train, test = (lines_of(options.data, corpus, part)[: options.lines] for part in ("train", options.split))
    with tempfile.TemporaryDirectory() as folder:
        if shards:
            connect(os.environ["RAY_ADDRESS"])
            lm = ShardedLanguageModel(folder, shards, "whitespace")
        else:
            lm = InfiniteMarkovModel("whitespace", adaptive=False)
        lm.learn_many(train[:WARM_UP])
        fixed, taken = resident(lm), seconds(lambda: lm.learn_many(iter(train[WARM_UP:])), collect=False)
        grown, stats = resident(lm) - fixed, lm.stats()
        row = {"thousand tokens/s": f"{stats.tokens / taken / 1e3:,.0f}"}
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
            "peak with a save, MB": megabytes(*(peak_bytes(worker.pid) for worker in lm.group.workers())),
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
    parser = corpus_parser(__doc__)
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    parser.add_argument("--shards", nargs="+", type=int, default=[1, 2, 4])
    parser.add_argument("--lines", type=int, help="use only so many")
    options = parser.parse_args()
    for corpus in options.corpora:
        columns = [in_own_process(measure, options, corpus, shards) for shards in (0, *options.shards)]
        header = [corpus, "one process", *(f"shards={count}" for count in options.shards)]
        print_table(header, rows_of(columns))
        counts = 4, 8, 16, 32, 64, 256
        shares = largest_shares(lines_of(options.data, corpus, "train")[: options.lines], counts)
        print_table(["shards", *map(str, counts)], [["the largest one's tokens, %", *shares]])


if __name__ == "__main__":
    main()
