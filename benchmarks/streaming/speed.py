"""The timed figures of feeds. Run it on a quiet machine."""

import argparse
import json
import subprocess
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import in_own_process, print_table, seconds
from benchmarks.support.zipf_text import IMM, TOKENS_A_MESSAGE, messages
from imm import InfiniteMarkovModel
from streams import Checkpoint, Post, feed, read


def count_for(tokens, scale):
    return max(1, round(tokens * scale / TOKENS_A_MESSAGE))


def command(folder, scale):
    """The whole command, with its start and its save, against `learn_many` on bare strings."""
    texts, source = messages(count_for(5e6, scale)), folder / "posts.jsonl"
    with open(source, "w") as file:
        for id, text in enumerate(texts):
            print(
                json.dumps({"id": id, "author": f"a{id % 999}", "time": 17e8 + id, "text": text}), file=file
            )
    tokens = len(texts) * TOKENS_A_MESSAGE
    bare = tokens / seconds(partial(InfiniteMarkovModel().learn_many, texts))
    line = [IMM, "learn", source, "-m", folder / "m"]
    whole = tokens / seconds(lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL))
    measured = f"{whole / bare:.2f} ({whole:,.0f} against {bare:,.0f} tokens/s)"
    yield f"`imm learn` on JSON Lines against `learn_many`, {tokens:,} tokens", "at least 0.5", measured


def latency(folder, scale):
    model, log, stop, delays = InfiniteMarkovModel(), folder / "app.log", threading.Event(), []
    log.touch()
    options = {"checkpoint": folder / "m", "every": 1.0, "stop": stop}
    feeder = threading.Thread(target=feed, args=(read(log, follow=True), model), kwargs=options)
    feeder.start()
    random = np.random.default_rng(0)
    with open(log, "a", buffering=1) as file:
        for number, text in enumerate(messages(1 + max(10, round(300 * scale)))):
            time.sleep(random.uniform(0, 0.02))
            start = time.perf_counter()
            print(text, file=file)
            while model.stats().messages <= number:
                time.sleep(0.0005)
            delays.append(1000 * (time.perf_counter() - start))
    stop.set()
    feeder.join()
    delays = delays[1:]  # the first waits for the feed to start
    measured = f"median {np.median(delays):.0f} ms, worst {max(delays):.0f} ms"
    yield f"from appending a line to its being learned, {len(delays)} lines", "under 100 ms", measured


def stall(folder, scale):
    """The longest round of a learn and a query while a save is going on."""
    model = InfiniteMarkovModel()
    model.learn_many(messages(count_for(1e7, scale)))
    texts, rounds = messages(1000, 10**8), []
    with Checkpoint(folder / "m", model, every=1e9) as checkpoint:

        def learn_and_query(text):
            checkpoint.learn(Post(text))
            model.predict(text[:20])

        learn_and_query("first use")
        tokens, saver = model.stats().tokens, threading.Timer(0.2, checkpoint.save)
        saver.start()
        while saver.is_alive():
            text = texts[len(rounds) % 1000]
            rounds.append(
                seconds(lambda text=text: (learn_and_query(text), time.sleep(0.001)), collect=False)
            )
    yield (
        f"longest stall in a checkpoint of {tokens:,} tokens",
        "under 200 ms",
        f"{1000 * max(rounds):.0f} ms",
    )


def window(folder, scale):
    """Each rate is over the 2.5 million tokens before its mark, and leaves out making the text."""
    size, step = round(1e6 * scale), count_for(1e5, scale)
    model, times, memory = InfiniteMarkovModel(window=size), [], []
    for first in range(0, 500 * step, step):
        posts = [Post(text, id, f"author{id // 3}") for id, text in enumerate(messages(step, first), first)]
        times.append(seconds(partial(feed, posts, model), collect=False))
        memory.append(psutil.Process().memory_info().rss / 1e6)
    tokens = step * TOKENS_A_MESSAGE
    early, late = (25 * tokens / sum(times[end - 25 : end]) for end in (50, 500))
    what = f"window of {size:,}, after {500 * tokens:,} tokens against {50 * tokens:,}"
    ratio = memory[-1] / memory[49]
    yield f"{what}: memory", "at most 1.1", f"{ratio:.2f} ({memory[-1]:.0f} against {memory[49]:.0f} MB)"
    yield f"{what}: rate", "at least 0.9", f"{late / early:.2f} ({late:,.0f} against {early:,.0f} tokens/s)"


def rerun(folder, scale):
    """In one process, so without the command's start. It includes loading and saving the model."""
    for files in round(250 * scale), round(1000 * scale), round(4000 * scale):
        (logs := folder / str(files)).mkdir()
        for number in range(files):
            (logs / f"app.log.{number}").write_text("\n".join(messages(2, 2 * number)) + "\n")

        def run(logs=logs):
            return feed(read(logs), InfiniteMarkovModel(), checkpoint=logs / "model")

        run()
        yield f"a rerun with nothing new, {files:,} rotations", "linear", f"{seconds(run):.2f} s"


PARTS = {part.__name__: part for part in (command, latency, stall, window, rerun)}


def measure(name, scale):
    with tempfile.TemporaryDirectory() as folder:
        warm = InfiniteMarkovModel(window=100)  # compiles the kernels, or loads them
        feed(messages(50), warm, checkpoint=Path(folder, "warm"))
        return list(PARTS[name](Path(folder), scale))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every size")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    rows = (row for name in arguments.only for row in in_own_process(measure, name, arguments.scale))
    print_table(["figure", "target", "measured"], rows)


if __name__ == "__main__":
    main()
