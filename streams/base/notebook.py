"""How a model looks in a notebook: its sizes, its settings, and a glimpse of what it has learned."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from streams.text.escaping import printable

ROWS = 10
_LONGEST_CELL = 200
_BAR_EMS = 5


def card(
    title: str,
    stats: Mapping[str, int],
    settings: Mapping[str, Any],
    headings: Sequence[str],
    rows: Sequence[tuple[float, Sequence[object]]],
) -> str:
    """Each row is a share, drawn as a bar, and further cells. All text is escaped here."""
    sizes = [
        f"{size / 1e6:,.1f} MB" if name == "bytes" else f"{size:,} {name}" for name, size in stats.items()
    ]
    chosen = ", ".join(f"{name}={value!r}" for name, value in settings.items() if value is not None)
    top = max((share for share, _ in rows), default=0) or 1
    body = "".join(
        f'<tr><td><i style="width: {_BAR_EMS * share / top:.2f}em"></i>{share:.1%}</td>'
        f"{_cells('td', cells)}</tr>"
        for share, cells in rows
    )
    return Template((files("streams.base") / "notebook.html").read_text("utf-8")).substitute(
        title=_text(title),
        sizes=" · ".join(sizes),
        settings=escape(printable(chosen)),
        table=body and f"<table><tr>{_cells('th', headings)}</tr>{body}</table>",
    )


def _cells(tag: str, values: Iterable[object]) -> str:
    return "".join(f"<{tag}>{_text(value)}</{tag}>" for value in values)


def _text(value: object) -> str:
    return escape(printable(str(value)[:_LONGEST_CELL]))
