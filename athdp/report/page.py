"""One HTML file that holds its data, style and script.

Learned text enters only as JSON, and the script puts it only in text nodes. Behind that stands a content
security policy, which lets the page run just its own script, and fetch nothing.
"""

import base64
import hashlib
import json
from collections import defaultdict
from importlib.resources import files
from string import Template
from typing import Any

from athdp.report.tables import Table

_SCRIPTS = ("dom", "data", "charts", "parts", "themes", "topics", "groups", "time", "search", "main")
# The tables that the page nests under the rows of another, with the columns that it needs.
_NESTED = {
    "theme_words": ("word",),
    "theme_examples": ("post",),
    "topic_words": ("word", "tokens", "tokens_in_all_topics"),
    "examples": ("post",),
    **{f"{group}_themes": ("theme", "posts") for group in ("section", "author", "period")},
    **{f"{group}_topics": ("topic", "tokens") for group in ("section", "author", "period")},
}


def page(summary: dict[str, Any], tables: dict[str, Table]) -> str:
    data = {
        name: _nested(table, _NESTED[name]) if name in _NESTED else table._asdict()
        for name, table in tables.items()
    }
    style, script = _asset("page.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    return Template(_asset("page.html")).substitute(
        data=json.dumps({"summary": summary, **data}, separators=(",", ":")).replace("<", "\\u003c"),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
    )


def _nested(table: Table, columns: tuple[str, ...]) -> list[tuple[Any, list[list[Any]]]]:
    """The rows grouped by their first column, which spares the page most of its size."""
    places, groups = [table.columns.index(column) for column in columns], defaultdict(list)
    for row in table.rows:
        groups[row[0]].append([row[place] for place in places])
    return list(groups.items())


def _asset(name: str) -> str:
    return (files("athdp.report") / "assets" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
