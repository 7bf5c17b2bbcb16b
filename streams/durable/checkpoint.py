"""`Checkpoint`: the one writer of a model file, through which learning and forgetting outlast a crash."""

import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self, TypeAlias

from streams import checks
from streams.durable import files, requests
from streams.durable.journal import Journal, entries
from streams.durable.progress import NOTE, REPLAYED, Progress, as_saved, catch_up
from streams.durable.resume import resume
from streams.durable.snapshot import start_saving
from streams.errors import BadType, BadValue
from streams.events import Chunk, Delete, DeleteAuthor, Post
from streams.learner import Learner
from streams.runtime.log import log

Place: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
SCOPE_MARK = "#"  # between a source's name and an id from it
_TICK_SECONDS = 0.1
_SYNC_SECONDS = 1.0


def model_paths(place: Place, models: Sequence[Any]) -> list[Path]:
    """One path is the file of one model, or a folder for several."""
    if not isinstance(place, str | os.PathLike):
        paths = [Path(path).resolve() for path in checks.plural("checkpoint", place)]
        if len(set(paths)) != len(models):
            raise BadValue("checkpoint must be one path, or a different path for each model")
        return paths
    if len(models) == 1 and not os.path.isdir(place):
        return [Path(place).resolve()]
    Path(place).mkdir(mode=0o700, exist_ok=True)
    return [Path(place, f"{number}.{model.kind}").resolve() for number, model in enumerate(models)]


class Checkpoint:
    """Locks the files, resumes from them, and saves every `every` seconds and on `close`.

        with Checkpoint("chat.imm", lm) as checkpoint:
            id = checkpoint.learn(Post("hello"))      # survives kill -9 once it returns
            checkpoint.forget(id=id)
            feed(read("chat.log", follow=True), checkpoint=checkpoint, stop=stop)

    Any thread may call it, though not from inside `model.reading()`. Query the models directly, but change
    them only through here. In place of a model, pass a function that loads or makes one: it is called once
    the file is locked. Without `journal`, only what a source can replay is safe between saves.
    """

    def __init__(self, place: Place, *models: Any, every: float = 60.0, journal: bool = True) -> None:
        self._every = checks.number("every", every, 0)
        if not models:
            raise BadType("a checkpoint needs a model")
        self.paths = model_paths(place, models)
        self.failure: Exception | None = None  # of the latest save in the background
        self._journals = journal
        self._changing = threading.RLock()
        self._saving = threading.RLock()  # taken before `_changing`
        self._closed = threading.Event()
        self._torn = False  # the models hold part of a chunk, so they must not be saved
        with ExitStack() as opened:
            for path in self.paths:
                opened.callback(files.lock(path, "lock", files.LOCK_PATIENCE).release)
            self._open(models)
            opened.callback(self._journal.close)
            if journal and not self._anchored:
                self.save()  # a journal is replayed only into the file that names it
            self._opened = opened.pop_all()
        self._keeper = threading.Thread(target=self._keep, name="streams checkpoint", daemon=True)
        self._keeper.start()

    def learn(self, post: Post) -> str:
        """Learn a post and return its id. One that a model rejects raises, and leaves no trace."""
        with self._recorded(Chunk([post]), direct=True):
            return self.learner.learn(post)

    def forget(self, id: str | int | None = None, author: str | None = None) -> int:
        """Forget, and return how many messages went. Their text leaves the disk at the next save."""
        if (id is None) == (author is None):
            raise BadValue("forget takes exactly one of id and author")
        id, author = checks.label("id", id), checks.label("author", author)
        with self._changing:
            event = DeleteAuthor(str(author)) if id is None else Delete(self._full_id(id))
            with self._recorded(Chunk([event])):
                return self.learner.forget(event)

    def apply(self, chunk: Chunk) -> list[Exception]:
        """Learn a source's chunk, and move its position. Return why any posts were rejected."""
        with self._recorded(chunk):
            rejections = self.learner.apply(chunk.events)
            self._progress.move_past(chunk)
            return rejections

    def save(self) -> None:
        """Save now, and wait for it. Other threads go on learning and querying meanwhile."""
        with self._saving:
            try:
                with self._changing:
                    if self._torn:
                        return
                    segment = self._note_progress()
                    self._unsaved = False
                    wait = start_saving(self.models, [files.staged(path) for path in self.paths])
                wait()
            except BaseException as error:
                self._unsaved = True
                if not isinstance(error, OSError):
                    raise
                raise OSError(error.errno, f"not saved: {error.strerror}", str(self.paths[0])) from None
            finally:
                files.settle(self.paths)
            self._journal.discard(before=segment)
            self.failure = None

    def close(self, save: bool = True) -> None:
        """Save and release the files. Without `save`, they are written only if something was learned."""
        if self._closed.is_set():
            return
        with self._changing:
            self._closed.set()
        self._keeper.join()
        with self._opened:
            self.learner.end_message()
            if self._unsaved or save:
                self.save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close(save=kind is None)

    def _note_progress(self) -> int:
        """Put all that a save needs into the models' notes. Return the journal's new segment."""
        segment = self._journal.next_segment()
        self.learner.write_notes()
        note = self._progress.export(segment)
        for model in self.models:
            model.notes[NOTE] = note
        return segment

    def _open(self, models: Sequence[Any]) -> None:
        files.settle(self.paths)
        self.models = [model() if callable(model) else model for model in models]
        present = [path.exists() for path in self.paths]
        if any(present) and not all(present):
            raise BadValue(f"{self.paths[present.index(False)]} is missing from the checkpoint")
        for given, model, path in zip(models, self.models, self.paths, strict=True):
            if given is model and path.exists():
                resume(model, path)
        notes = [as_saved(model.notes.get(NOTE)) for model in self.models]
        if any(note != notes[0] for note in notes):
            raise BadValue("these models were fed separately, so they cannot share a checkpoint")
        self._anchored = bool(notes[0] and all(present))
        for model in self.models if self._anchored else ():
            catch_up(model, entries(self.paths[0]))
        note = self.models[0].notes.get(NOTE, {})
        self.learner, self._progress = Learner(self.models), Progress(self.models, note)
        self.positions, self.repeats = self._progress.positions, self._progress.repeats
        self._unsaved = REPLAYED in note
        segment, line = self._progress.next_entry
        self._journal: Journal = Journal(self.paths, segment + bool(line))
        self._journal.discard(before=notes[0]["journal"] if self._anchored else math.inf)

    @contextmanager
    def _recorded(self, chunk: Chunk, direct: bool = False) -> Iterator[None]:
        with self._changing:
            if self._closed.is_set() or self._torn:
                raise BadValue("the checkpoint is closed, or a failure has left it unusable")
            if self._journals:
                self._journal.append(chunk, direct)
            try:
                yield
            except BaseException as error:
                # One call on one model changes nothing if it fails; more than that may be half done.
                is_batch = not self.learner.portions and all(type(event) is Post for event in chunk.events)
                is_one_call = len(chunk.events) == 1 or is_batch
                self._torn = not (is_one_call and len(self.models) == 1 and isinstance(error, Exception))
                if self._journals and not self._torn:
                    self._journal.retract()
                raise
            self._unsaved = True

    def _full_id(self, id: str) -> str:
        """The commands put a source's name before its ids. That may be left out if only one has the id."""
        held = [
            full
            for full in (id, *(f"{source}{SCOPE_MARK}{id}" for source in self.positions))
            if any(full in model for model in self.models)
        ]
        if len(held) > 1 and held[0] != id:
            raise BadValue(f"several sources have this id; name one of {', '.join(held[:10])}")
        return held[0] if held else id

    def _forget_and_save(self, id: str | None, author: str | None) -> int:
        count = self.forget(id, author)
        self.save()
        return count

    def _keep(self) -> None:
        saved = synced = time.monotonic()
        while not self._closed.wait(min(_TICK_SECONDS, max(self._every, 0.001))):
            try:
                for path in self.paths:
                    requests.serve(path, self._forget_and_save)
                if self._unsaved and time.monotonic() >= saved + self._every:
                    try:
                        self.save()
                    finally:
                        saved = time.monotonic()
                elif time.monotonic() >= synced + _SYNC_SECONDS:
                    with self._saving:  # or a save could close the segment meanwhile
                        self._journal.sync()
                    synced = time.monotonic()
            except Exception as error:  # this thread must live to try again
                self.failure = error
                log.warning("%s", error)
