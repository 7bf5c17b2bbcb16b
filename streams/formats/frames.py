"""Data frames and their columns: of pandas, Polars and Arrow, and Hugging Face datasets.

They are known by their methods, so none of those libraries is imported.
"""

from collections.abc import Iterable, Iterator, Sized
from itertools import chain
from typing import Any

from streams import checks
from streams.errors import BadValue
from streams.events import Post
from streams.formats.fields import values
from streams.runtime.log import log

_BATCH = 1024  # rows of Arrow that become Python objects at once


def rows_of(frame: Any) -> Iterator[dict[str, Any]]:
    """Of something for which `checks.is_frame` holds."""
    if hasattr(type(frame), "itertuples"):
        names = list(map(str, frame.columns))
        return (dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None))
    if hasattr(frame, "iter_rows"):
        return (row for row in frame.iter_rows(named=True))
    return _of_arrow(frame) if hasattr(frame, "to_pylist") else iter(frame)


def is_column(value: Any) -> bool:
    return any(hasattr(type(value), name) for name in ("isna", "is_null")) or hasattr(value, "column_name")


def cells_of(column: Any) -> Iterator[Any]:
    """With an empty text for each missing one."""
    cells = _of_arrow(column) if hasattr(type(column), "to_pylist") else column
    return ("" if values.is_missing(cell) else cell for cell in cells)


def messages(name: str, value: Iterable[Any]) -> Iterable[Any]:
    """A plural argument of messages, which may be a frame or a column. There is one for every row."""
    if checks.is_frame(value):
        rows = _posts(name, value)
    elif is_column(value):
        rows = cells_of(value)
    else:
        return checks.plural(name, value)
    return list(rows) if isinstance(value, Sized) else rows


def messages_to_learn(name: str, value: Iterable[Any]) -> Iterable[Any]:
    """Like `messages`, but without the rows that have no text, be they a frame's or those of `read`."""
    rows = messages(name, value)
    if rows is value and not hasattr(type(value), "chunks"):
        return value
    return list(_with_text(rows)) if isinstance(rows, list) else _with_text(rows)


def _of_arrow(table: Any) -> Iterator[Any]:
    return chain.from_iterable(table.slice(at, _BATCH).to_pylist() for at in range(0, len(table), _BATCH))


def _posts(name: str, frame: Any) -> Iterator[Post]:
    from streams.formats.choice import Reading  # slow to import, and most calls have no frame

    mapper = Reading().mapper(ahead=lambda mapper: map(mapper.event, rows_of(frame)))
    for number, row in enumerate(rows_of(frame), 1):
        try:
            event = mapper.event(row)
        except BadValue as error:
            advice = 'read(frame, fields={"text": NAME})'
            raise BadValue(
                f"{name}, row {number}: {str(error).replace('--field text=NAME', advice)}"
            ) from None
        yield event if isinstance(event, Post) else Post("")


def _with_text(rows: Iterable[Any]) -> Iterator[Any]:
    empty = 0
    for row in rows:
        if values.is_blank(row.text if isinstance(row, Post) else row):
            empty += 1
        else:
            yield row
    if empty:
        log.warning("passed over %s without text", f"{empty:,} rows" if empty > 1 else "1 row")
