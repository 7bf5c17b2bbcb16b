"""A round of sharded work on one tree, as threads and Ray's workers both do it.

1. The first token of each word that the root lacks is seated, and the root gets the word.
2. Each shard takes its other tokens through its `frozen` view of the tree.
3. The shards' `Report`s are settled: the root is brought up to date, and the buckets are averaged.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imm.kernels.shards.frozen_root import apply_deferred, find_new_words, find_shards
from imm.kernels.tree.hyperparameters import BANDS
from imm.kernels.tree.layout import CENSUS, LEAD, ROOT, Tree, with_own_scratch
from streams.kernels.arrays import Array, zeros
from streams.kernels.jit.decorators import direct

_SHORTEST_ROUND, _LONGEST_ROUND = 64, 1 << 15  # tokens
_SMALL_SHARDS = 2048
_apply_deferred = direct(apply_deferred)


class Report(NamedTuple):
    """What a shard has to tell the others after a round."""

    deferred: Array  # the customers for the root
    root_stops: int
    root_passes: int
    buckets: Array


def round_length(tree: Tree) -> int:
    """The number of tokens for the next round: a small share of those seated, so the root ages little."""
    root = tree.nodes.cells[ROOT]
    return min(max((int(root.stops) + int(root.passes)) // 32, _SHORTEST_ROUND), _LONGEST_ROUND)


def shards_of(words: Array, positions: Array, shards: int) -> Array:
    owners = np.empty(len(positions), np.int16)
    find_shards(words, positions, shards, owners)
    return owners


def partition(words: Array, positions: Array, parts: int) -> list[Array]:
    """The positions in so many lists of about equal length, each of whole shards."""
    shards = shards_of(words, positions, _SMALL_SHARDS)
    ends = np.cumsum(np.bincount(shards, minlength=1))
    fair = np.arange(1, parts) * len(positions) / parts
    nearest = np.searchsorted((ends[:-1] + ends[1:]) / 2, fair)
    return np.split(positions[np.argsort(shards, kind="stable")], ends[nearest])


def new_words(tree: Tree, words: Array) -> Array:
    """Where each word that the root lacks first occurs in `words`, in rising order."""
    found, seen = np.empty(len(words), np.int64), np.zeros(words.max(initial=0) + 1, np.bool_)
    return found[: find_new_words(tree, words, seen, found)]


def copy_of_buckets(tree: Tree) -> Array:
    return tree.buckets.view(np.float64).copy().view(tree.buckets.dtype)


def frozen(tree: Tree, tokens: int, random: Array) -> Tree:
    """A view for a shard of so many tokens. It leaves the tree's root and buckets as they are."""
    census, buckets, deferred = zeros(1, CENSUS), copy_of_buckets(tree), np.empty(2 * tokens + 1, np.int32)
    census[0] = tree.census[0]
    return with_own_scratch(tree)._replace(census=census, deferred=deferred, buckets=buckets, random=random)


def thaw(tree: Tree, views: Sequence[Tree]) -> list[Report]:
    """End the round of the views that were made of this tree."""
    census, counts = tree.census[0], [view.census[0] for view in views]
    census.nodes += sum(count.nodes - census.nodes for count in counts)
    census.deepest = max(count.deepest for count in counts)
    return [
        Report(view.deferred[: count.deferred], int(count.root_stops), int(count.root_passes), view.buckets)
        for view, count in zip(views, counts, strict=True)
    ]


def seat_at_root(tree: Tree, closed_size: int, deferred: Array) -> None:
    """The tree needs room for a bin a customer, and for the dishes of any words that are new to the root."""
    _apply_deferred(tree._replace(max_depth=0), closed_size, np.pad(deferred, (LEAD, 0)))


def settle(tree: Tree, closed_size: int, reports: Sequence[Report], resampled: bool = False) -> None:
    """Take in all shards' reports, given room for a bin a deferred customer."""
    seat_at_root(tree, closed_size, np.concatenate([report.deferred for report in reports]))
    root = tree.nodes.cells[ROOT]
    root.stops += sum(report.root_stops for report in reports)
    root.passes += sum(report.root_passes for report in reports)
    # A token that is resampled still counts in the frozen root, and would teach it that no word is new.
    first = BANDS if resampled else 0
    tree.buckets[first:] = mean_buckets(reports)[first:]


def mean_buckets(reports: Sequence[Report]) -> Array:
    each = np.array([report.buckets.view(np.float64) for report in reports])
    mean: Array = each.mean(axis=0).clip(each.min(axis=0), each.max(axis=0))  # rounding must not pass a bound
    return mean.view(reports[0].buckets.dtype)
