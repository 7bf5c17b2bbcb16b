"""A post's time as the model keeps it: seconds since 1970 in UTC, or NaN."""

import math
from datetime import UTC, datetime
from typing import Any

from streams.formats import values

# Well inside what `datetime` can hold, so that placeholders such as `datetime.min` count as no time.
EARLIEST, LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1000, 9000))


def seconds_of(time: Any) -> float:
    """Times are read as in files. What is no date, such as a counter or "yesterday", gives NaN."""
    moment = time if isinstance(time, datetime) else values.time(time)
    if not isinstance(moment, datetime):
        return math.nan
    if type(moment) is not datetime and moment != moment:  # pandas' NaT
        return math.nan
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return seconds if EARLIEST <= seconds <= LATEST else math.nan
