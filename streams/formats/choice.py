"""Which format reads a source: the one that was named, or else the one its name or first line shows."""

import codecs
from collections.abc import Iterable, Mapping
from pathlib import Path

from streams.errors import BadType, BadValue
from streams.events import Event
from streams.formats.base import Format
from streams.formats.jsonl import JsonLines, load_json
from streams.formats.mail import ENVELOPE, Mailbox
from streams.formats.mapping import FIELDS, Mapper
from streams.formats.presets import USUAL, presets
from streams.formats.table import Table, header_of
from streams.formats.text import Lines, Paragraphs, Tokens

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
GIT = "git"
_PLAIN: dict[str, type[Format]] = {
    "text": Lines,
    "paragraphs": Paragraphs,
    "tokens": Tokens,
    "mbox": Mailbox,
}
_MAPPED: dict[str, type[JsonLines | Table]] = {"jsonl": JsonLines, "csv": Table, "tsv": Table}
_SUFFIXES = {"txt": "text", "log": "text", "md": "text", "json": "jsonl", "ndjson": "jsonl"} | {
    name: name for name in ("jsonl", "csv", "tsv", "mbox")
}


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def format_names() -> list[str]:
    return [*_PLAIN, *_MAPPED, GIT, *(name for name in presets() if name != USUAL)]


class Reading:
    """Owns the caller's choices on how to read, checked. It makes a new format and mapper for each source."""

    def __init__(self, format: str | None, fields: Mapping[str, str] | None, encoding: str) -> None:
        if format is not None and format not in format_names():
            raise BadValue(f"format must be one of {', '.join(format_names())}, not {format!r}")
        if not isinstance(fields := fields or {}, Mapping):
            raise BadType('fields must be a dictionary, such as {"text": "record.body"}')
        for field, path in fields.items():
            if field not in FIELDS or not isinstance(path, str):
                raise BadValue(f"fields maps {', '.join(FIELDS)} to names, not {field!r} to {path!r}")
        if fields and (format in _PLAIN or format == GIT):
            raise BadValue(f"the {format} format has no named fields to map")
        try:
            "".encode(encoding)
        except (LookupError, ValueError):
            raise BadValue(f"encoding must be the name of a text encoding, not {encoding!r}") from None
        self.format, self.fields = format, dict(fields)
        self.encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding

    def mapper(self) -> Mapper:
        return Mapper(presets().get(self.format or ""), self.fields)

    def format_for(self, name: str, mapper: Mapper | None = None) -> Format:
        mapper = mapper or self.mapper()
        suffix = uncompressed(Path(name)).suffix.lower()
        chosen = self.format if self.format in (*_PLAIN, *_MAPPED) else _SUFFIXES.get(suffix[1:])
        has_fields = bool(self.fields) or self.format in presets()
        if chosen in _MAPPED:
            return _MAPPED[chosen](mapper)
        return _PLAIN[chosen]() if chosen and not has_fields else _ByFirstLine(mapper, has_fields)


class _ByFirstLine(Format):
    """Owns the format that a text's first line chose, and passes every call on to it."""

    def __init__(self, mapper: Mapper, has_fields: bool) -> None:
        self._mapper, self._has_fields = mapper, has_fields
        self._chosen: Format | None = None

    @property
    def needs_header(self) -> bool:  # type: ignore[override]
        return self._chosen is None or self._chosen.needs_header

    def records(self, text: str, final: bool) -> Iterable[str]:
        if self._chosen is None:
            line, ended, _ = text.lstrip().partition("\n")
            if not line or not (ended or final):
                return []
            self._chosen = self._choose(line)
        return self._chosen.records(text, final)

    def event(self, record: str) -> Event | None:
        return (self._chosen or self._choose(record)).event(record)

    parse = event

    def _choose(self, line: str) -> Format:
        if line.startswith('{"') or (line.startswith("{") and _is_json(line)):
            return JsonLines(self._mapper)
        if ENVELOPE.match(line):
            return Mailbox()
        return Table(self._mapper) if self._has_fields or self._is_header(line) else Lines()

    def _is_header(self, line: str) -> bool:
        try:
            header = header_of(line[:1000], self._mapper)
        except BadValue:
            return False
        return header is not None and len(self._mapper.used(header[1])) > 1


def _is_json(line: str) -> bool:
    try:
        load_json(line)
    except BadValue:
        return False
    return True
