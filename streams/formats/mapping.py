"""From a record with named fields to an event, by a preset and the caller's own field names."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from streams.errors import BadValue
from streams.events import Delete, DeleteAuthor, Event, Post
from streams.formats import values
from streams.formats.lookup import Getter, Lookup, Record
from streams.formats.presets import Preset, marked_wrappers, preset_for

FIELDS = ("text", "id", "author", "section", "thread", "time")
_SHAPES_REMEMBERED = 256


def _nothing(record: Record) -> None:
    return None


class Mapper:
    """Owns one source's latest cursor, and a plan for each shape of record that it has lately met.

    Without a `preset`, each record's names choose one. An empty path in `fields` turns a field off.
    """

    def __init__(self, preset: Preset | None, fields: Mapping[str, str]) -> None:
        self.cursor: Any = None  # of the latest record that had one
        self._preset, self._fields = preset, fields
        self._plan = lru_cache(_SHAPES_REMEMBERED)(self._new_plan)

    def finds_text(self, names: Sequence[str]) -> bool:
        return self._plan(tuple(names), None).text is not _nothing

    def used(self, names: Sequence[str]) -> set[str]:
        return self._plan(tuple(names), None).used

    def event(self, record: Record) -> Event | None:
        names = marks = tuple(record)
        for wrapper in marked_wrappers():
            if isinstance(inner := record.get(wrapper), dict):
                marks += tuple(f"{wrapper}.{name}" for name in inner if isinstance(name, str))
        plan = self._plan(names, None if marks is names else marks)
        if plan.preset.unwrap:
            record = _unwrapped(record, plan.preset.unwrap)
            plan = self._plan(tuple(record), marks)
            self.cursor = plan.cursor(record) or self.cursor
        return plan.event(record)

    def _new_plan(self, names: tuple[str, ...], marks: tuple[str, ...] | None) -> "_Plan":
        return _Plan(self._preset or preset_for(marks or names), self._fields, names)


def _unwrapped(record: Record, wrappers: list[str]) -> Record:
    for wrapper in wrappers:
        inner = record.get(wrapper)
        if isinstance(inner, str) and inner.startswith("{"):
            with suppress(ValueError, RecursionError):  # then it lacks a text, and is reported for that
                inner = json.loads(inner)
        if isinstance(inner, dict):
            record = record | inner
    return record


class _Plan:
    """Owns the getters and the rules that apply to records with these names. It never changes."""

    def __init__(self, preset: Preset, fields: Mapping[str, str], names: tuple[str, ...]) -> None:
        self.preset, self.names = preset, names
        lookup = Lookup(names, preset.readers())

        def find(places: list[str]) -> Getter:
            return lookup.first_of(places) or _nothing

        places = preset.fields | {field: [path] if path else [] for field, path in fields.items()}
        found = {field: find(places.get(field, [])) for field in FIELDS}
        self.text, self._id, self._author, self._section, self._thread, self._time = found.values()
        self._wanted_text = fields.get("text")
        self.cursor = find(preset.cursor)
        rules = [
            ([(find([path]), allowed) for path, allowed in rule["when"].items()], rule["do"])
            for rule in preset.rules
        ]
        self._rules = [
            (tests, action)
            for tests, action in rules
            if all(get is not _nothing or "" in allowed for get, allowed in tests)
        ]
        self.used = lookup.used

    def event(self, record: Record) -> Event | None:
        action = self._action(record) if self._rules else "post"
        if action == "skip":
            return None
        id, author = values.label("id", self._id(record)), values.label("author", self._author(record))
        if action == "delete-author":
            return DeleteAuthor(author) if author else None
        if action == "withdraw":
            return Delete(id) if id else None
        if action == "delete":
            if id is None:
                raise BadValue("it is a delete, but has no id")
            return Delete(id)
        if (text := self.text(record)) is None:
            if self.text is not _nothing and not self._wanted_text and not self.preset.unwrap:
                text = ""  # null is how exports write an empty cell
            else:
                raise BadValue(self._no_text())
        return Post(
            values.text(text),
            id,
            None if author in self.preset.nobody else author,
            values.section(self._section(record)),
            values.label("thread", self._thread(record)),
            values.time(self._time(record)),
        )

    def _action(self, record: Record) -> str:
        for tests, action in self._rules:
            if all(_is_one_of(get(record), allowed) for get, allowed in tests):
                return str(action)
        return "post"

    def _no_text(self) -> str:
        names = ", ".join(map(values.spelling, self.names))[:200]
        where = f" at {self._wanted_text}" if self._wanted_text else ""
        return f"it has no text{where}; its fields are {names}: name one with --field text=NAME"


def _is_one_of(value: Any, allowed: list[str]) -> bool:
    if values.is_missing(value):
        return "" in allowed
    return "*" in allowed or values.spelling(value).strip().casefold() in allowed
