"""What every source is given."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streams.errors import BadRecord
from streams.formats.choice import Reading
from streams.runtime.log import log

_ALWAYS_REPORTED = 10


@dataclass
class Context:
    reading: Reading
    follow: bool = False
    on_bad: Callable[[BadRecord], object] | None = None
    skips_bad: bool = False
    token: str | None = field(default=None, repr=False)
    positions: Mapping[str, Any] = field(default_factory=dict)
    home: Path = field(default_factory=Path.cwd)  # files are known by their path from here
    own: frozenset[Path] = frozenset()  # the model files, which a folder of sources may hold too
    closed: threading.Event = field(default_factory=threading.Event)
    bad: int = 0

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
