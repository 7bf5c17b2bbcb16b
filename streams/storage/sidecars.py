"""The files of a checkpoint. Beside `name` lie hidden ones, called `.name.lock` and so on."""

import errno
import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from streams.storage.modelfile import sync_folder

if TYPE_CHECKING:
    from filelock import BaseFileLock

LOCK_PATIENCE = 1.0  # seconds, for a writer that has just been killed to let go


class WriterActive(OSError):
    """Another process, or another feed in this one, is writing the model."""


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")


def all_beside(path: Path, pattern: str) -> list[Path]:
    return list(path.parent.glob(f".{glob.escape(path.name)}.{pattern}"))


def lock(path: Path, suffix: str, patience: float) -> "BaseFileLock":
    """A lock that the system releases when its holder dies."""
    import filelock

    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(path.parent))
    held = filelock.FileLock(beside(path, suffix), mode=0o600, thread_local=False)
    try:
        held.acquire(timeout=patience)
    except filelock.Timeout:
        raise WriterActive(
            errno.EBUSY, "another writer is using this model; stop it first", str(path)
        ) from None
    return held


def staged(path: Path) -> Path:
    return beside(path, "next")


def settle(paths: Sequence[Path]) -> None:
    """Put the staged files in place if they are all there, and otherwise discard them.

    They are written and moved in order, so the last one shows that a save was complete, even if a crash
    came in the middle of this. Several models therefore never disagree on what they have learned.
    """
    complete = staged(paths[-1]).exists()
    for path in paths:
        if complete and staged(path).exists():
            os.replace(staged(path), path)
        for leftover in staged(path), *all_beside(path, "????????.partial"), *all_beside(staged(path), "*"):
            leftover.unlink(missing_ok=True)  # it may hold text that has been forgotten since
    for folder in {path.parent for path in paths} if complete else ():
        sync_folder(folder)


@contextmanager
def overwriting(path: Path) -> Iterator[None]:
    """Around a plain save: refuse it while a writer runs, and afterwards drop what a killed one left."""
    with ExitStack() as held:
        if beside(path, "lock").exists():  # or else no writer has been here, and the folder stays tidy
            held.callback(lock(path, "lock", LOCK_PATIENCE).release)
        yield
        for leftover in *all_beside(path, "next"), *all_beside(path, "journal.*"):
            leftover.unlink(missing_ok=True)
