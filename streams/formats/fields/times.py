"""Times whose meaning depends on the rest of their source: 3/4/24, a year alone, a spreadsheet's day."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from streams.formats.base import Warn
from streams.formats.fields import values

DAY_FIRST, MONTH_FIRST = ORDERS = "day-first", "month-first"
_YEARS, _SERIALS = range(1000, 2200), range(20_000, 80_000)  # the serials are those of 1954 to 2119
_SERIAL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_DIRECTION_MARKS = dict.fromkeys(map(ord, "\u200e\u200f"))
_DATE = re.compile(
    r"""(?:[a-z]{3,9},[ ])?
    (?P<first>\d{1,4}|[a-z]{3,9}) (?P<gap>[-/. ])[ ]? (?P<second>\d\d?|[a-z]{3,9}) (?:st|nd|rd|th)?
    (?: [-/., ][ ]? (?P<third>\d{1,4}) \.? )?
    (?: (?P<before>\D{1,16}?) (?P<hour>\d\d?) [:.h] (?P<minute>\d\d) (?:[:.](?P<seconds>\d\d) (?:[.,]\d+)?)?
        (?P<after>\D{0,20}?) (?P<zone>[+-]\d\d:?\d\d)? )?""",
    re.VERBOSE,
)
_MORNING = re.compile(r"\ba\.?\s?m\b|vorm|morgens|manhã|madrugada|上午|凌晨|午前|오전|ص|öö")
_AFTERNOON = re.compile(r"\bp\.?\s?m\b|nachm|abends|tarde|noite|下午|晚上|傍晚|午後|오후|م|ös")


class Times:
    """Reads the times of one source, and owns what they have shown so far.

    `ahead` reads the source again from its start with other `Times`, and yields those after each record.
    """

    def __init__(
        self,
        order: str | None,
        warn: Warn | None,
        ahead: Callable[[], Iterable["Times"]],
    ) -> None:
        self._warn, self._ahead = warn or (lambda topic, message: None), ahead
        self.facts: dict[str, Any] = {"order": order} if order else {}

    def read(self, value: Any) -> datetime | float | str | None:
        """What cannot be read as a date is passed on as it is."""
        time = values.time(value)
        if isinstance(time, float):
            return self._of_number(time)
        if not isinstance(time, str):
            return time
        readings = _readings(time)
        if len(set(readings.values())) == 1:
            if len(readings) == 1 and not self.facts.get("order") and "" not in readings:
                (self.facts["order"],) = readings
            return next(iter(readings.values()))
        if not readings:
            self._warn("time", f"times such as {time[:40]!r} cannot be read as dates: write 2024-03-14 15:00")
        elif order := self._settled("order") or ("." in time[:3] and DAY_FIRST):
            return readings[order]
        else:
            advice = f"say which with --dates {' or '.join(ORDERS)} (dates=)"
            self._warn("order", f"{time!r} may begin with the day or the month, so it is no date: {advice}")
        return time

    def _of_number(self, number: float) -> datetime | float:
        """If the first number of a source is no date, they all count something else."""
        is_year = number.is_integer() and int(number) in _YEARS
        is_date = is_year or int(number) in _SERIALS
        if is_date:
            self._settled("has_dates")
        if self.facts.get("has_dates") is None:
            self.facts["has_dates"] = is_date
        if not (is_date and self.facts["has_dates"]):
            return number
        if is_year:
            return datetime(int(number), 1, 1, tzinfo=UTC)
        return _SERIAL_EPOCH + timedelta(seconds=round(number * 86_400))

    def _settled(self, fact: str) -> Any:
        if fact not in self.facts:
            found = (other.facts.get(fact) for other in self._ahead())
            self.facts[fact] = next((value for value in found if value is not None), None)
        return self.facts[fact]


def comparable(time: object) -> object:
    """A value that is the same whichever way a date's day and month were taken, or None.

    A short export may leave that order open, and a longer one settle it. Both must give the same records.
    """
    if isinstance(time, str) and (readings := _readings(time)):
        time = next(iter(readings.values()))
        if len(readings) > 1 and not (time.hour or time.minute):
            return None  # without a clock, 1 February must still differ from 2 January
    if not isinstance(time, datetime):
        return time
    with suppress(OverflowError):
        time = time.astimezone(UTC)
    if time.day < time.month and (time.hour or time.minute):
        time = time.replace(month=time.day, day=time.month)
    return int(time.timestamp())


def _readings(text: str) -> dict[str, datetime]:
    """What a date may mean, by the order that it then has. One that shows its own order is under ""."""
    if not (found := _DATE.fullmatch(text.translate(_DIRECTION_MARKS).lower())):
        return {}
    first, second, third = found["first"], found["second"], found["third"]
    if len(first) == 4 and first.isdecimal():
        dates = {"": (first, second, third or "1")}
    elif not third or len(third) % 2:
        dates = {}
    elif first.isalpha() or second.isalpha():
        dates = {"": (third, first, second) if first.isalpha() else (third, second, first)}
    else:
        dates = {DAY_FIRST: (third, second, first), MONTH_FIRST: (third, first, second)}
    hour, minute, seconds = (int(found[name] or 0) for name in ("hour", "minute", "seconds"))
    words = f"{found['before']} {found['after']}"
    if _AFTERNOON.search(words):
        hour += 12 * (hour < 12)
    elif _MORNING.search(words) and hour == 12:
        hour = 0
    readings = {}
    for order, (year, month, day) in dates.items():
        with suppress(ValueError):
            century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
            number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
            zone = datetime.strptime(found["zone"], "%z").tzinfo if found["zone"] else UTC
            readings[order] = datetime(century + int(year), number, int(day), hour, minute, seconds, 0, zone)
    return readings
