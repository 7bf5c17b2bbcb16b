"""Random numbers (SplitMix64), with the state in an array: a NumPy Generator costs 10 µs to pass in."""

import os

import numpy as np

from streams.kernels.arrays import Array, zeros
from streams.kernels.jit.decorators import kernel


def random_state(seed: int | None) -> Array:
    """The state for a seed below 2**64, or from fresh entropy."""
    return np.array([int.from_bytes(os.urandom(8)) if seed is None else seed], np.uint64)


def spawned(random: Array, count: int) -> list[Array]:
    """New states that follow from this one, which moves on. Each has a cache line to itself."""
    random[0], *seeds = np.random.SeedSequence(int(random[0])).generate_state(1 + count, np.uint64)
    states = [zeros(1, np.uint64) for _ in seeds]
    for state, seed in zip(states, seeds, strict=True):
        state[0] = seed
    return states


@kernel
def uniform(random: Array) -> float:
    """A number in [0, 1)."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = random[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@kernel
def below(random: Array, count: int) -> int:
    """An integer in [0, count)."""
    return int(uniform(random) * count)
