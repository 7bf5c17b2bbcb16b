"""Argument checks whose errors name the argument. Kernels check nothing, so every way in uses these."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any, TypeVar
from uuid import UUID

import numpy as np

from streams.errors import BadType, BadValue
from streams.events import Post

Item = TypeVar("Item")
DEEPEST_SECTION = 64  # levels
_NOT_NUMBERS = bool, np.timedelta64  # though `numbers` counts them as integers


def integer(name: str, value: Any, least: int = 0, most: int = 2**63 - 1) -> int:
    if type(value) is int and least <= value <= most:
        return value
    if isinstance(value, _NOT_NUMBERS) or not isinstance(value, Integral):
        raise BadType(f"{name} must be an integer, not {type(value).__name__}")
    value = int(value)
    if value < least:
        raise BadValue(f"{name} must be at least {least}, not {_shown(value)}")
    if value > most:
        raise BadValue(f"{name} must be at most {most:,}, not {_shown(value)}")
    return int(value)


def number(name: str, value: Any, least: float, most: float = math.inf) -> float:
    if type(value) is not float and (isinstance(value, _NOT_NUMBERS) or not isinstance(value, Real)):
        raise BadType(f"{name} must be a number, not {type(value).__name__}")
    try:
        is_allowed = least <= float(value) <= most and math.isfinite(value)
    except OverflowError:
        is_allowed = False
    if not is_allowed:
        allowed = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise BadValue(f"{name} must be a finite number, {allowed}, not {_shown(value)}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise BadType(f"{name} must be True or False, not {_shown(value, repr)}")
    return value


def label(name: str, value: Any) -> str | None:
    """An id or a name as the string that it compares as."""
    if value is None or type(value) is str:
        return value
    if isinstance(value, _NOT_NUMBERS) or not isinstance(value, str | Integral | UUID | PurePath):
        raise BadType(f"{name} must be a string or an integer, not {type(value).__name__}")
    try:
        return str(value)
    except ValueError:
        raise BadValue(f"{name} has too many digits") from None


def section_path(name: str, value: Any) -> tuple[str, ...]:
    """The names in "a/b/c", or in a list of them."""
    if isinstance(value, list | tuple):
        value = "/".join(label(name, part) or "" for part in value[: DEEPEST_SECTION + 1])
    path = tuple(filter(None, (label(name, value) or "").split("/")))
    if len(path) > DEEPEST_SECTION:
        raise BadValue(f"{name} is more than {DEEPEST_SECTION} levels deep")
    return path


def path(name: str, value: str) -> str:
    if "\0" in value:
        raise BadValue(f"{name} has a NUL character, which no file's name can have")
    return value


def is_frame(value: Any) -> bool:
    """Whether it is a table of pandas, Polars or Arrow, or a Hugging Face dataset."""
    is_table = any(hasattr(type(value), name) for name in ("itertuples", "iter_rows", "column_names"))
    return is_table and not isinstance(value, Mapping)


def plural(name: str, value: Iterable[Item]) -> Iterable[Item]:
    """Refuse one message where many are expected: a string would be taken letter by letter."""
    if isinstance(value, str | bytes | bytearray | Post):
        raise BadType(f"{name} must hold several items, but is one {type(value).__name__}: put it in a list")
    is_named = isinstance(value, Mapping) or is_frame(value)  # iterating would give the names
    if is_named or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        raise BadType(f"{name} must be a list or another iterable, not {type(value).__name__}")
    return value


def _shown(value: Any, spell: Callable[[Any], str] = str) -> str:
    try:
        return spell(value)
    except ValueError:
        return "a number with too many digits"
