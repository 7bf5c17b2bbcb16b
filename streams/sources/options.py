"""What every source is given: how to read, where to resume, and what to do with a bad record."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streams.errors import BadRecord
from streams.formats.choice import Reading
from streams.provenance.bookmarks import Bookmark
from streams.runtime.log import log

_ALWAYS_REPORTED = 10


@dataclass
class ReadOptions:
    reading: Reading
    follow: bool = False
    on_bad: Callable[[BadRecord], object] | None = None
    skips_bad: bool = False
    token: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    on_format: Callable[[str], object] | None = None  # is told each way of reading, in words, once
    resumes: bool = False  # a model remembers what is read now, so a later run can go on from there
    bookmarks: Sequence[Bookmark] = ()
    positions: Mapping[str, Any] = field(default_factory=dict)  # of URLs and repositories
    home: Path = field(default_factory=Path.cwd)  # files are named by their path from here
    own: frozenset[Path] = frozenset()  # the model files, which a folder of sources may hold too
    closed: threading.Event = field(default_factory=threading.Event)
    bad: int = 0
    _announced: set[str] = field(default_factory=set)

    def announce(self, source: str, description: str) -> None:
        if self.on_format and description not in self._announced:
            self._announced.add(description)
            self.on_format(f"Reading {source} as {description}.")

    def leave(self, where: str, reason: object) -> None:
        """Report a last record that cannot be read, but may only be half written."""
        self.bad += 1
        (self.on_bad or log.warning)(
            BadRecord(f"{where}: left for the next run, as it has no end yet: {reason}")
        )

    def refuse(self, where: str, reason: object) -> None:
        """Raise for a bad record, or count and report it if the reading is to go on."""
        error = BadRecord(f"{where}: {reason}")
        if not self.skips_bad:
            raise error
        self.bad += 1
        if self.on_bad:
            self.on_bad(error)
        elif self.bad <= _ALWAYS_REPORTED:
            log.warning("skipped %s", error)
        elif self.bad.bit_count() == 1:
            log.warning("skipped %s (%d bad records so far)", error, self.bad)
