"""The values of a record, however they are spelled, as the fields of a post."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from streams import checks
from streams.errors import BadValue

LONGEST_LABEL = 4096  # characters in an id, an author, a thread or a section path
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d\d")
_NAMED_MONTH = re.compile(
    r"(?:[A-Z][a-z]{2},? )?(?:\d\d? [A-Z][a-z]{2}|[A-Z][a-z]{2} \d\d?) [\d :+-]+(?:GMT|UTC)?"
)
_YEAR_FIRST = re.compile(r"^(\d{4})/(\d\d)/(\d\d)")


def spelling(value: Any) -> str:
    try:
        return str(value)
    except (ValueError, RecursionError):
        raise BadValue("it has a number with too many digits, or a value that is nested too deeply") from None


def is_missing(value: Any) -> bool:
    """None, an empty string, NaN, or pandas' NA or NaT. An array cannot be compared with those."""
    if isinstance(value, str):
        return not value
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_blank(text: Any) -> bool:
    return isinstance(text, str) and (not text or text.isspace())


def text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, int | float):
        return spelling(value)
    if isinstance(value, list) and not (value and all(isinstance(part, str) for part in value)):
        parts = [part.get("text") if isinstance(part, dict) else part for part in value]  # with their styles
        if all(isinstance(part, str) for part in parts):
            return "".join(map(str, parts))
    raise BadValue("its text is a list or an object: name a string, as in --field text=a.b.c")


def label(name: str, value: Any) -> str | None:
    if is_missing(value):
        return None
    if isinstance(value, dict | list | bool):
        raise BadValue(f"its {name} is not a string or a number: name one, as in --field {name}=a.b.c")
    spelled = spelling(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    if spelled.endswith(".0") and spelled[:-2].isdecimal() and name != "section":
        spelled = spelled[:-2]  # as pandas writes a column of integers that has gaps
    if len(spelled) > LONGEST_LABEL:
        raise BadValue(f"its {name} is longer than the limit of {LONGEST_LABEL:,} characters")
    if "E+" in spelled and _ROUNDED_NUMBER.fullmatch(spelled):
        raise BadValue(f"its {name}, {spelled}, was rounded by a spreadsheet: save the column as text")
    return spelled or None


def section(value: Any) -> str:
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
        value = "/".join(label("section", part) or "" for part in value[: checks.DEEPEST_SECTION + 1])
    path = label("section", value) or ""
    return (
        "/".join(checks.section_path("its section", "/".join(map(str.strip, path.split("/")))))
        if "/" in path
        else path
    )


def time(value: Any) -> datetime | float | str | None:
    """A time that can be read in one way only, in UTC unless it names a zone. 01/02/24 is not guessed."""
    if is_missing(value):
        return None
    spelled = spelling(value).strip()
    try:
        if spelled.replace(".", "", 1).isdigit() and len(spelled) != len("YYYYMMDD"):
            seconds = float(spelled)
            if seconds < 1e6:  # a counter, or a spreadsheet's day number
                return seconds
            while 1e11 <= seconds < 1e20:  # past the year 5000, so milliseconds or finer
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC)
        if _NAMED_MONTH.fullmatch(spelled):
            moment = parsedate_to_datetime(spelled)
        else:
            moment = datetime.fromisoformat(
                _YEAR_FIRST.sub(r"\1-\2-\3", spelled) if "/" in spelled else spelled
            )
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return spelled[:LONGEST_LABEL] or None
