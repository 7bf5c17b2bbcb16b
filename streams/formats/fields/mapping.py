"""From a record with named fields to an event, by a preset and the caller's own field names."""

import json
import re
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from streams.errors import BadValue
from streams.events import Delete, DeleteAuthor, Event, Post
from streams.formats.base import Format
from streams.formats.cleanup.cleaning import cleaner
from streams.formats.fields import values
from streams.formats.fields.lookup import Getter, Lookup, Record
from streams.formats.fields.presets import FILE, USUAL, Preset, compiled, marked_wrappers, preset_for
from streams.formats.fields.times import Times

FIELDS = ("text", "id", "author", "section", "thread", "time")
_SHAPES_REMEMBERED = 256
_REPLIES_REMEMBERED = 100_000


class Wishes(NamedTuple):
    """What the caller has said about records. An empty path in `fields` turns a field off."""

    fields: Mapping[str, str]
    skip: Mapping[str, Sequence[str]]
    markup: str | None


class NoText(BadValue):
    """A record has none of the names that hold a text."""


def _nothing(record: Record) -> None:
    return None


class Mapper:
    """Owns what one source's records have shown, and a plan for each shape of record that it has lately met.

    Without a `preset`, each record's names choose one. Every record gets the `constants` besides.
    """

    def __init__(
        self, preset: Preset | None, wishes: Wishes, times: Times, constants: Record | None = None
    ) -> None:
        self.cursor: Any = None  # of the latest record that had one
        self.taken = ""  # the preset and the fields of the first post, in words
        self.wishes, self.times = wishes, times
        self._preset, self._constants = preset, constants
        self._threads = OrderedDict[object, str | None]()  # of the latest replies, by id
        self._plan = lru_cache(_SHAPES_REMEMBERED)(self._new_plan)

    @property
    def by_number(self) -> bool:
        """Whether the text is asked for by the number of its column."""
        return self.wishes.fields.get("text", "").isdecimal()

    def finds_text(self, names: Sequence[str]) -> bool:
        return self._plan(tuple(names), None).text is not _nothing

    def used(self, names: Sequence[str]) -> set[str]:
        return self._plan(tuple(names), None).used

    def is_record(self, value: Any) -> bool:
        """Whether a part of a document is a message or a service's event, and no mere holder of some."""
        if not isinstance(value, dict):
            return False
        plan, record = self._planned(value)
        if plan.preset.name != USUAL and not self._preset:
            return True
        return plan.text is not _nothing and not isinstance(plan.text(record), dict)

    def event(self, record: Record) -> Event | None:
        plan, record = self._planned(record | self._constants if self._constants else record)
        if plan.preset.cursor:
            self.cursor = plan.cursor(record) or self.cursor
        event = plan.event(record, self.times)
        if isinstance(event, Post):
            self.taken = self.taken or plan.description(record)
            if plan.preset.chains and event.thread != event.id and "thread" not in self.wishes.fields:
                event = replace(event, thread=self._threads.get(event.thread, event.thread))
                self._threads[event.id] = event.thread
                if len(self._threads) > _REPLIES_REMEMBERED:
                    self._threads.popitem(last=False)
        return event

    def _planned(self, record: Record) -> tuple["_Plan", Record]:
        names = marks = tuple(record)
        for wrapper in marked_wrappers():
            if isinstance(inner := record.get(wrapper), dict):
                marks += tuple(f"{wrapper}.{name}" for name in inner if isinstance(name, str))
        plan = self._plan(names, None if marks is names else marks)
        if plan.preset.spelled and not self._preset:
            for name, pattern in plan.preset.spelled.items():
                if not compiled(pattern).fullmatch(values.spelling(record.get(name))):
                    return self._plan(names, ()), record
        if plan.preset.unwrap:
            record = _unwrapped(record, plan.preset.unwrap)
            plan = self._plan(tuple(record), marks)
        return plan, record

    def _new_plan(self, names: tuple[str, ...], marks: tuple[str, ...] | None) -> "_Plan":
        return _Plan(self._preset or preset_for(names if marks is None else marks), self.wishes, names)


class MappedFormat(Format):
    """One whose records have named fields. It may share its mapper with its caller."""

    def __init__(self, mapper: Mapper) -> None:
        self.mapper = mapper

    def description(self) -> str:
        return self.name + self.mapper.taken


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

    def __init__(self, preset: Preset, wishes: Wishes, names: tuple[str, ...]) -> None:
        self.preset, self.names = preset, names
        self._lookup = lookup = Lookup(names, preset.readers())

        def find(places: list[str]) -> Getter:
            return lookup.first_of(places) or _nothing

        chosen = {field: [path] if path else [] for field, path in wishes.fields.items()}
        self._places = places = preset.fields | chosen
        found = {field: find(places.get(field, [])) for field in FIELDS}
        self.text, self._id, self._author, self._section, self._thread, self._time = found.values()
        self._wanted_text = wishes.fields.get("text")
        self._clean = cleaner(wishes.markup, preset.markup)
        self._not_said = re.compile(rf"(?:{'|'.join(preset.not_said)})[.。]?\s*")
        self.cursor = find(preset.cursor)
        rules = [
            ([(found.get(name) or find([name]), unwanted)], "skip") for name, unwanted in wishes.skip.items()
        ] + [
            ([(find([path]), allowed) for path, allowed in rule["when"].items()], rule["do"])
            for rule in preset.rules
        ]
        self._rules = [
            (tests, action)
            for tests, action in rules
            if all(get is not _nothing or "" in allowed for get, allowed in tests)
        ]
        self.used = lookup.used

    def event(self, record: Record, times: Times) -> Event | None:
        action = self._action(record) if self._rules else "post"
        if action == "skip":
            return None
        if isinstance(cells := self.text(record), dict) and "0" in cells:  # what pandas writes by default
            raise BadValue('it holds a table by columns: write it with to_json(orient="records")')
        id, author = values.label("id", self._id(record)), values.label("author", self._author(record))
        if action in ("delete-author", "reset-author"):
            return DeleteAuthor(author, final=action == "delete-author") if author else None
        if action == "withdraw":
            return Delete(id, final=False) if id else None
        if action == "delete":
            if id is None:
                raise BadValue("it is a delete, but has no id")
            return Delete(id)
        if (text := self._own_words(record)) is None:
            return None
        return Post(
            text,
            id,
            None if author in self.preset.nobody else author,
            values.section(self._section(record)),
            values.label("thread", self._thread(record)),
            times.read(self._time(record)),
        )

    def description(self, record: Record) -> str:
        if self.preset.layout:
            return ""
        taken = []
        for field in FIELDS:
            places = self._places.get(field, [])
            getters = {place: get for place in places if (get := self._lookup.first_of([place]))}
            filled = [place for place, get in getters.items() if not values.is_missing(get(record))]
            if place := next(iter(filled or [it for it in getters if "." not in it]), None):
                taken.append(f"{field} from {' '.join(self._lookup.spelled(place).split())}")
        return f" ({self.preset.name})" * (self.preset.name not in (USUAL, FILE)) + f": {', '.join(taken)}"

    def _own_words(self, record: Record) -> str | None:
        """None if the service wrote the text."""
        preset = self.preset
        if (value := self.text(record)) is None:  # null is how exports write an empty cell
            is_nested = self._wanted_text and self._lookup.spelled(self._wanted_text) not in record
            if self.text is _nothing or is_nested or preset.unwrap:
                raise NoText(self._no_text())
        text = values.text(value)
        for pattern, replacement in preset.replace:
            text = compiled(pattern).sub(replacement, text)
        if preset.not_said and self._not_said.fullmatch(text):
            return None
        return self._clean(text.strip() if preset.replace else text)

    def _action(self, record: Record) -> str:
        for tests, action in self._rules:
            if all(_is_one_of(get(record), allowed) for get, allowed in tests):
                return str(action)
        return "post"

    def _no_text(self) -> str:
        names = ", ".join(map(values.spelling, self.names))[:200]
        where = f" at {self._wanted_text}" if self._wanted_text else ""
        return f"it has no text{where}; its fields are {names}: name one with --field text=NAME"


def _is_one_of(value: Any, allowed: Sequence[str]) -> bool:
    if values.is_missing(value):
        return "" in allowed
    return "*" in allowed or values.spelling(value).strip().casefold() in allowed
