"""The sharded ATHDP beside the ordinary one on commits-large: quality, memory and traffic."""

import os
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from athdp import ATHDP
from athdp.cluster import ShardedATHDP
from benchmarks.common import peak_bytes, print_table, rows_of
from benchmarks.support.forums import forum_parser, read_forum
from streams import Post
from streams.cluster import connect

WARM_UP = 300  # posts; then the kernels are loaded, and what a process holds counts as fixed
HELD_OUT = 50  # one post in so many


def megabytes(sizes: list[int]) -> str:
    return f"{max(sizes) / 1e6:,.0f}"


def ordinary(train: list[Post], test: list[Post], sweeps: int) -> dict[str, str]:
    model = ATHDP("whitespace", style=False)
    model.learn_many(train)
    first = model.perplexity(test)
    model.resample(sweeps)
    stats, words = model.stats(), model._forum.banquet.words
    print(f"{stats}, {int(np.sum(words['length'])):,} pairs of a word and a topic\n")
    return {
        "perplexity after one pass": f"{first:,.0f}",
        f"after {sweeps} sweeps": f"{model.perplexity(test):,.0f}",
        "topics": str(stats.topics),
        "arrays and names, MB": megabytes([stats.bytes]),
    }


def sharded(train: list[Post], test: list[Post], sweeps: int, shards: int) -> dict[str, str]:
    """Memory is that of the largest shard, and is read before any query makes it import torch."""
    with tempfile.TemporaryDirectory() as folder, ShardedATHDP(folder, shards, "whitespace") as model:
        group = model.group
        model.learn_many(train[:WARM_UP])
        fixed = [worker.memory for worker in group.workers()]
        model.learn_many(train[WARM_UP:])
        learning, tokens = group.bytes_exchanged, model.stats().tokens
        model.save()
        memory = {
            "arrays and names, MB": megabytes([size.bytes for size in model.shard_sizes()]),
            "resident at the start, MB": megabytes(fixed),
            "resident, MB": megabytes([worker.memory for worker in group.workers()]),
            "peak with a save, MB": megabytes([peak_bytes(worker.pid) for worker in group.workers()]),
            "files of all shards, MB": megabytes(
                [sum(path.stat().st_size for path in Path(folder).iterdir())]
            ),
        }
        first, before = model.perplexity(test), group.bytes_exchanged
        model.resample(sweeps)
        sweeping = group.bytes_exchanged - before
        return {
            "perplexity after one pass": f"{first:,.0f}",
            f"after {sweeps} sweeps": f"{model.perplexity(test):,.0f}",
            "topics": str(model.stats().topics),
            **memory,
            "bytes exchanged a token learned": f"{learning / tokens:.1f}",
            "bytes exchanged a token swept": f"{sweeping / tokens / sweeps:.1f}",
        }


def main() -> None:
    parser = forum_parser(__doc__)
    parser.add_argument("--shards", nargs="+", type=int, default=[1, 2, 4])
    parser.add_argument("--sweeps", type=int, default=10)
    parser.add_argument("--limit", type=int, help="of the posts, for a trial")
    options = parser.parse_args()
    posts = list(islice(read_forum(options.data, "commits-large", "train"), options.limit))
    train, test = [post for number, post in enumerate(posts) if number % HELD_OUT], posts[::HELD_OUT]
    connect(os.environ["RAY_ADDRESS"])
    columns = [ordinary(train, test, options.sweeps)]
    columns += [sharded(train, test, options.sweeps, count) for count in options.shards]
    print_table(
        ["commits-large", "one process", *(f"shards={count}" for count in options.shards)], rows_of(columns)
    )


if __name__ == "__main__":
    main()
