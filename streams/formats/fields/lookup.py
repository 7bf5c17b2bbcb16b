"""Finding a value in records that have a given set of names. The names are matched once, not per record."""

import re
from collections.abc import Callable, Iterable, Mapping
from operator import itemgetter
from typing import Any, TypeAlias

from streams.formats.fields.presets import plain_name
from streams.formats.fields.values import is_missing, spelling

Record: TypeAlias = dict[str, Any]
Getter: TypeAlias = Callable[[Record], Any]
_INDEX = re.compile(r"\d{1,18}")
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class Lookup:
    """Owns the names of one shape of record, and in `used` those of them that were asked for."""

    def __init__(self, names: Iterable[str], readers: Mapping[str, Callable[[str], str]]) -> None:
        self._names = {str(number): name for number, name in enumerate(names, 1)}  # a column by its number
        self._names |= {plain_name(name): name for name in names} | {name: name for name in names}
        self._readers = readers  # of the markup under a name
        self.used: set[str] = set()

    def spelled(self, place: str) -> str:
        """As the records spell it, if it is one of their names."""
        return spelling(self._name(place) or place)

    def first_of(self, places: Iterable[str]) -> Getter | None:
        """The value at the first place that has one, or None if no such record has any of them."""
        getters = [getter for place in places if (getter := self._place(place))]
        if len(getters) <= 1:
            return getters[0] if getters else None

        def first(record: Record) -> Any:
            found = None
            for getter in getters:
                if not is_missing(value := getter(record)):
                    return value
                if value is not None:
                    found = value
            return found

        return first

    def _place(self, place: str) -> Getter | None:
        if paths := _PLACEHOLDER.findall(place):
            parts = [part for path in paths if (part := self._path(path))]
            return _filled(_PLACEHOLDER.split(place)[::2], parts) if len(parts) == len(paths) else None
        getter = self._path(place)
        if getter and (read := self._readers.get(place.rpartition(".")[2])):
            return lambda record: read(value) if isinstance(value := getter(record), str) else value
        return getter

    def _path(self, path: str) -> Getter | None:
        if (name := self._name(path)) is not None:  # a flattened table has dots in its column names
            return itemgetter(name)
        head, *steps = path.split(".")
        if (outer := self._name(head)) is None:
            return None
        return lambda record: _descend(record[outer], steps)

    def _name(self, wanted: str) -> str | None:
        name = self._names.get(wanted, self._names.get(plain_name(wanted)))
        if name is not None:
            self.used.add(name)
        return name


def _descend(value: Any, steps: list[str]) -> Any:
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and _INDEX.fullmatch(step) and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _filled(literals: list[str], parts: list[Getter]) -> Getter:
    def fill(record: Record) -> str | None:
        values = [part(record) for part in parts]
        if any(map(is_missing, values)):
            return None
        return "".join(text + spelling(value) for text, value in zip(literals, [*values, ""], strict=True))

    return fill
