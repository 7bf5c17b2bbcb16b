"""For every_call/: its options, timing a call, and cells that show what grows faster than its job."""

import argparse
import gc
import statistics

from benchmarks.common import print_table, seconds

SLACK = 2.5  # how much more than its job a cost may grow before it is in bold
TINY = 3000  # characters


def options_of(description, parts):
    """Read the command line, and print the key to the tables."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--size", type=int, default=150_000, help="characters in the usual input")
    options = parser.parse_args()
    print(
        f"A cell is the cost on {options.size:,} characters, and how many times as much ten times the text "
        f"costs. Bold grew over {SLACK} times as much as its job. Tiny is {TINY:,} characters of code.\n"
    )
    return options


def call_seconds(call, once=False):
    """The median over as many calls as fit in a short while."""
    gc.freeze()  # or now and then a call pays for a collection of all that the benchmark holds
    return seconds(call, 1 if once else 200, summary=statistics.median, collect=False, enough=0.02)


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


def print_part(title, header, rows):
    print(f"### {title}\n")
    print_table(header, rows)
