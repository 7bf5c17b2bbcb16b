"""What the feature counts say about who wrote a passage: a row of statistics for each candidate.

Of the c passages that have a feature, c_a are by author a, who wrote a share p_a of all text. The feature's
lift is c_a / (c p_a), which is 1 on average for a feature that says nothing, however much the author wrote.
"""

import math

import numpy as np

from athdp.kernels.style.feature_counts import fetch_ahead
from athdp.kernels.style.features import KIND_BITS, KINDS
from imm.kernels.tree.dishes import dish_at, dish_count, find_dish
from imm.kernels.tree.layout import ROOT, Tree
from imm.kernels.tree.path import find_child
from streams.kernels.arrays import Array, record
from streams.kernels.index import combine
from streams.kernels.jit.decorators import entry, kernel

BANDS = 6  # features are binned by c
# A row has three sums over the features, each once by kind and once by band. They are divided by the root of
# the number of features of a kind, because those are far from independent.
_SUM = KINDS + BANDS
LOG_LIFT = 0  # log(1 + 8 lift), counted more the fewer authors share the feature
USED = _SUM  # [c_a > 0]
LOG_RATIO = 2 * _SUM  # log((1 + c_a) / (1 + c p_a)): the author's own model against everyone's
# Two more statistics are by kind.
T_SCORE = 3 * _SUM  # Student's t of the lifts against 1
CAPPED_RATIO = T_SCORE + KINDS  # the inverse sinh of LOG_RATIO
STATISTICS = CAPPED_RATIO + KINDS
_LIFT, _SQUARED_LIFT = T_SCORE, CAPPED_RATIO  # what those cells hold while the features are read

# A passage, whose features are in `words[start:stop]`, and its author if the counts hold it.
QUERY = record(start=np.int64, stop=np.int64, own=np.int64)
# What is the same for all candidates, by kind: the number of features, and their sum of 1 / (1 + c). Then by
# band and kind: the number of those that were weighed, and their sum of c.
SIZE, NOVELTY, WEIGHED, _PASSAGES, TOTALS = 0, 1, 2, 2 + BANDS, 2 + 2 * BANDS

_OWN_WEIGHT = 8  # of an author's own counts, against everyone's
_BAND_OF = np.searchsorted([2, 4, 16, 64, 256], np.arange(257), side="right")
_STEPS = 16
_LOG1P = np.log1p(np.arange(256 * _STEPS) / _STEPS).astype(np.float32)
_MOST_AUTHORS = 128  # a feature that more have used is slow to read, and tells little


@kernel
def _log1p(x: float) -> float:
    """Rounded to a table's steps, which is several times faster."""
    step = int(x * _STEPS + 0.5)
    return float(_LOG1P[step]) if step < len(_LOG1P) else math.log(1 + x)


@kernel
def _add_to_sum(row: Array, first: int, kind: int, band: int, term: float) -> None:
    row[first + kind] += np.float32(term)
    row[first + KINDS + band] += np.float32(term)


@kernel
def _add_use(row: Array, kind: int, band: int, uses: int, lift: float, focus: float, damping: float) -> None:
    _add_to_sum(row, LOG_LIFT, kind, band, damping * focus * _log1p(_OWN_WEIGHT * lift))
    _add_to_sum(row, USED, kind, band, damping)
    _add_to_sum(row, LOG_RATIO, kind, band, damping * _log1p(float(uses)))
    row[_LIFT + kind] += np.float32(lift)
    row[_SQUARED_LIFT + kind] += np.float32(lift * lift)


@kernel
def _read_features(
    tree: Tree,
    words: Array,
    left_out: Array,
    own: int,
    authors: int,
    positions: Array,
    shares: Array,
    rows: Array,
    totals: Array,
) -> None:
    """`words` is like the history. For each feature, `left_out` of the uses by `own` are not counted."""
    for at in range(0, len(words), 2):
        totals[SIZE, words[at] & KIND_BITS] += 1
    for at in range(1, len(words), 2):
        fetch_ahead(tree, words, at, len(words))
        feature = words[at - 1]
        kind, found = feature & KIND_BITS, find_child(tree, ROOT, combine(0, feature), words, at, 1)
        node = tree.nodes.cells[max(found, 0)]
        passages = writers = int(found < 0 and not own)
        hidden = 0
        if found > 0:
            own_uses = dish_at(tree, node, find_dish(tree, found, own)).customers if own else 0
            hidden = min(own_uses, left_out[at // 2])
            passages, writers = node.customers - hidden, dish_count(node) - int(0 < hidden == own_uses)
        totals[NOVELTY, kind] += 1 / (1 + passages)
        if not 0 < writers <= _MOST_AUTHORS:
            continue
        band, damping = _BAND_OF[min(passages, len(_BAND_OF) - 1)], 1 / math.sqrt(1 + totals[SIZE, kind])
        totals[WEIGHED + band, kind] += 1
        totals[_PASSAGES + band, kind] += passages
        focus = math.log(1 + passages * authors / (passages + authors - 1) / writers)
        for rank in range(dish_count(node) if found > 0 else 1):
            author, uses = np.int64(tree.words[max(-found, 0)]), 1
            if found > 0:
                dish = dish_at(tree, node, rank)
                author, uses = np.int64(dish.word), dish.customers - (hidden if dish.word == own else 0)
            row = positions[author]
            if uses and row >= 0:
                _add_use(rows[row], kind, band, uses, uses / (passages * shares[row]), focus, damping)


@kernel
def _subtract_expected(rows: Array, shares: Array, totals: Array) -> None:
    """The denominators of LOG_RATIO, which every feature has, at the mean c of each band."""
    for band in range(BANDS):
        passages = totals[_PASSAGES + band].sum() / max(1, totals[WEIGHED + band].sum())
        weights = totals[_PASSAGES + band]  # which is free now
        for kind in range(KINDS):
            weights[kind] = totals[WEIGHED + band, kind] / math.sqrt(1 + totals[SIZE, kind])
        weight = weights.sum()
        for number in range(len(rows) if passages else 0):
            expected = math.log(np.float32(1 + passages * shares[number]))
            rows[number, LOG_RATIO + KINDS + band] -= weight * expected
            for kind in range(KINDS):
                rows[number, LOG_RATIO + kind] -= weights[kind] * expected


@kernel
def _standardise(rows: Array, totals: Array) -> None:
    for kind in range(KINDS):
        weighed = totals[WEIGHED:_PASSAGES, kind].sum()
        for number in range(len(rows)):
            row = rows[number]
            lift, squares, ratio = row[_LIFT + kind], row[_SQUARED_LIFT + kind], row[LOG_RATIO + kind]
            row[T_SCORE + kind] = (lift - weighed) / math.sqrt(1 + max(squares - 2 * lift + weighed, 0))
            size = math.log(np.float32(abs(ratio) + math.sqrt(1 + ratio * ratio)))
            row[CAPPED_RATIO + kind] = math.copysign(size, ratio)


@entry
def sum_evidence(
    tree: Tree,
    words: Array,
    left_out: Array,
    queries: Array,
    authors: int,
    positions: Array,
    shares: Array,
    rows: Array,
    totals: Array,
) -> None:
    """Each QUERY has its own part of the last three arrays. `positions` has each author's row, or -1."""
    for number, query in enumerate(queries):
        passage, omitted = words[query.start : query.stop], left_out[query.start // 2 :]
        own_shares, own_rows, own_totals = shares[number], rows[number], totals[number]
        _read_features(
            tree, passage, omitted, query.own, authors, positions, own_shares, own_rows, own_totals
        )
        _subtract_expected(own_rows, own_shares, own_totals)
        _standardise(own_rows, own_totals)
