"""Lining up two sequences, as patience diff does: by the runs of items that each has only once."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

Pair = tuple[int, int]
_RUN_LENGTHS = (1, 4, 16, 64)  # the longest are tried first, since chance matches the short ones
_NEAR = 4  # items within which a match is looked for where nothing is unique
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
        left = ours[i:i_stop], theirs[j:j_stop]
        anchors = [(i + a, j + b) for a, b in _anchors(*left)]
        pairs.extend(anchors or ((i + a, j + b) for a, b in _in_step(*left)))
        for first, second in zip([before, *anchors], [*anchors, after], strict=True) if anchors else ():
            if not (first and second and second[0] == first[0] + 1):
                between(first, second, depth + 1)

    between(None, None, 0)
    return sorted(pairs)


def _anchors(ours: Sequence[int], theirs: Sequence[int]) -> list[Pair]:
    for here, there in reversed(list(zip(_runs(ours), _runs(theirs), strict=True))):
        places = _unique(there)
        if shared := [(i, places[run]) for run, i in _unique(here).items() if run in places]:
            return _longest_rising(shared)
    return []


def _runs(items: Sequence[int]) -> Iterator[Sequence[int]]:
    """For each of `_RUN_LENGTHS`, a hash of the run that begins at each place."""
    yield items
    for length in _RUN_LENGTHS[:-1]:
        yield (items := list(map(hash, zip(*(items[k * length :] for k in range(4)), strict=False))))


def _unique(items: Sequence[int]) -> dict[int, int]:
    """The places of the items that come once, in order."""
    places: dict[int, int] = {}
    for place, item in enumerate(items):
        places[item] = -1 if item in places else place
    return {item: place for item, place in places.items() if place >= 0}


def _in_step(ours: Sequence[int], theirs: Sequence[int]) -> Iterator[Pair]:
    """For text that only repeats itself: go through both from the start, and step over small differences."""
    i = j = 0
    while i < len(ours) and j < len(theirs):
        if ours[i] != theirs[j]:
            near = [(a, b) for a in range(i, len(ours))[:_NEAR] for b in range(j, len(theirs))[:_NEAR]]
            runs = [
                (-_run_length(ours, theirs, a, b), a + b - i - j - (a - i == b - j) * 2, a, b)
                for a, b in near
            ]
            length, _, i, j = min(runs)
            if not length:
                return
        yield i, j
        i, j = i + 1, j + 1


def _run_length(ours: Sequence[int], theirs: Sequence[int], i: int, j: int) -> int:
    pairs = list(zip(ours[i : i + _NEAR], theirs[j : j + _NEAR], strict=False))
    return next((length for length, (a, b) in enumerate(pairs) if a != b), _NEAR)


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
