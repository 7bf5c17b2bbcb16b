"""What the fuzz tests share. FUZZ_ROUNDS=50 makes each of them run fifty times as long."""

import copy
import faulthandler
import os
from contextlib import contextmanager
from random import Random

import psutil

from streams.errors import ModelFileError
from streams.storage.modelfile import read_model, write_model

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1))
_MORE_BYTES = 2**31
_SECONDS = 300  # a first run may have to compile

ODD_JSON = [
    *(
        None,
        True,
        False,
        -1,
        0,
        1,
        3,
        2**31 - 1,
        2**31,
        2**63,
        10**30,
        0.5,
        1e308,
        float("inf"),
        float("nan"),
    ),
    *("", "x", "0", "\ud800", "a/" * 99, [], [[]], [1], ["x"], [None, None], {}, {"x": 1}),
]


@contextmanager
def capped():
    """A huge allocation raises MemoryError here. A hang, even in a kernel, ends the run with a traceback."""
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS) if hasattr(psutil, "RLIMIT_AS") else None
    if limit and limit[0] == psutil.RLIM_INFINITY:
        process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + _MORE_BYTES, limit[1]))
    faulthandler.dump_traceback_later(_SECONDS * ROUNDS, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
        if limit:
            process.rlimit(psutil.RLIMIT_AS, limit)


def places_in(value):
    """Each (container, key) in a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def mutate_json(value, draw):
    """Replace, shift or remove one part of a JSON value, in place."""
    container, key = draw.choice(list(places_in(value)))
    way = draw.random()
    if way < 0.15:
        del container[key]
    elif way < 0.4 and type(container[key]) is int:
        container[key] += draw.choice([-2, -1, 1, 2])
    else:
        container[key] = copy.deepcopy(draw.choice(ODD_JSON))


def mutate_bytes(data, draw, insertions):
    """Cut, repeat or overwrite a few stretches."""
    data = bytearray(data)
    for _ in range(draw.randint(1, 4)):
        start = draw.randint(0, len(data))
        stretch = slice(start, start + draw.choice([0, 0, 1, 3, 20]))
        choices = [b"", data[stretch] * 3, draw.randbytes(1), *draw.choices(insertions, k=4)]
        data[stretch] = draw.choice(choices)
    return bytes(data)


def mutants_that_load(model, path, mutate):
    """Save the model again and again, each time mutated under a right checksum. Some must be refused."""
    draw, good, refused, tries = Random(0), path.with_name("good"), 0, 25 * ROUNDS
    model.save(good)
    for _ in range(tries):
        mutate(contents := read_model(good, model.kind), draw)
        write_model(path, model.kind, contents)
        try:
            mutant = type(model).load(path)
        except ModelFileError:
            refused += 1
        else:
            yield mutant
    assert 0 < refused < tries
