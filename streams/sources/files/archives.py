"""A service's export of many files, as a folder or its zip. It is read as one source."""

import json
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from streams.errors import SourceError
from streams.formats.base import LONGEST_RECORD
from streams.formats.fields.lookup import Record
from streams.formats.fields.presets import Preset, compiled, presets

_MENTION = re.compile(r"<@(\w+)>")
_SIGN_WITHIN = 2000  # bytes


class Archive(NamedTuple):
    preset: Preset
    root: Path | zipfile.Path

    def members(self) -> list[str]:
        if isinstance(self.root, Path):
            names = [path.relative_to(self.root).as_posix() for path in self.root.rglob("*")]
        else:
            names = [name.removeprefix(self.root.at) for name in self.root.root.namelist()]
        return sorted(filter(compiled(self.preset.archive["members"]).fullmatch, names))

    def open(self, member: str) -> IO[bytes]:
        return (self.root / member).open("rb")

    def people(self) -> dict[str, str]:
        """The users' names, by their ids."""
        if not (member := self.preset.archive.get("people")) or not (self.root / member).exists():
            return {}
        with self.open(member) as file:
            try:
                return {
                    str(user["id"]): str(user["name"]) for user in json.loads(file.read(16 * LONGEST_RECORD))
                }
            except (ValueError, TypeError, KeyError, RecursionError):
                raise SourceError(f"{member} is not a list of users, each with an id and a name") from None


def archive_at(root: Path | zipfile.Path) -> Archive | None:
    is_zip = isinstance(root, zipfile.Path)
    entries = [entry for entry in root.iterdir() if entry.name != "__MACOSX"]
    if is_zip and len(entries) == 1 and entries[0].is_dir():  # a folder that was zipped by hand
        entries = list((root := entries[0]).iterdir())
    for preset in presets().values():
        if not (layout := preset.archive) or (layout.get("only_zip") and not is_zip):
            continue
        if all(any(compiled(mark).fullmatch(entry.name) for entry in entries) for mark in layout["marks"]):
            archive = Archive(preset, root)
            for member in archive.members()[:1]:
                with archive.open(member) as file:
                    if re.search(layout.get("sign", "").encode(), file.read(_SIGN_WITHIN)):
                        return archive
    return None


def is_archive(folder: str) -> bool:
    with suppress(OSError):
        return os.path.isdir(folder) and archive_at(Path(folder)) is not None
    return False


def amended(record: Record, member: str, people: dict[str, str]) -> Record:
    """With what the member's path says, and with names for the users' ids."""
    for found in _places(member):
        record = record | found
    if people and isinstance(user := record.get("user"), str) and user in people:
        record["user_name"] = people[user]
    if people and isinstance(text := record.get("text"), str):
        record["text"] = _MENTION.sub(lambda found: f"<@{people.get(found[1], found[1])}>", text)
    return record


def _places(member: str) -> Iterator[dict[str, str]]:
    for preset in presets().values():
        if preset.archive and (found := compiled(preset.archive["members"]).fullmatch(member)):
            yield found.groupdict()
