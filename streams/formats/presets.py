"""The feeds that are known by name. presets.toml holds them, and explains their keys."""

import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.resources import files
from typing import Any

from streams.formats.markup import Role, html_text, unquoted_markdown
from streams.formats.values import spelling

USUAL = "usual"
_IGNORED_IN_NAMES = str.maketrans("", "", " _-")


@dataclass(frozen=True)
class Preset:
    fields: dict[str, list[str]]
    rules: list[dict[str, Any]] = field(default_factory=list)
    marks: list[list[str]] = field(default_factory=list)
    unwrap: list[str] = field(default_factory=list)
    html: list[str] = field(default_factory=list)
    markdown: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    nobody: list[str] = field(default_factory=list)
    cursor: list[str] = field(default_factory=list)

    def readers(self) -> dict[str, Callable[[str], str]]:
        """For each name that holds markup, what gives its text."""
        from_html = partial(html_text, left_out=dict.fromkeys(self.left_out, Role.HIDDEN))
        return {**dict.fromkeys(self.html, from_html), **dict.fromkeys(self.markdown, unquoted_markdown)}


@cache
def presets() -> dict[str, Preset]:
    data = tomllib.loads(files(__package__).joinpath("presets.toml").read_text("utf-8"))
    return {name: Preset(**preset) for name, preset in data.items()}


@cache
def marked_wrappers() -> set[str]:
    """The objects that marks look into."""
    paths = (path for preset in presets().values() for marks in preset.marks for path in marks)
    return {path.partition(".")[0] for path in paths if "." in path}


def plain_name(name: object) -> str:
    return spelling(name).casefold().translate(_IGNORED_IN_NAMES)


def preset_for(names: Iterable[str]) -> Preset:
    """The preset that a record with these names belongs to."""
    present = set(map(plain_name, names))
    for preset in presets().values():
        if any(present.issuperset(map(plain_name, marks)) for marks in preset.marks):
            return preset
    return presets()[USUAL]
