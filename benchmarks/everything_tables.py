"""Timing a call, and tables that show what grows faster than its job."""

import gc
import statistics
import time

SLACK = 2.5  # how much more than its job a cost may grow before it is in bold
_LEAST_SECONDS = 0.02


def seconds(call, once=False):
    """The median over as many calls as fit in a short while."""
    times = []
    gc.freeze()  # or now and then a call pays for a collection of all that the benchmark holds
    while len(times) < (1 if once else 3 if sum(times) > _LEAST_SECONDS else 200):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def duration(value):
    scale, unit = (1, "s") if value >= 0.9995 else (1e3, "ms") if value >= 0.0009995 else (1e6, "µs")
    return f"{value * scale:.3g} {unit}"


def megabytes(value):
    return f"{value / 1e6:,.1f} MB"


def growth(usual, large, job, shown=duration):
    """The usual cost, and how many times as much the large input takes, whose job is `job` times as big."""
    factor = large / usual if usual else 1
    cell = f"{shown(usual)} ×{factor:.1f}"
    return f"**{cell}**" if factor > SLACK * job else cell


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(row), "|", flush=True)
