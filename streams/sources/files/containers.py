"""What text a file or a stream holds.

Documents, spreadsheets and archives are spelled as JSON Lines or CSV. So a longer export is a text that has
grown, and bookmarks and transcripts need to know nothing of them.
"""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from streams.errors import InputError, SourceError
from streams.formats.base import FIRST_RELEASE, LONGEST_RECORD, TOO_LONG, Format
from streams.formats.binary import ZIP, binary_kind, refusal
from streams.formats.choice import JSON, Reading, suffix_of
from streams.formats.cleanup.markup import html_text
from streams.formats.documents import Elements, document_lines, is_document
from streams.formats.fields.mapping import Mapper
from streams.formats.fields.presets import FILE
from streams.formats.jsonl import JsonLines, json_line
from streams.formats.table import Sheet
from streams.formats.text import Lines
from streams.sources import blocks
from streams.sources.files import archives, spreadsheets
from streams.sources.records import BLOCK, decoded

BINARY = "binary"
_HEAD = 4096  # bytes


class Container(NamedTuple):
    """`texts` gives the text from its start. `kind` is empty if that is just the file's own."""

    texts: Callable[[], Iterator[str]]
    kind: str = ""
    format: Callable[[Mapper], Format] | None = None  # of the text, unless it is to be chosen as a file's is
    preset: str = ""

    def format_for(self, name: str, reading: Reading, mapper: Mapper) -> Format:
        if not self.format:
            return reading.format_for(name, mapper)
        format = self.format(mapper)
        format.name, format.unit = self.kind, "record" if isinstance(format, JsonLines) else format.unit
        return format


def container_of_file(path: Path, reading: Reading) -> Container:
    if path.is_dir():
        return _of_archive(lambda: path, reading, str(path)) or Container(lambda: iter(()))
    head, data = b"", blocks.whole(path)
    own = Container(lambda: decoded(blocks.whole(path), reading.encoding, str(path)))
    try:
        while len(head) < _HEAD and (block := next(data, b"")):
            head += block
    except SourceError:  # it is for the reading to report that
        return own
    if head.startswith(b"PAR1\x15"):
        lines = partial(spreadsheets.parquet_lines, path, reading.mapper(None))
        return Container(lambda: _gathered(lines()), "parquet", JsonLines)
    if head.startswith(ZIP) and (found := _of_zip(path, reading)):
        return found
    if reading.format != FIRST_RELEASE and (kind := binary_kind(head, path.name, reading.encoding)):
        return Container(partial(_refuse, refusal(kind)), BINARY)
    try:
        line, _ = _first_line(decoded(chain([head], data), reading.encoding, str(path)))
        return _of_text(own.texts, str(path), reading, line)
    except SourceError:
        return own


def container_of_stream(texts: Iterator[str], name: str, reading: Reading) -> Container:
    """It waits for the first line only where the choice of a format would."""
    line, texts = _first_line(texts) if reading.may_be_document else ("", texts)
    return _of_text(lambda: texts, name, reading, line)


def _of_text(texts: Callable[[], Iterator[str]], name: str, reading: Reading, line: str) -> Container:
    suffix = suffix_of(name)
    is_page = suffix in ("html", "htm") and reading.wishes.markup in (None, "html")

    def whole() -> Iterator[str]:
        text = ""
        for part in texts():
            if len(text := text + part) > LONGEST_RECORD:
                raise SourceError(TOO_LONG)
        text = html_text(text, {}) if is_page else text.lstrip("\n").rstrip()
        yield json_line({"text": text}) if reading.format == FILE else text + "\n"

    if reading.format == FILE:
        return Container(whole, FILE, JsonLines)
    if is_page and not (reading.format or reading.pattern):
        return Container(whole, "html", lambda _: Lines(str))
    is_unwritten = suffix == JSON and not line  # so it is not followed as JSON Lines before that shows
    if reading.format == JSON or (
        reading.may_be_document and (is_unwritten or is_document(line, suffix, reading.mapper(None)))
    ):
        member = "/".join(Path(name).absolute().parts[-2:])
        return Container(lambda: _gathered(_document(texts(), name, reading, member, {})), JSON, Elements)
    return Container(texts)


def _of_zip(path: Path, reading: Reading) -> Container | None:
    try:
        if zipfile.Path(path, "xl/workbook.xml").exists():
            lines = partial(
                spreadsheets.workbook_lines, path, reading.mapper(None), reading.warner(str(path))
            )
            return Container(lambda: _gathered(lines()), "xlsx", Sheet)
        return _of_archive(partial(zipfile.Path, path), reading, str(path))
    except (zipfile.BadZipFile, RuntimeError) as error:  # the second is for a password
        return Container(partial(_refuse, f"its ZIP archive is damaged or locked ({error})"), BINARY)


def _of_archive(root: Callable[[], Path | zipfile.Path], reading: Reading, name: str) -> Container | None:
    if not (archive := archives.archive_at(root())):
        return None
    preset = archive.preset

    def lines() -> Iterator[str]:
        people = archive.people()
        for member in archive.members():
            with archive.open(member) as file:
                texts = decoded(iter(partial(file.read, BLOCK), b""), reading.encoding, member)
                try:
                    yield from texts if preset.layout else _document(texts, name, own, member, people)
                except SourceError as error:
                    raise SourceError(f"{name}: {member}: {error}") from None

    own = reading.defaulting_to(preset.name)
    return Container(lambda: _gathered(lines()), "archive", None if preset.layout else JsonLines, preset.name)


def _document(
    texts: Iterable[str], name: str, reading: Reading, member: str, people: dict[str, str]
) -> Iterator[str]:
    amend = partial(archives.amended, member=member, people=people)
    return document_lines(texts, reading.mapper(None), reading.warner(name), amend)


def _gathered(lines: Iterator[str]) -> Iterator[str]:
    """In blocks, as a file's own text comes. What came before a failure is given out first."""
    block, length, failure = [], 0, None
    try:
        for line in lines:
            block.append(line)
            if (length := length + len(line)) >= BLOCK:
                yield "".join(block)
                block, length = [], 0
    except (InputError, ModuleNotFoundError, FileNotFoundError, PermissionError, MemoryError) as error:
        failure = error
    except Exception as error:  # each library has errors of its own
        failure = SourceError(f"it is damaged or cut short ({error})")
    yield from filter(None, ["".join(block)])
    if failure:
        raise failure


def _first_line(texts: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The first that is not blank, and the texts once more."""
    read, line = [], ""
    for text in texts:
        read.append(text)
        line = (line + text).lstrip()
        if "\n" in line or len(line) > LONGEST_RECORD or (line and line[0] not in "[{w"):
            break
    return line.partition("\n")[0], chain(read, texts)


def _refuse(reason: str) -> Iterator[str]:
    raise SourceError(reason)
    yield
