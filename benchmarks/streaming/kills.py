"""Kills `imm learn --follow` at random moments, and compares the result with an unbroken run.

The log grows and rotates all the while. Its lines have no ids, so a line read twice would be learned twice.
"""

import argparse
import random
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.support.zipf_text import IMM, messages
from imm import InfiniteMarkovModel
from streams.storage.modelfile import read_model


def rotate(log):
    for number in range(len(list(log.parent.glob(f"{log.name}.*"))), 0, -1):
        Path(f"{log}.{number}").rename(f"{log}.{number + 1}")
    log.rename(f"{log}.1")
    log.touch()


def arrays(model, path):
    model.save(path)
    return read_model(path, InfiniteMarkovModel.kind).arrays


def main(kills):
    draw, lines, rotations, after_learning = random.Random(0), [], 0, 0
    with tempfile.TemporaryDirectory() as folder:
        log, path = Path(folder, "app.log"), Path(folder, "model")

        def grow():
            new = messages(draw.randrange(1, 8), len(lines))
            lines.extend(new)
            with open(log, "a") as file:
                file.writelines(line + "\n" for line in new)

        def learn(*options):
            command = [IMM, "learn", log, "-m", path, *options]
            return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        grow()
        for _ in "new", "loaded":  # each compiles, if need be
            learn().wait()
        started = time.monotonic()
        learn().wait()
        start_up, held = time.monotonic() - started, len(lines)
        for _ in range(kills):
            writer = learn("--follow", "--every", "0.05")
            moment = time.monotonic() + start_up * draw.uniform(0.5, 2)
            while time.monotonic() < moment:
                grow()
                if draw.random() < 0.005:
                    rotate(log)
                    rotations += 1
                time.sleep(0.02)
            assert writer.poll() is None, "the writer ended by itself"
            writer.kill()
            writer.wait()
            before, held = held, InfiniteMarkovModel.load(path).stats().messages
            after_learning += held > before

        writer, deadline = learn("--follow", "--every", "0.05"), time.monotonic() + 60
        while InfiniteMarkovModel.load(path).stats().messages < len(lines) and time.monotonic() < deadline:
            time.sleep(0.5)
        writer.terminate()
        writer.wait()

        unbroken = InfiniteMarkovModel()
        unbroken.learn_many(lines)
        recovered = InfiniteMarkovModel.load(
            path
        )  # with its journal, if the last writer had no time to start
        ours, theirs = (
            arrays(recovered, Path(folder, "recovered")),
            arrays(unbroken, Path(folder, "unbroken")),
        )
        same = all(np.array_equal(ours[name], theirs[name]) for name in theirs)
        held = recovered.stats().messages
    header = ["kills", "after new learning", "rotations", "lines", "held", "same as unbroken"]
    print_table(header, [[kills, after_learning, rotations, f"{len(lines):,}", f"{held:,}", same]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", nargs="?", type=int, default=50)
    main(parser.parse_args().kills)
