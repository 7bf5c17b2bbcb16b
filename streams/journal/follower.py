"""How far a model is behind the file that it came from, and its journal."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streams.errors import InputError
from streams.journal.change import Change
from streams.journal.format1 import Migration
from streams.journal.segments import JournalPlace, entries_after, segment_numbers, segment_path
from streams.runtime.log import log
from streams.storage.modelfile import damage_reported, read_header

Entries = list[tuple[Any, JournalPlace]]


@dataclass
class Follower:
    """A model's link to a file that it was loaded from or saved to."""

    path: Path
    checksum: int  # tells the file from any other that is saved under its name
    first_segment: int  # of its journal
    place: JournalPlace  # the model holds the journal up to here
    changes: int = 0  # `Provenance.changes` at that point, so any more were made to the model alone
    expects_journal: bool = False  # a writer was running when it was saved, and put all changes there
    is_format_1: bool = False
    is_writer: bool = False  # the file follows the model, and not the model the file

    @classmethod
    def of(cls, path: Path, checksum: int, journal: tuple[int, bool] | None = None) -> "Follower":
        """A file that names no segment has one that is made of its checksum, so no other file's fits it."""
        segment, expects_journal = journal or (checksum << 24, False)
        return cls(path, checksum, segment, JournalPlace(segment), expects_journal=expects_journal)

    def is_replaced(self) -> bool:
        return read_header(self.path).checksum != self.checksum

    def new_entries(self) -> tuple[Entries, int]:
        """Also return the first missing segment. A save deletes segments, so ask `is_replaced` next."""
        entries: Entries = []
        place = self.place
        if self.is_format_1:  # which left out the segments that stayed empty
            later = [JournalPlace(number) for number in segment_numbers(self.path) if number > place.segment]
            return [entry for at in (place, *later) for entry in entries_after(self.path, at)], place.segment
        while segment_path(self.path, place.segment).exists():
            is_last = not segment_path(self.path, place.segment + 1).exists()  # asked first, as it may grow
            entries += entries_after(self.path, place)
            place = JournalPlace(place.segment + 1)
            if is_last:
                break
        return entries, place.segment

    def replay(
        self,
        entries: Entries,
        apply: Callable[[Change], list[InputError]],
        migration: Migration | None = None,
    ) -> None:
        for number, (entry, place) in enumerate(entries):
            self.place = place
            if migration and place.segment == self.first_segment and number < migration.lines_held:
                continue
            with damage_reported(segment_path(self.path, place.segment)):
                for change in migration.changes(entry) if migration else [Change.from_json(entry)]:
                    for error in apply(change):
                        log.warning(
                            "the journal of %s has a post that the model refuses: %s", self.path, error
                        )
