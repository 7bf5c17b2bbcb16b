"""Start-up, the first compilation, every command and every endpoint, each in a process of its own.

It needs Linux. The parts that do not measure compilation expect a warm cache, as after a run of the tests.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import asdict
from functools import partial
from pathlib import Path

import psutil

from benchmarks.support.growth import TINY, call_seconds, duration, growth, megabytes, options_of, print_part
from benchmarks.support.http_client import Connection, request, serve
from benchmarks.support.untuned_text import posts
from imm import InfiniteMarkovModel

COMMANDS = [
    "imm learn learned.jsonl -m a.imm",
    "imm learn learned.jsonl -m a.imm --json",  # nothing is new
    "imm predict self -m a.imm",
    "imm complete sel -m a.imm",
    "imm generate def --seed 0 -m a.imm",
    "imm eval held-out.jsonl -m a.imm",
    "imm score held-out.jsonl -m a.imm",
    "imm search self -m a.imm",
    "imm info -m a.imm",
    "imm export --arpa --order 3 -m a.imm",
    "imm forget --author author0 -m a.imm",
    "imm watch held-out.jsonl --field text=text",
    "athdp learn learned.jsonl -m a.athdp",
    "athdp resample --sweeps 1 -m a.athdp",
    "athdp topics -m a.athdp",
    "athdp themes -m a.athdp",
    "athdp assign held-out.jsonl -m a.athdp",
    "athdp similar author0 -m a.athdp",
    "athdp attribute held-out.jsonl -m a.athdp",
    "athdp eval held-out.jsonl -m a.athdp",
    "athdp report learned.jsonl -m a.athdp",
    "athdp info -m a.athdp",
    "athdp forget --author author0 -m a.athdp",
]
STARTS = [
    "import streams",
    "import imm",
    "import athdp",
    "imm --help",
    "athdp --help",
    "imm demo",
    "athdp demo",
]
_LEARN = "from imm import *; m = InfiniteMarkovModel(); m.learn('a b')"
FIRST_USES = [  # those of one dictionary share a cache
    {"`imm demo`": "imm demo"},
    {"`athdp demo`": "athdp demo"},
    {"a program that learns": _LEARN, "and then its first `complete`": f"{_LEARN}; m.complete('a')"},
    {"`imm compile`": "imm compile", "and then `athdp compile`": "athdp compile"},
]
# A child's own figure for its peak would start from that of the process that made it.
_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"


def run(line, **environment):
    """The seconds and the peak bytes of a command, or of a line of Python."""
    program, *arguments = line.split()
    if program in ("imm", "athdp"):
        line = f"import sys, {program}.cli as cli; sys.argv[1:] = {arguments}; cli.main()"
    command, started = [sys.executable, "-c", f"{_PEAK}; {line}"], time.perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{line}\n{done.stderr.decode()}")
    return time.perf_counter() - started, 1024 * int(done.stdout.rpartition(b"VmHWM:")[2].split()[0])


def report_start(_):
    costs = {line: run(line) for line in STARTS}
    rows = [[f"`{line}`", duration(taken), megabytes(peak)] for line, (taken, peak) in costs.items()]
    print_part("Start-up and demos", ["", "time", "peak"], rows)


def report_compiling(_):
    rows = []
    for lines in FIRST_USES:
        with tempfile.TemporaryDirectory() as cache:
            for name, line in lines.items():
                (first, peak), (later, _) = (run(line, NUMBA_CACHE_DIR=cache) for _ in range(2))
                rows.append([name, duration(first), megabytes(peak), duration(later)])
    print_part("From an empty cache", ["", "first time", "peak", "second time"], rows)


def time_commands(size):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, some in zip(("learned", "held-out"), posts("code", size), strict=True):
            Path(f"{name}.jsonl").write_text("".join(json.dumps(asdict(post)) + "\n" for post in some))
        return [run(line) for line in COMMANDS]


def report_commands(usual):
    costs = zip(COMMANDS, *map(time_commands, (TINY, usual, 10 * usual)), strict=True)
    rows = [
        [
            f"`{line}`",
            duration(least[0]),
            growth(small[0], large[0], 10),
            growth(small[1], large[1], 10, megabytes),
        ]
        for line, least, small, large in costs
    ]
    print_part("Commands, start-up included", ["command", "tiny", "code", "peak"], rows)


def time_endpoints(size):
    (learned, _), lm = posts("code", size), InfiniteMarkovModel()
    text = "def close(self):\n    return self.na"
    lm.learn_many(learned)
    asked = {
        "/health": {},
        "/stats": {},
        "/": {},
        "/v1/models": {},
        "/predict": {"context": text},
        "/complete": {"typed": text},
        "/score": {"text": text},
        "/generate": {"prompt": text, "max_tokens": 20, "min_tokens": 20, "seed": 0},
        "/generate stream": {"prompt": text, "max_tokens": 20, "min_tokens": 20, "seed": 0, "stream": True},
        "/v1/completions": {"model": "a", "prompt": text, "max_tokens": 1, "echo": True, "logprobs": 1},
        "/search": {"text": "return self"},
        "/learn": {"text": text},
        "/learn_many 20": {"messages": [{"text": text}] * 20},
    }
    with tempfile.TemporaryDirectory() as folder:
        lm.save(path := Path(folder, "a.imm"))
        started = time.perf_counter()
        with serve(path) as (process, port), Connection(port) as connection:
            costs = {"start": time.perf_counter() - started}
            for name, body in asked.items():
                ask = partial(connection.ask, request(name.split()[0], **body))
                ask()
                costs[name] = call_seconds(ask)
            forget = partial(connection.ask, request("/forget", author="author0"))
            costs["/forget an author"] = call_seconds(forget, once=True)
            costs["memory"], started = psutil.Process(process.pid).memory_info().rss, time.perf_counter()
    return costs | {"save and stop": time.perf_counter() - started}


def report_http(usual):
    least, small, large = map(time_endpoints, (TINY, usual, 10 * usual))
    rows = []
    for name, cost in least.items():
        shown = megabytes if name == "memory" else duration
        job = 10 if name in ("start", "/forget an author", "memory", "save and stop") else 1
        rows.append([name, shown(cost), growth(small[name], large[name], job, shown)])
    print_part("HTTP, one client on loopback", ["request", "tiny", "code"], rows)


if __name__ == "__main__":
    parts = {
        "start": report_start,
        "compiling": report_compiling,
        "commands": report_commands,
        "http": report_http,
    }
    options = options_of(__doc__, parts)
    for part in options.only:
        parts[part](options.size)
