"""Files, folders and globs, read once or followed."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from streams.events import Chunk
from streams.sources import paths
from streams.sources.context import Context
from streams.sources.logfile import LogFile

_POLL_SECONDS = 0.01
_RESCAN_SECONDS = 0.5


def source_name(path: Path, context: Context) -> str:
    """Relative, so that a model can move with its sources, and tells nothing of the folders above."""
    located = path.parent.resolve() / path.name
    return os.path.relpath(located, context.home) if located.drive == context.home.drive else str(located)


def file_chunks(sources: list[str], context: Context) -> Iterator[Chunk]:
    seen: set[str] = set()
    readers: list[Iterator[Chunk]] = []
    scanned = -_RESCAN_SECONDS
    while True:
        if time.monotonic() > scanned + _RESCAN_SECONDS:
            readers += [file.chunks() for file in _new_files(sources, seen, context)]
            scanned = time.monotonic()
        for reader in list(readers):
            for chunk in reader:
                if chunk.source:
                    yield chunk
                elif context.follow:
                    break
            else:
                readers.remove(reader)
        if not context.follow or context.closed.wait(_POLL_SECONDS):
            return


def _new_files(sources: list[str], seen: set[str], context: Context) -> list[LogFile]:
    def is_known(log: Path) -> bool:  # in mid-rotation a log is missing
        return log.is_file() or (name := source_name(log, context)) in seen or name in context.positions

    wanted: dict[Path, set[Path]] = {}
    for path in (path for source in sources for path in paths.expand(source)):
        log = paths.log_of(path)
        wanted.setdefault(log if log and is_known(log) else path, set()).add(path)
    files = []
    for path, members in wanted.items():
        if (name := source_name(path, context)) not in seen and path.resolve() not in context.own:
            seen.add(name)
            files.append(LogFile(path, name, members, context))
    return files
