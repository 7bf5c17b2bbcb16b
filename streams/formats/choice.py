"""Which format reads a source: the one that was named, or else the one its name or first line shows."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

from streams.errors import BadType, BadValue, InputError
from streams.events import Event
from streams.formats.base import FIRST_RELEASE, Format, Warn
from streams.formats.cleanup.cleaning import MARKUP, cleaner
from streams.formats.fields import values
from streams.formats.fields.lookup import Record
from streams.formats.fields.mapping import FIELDS, Mapper, Wishes
from streams.formats.fields.presets import FILE, USUAL, presets
from streams.formats.fields.times import ORDERS, Times
from streams.formats.jsonl import JsonLines, load_json
from streams.formats.mail import ENVELOPE, Mailbox
from streams.formats.patterns import Layout, OwnPattern, layout_of
from streams.formats.table import Table, header_of
from streams.formats.text import Lines, Paragraphs, Sentences, Tokens
from streams.runtime.log import log

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
GIT, JSON = "git", "json"
_PLAIN: dict[str, Callable[[Callable[[str], str]], Format]] = {
    "text": Lines,
    "lines": Lines,
    "paragraphs": Paragraphs,
    "sentences": Sentences,
    "tokens": Tokens,
    "mbox": lambda _: Mailbox(),
}
_MAPPED: dict[str, Callable[[Mapper], Format]] = {
    "jsonl": JsonLines,
    JSON: JsonLines,
    "csv": Table,
    "tsv": Table,
}
_SUFFIXES = {"json": "jsonl", "ndjson": "jsonl"} | {name: name for name in ("jsonl", "csv", "tsv", "mbox")}
_TEXT_SUFFIXES = "txt", "log", "md"


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def suffix_of(name: str) -> str:
    return uncompressed(Path(name)).suffix.lower()[1:]


def format_names() -> list[str]:
    return [name for name in (*_PLAIN, *_MAPPED, GIT, *presets()) if name not in (USUAL, "lines")]


class Reading:
    """Owns the caller's choices on how to read, checked. It makes a new format and mapper for each source."""

    def __init__(
        self,
        format: str | None = None,
        fields: Mapping[str, Any] | None = None,
        encoding: str = "utf-8",
        pattern: str | None = None,
        dates: str | None = None,
        markup: str | None = None,
        skip: Mapping[str, Any] | None = None,
    ) -> None:
        choices = ("format", format, format_names()), ("dates", dates, ORDERS), ("markup", markup, [*MARKUP])
        for name, value, allowed in choices:
            if value is not None and value not in allowed and (name, value) != ("format", "lines"):
                raise BadValue(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
        if not isinstance(fields := fields or {}, Mapping):
            raise BadType('fields must be a dictionary, such as {"text": "record.body"}')
        fields = {field: str(path) if isinstance(path, int) else path for field, path in fields.items()}
        for field, path in fields.items():
            if field not in FIELDS or not isinstance(path, str):
                raise BadValue(f"fields maps {', '.join(FIELDS)} to names, not {field!r} to {path!r}")
        if (fields or skip) and (format in _PLAIN or format == GIT):
            raise BadValue(f"the {format} format has no named fields to map or to skip by")
        if pattern is not None and format not in (None, FILE):
            raise BadValue(f"a pattern takes the place of a format, so it does not go with {format}")
        try:
            "".encode(encoding)
        except (LookupError, ValueError):
            raise BadValue(f"encoding must be the name of a text encoding, not {encoding!r}") from None
        self.format, self.wishes = format, Wishes(fields, _checked_skip(skip or {}), markup)
        self.encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        self.pattern = None if pattern is None else _checked_pattern(pattern, fields)
        self._dates, self._warned = dates, set[str]()

    @property
    def has_pattern(self) -> bool:
        return bool(self.pattern or (self.format in presets() and presets()[self.format].layout))

    @property
    def may_be_document(self) -> bool:
        return not self.has_pattern and self.format in (None, *presets())

    def defaulting_to(self, format: str) -> "Reading":
        """For a source that is known to have this format, unless the caller has said otherwise."""
        has_fields = self.wishes.fields or self.wishes.skip
        if not format or self.format or self.pattern or (has_fields and format in _PLAIN):
            return self
        reading = copy(self)
        reading.format = format
        if format == FIRST_RELEASE:
            reading.wishes = self.wishes._replace(markup=self.wishes.markup or "none")
        return reading

    def warner(self, source: str) -> Warn:
        """A function that gives one warning on each topic, however many sources have cause for it."""

        def warn(topic: str, message: str) -> None:
            if topic not in self._warned:
                self._warned.add(topic)
                log.warning("%s%s", f"{source}: " if source else "", message)

        return warn

    def mapper(
        self,
        source: str | None = "",
        ahead: Callable[[Mapper], Iterator[object]] | None = None,
        constants: Record | None = None,
    ) -> Mapper:
        """`ahead` passes the whole source through another mapper. With None for a `source`, it is silent."""

        def surveyed() -> Iterator[Times]:
            other = self.mapper(None, constants=constants)
            with suppress(InputError):
                yield from (other.times for _ in (ahead(other) if ahead else ()))

        times = Times(self._dates, None if source is None else self.warner(source), surveyed)
        return Mapper(presets().get(self.format or ""), self.wishes, times, constants)

    def format_for(self, name: str, mapper: Mapper | None = None) -> Format:
        mapper, suffix = mapper or self.mapper(name), suffix_of(name)
        if self.pattern:
            return OwnPattern(self.pattern, mapper, self.warner(name))
        if (preset := presets().get(self.format or "")) and preset.layout:
            return Layout(preset, mapper, self.warner(name))
        chosen = self.format if self.format in (*_PLAIN, *_MAPPED) else _SUFFIXES.get(suffix)
        if chosen in _MAPPED:
            return _MAPPED[chosen](mapper)
        if chosen and not (self.wishes.fields or preset):
            return _PLAIN[chosen](cleaner(self.wishes.markup))
        return _ByFirstLine(lambda line: self._by_first_line(line, name, mapper))

    def _by_first_line(self, line: str, name: str, mapper: Mapper) -> Format:
        suffix = suffix_of(name)
        is_new = self.format != FIRST_RELEASE  # which knew no layouts, and no tables in text files
        if not self.format and (preset := layout_of(line, uncompressed(Path(name)).name)):
            return Layout(preset, Mapper(preset, self.wishes, mapper.times), self.warner(name))
        has_fields = bool(self.wishes.fields) or self.format in presets()
        if suffix in _TEXT_SUFFIXES and not has_fields:
            is_table = is_new and suffix == "txt" and "\t" in line and _is_header(line, mapper)
        elif line.startswith('{"') or (line.startswith("{") and _is_json(line)):
            return JsonLines(mapper)
        elif ENVELOPE.match(line):
            return Mailbox()
        else:
            is_table = has_fields or _is_header(line, mapper)
        return Table(mapper) if is_table else Lines(cleaner(self.wishes.markup))


class _ByFirstLine(Format):
    """Owns the format that a text's first line chose, and passes every call on to it."""

    def __init__(self, choose: Callable[[str], Format]) -> None:
        self._choose = choose
        self._chosen: Format | None = None

    @property
    def needs_header(self) -> bool:  # type: ignore[override]
        return self._chosen is None or self._chosen.needs_header

    def description(self) -> str:
        return self._chosen.description() if self._chosen else ""

    def records(self, text: str, final: bool) -> Iterable[str]:
        if self._chosen is None:
            line, ended, _ = text.lstrip().partition("\n")
            if not line or not (ended or final):
                return []
            self._chosen = self._choose(line)
        return self._chosen.records(text, final)

    def pass_over(self, text: str) -> None:
        if self._chosen:
            self._chosen.pass_over(text)

    def abridged(self, text: str) -> str:
        return self._chosen.abridged(text) if self._chosen else text

    def event(self, record: str) -> Event | None:
        return (self._chosen or self._choose(record)).event(record)

    parse = event


def _is_header(line: str, mapper: Mapper) -> bool:
    try:
        header = header_of(line[:1000], mapper)
    except BadValue:
        return False
    return header is not None and len(mapper.used(header[1])) > 1


def _is_json(line: str) -> bool:
    try:
        load_json(line)
    except BadValue:
        return False
    return True


def _checked_skip(skip: Any) -> dict[str, list[str]]:
    if not isinstance(skip, Mapping) or not all(isinstance(name, str) for name in skip):
        raise BadType('skip must be a dictionary, such as {"section": ["staff", 4]}')
    lists = {name: it if isinstance(it, list | tuple | set) else [it] for name, it in skip.items()}
    return {name: [values.spelling(it).strip().casefold() for it in its] for name, its in lists.items()}


def _checked_pattern(pattern: Any, fields: Mapping[str, str]) -> Any:
    import regex

    if not isinstance(pattern, str):
        raise BadType(f"pattern must be a string, not {type(pattern).__name__}")
    try:
        compiled = regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise BadValue(f"pattern is not a regular expression: {error}") from None
    if not fields and not set(compiled.groupindex) & set(FIELDS):
        raise BadValue(f"pattern needs a group named {', '.join(FIELDS)}, as in (?P<author>\\w+): ")
    return compiled
