"""ATHDP on several threads, and on a torch device. Times are by the clock, so the machine must be idle."""

import copy
import os
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

os.environ.update(OPENBLAS_NUM_THREADS="1")  # read at import

import torch

from athdp import ATHDP
from benchmarks.common import print_table, rows_of, seconds
from benchmarks.support import topic_peers
from benchmarks.support.forums import FORUMS, Corpus, forum_parser, read_forum
from streams import Post

TIMED_SWEEPS, REPEATS, QUERIES = 10, 3, 4096


def gpu_clock() -> float:
    """The time once a GPU has done all that it was given."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


best_seconds = partial(seconds, repeats=REPEATS, clock=gpu_clock)


def learned(posts: list[Post], **settings: Any) -> ATHDP:
    model = ATHDP("whitespace", **settings)
    model.learn_many(posts)
    return model


def one_and_many(model: ATHDP, workers: int, work: Callable[[ATHDP], Any]) -> list[float]:
    twin = copy.deepcopy(model)
    twin.workers = workers
    return [best_seconds(partial(work, each)) for each in (model, twin)]


def thread_speed(corpus: Corpus, workers: int, sweeps: int) -> dict[str, str]:
    times, queries = {}, corpus.train[:QUERIES]
    for style in False, True:
        learn = partial(learned, corpus.train, style=style)
        times[f"`learn_many`, `style={style}`"] = [
            best_seconds(partial(learn, workers=n)) for n in (1, workers)
        ]
    model = learned(corpus.train)
    model.resample(sweeps)
    works = {
        f"`resample({TIMED_SWEEPS})`": lambda model: model.resample(TIMED_SWEEPS),
        "`infer`": lambda model: model.infer(queries),
        "`perplexity`": lambda model: model.perplexity(queries),
        "`word_distribution`": lambda model: model.word_distribution(queries),
        "`attribute`": lambda model: model.attribute(queries),
        '`attribute(rule="topics")`': lambda model: model.attribute(queries, rule="topics"),
    }
    times |= {name: one_and_many(model, workers, work) for name, work in works.items()}
    row = {name: f"{one:.2f} s / {many:.2f} s, {one / many:.2f} times" for name, (one, many) in times.items()}

    model.workers, (_, theirs) = workers, topic_peers.fit_tomotopy(corpus, list(topic_peers.TOMOTOPY)[2])
    ratio = best_seconds(partial(theirs.train, TIMED_SWEEPS, workers=workers)) / best_seconds(
        partial(model.resample, TIMED_SWEEPS)
    )
    topics = f"{model.stats().topics} and {topic_peers.tomotopy_topics(theirs)} topics"
    return row | {f"a sweep over tomotopy's, {workers} workers each": f"{ratio:.2f} at {topics}"}


def quality(corpus: Corpus, workers: int, sweeps: int, device: str) -> dict[str, str]:
    """Perplexity after one pass, and after the sweeps."""
    row, exact = {}, None
    ways = [(1, None), *((count, None) for count in dict.fromkeys((workers, 8))), (1, device)]
    for count, place in ways:
        model = learned(corpus.train, style=False, workers=count)
        first = model.perplexity(corpus.test)
        model.resample(sweeps, place)
        last = model.perplexity(corpus.test)
        exact = exact or last
        name = f'`device="{place}"`' if place else f"`workers={count}`"
        row[name] = f"{first:,.0f} / {last:,.0f} ({last / exact - 1:+.1%})"
    return row


def device_speed(posts: list[Post], workers: int, device: str) -> None:
    """Against all of the machine's cores for queries, and against the exact sweep on `workers` threads."""
    model, queries, rows = learned(posts, style=False, workers=workers), posts[::5], []
    works: dict[str, Callable[[str | None], Any]] = {
        f"`infer`, {len(queries):,} posts": lambda place: model.infer(queries, place),
        "`word_distribution`, 1,024 posts": lambda place: model.word_distribution(queries[:1024], place),
        "`attribute`, 1,024 posts": lambda place: model.attribute(queries[:1024], device=place),
        "a sweep": lambda place: model.resample(1, place),
    }
    for name, work in works.items():
        work(device)  # the rows travel once
        host, there = (best_seconds(partial(work, place)) for place in (None, device))
        rows.append([name, f"{host:.3f}", f"{there:.3f}", f"{host / there:.1f}"])
    print_table(["commits-large, seconds", "CPU", device, "ratio"], rows)


def main() -> None:
    parser = forum_parser(__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--device", help="time this device against the CPU, instead of the threads")
    parser.add_argument("--only", nargs="+", choices=["quality", "speed"], default=["quality", "speed"])
    parser.add_argument("--forums", nargs="+", choices=FORUMS, default=FORUMS)
    parser.add_argument("--sweeps", type=int, default=topic_peers.SWEEPS)
    parser.add_argument("--limit", type=int, help="of the posts that ATHDP learns, for a trial")
    options = parser.parse_args()
    corpora = [Corpus(options.data, name) for name in options.forums]
    for corpus in corpora:
        corpus.train = corpus.train[: options.limit]
    if options.device is None:
        torch.set_num_threads(1)  # so that one worker is one core
    learned(corpora[0].train[:500], workers=3).attribute(corpora[0].test[:1])  # compiling is not timed

    parts = {"quality": partial(quality, device=options.device or "cpu"), "speed": thread_speed}
    for part in options.only:
        if part == "speed" and options.device:
            posts = list(islice(read_forum(options.data, "commits-large", "train"), options.limit))
            device_speed(posts, options.workers, options.device)
            continue
        columns = [parts[part](corpus, options.workers, options.sweeps) for corpus in corpora]
        print_table([part, *options.forums], rows_of(columns))


if __name__ == "__main__":
    main()
