"""CSV in which a spreadsheet finds no formula."""

import csv
import io
import re

from athdp.report.tables import Table
from streams.text.escaping import printable

# Where the list separator is a semicolon, a spreadsheet also starts a cell after each of those.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@－＝＋＠])')


def csv_file(table: Table) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(table.columns)
    writer.writerows(
        [_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in table.rows
    )
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel takes it for a legacy encoding


def _as_text(cell: str) -> str:
    return _FORMULA.sub(r"\1'", printable(" ".join(cell.split())))
