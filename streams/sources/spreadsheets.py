"""Parquet and xlsx files, spelled as the text formats that hold the same."""

import csv
import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from streams.formats.base import Warn
from streams.formats.jsonl import json_line
from streams.formats.mapping import Mapper
from streams.formats.presets import USUAL, preset_for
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


def workbook_lines(path: Path, warn: Warn) -> Iterator[str]:
    """The first sheet as CSV."""
    with extra("tables"):
        import openpyxl

    with path.open("rb") as file:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            sheet, *others = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            if others := [other.title for other in others if any(other.iter_rows(max_row=1))]:
                warn("sheets", f"only the sheet {sheet.title!r} is read, and not {', '.join(others)}")
            sheet.reset_dimensions()  # some programs write a wrong size
            width = 0
            for row in sheet.iter_rows(values_only=True):
                line, width = io.StringIO(), max(width, len(row))
                cells = [*row, *[None] * (width - len(row))]
                csv.writer(line, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(cells)
                yield line.getvalue()
