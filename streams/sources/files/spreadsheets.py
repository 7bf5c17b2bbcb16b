"""Parquet and xlsx files, spelled as the text formats that hold the same."""

import csv
import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from streams.formats.base import Warn
from streams.formats.fields.mapping import Mapper
from streams.formats.fields.presets import USUAL, preset_for
from streams.formats.jsonl import json_line
from streams.formats.table import MOST_TITLE_ROWS, header_of
from streams.runtime.extras import extra

_BATCH = 256  # rows


def parquet_lines(path: Path, mapper: Mapper) -> Iterator[str]:
    """JSON Lines, of only the columns that are needed, where that is plain: another may hold pictures."""
    with extra("tables"):
        import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        names = file.schema_arrow.names
        if preset_for(names).name == USUAL and mapper.finds_text(names) and not mapper.by_number:
            names = [name for name in names if name in mapper.used(names)]
        for batch in file.iter_batches(_BATCH, columns=names, use_threads=False):
            yield from map(json_line, batch.to_pylist())


def workbook_lines(path: Path, mapper: Mapper, warn: Warn) -> Iterator[str]:
    """The first sheet with a column of text, as CSV."""
    with extra("tables"):
        import openpyxl

    with path.open("rb") as file:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            sheets = {it.title: partial(_lines, it) for it in book.worksheets if it.sheet_state == "visible"}
            tables = [
                title
                for title, lines in sheets.items()
                if any(header_of(line, mapper) for line in islice(lines(), MOST_TITLE_ROWS + 1))
            ]
            if tables[1:]:
                warn("sheets", f"only the sheet {tables[0]!r} is read, and not {', '.join(tables[1:])}")
            yield from sheets[next(iter(tables or sheets))]()


def _lines(sheet: Any) -> Iterator[str]:
    sheet.reset_dimensions()  # some programs write too small a size
    for row in sheet.iter_rows(values_only=True):
        csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(row)
        yield line.getvalue()
