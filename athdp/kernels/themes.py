"""Products with the posts' sparse rows of word weights, from which themes are fitted."""

from typing import NamedTuple

from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import entry
from streams.kernels.jit.vector_math import log


class Rows(NamedTuple):
    """Row i has `weights[bounds[i] : bounds[i + 1]]`, in the columns that `words` names."""

    bounds: Array
    words: Array
    weights: Array


@entry
def sum_by_post(rows: Rows, by_word: Array, sums: Array) -> None:
    """sums += rows @ by_word"""
    for post in range(len(sums)):
        target = sums[post]
        for cell in range(rows.bounds[post], rows.bounds[post + 1]):
            source, weight = by_word[rows.words[cell]], rows.weights[cell]
            for column in range(len(target)):
                target[column] += weight * source[column]


@entry
def sum_by_word(rows: Rows, by_post: Array, sums: Array) -> None:
    """sums += rows.T @ by_post"""
    for post in range(len(by_post)):
        source = by_post[post]
        for cell in range(rows.bounds[post], rows.bounds[post + 1]):
            target, weight = sums[rows.words[cell]], rows.weights[cell]
            for column in range(len(source)):
                target[column] += weight * source[column]


@entry
def sum_logs_of_others(rows: Rows, shares: Array, counts: Array, sums: Array) -> None:
    """sums[d, t] += sum_w x_dw log(counts[w, t] - x_dw shares[d, t]): without the post's own part."""
    for post in range(len(sums)):
        target, own = sums[post], shares[post]
        for cell in range(rows.bounds[post], rows.bounds[post + 1]):
            source, weight = counts[rows.words[cell]], rows.weights[cell]
            for theme in range(len(target)):
                target[theme] += weight * log(source[theme] - weight * own[theme])
