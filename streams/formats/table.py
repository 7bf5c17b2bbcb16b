"""CSV and TSV, as programs and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator
from functools import cache

from streams.errors import BadValue, SourceError
from streams.events import Event
from streams.formats.base import LONGEST_RECORD
from streams.formats.fields.mapping import MappedFormat, Mapper
from streams.formats.fields.presets import USUAL, plain_name, presets

DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 20
_COLUMN = "column "  # and its number, in a table without a header


@cache
def _row_pattern(delimiter: str, final: bool) -> re.Pattern[str]:
    """One row. A line break belongs to a cell only between quotes that enclose the whole cell."""
    gap, opened = re.escape(delimiter), r' *+"(?:[^"]++|"")*+'
    may_close_later = "" if final else rf"(?!{opened}\Z)"
    cell = rf'(?>{opened}" *+(?=[{gap}\n]|\Z)|{may_close_later}[^{gap}\n]*+)'
    return re.compile(rf"{cell}(?:{gap}{cell})*+" + (r"(?:\n|\Z)" if final else r"\n"))


def _cells(row: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([row], delimiter=delimiter, skipinitialspace=True, strict=True), [])
    except csv.Error as error:
        if delimiter == "\t":  # most programs write TSV without quoting, so a quote is just text
            return row.removesuffix("\n").split("\t")
        raise BadValue(f'its quotes are unbalanced ({error}); write a quote in a cell as ""') from None


def header_of(row: str, mapper: Mapper) -> tuple[str, list[str]] | None:
    """The delimiter and the column names, if this row names a column of text."""
    if mapper.by_number:
        return _numbered(row.strip(" \n"), mapper)
    splits = [(gap, [name.strip(' \t\n"\ufeff\xa0') for name in row.split(gap)]) for gap in DELIMITERS]
    for delimiter, names in sorted(splits, key=lambda split: -len(split[1])):
        if mapper.finds_text(names):
            return delimiter, [name.strip(" \t\ufeff\xa0") for name in _cells(row.strip(" \n"), delimiter)]
    return None


def _numbered(row: str, mapper: Mapper) -> tuple[str, list[str]] | None:
    """The first row with the text's column. A header has a usual name, or pandas' 0, 1, 2."""
    bare = re.sub(r'"[^"]*+"', "", row)  # a comma in prose has a space after it, and a delimiter seldom has
    ranked = sorted(
        "\t;|,", key=lambda gap: (gap != "\t" or gap not in bare, -len(re.findall(rf"[{gap}](?! )", bare)))
    )
    usual = {plain_name(name) for names in presets()[USUAL].fields.values() for name in names}
    for delimiter in ranked:
        cells = [cell.strip() for cell in _cells(row, delimiter)]
        if len(cells) > 1 and not any(cells[1:]):  # a title, as a spreadsheet pads it
            return None
        is_counted = len(cells) > 1 and cells[not cells[0] :] == [
            *map(str, range(len(cells) - (not cells[0])))
        ]
        if not (is_counted or usual.intersection(map(plain_name, cells))):
            cells = [f"{_COLUMN}{number}" for number in range(1, len(cells) + 1)]
        if mapper.finds_text(cells):
            return delimiter, cells
    return None


class Table(MappedFormat):
    """Owns one table's delimiter and column names, and the title rows that came before its header."""

    name, needs_header = "csv", True

    def __init__(self, mapper: Mapper) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
        super().__init__(mapper)
        self._delimiter = ","
        self._names: list[str] = []
        self._titles: list[str] = []

    def records(self, text: str, final: bool) -> Iterator[str]:
        start = 0  # rows are cut one by one, because parsing the header settles the delimiter
        while start < len(text) and (row := _row_pattern(self._delimiter, final).match(text, start)):
            yield row.group()
            start = row.end()
        if self.needs_header and len(self._titles) > (0 if final else MOST_TITLE_ROWS):
            raise SourceError(
                f"no column of text is named in the header {self._titles[0][:200]!r}: "
                "name it with --field text=COLUMN, or by its number, as in --field text=2"
            )

    def parse(self, record: str) -> Event | None:
        if not record.strip(DELIMITERS + ' \n"'):
            return None
        if self.needs_header:
            self._find_header(record)
            if self._names[:1] != [f"{_COLUMN}1"]:
                return None
        if (cells := self._row(record)) == self._names:  # files that were joined repeat their header
            return None
        return self.mapper.event(dict(zip(self._names, cells, strict=False)))

    def _row(self, record: str) -> list[str]:
        cells = _cells(record, self._delimiter)
        if len(self._names) == 1 and len(cells) > 1:
            cells = [record.removesuffix("\n")]
        if any(cells[len(self._names) :]):
            raise BadValue(
                f"it has {len(cells)} cells and the header {len(self._names)}; "
                f"a cell that holds {self._delimiter!r} needs quotes"
            )
        return cells

    def _find_header(self, record: str) -> None:
        if len(self._titles) <= MOST_TITLE_ROWS and (header := header_of(record, self.mapper)):
            self._delimiter, self._names = header
            self.name = "tsv" if self._delimiter == "\t" else self.name
            self.needs_header = False
            if twice := {name for name in self.mapper.used(self._names) if self._names.count(name) > 1}:
                raise SourceError(f"the header has two columns named {min(twice)!r}: rename one")
        else:
            self._titles.append(record.strip())


class Sheet(Table):
    """A workbook's rows end with their last value, so their lengths show no mistake."""

    unit = "row"

    def _row(self, record: str) -> list[str]:
        return (_cells(record, self._delimiter) + [""] * len(self._names))[: len(self._names)]
