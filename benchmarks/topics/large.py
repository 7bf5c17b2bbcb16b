"""Streams commits-large, and prints the cost of each tenth and the peak memory."""

from functools import partial
from itertools import islice
from pathlib import Path

from athdp import ATHDP
from benchmarks.common import cpu_seconds, peak_bytes, print_table
from benchmarks.support.forums import forum_parser, read_forum


def main(data: Path) -> None:
    ATHDP().learn("warm up")
    total = sum(1 for _ in read_forum(data, "commits-large", "train"))
    posts, model = read_forum(data, "commits-large", "train"), ATHDP("whitespace", style=False)
    times, costs, topics = [], [], []
    for _ in range(10):
        part, before = list(islice(posts, -(-total // 10))), model.stats().tokens
        times.append(cpu_seconds(partial(model.learn_many, part), collect=False))
        costs.append(1e6 * times[-1] / (model.stats().tokens - before))
        topics.append(model.stats().topics)
    rows = [["µs a token", *(f"{cost:.2f}" for cost in costs)], ["topics", *topics]]
    print_table(["tenth", *range(1, 11)], rows)
    print(
        f"{model.stats().tokens:,} tokens in {sum(times):.0f} s, with a peak of {peak_bytes() / 1e6:.0f} MB."
    )
    print(f"The last tenth costs {costs[-1] / costs[1]:.2f} times the second.")


if __name__ == "__main__":
    main(forum_parser(__doc__).parse_args().data)
