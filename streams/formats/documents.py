"""JSON documents: finding the array of records in one, while holding little more than one record.

The standard decoder reads each value, so that a record means just what it would in JSON Lines.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, reduce
from typing import Any

from streams.errors import BadValue, SourceError
from streams.events import Event, Post
from streams.formats.base import LONGEST_RECORD, TOO_LONG, Warn
from streams.formats.fields.lookup import Record
from streams.formats.fields.mapping import Mapper, NoText
from streams.formats.fields.presets import presets
from streams.formats.jsonl import JsonLines, json_line, load_json

_ASSIGNMENT = re.compile(r"\s*window\.YTD\.[\w.]+\s*=")  # how a Twitter archive makes a script of its JSON
_ARRAY_OF_OBJECTS = re.compile(r'\s*\[\s*\{\s*(?:"|\Z)')
_OUTER = re.compile(r"\bouter(?:\.\w+)+")
_SPACE = re.compile(r"\s*")
_PROBE = 2**21  # characters; an element that is longer is entered, and not decoded to see if it is a record
_DEEPEST = 8  # levels at which records are looked for
_MOST_KEPT = 256  # members of an object that holds the records
_raw_decode = json.JSONDecoder().raw_decode


def is_document(line: str, suffix: str, mapper: Mapper) -> bool:
    """Whether a text with this first line is one JSON document, and not JSON Lines or anything else."""
    line, is_json = line.strip(), suffix in ("json", "jsonl", "ndjson")
    if _ASSIGNMENT.match(line) or (is_json and line.startswith("[")):
        return True
    if suffix in ("txt", "log", "md", "jsonl", "ndjson") or not line.startswith(("[", "{")):
        return False
    if line in ("[", "{") or _ARRAY_OF_OBJECTS.match(line):
        return True
    try:
        value = load_json(line)
        lists = isinstance(value, dict) and any(isinstance(it, list | dict) for it in value.values())
        if not lists or (mapper.is_record(value) and (suffix != "json" or len(mapper.used(value)) != 1)):
            return False
        return any(_Document([line], mapper, lambda *_: None).held_records())
    except BadValue:
        return line[0] == "{" and (len(line) > _PROBE or (is_json and line.endswith(("{", "[", ","))))


def document_lines(
    texts: Iterable[str],
    mapper: Mapper,
    warn: Warn,
    amend: Callable[[Record], Record],
) -> Iterator[str]:
    """The records as JSON Lines."""
    for record in _Document(texts, mapper, warn).records():
        yield json_line(amend(record) if isinstance(record, dict) else record)


class Elements(JsonLines):
    """Reads what `document_lines` gives. Some record has had a text, so one without it is an empty row."""

    def parse(self, record: str) -> Event | None:
        try:
            return super().parse(record)
        except NoText:
            return Post("")


@cache
def _outer_paths() -> list[str]:
    return sorted(set(_OUTER.findall(str([(it.fields, it.marks) for it in presets().values()]))))


class _Document:
    """Owns the place reached in a text. Records are the elements of the arrays of one name."""

    def __init__(self, texts: Iterable[str], mapper: Mapper, warn: Warn) -> None:
        self._texts, self._mapper, self._warn = iter(texts), mapper, warn
        self._paths = _outer_paths() + _OUTER.findall(" ".join(mapper.wishes.fields.values()))
        self._text, self._at, self._line = "", 0, 1
        self._array: str | None = None  # the name of the first one that held records
        self._other: Record | None = None  # the first object that was no record, to say what there is
        self._sizes: set[int] = set()  # of the arrays at the top: 0 for empty ones, and 1 for others

    def records(self) -> Iterator[Any]:
        self._next()
        self._fill(_PROBE // 32)
        if assignment := _ASSIGNMENT.match(self._text, self._at):
            self._at = assignment.end()
        while self._next():
            yield from self._within("", {}, 0)
            self._take(";")
        if self._array is None and self._sizes != {0} and (self._sizes or self._other):  # or it is just empty
            names = ", ".join(self._other or ["none"])[:200]
            raise SourceError(
                f"no record has a text; the fields are {names}: name one with --field text=NAME"
            )

    def held_records(self) -> Iterator[bool]:
        return (self._array != "" for _ in self._within("", {}, 0))

    def _within(self, name: str, holder: Record, depth: int, is_element: bool = True) -> Any:
        """Yield the records in the next value. Return the value, without its arrays."""
        if depth < _DEEPEST and self._take("["):
            yield from self._elements(name, holder, depth)
            return None
        if depth >= _DEEPEST or not self._take("{"):
            return self._value()
        members: Record = {}
        is_holder = False
        for _ in self._items("}"):
            if self._next() != '"':
                raise self._malformed("a name in double quotes")
            key = self._value()
            if not self._take(":"):
                raise self._malformed("':'")
            inner = self._within(key, members, depth + 1, is_element=False)
            try:
                while True:
                    yield next(inner)
                    is_holder = True
            except StopIteration as end:
                members |= {key: end.value} if len(members) < _MOST_KEPT else {}
        if is_element and not is_holder:
            if self._array in (None, name) and self._mapper.is_record(members):
                self._array = name
                yield members
            else:
                self._other = self._other or members
        return members

    def _elements(self, name: str, holder: Record, depth: int) -> Iterator[Any]:
        outer = {path: reduce(_member, path.split(".")[1:], holder) for path in self._paths}
        outer = {path: value for path, value in outer.items() if isinstance(value, str | int)}
        has_records = False
        self._sizes |= {int(self._next() != "]")} if depth <= 1 else set()
        for _ in self._items("]"):
            if not has_records:
                value, _ = self._decoded(_PROBE) if self._next() in '{"' else (None, 0)
                is_text = isinstance(value, str) and not depth
                has_records = is_text or (isinstance(value, dict) and self._mapper.is_record(outer | value))
                if has_records and self._array is None:
                    self._array = name
                elif has_records and self._array != name:
                    self._warn("arrays", f"the records under {self._array!r} are read, but not {name!r}")
            if not has_records:
                yield from self._within(name, holder, depth + 1)
            elif (value := self._value()) is not None and self._array == name:
                yield outer | value if isinstance(value, dict) else value

    def _items(self, end: str) -> Iterator[None]:
        """Once before each item of an array or an object."""
        while not self._take(end):
            yield
            if not self._take(",") and self._next() != end:
                raise self._malformed(f"',' or '{end}'")

    def _value(self) -> Any:
        self._next()
        value, error = self._decoded(LONGEST_RECORD)
        if isinstance(error, int):
            self._at = error
            return value
        is_cut = error.pos >= len(self._text) - 6 or error.msg.startswith("Unterminated")
        if is_cut and len(self._text) - self._at > LONGEST_RECORD:
            raise self._failure(TOO_LONG)
        self._at = error.pos
        raise self._failure("the JSON breaks off" if is_cut else f"it is not JSON: {error.msg}")

    def _decoded(self, longest: int) -> tuple[Any, int | json.JSONDecodeError]:
        """The next value and where it ends, or else None and what is wrong."""
        while True:
            try:
                result: tuple[Any, int | json.JSONDecodeError] = _raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                result = None, error
            except (RecursionError, ValueError):
                raise self._failure("the JSON is nested too deeply, or has too long a number") from None
            end, length = result[1], len(self._text) - self._at
            is_whole = isinstance(end, int) and end + 2 < len(self._text)  # a number may go on, as in 1e+5
            if is_whole or length > longest or not self._fill(min(2 * length, longest) + 1):
                return result

    def _next(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while (at := _SPACE.match(self._text, self._at).end()) == len(self._text):  # type: ignore[union-attr]
            self._at = at
            if not self._fill(1):
                return ""
        self._at = at
        return self._text[at]

    def _take(self, character: str) -> bool:
        is_next = self._next() == character
        self._at += is_next
        return is_next

    def _fill(self, length: int) -> bool:
        """Read until so many characters lie ahead. Return whether any came."""
        more, missing = [], length - (len(self._text) - self._at)
        while missing > 0 and (text := next(self._texts, None)) is not None:
            more.append(text)
            missing -= len(text)
        if more:
            self._line += self._text.count("\n", 0, self._at)
            self._text, self._at = "".join([self._text[self._at :], *more]), 0
        return bool(more)

    def _malformed(self, expected: str) -> SourceError:
        return self._failure(
            f"it is not JSON: Expecting {expected}" if self._next() else "the JSON breaks off"
        )

    def _failure(self, reason: str) -> SourceError:
        line = self._line + self._text.count("\n", 0, self._at)
        return SourceError(f"line {line}: {reason}")


def _member(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None
