"""Throughput, latency while learning, and memory of `imm serve`, on loopback."""

import argparse
import json
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import print_table
from benchmarks.support.http_client import Connection, load, request, serve
from benchmarks.support.zipf_text import TOKENS_A_MESSAGE, messages
from imm import InfiniteMarkovModel
from imm.server import limits

TOKENS_A_SECOND, MESSAGES_A_LESSON = 20_000, 8
SAVE_SECONDS, LONG_SCORES = 3, 8
MIX = {"predict": 70, "learn": 12, "complete": 8, "forget": 3, "score": 2, "stats": 2, "generate": 2, "v1": 1}


def saved_model(path, tokens, **settings):
    lm = InfiniteMarkovModel(**settings)
    lm.learn_many(messages(tokens // TOKENS_A_MESSAGE))
    lm.save(path)
    return path


def beginnings(count):
    """Of messages that the model has not seen: 1 to 12 words."""
    return [" ".join(text.split()[: 1 + n % 12]) for n, text in enumerate(messages(count, 10**8))]


def throughput(port, count):
    predictions = [request("/predict", context=context, k=10) for context in beginnings(count)]
    loads = {
        "`GET /health`, which does nothing": [request("/health")] * count,
        "the same, sent `/predict`'s bodies": [
            data.replace(b"POST /predict", b"GET /health") for data in predictions
        ],
        "`POST /predict`, k = 10": predictions,
    }
    rates = {name: [] for name in loads}
    for _ in range(5):
        for name, requests in loads.items():
            start = time.perf_counter()
            if load(port, requests):
                raise RuntimeError(f"{name} failed")
            rates[name].append(count / (time.perf_counter() - start))
    bare, with_body, predict = medians = [np.median(rates[name]) for name in loads]
    for name, rate in zip(loads, medians, strict=True):
        yield name, f"{rate:,.0f} requests a second", ""
    yield (
        "`/predict` against those two",
        f"{predict / bare:.0%} and {predict / with_body:.0%}",
        "at least 70%",
    )


def spread(waits):
    median, p99, worst = 1000 * np.percentile(waits, [50, 99, 100])
    return f"99th percentile {p99:.1f} ms; median {median:.1f}, worst {worst:.0f}, of {len(waits):,}"


def teach_steadily(teach, lines, done):
    start = time.perf_counter()
    for at in range(0, len(lines), MESSAGES_A_LESSON):
        if done.wait(start + at * TOKENS_A_MESSAGE / TOKENS_A_SECOND - time.perf_counter()):
            return
        teach(lines[at : at + MESSAGES_A_LESSON])


def latency(port, path, route, teach, seconds, first):
    lines = messages(int((seconds + 1) * TOKENS_A_SECOND / TOKENS_A_MESSAGE), first)
    requests = [request("/predict", context=context, k=10) for context in beginnings(5000)]
    waits, versions, done = [], set(), threading.Event()
    with Connection(port) as client, ThreadPoolExecutor() as threads:
        before, start = json.loads(client.ask(request("/stats")))["tokens"], time.perf_counter()
        teacher = threads.submit(teach_steadily, teach, lines, done)
        while (sent := time.perf_counter()) < start + seconds:
            client.ask(requests[len(waits) % len(requests)])
            waits.append(time.perf_counter() - sent)
            versions.add(path.stat().st_mtime_ns)
            time.sleep(0.002)  # without a pause, quick answers between two stalls would drown them out
        rate = (json.loads(client.ask(request("/stats")))["tokens"] - before) / (time.perf_counter() - start)
        done.set()
        teacher.result()
    return (
        f"`/predict` while {route} teaches {rate:,.0f} tokens a second, with {len(versions) - 1} saves",
        spread(waits),
        "under 10 ms",
    )


def short_among_long(port, seconds):
    long = request("/score", text=" ".join(messages(1000, 10**9))[: limits.TEXT_LENGTH])
    waits, done = [], threading.Event()

    def score_long_texts():
        with Connection(port) as client:
            while not done.is_set():
                client.ask(long)

    with Connection(port) as client, ThreadPoolExecutor(LONG_SCORES) as threads:
        others, start = [threads.submit(score_long_texts) for _ in range(LONG_SCORES)], time.perf_counter()
        while (sent := time.perf_counter()) < start + seconds:
            client.ask(request("/score", text="a short text"))
            waits.append(time.perf_counter() - sent)
            time.sleep(0.002)
        done.set()
        for other in others:
            other.result()
    return f"a short `/score` beside {LONG_SCORES} of the longest", spread(waits), ""


def mixed_requests(count, first):
    kinds = random.Random(first).choices(list(MIX), list(MIX.values()), k=count)
    texts, requests, ids = messages(count, 10**7 + first), [], [0]
    for number, (kind, text, context) in enumerate(zip(kinds, texts, beginnings(count), strict=True), first):
        ids += [number] if kind == "learn" else []
        path, body = {
            "predict": ("/predict", {"context": context}),
            "learn": ("/learn", {"text": text, "id": number}),
            "complete": ("/complete", {"typed": context[:-1]}),
            "score": ("/score", {"text": text}),
            "forget": ("/forget", {"id": ids[-min(len(ids), 20)]}),
            "stats": ("/stats", {}),
            "generate": ("/generate", {"prompt": context, "max_tokens": 8, "stream": True}),
            "v1": ("/v1/completions", {"prompt": context, "max_tokens": 4, "logprobs": 1}),
        }[kind]
        requests.append(request(path, **body))
    return requests


def soak(folder, count, window):
    path, part = saved_model(folder / "window.imm", window, window=window), count // 4
    with serve(path, "--every", str(SAVE_SECONDS)) as (process, port):
        failed, sizes = 0, []
        for first in range(0, 4 * part, part):
            failed += load(port, mixed_requests(part, first))
            sizes.append(f"{psutil.Process(process.pid).memory_info().rss / 1e6:.0f}")
    yield f"{4 * part:,} mixed requests, window of {window:,} tokens", f"{failed} errors", "none"
    yield "resident memory after each quarter of them", f"{', '.join(sizes)} MB", "flat"


def figures(scale):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path, log = saved_model(folder / "large.imm", int(1_000_000 * scale)), folder / "chat.txt"
        with (
            log.open("a", buffering=1) as file,
            serve(path, "--follow", log, "--every", str(SAVE_SECONDS)) as (_, port),
        ):
            yield from throughput(port, int(2000 * scale))
            yield short_among_long(port, 10 * scale)
            yield latency(
                port, path, "`--follow`", lambda lines: print("\n".join(lines), file=file), 10 * scale, 10**6
            )
            with Connection(port) as teacher:

                def post(lines):
                    teacher.ask(request("/learn_many", messages=[{"text": text} for text in lines]))

                yield latency(port, path, "`/learn_many`", post, 10 * scale, 2 * 10**6)
        yield from soak(folder, int(200_000 * scale), int(100_000 * scale))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of every size and duration")
    print_table(["measure", "result", "target"], figures(parser.parse_args().scale))
