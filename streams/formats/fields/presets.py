"""The services that are known by name. presets.toml holds them, and explains their keys."""

import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.resources import files
from typing import Any

from streams.formats.cleanup.cleaning import forum_text
from streams.formats.cleanup.markup import Role, html_text
from streams.formats.fields.values import spelling

USUAL, FILE = "usual", "file"
_IGNORED_IN_NAMES = str.maketrans("", "", " _-")


@dataclass(frozen=True)
class Preset:
    name: str
    fields: dict[str, list[str]]
    rules: list[dict[str, Any]] = field(default_factory=list)
    marks: list[list[str]] = field(default_factory=list)
    spelled: dict[str, str] = field(default_factory=dict)
    unwrap: list[str] = field(default_factory=list)
    html: list[str] = field(default_factory=list)
    markdown: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    replace: list[list[str]] = field(default_factory=list)
    markup: str = "none"
    not_said: list[str] = field(default_factory=list)
    nobody: list[str] = field(default_factory=list)
    chains: bool = False
    cursor: list[str] = field(default_factory=list)
    layout: dict[str, Any] = field(default_factory=dict)
    archive: dict[str, Any] = field(default_factory=dict)

    def readers(self) -> dict[str, Callable[[str], str]]:
        """For each name that holds markup, what gives its text."""
        from_html = partial(html_text, left_out=dict.fromkeys(self.left_out, Role.HIDDEN))
        return {**dict.fromkeys(self.html, from_html), **dict.fromkeys(self.markdown, forum_text)}


@cache
def presets() -> dict[str, Preset]:
    data = tomllib.loads(files(__package__).joinpath("presets.toml").read_text("utf-8"))
    return {name: Preset(name, **preset) for name, preset in data.items()}


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE | re.MULTILINE)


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
