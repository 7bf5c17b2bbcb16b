"""Which topics or themes are new, rising or fading: the latest periods against those before."""

from typing import NamedTuple

import numpy as np

from athdp.report.counts import Division
from athdp.report.periods import Periods
from streams.kernels.arrays import Array

_RECENT = 0.2  # the least share of the posts that counts as recent
_LATEST = 3  # periods; the very last one may hardly have begun
_STANDARD_ERRORS = 4
_NEW, _RISING = 20, 1.5  # ratios of the recent share to the earlier one
_KEPT_UP = 0.5  # of its recent share, which what rises must still have in the latest periods
_STRAYS = 0.2  # the most of a topic that sweeps may have scattered over the periods before its birth
_FAINT = 0.1  # of its later share, which it has at most in those periods


class Trend(NamedTuple):
    trend: str | None  # "new", "rising" or "fading"
    earlier_share: float | None
    recent_share: float | None
    born: str | None


def first_recent_period(periods: Periods) -> int:
    """0 if there is nothing earlier to compare with."""
    if not periods.names:
        return 0
    return int(np.quantile(periods.of_post[periods.of_post >= 0], 1 - _RECENT, method="lower"))


def find_trends(division: Division, periods: Periods) -> list[Trend]:
    counts = np.zeros((len(periods.names), len(division.ids)))
    for period, row in enumerate(counts):
        row[:] = division.totals(np.flatnonzero(periods.of_post == period))
    born = [periods.names[_birth(own, counts.sum(1))] if own.any() else None for own in counts.T]
    split = first_recent_period(periods)
    parts = counts[:split], counts[split:], counts[split:][-_LATEST:]
    if not parts[0].any() or not parts[1].any():
        return [Trend(None, None, None, period) for period in born]
    shares = ((part.sum(0) / max(1, part.sum())).tolist() for part in parts)
    return [
        Trend(_verdict(before, now, latest, z), before, now, period)
        for before, now, latest, z, period in zip(
            *shares, _z_scores(division, periods, split), born, strict=True
        )
    ]


def _birth(own: Array, sizes: Array) -> int:
    """The likeliest period for one step up in a Poisson rate, from next to nothing."""
    (used,) = np.nonzero(own)
    before, room = (own.cumsum() - own)[used], (sizes.cumsum() - sizes)[used]
    after, earlier = own.sum() - before, before / np.maximum(room, 1)
    likelihood = before * np.log(earlier + 1e-12) + after * np.log(after / (sizes.sum() - room))
    # A mean over its own counts, since a subject that soon died has a low mean over the periods.
    later = (own[used] ** 2 / sizes[used])[::-1].cumsum()[::-1] / after
    is_step = (before <= _STRAYS * own.sum()) & (earlier <= _FAINT * later)
    return int(used[np.where(is_step, likelihood, -np.inf).argmax()])


def _z_scores(division: Division, periods: Periods, split: int) -> Array:
    """The change in a column's mean share of a post, over its pooled standard error.

    The post is the unit, because its tokens are far from independent: one long post makes no trend.
    """
    posts, columns, counts = division.cells
    sizes = np.bincount(posts, counts, len(periods.of_post))
    shares, usable = counts / sizes[posts], (periods.of_post >= 0) & (sizes > 0)
    earlier, recent = usable & (periods.of_post < split), usable & (periods.of_post >= split)

    def mean(values: Array, among: Array) -> Array:
        return np.asarray(np.bincount(columns, values * among[posts], len(division.ids)) / among.sum())

    variance = np.maximum(mean(shares**2, usable) - mean(shares, usable) ** 2, 1e-12)
    error = np.sqrt(variance * (1 / earlier.sum() + 1 / recent.sum()))
    return np.asarray((mean(shares, recent) - mean(shares, earlier)) / error)


def _verdict(before: float, now: float, latest: float, z: float) -> str | None:
    if z >= _STANDARD_ERRORS and min(now, latest) >= _RISING * before and latest >= _KEPT_UP * now:
        return "new" if now >= _NEW * before else "rising"
    return "fading" if z <= -_STANDARD_ERRORS and before >= _RISING * max(now, latest) else None
