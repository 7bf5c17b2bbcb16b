"""Cutting the posts into periods: by the calendar, or without times, by the order of learning."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array

_MOST_PERIODS = 72
_BATCHES, _SMALLEST_BATCH = 30, 10
_STRAYS = 0.01  # the share of posts at either end whose dates may be far off
_UNITS = {
    "second": "s",
    "minute": "m",
    "10 minutes": "10m",
    "hour": "h",
    "6 hours": "6h",
    "day": "D",
    "week": "W",
    "month": "M",
    "quarter": "3M",
    "year": "Y",
    "decade": "10Y",
    "two centuries": "200Y",
}


class Periods(NamedTuple):
    unit: str  # "batch" for the order of learning
    names: list[str]  # when each starts, or the numbers of its posts
    of_post: Array  # -1 for a post in none


def cut_into_periods(times: Sequence[datetime | None]) -> Periods:
    seconds = np.array([np.nan if time is None else time.timestamp() for time in times])
    known = seconds[~np.isnan(seconds)]
    if 2 * len(known) <= len(times) or np.ptp(known) < 1:
        return _batches(len(times))
    first, last = np.quantile(known, [_STRAYS, 1 - _STRAYS], method="nearest")
    # One post dated 1970 would squeeze all the others into one period.
    margin = last - first or np.inf
    dated = (seconds >= first - margin) & (seconds <= last + margin)
    moments = np.floor(seconds[dated]).astype(np.int64).astype("datetime64[s]")
    unit, starts, numbers = _finest_calendar(moments)
    of_post = np.full(len(times), -1)
    of_post[dated] = numbers
    return Periods(unit, [_name(start, unit) for start in starts], of_post)


def _finest_calendar(moments: Array) -> tuple[str, Array, Array]:
    """The finest unit that gives few enough periods. Bare years or months are not cut any finer."""
    units = list(_UNITS.items())
    exact = (at for at, (_, code) in enumerate(units) if code in "DMY" and _are_whole(moments, code))
    for unit, code in units[max(exact, default=0) :]:  # noqa: B007
        shift = np.timedelta64(3 if code == "W" else 0, "D")  # NumPy's weeks begin on Thursdays
        periods = (moments + shift).astype(f"datetime64[{code}]")
        numbers = (periods - periods.min()).astype(np.int64)
        if numbers.max() < _MOST_PERIODS:
            break
    starts = periods.min() + np.arange(numbers.max() + 1)
    return unit, starts - shift if shift else starts, numbers


def _are_whole(moments: Array, code: str) -> bool:
    return bool((moments.astype(f"datetime64[{code}]") == moments).all())


def _name(start: np.datetime64, unit: str) -> str:
    if unit == "quarter":
        year, month = str(start).split("-")
        return f"{year} Q{int(month) // 3 + 1}"
    return str(start).replace("T", " ") + (":00" if "hour" in unit else "")


def _batches(posts: int) -> Periods:
    size = max(_SMALLEST_BATCH, -(-posts // _BATCHES))
    names = [f"posts {start + 1}–{min(start + size, posts)}" for start in range(0, posts, size)]
    return Periods("batch", names, np.arange(posts) // size)
