"""Lining up two sequences, as patience diff does: by the items, or runs of items, that each has only once."""

from bisect import bisect_left
from collections.abc import Hashable, Sequence

Pair = tuple[int, int]
_RUN_LENGTHS = (1, 4, 16, 64)  # a log of a few kinds of line has only long runs that are unique
_SMALL_GAP = 8
_DEEPEST = 8  # levels of gaps within gaps, which bounds the time


def align(ours: Sequence[int], theirs: Sequence[int]) -> list[Pair]:
    """Places `(i, j)` with `ours[i] == theirs[j]`, rising in both. Either may overhang either end."""
    pairs: list[Pair] = []

    def between(before: Pair | None, after: Pair | None, depth: int) -> None:
        """Fill the gap between two pairs. None stands for an end."""
        i, j = (before[0] + 1, before[1] + 1) if before else (0, 0)
        i_stop, j_stop = after or (len(ours), len(theirs))
        while before and i < i_stop and j < j_stop and ours[i] == theirs[j]:
            pairs.append(before := (i, j))
            i, j = i + 1, j + 1
        while after and i < i_stop and j < j_stop and ours[i_stop - 1] == theirs[j_stop - 1]:
            i_stop, j_stop = i_stop - 1, j_stop - 1
            pairs.append(after := (i_stop, j_stop))
        if i == i_stop or j == j_stop or depth == _DEEPEST:
            return
        anchors = [(i + a, j + b) for a, b in _anchors(ours[i:i_stop], theirs[j:j_stop])]
        if not anchors and (
            ours[i] == theirs[j] or i_stop - i <= _SMALL_GAP
        ):  # take the first match there is
            there = theirs[j : min(j_stop, j + _SMALL_GAP)]
            anchors = [
                (a, j + there.index(ours[a])) for a in range(i, i_stop)[:_SMALL_GAP] if ours[a] in there
            ][:1]
        pairs.extend(anchors)
        for first, second in zip([before, *anchors], [*anchors, after], strict=True) if anchors else ():
            if not (first and second and second[0] == first[0] + 1):
                between(first, second, depth + 1)

    between(None, None, 0)
    return sorted(pairs)


def _anchors(ours: Sequence[int], theirs: Sequence[int]) -> list[Pair]:
    for length in _RUN_LENGTHS:
        there = _unique_runs(theirs, length)
        if shared := [(i, there[run]) for run, i in _unique_runs(ours, length).items() if run in there]:
            return _longest_rising(shared)
    return []


def _unique_runs(items: Sequence[int], length: int) -> dict[Hashable, int]:
    """Where each run of this length begins, for those that come once, in order."""
    runs = items if length == 1 else map(hash, zip(*(items[k:] for k in range(length)), strict=False))
    places: dict[Hashable, int] = {}
    for place, run in enumerate(runs):
        places[run] = -1 if run in places else place
    return {run: place for run, place in places.items() if place >= 0}


def _longest_rising(pairs: list[Pair]) -> list[Pair]:
    """Of pairs that rise in i, the most that rise in j too."""
    ends: list[int] = []  # for each length, the least j that a chain so long ends with
    lengths = []
    for _, j in pairs:
        lengths.append(length := bisect_left(ends, j))
        ends[length : length + 1] = [j]
    chain: list[Pair] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]
