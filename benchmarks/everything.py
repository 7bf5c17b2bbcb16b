"""Times every public method, command and endpoint, on text that nothing was tuned on. It needs Linux.

    python benchmarks/everything.py [--only PART ...] [--size CHARACTERS]

The parts that do not measure compilation expect a warm cache, as after a run of the tests.
"""

import argparse

import everything_processes as processes
import everything_python as python
from everything_tables import SLACK

TINY = 3000  # characters


def main():
    parts = {
        "start": lambda *_: processes.report_start(),
        "compiling": lambda *_: processes.report_compiling(),
        **{kind: lambda *sizes, kind=kind: python.report(kind, *sizes) for kind in python.MODELS},
        "commands": processes.report_commands,
        "http": processes.report_http,
    }
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--size", type=int, default=150_000, help="characters in the usual input")
    options = parser.parse_args()
    print(
        f"A cell is the cost on {options.size:,} characters, and how many times as much ten times the text "
        f"costs. Bold grew over {SLACK} times as much as its job. Tiny is {TINY:,} characters of code."
    )
    for part in options.only:
        parts[part](TINY, options.size)


if __name__ == "__main__":
    main()
