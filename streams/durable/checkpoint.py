"""`Checkpoint`: the one writer of a model file, through which learning and forgetting outlast a crash."""

import os
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

from streams import checks
from streams.base.model import Portions, StreamModel
from streams.durable import requests
from streams.durable.learner import Learner
from streams.durable.resume import resume
from streams.durable.snapshot import start_saving
from streams.errors import BadType, BadValue, InputError
from streams.events import Post
from streams.journal.change import Change
from streams.journal.follower import Follower
from streams.journal.segments import Journal
from streams.runtime.log import log
from streams.storage import sidecars
from streams.storage.modelfile import read_header
from streams.text.tokenizers import Message

Location: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
ModelOrOpener: TypeAlias = StreamModel | Callable[[], StreamModel]
_TICK_SECONDS = 0.1
_SYNC_SECONDS = 1.0
_SWEEPING_SECONDS = 1.0  # for one request
_RETRY_SECONDS = 5.0  # after a failure


def model_paths(place: Location, models: Sequence[ModelOrOpener]) -> list[Path]:
    """One path is the file of one model, or a folder for several."""
    if not isinstance(place, str | os.PathLike):
        paths = [Path(path).resolve() for path in checks.plural("checkpoint", place)]
        if len(set(paths)) != len(models):
            raise BadValue("checkpoint must be one path, or a different path for each model")
        return paths
    if len(models) == 1 and not os.path.isdir(place):
        return [Path(place).resolve()]
    kinds = [model.kind for model in models if isinstance(model, StreamModel)]
    if len(kinds) < len(models):
        raise BadType("a folder's files are named after their models, so a function needs a path of its own")
    Path(place).mkdir(mode=0o700, exist_ok=True)
    return [Path(place, f"{number}.{kind}").resolve() for number, kind in enumerate(kinds)]


class Checkpoint(Learner):
    """Locks the files, resumes from them, and saves every `every` seconds and on `close`.

    >>> from imm import InfiniteMarkovModel
    >>> with Checkpoint("chat.imm", InfiniteMarkovModel()) as checkpoint:
    ...     id = checkpoint.learn(Post("hello"))  # survives kill -9 once it returns
    ...     checkpoint.forget(id=id)
    1

    Any thread may call it, though not from inside `model.reading()`. Query the models directly, but change
    them only through here. In place of a model, pass a function that loads or makes one: it is called once
    the file is locked. Without `journal`, only forgets and what a source can replay are safe between saves.
    """

    def __init__(
        self, place: Location, *models: ModelOrOpener, every: float = 60.0, journal: bool = True
    ) -> None:
        self._every = checks.number("every", every, 0)
        if not models or not all(isinstance(model, StreamModel) or callable(model) for model in models):
            raise BadType("a checkpoint needs one or more models")
        self.paths = model_paths(place, models)
        self.failure: Exception | None = None  # of the latest save in the background
        self._keeps_journal = journal
        self._saving = threading.RLock()  # taken before `changing`
        self._closed = threading.Event()
        self._torn = False  # the models hold part of a change, so they must not be saved
        self._owed: list[Sequence[Change]] = []  # forgets that are done, but that the journal could not take
        with ExitStack() as opened:
            for path in self.paths:
                opened.callback(sidecars.lock(path, "lock", sidecars.LOCK_PATIENCE).release)
            sidecars.settle(self.paths)
            super().__init__([model if isinstance(model, StreamModel) else model() for model in models])
            is_ready = self._resume()
            opened.callback(self._let_go)
            if journal and not is_ready:
                self.save()
            self._opened = opened.pop_all()
        self._keeper = threading.Thread(target=self._keep, name="streams checkpoint", daemon=True)
        self._keeper.start()

    def learn(self, post: Post) -> str:
        """Learn a post and return its id. One that a model refuses raises, and leaves no trace."""
        post = post if isinstance(post, Post) else Post(post)
        with self.changing:
            for model in self.models:
                model.check(post)
            made, id = next(self.made_ids()) if post.id is None else (0, str(post.id))
            self.apply([Change(posts=[replace(post, id=id)], ids_made=made)] * len(self.models))
            return id

    def forget(
        self, id: str | int | None = None, author: str | None = None, containing: Message | None = None
    ) -> int:
        """Forget, and return how many messages went. Their text leaves the disk at the next save.

        A model that cannot search forgets the messages in which another finds the phrase.
        """
        with self.changing:
            changes, count = [], 0
            searcher = next((model for model in self.models if model.can_search), None)
            for model in self.models:
                finder = searcher if searcher and containing is not None and not model.can_search else model
                ids = finder.ids_to_forget(id, author, containing)
                count = max(count, sum(map(model.provenance.ledger.entries.__contains__, ids)))
                changes.append(Change(forget=ids, salt=model.provenance.salt or finder.provenance.salt))
            self.apply(changes)
            return count

    def apply(self, changes: Sequence[Change], portions: Portions | None = None) -> list[InputError]:
        """Write the changes in the journal, and make them. Forgetting does not wait for room on the disk."""
        with self.changing:
            if self._closed.is_set() or self._torn:
                raise BadValue("the checkpoint is closed, or a failure has left it unusable")
            first, is_written = changes[0], self._keeps_journal
            try:
                if is_written:
                    self._record(changes)
                elif any(change.forget for change in changes):  # for the readers that follow the file
                    self._record([Change(forget=change.forget, salt=change.salt) for change in changes])
            except OSError as error:
                self._forget_unrecorded(changes, error)
                raise
            try:
                refusals = super().apply(changes, portions)
            except BaseException as error:
                # One call on one model changes nothing if it fails; more than that may be half done.
                calls = bool(first.forget or first.discard) + bool(first.posts) + len(first.fragments)
                is_one_call = calls == 1 and len(self.models) == 1 and not portions
                self._torn = not (is_one_call and isinstance(error, Exception))
                if is_written and not self._torn:
                    self._journals[0].retract()
                raise
            self._unsaved = True
            return refusals

    def save(self) -> None:
        """Save now, and wait for it. Other threads go on learning and querying meanwhile."""
        with self._saving:
            try:
                with self.changing:
                    if self._torn:
                        return
                    goes_on = self._keeps_journal and not self._closed.is_set()
                    for journal in self._journals:
                        journal.next_segment(create=goes_on)
                    notes = [(journal.segment, goes_on) for journal in self._journals]
                    self._unsaved, owed = False, list(self._owed)
                    wait = self._start_saving(notes)
                wait()
            except BaseException as error:
                self._unsaved = True
                if not isinstance(error, OSError):
                    raise
                raise OSError(error.errno, f"not saved: {error.strerror}", str(self.paths[0])) from None
            finally:
                sidecars.settle(self.paths)
            with self.changing:
                self._owed = [changes for changes in self._owed if changes not in owed]
                for model, path, journal, note in zip(
                    self.models, self.paths, self._journals, notes, strict=True
                ):
                    model.files = {path: Follower.of(path, read_header(path).checksum, note)}
                    model.files[path].is_writer = True
                    journal.keep_only(note[0])
            self.failure = None

    def close(self, save: bool = True) -> None:
        """Save and release the files. Without `save`, they are written only if there is a reason."""
        if self._closed.is_set():
            return
        with self.changing:
            self._closed.set()
        self._keeper.join()
        with self._opened:
            # A file that says it has a journal must stop saying so.
            if self._unsaved or save or self._keeps_journal:
                self.save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close(save=kind is None)

    def _resume(self) -> bool:
        """Bring the models in line with their files. Return whether those say that they have a journal."""
        present = [path.exists() for path in self.paths]
        if any(present) and not all(present):
            raise BadValue(f"{self.paths[present.index(False)]} is missing from the checkpoint")
        self._journals, self._unsaved, is_ready = [], False, all(present)
        for model, path in zip(self.models, self.paths, strict=True):
            follower = resume(model, path) if path.exists() else None
            if follower and not follower.is_format_1:
                self._journals.append(Journal(path, follower.new_entries()[1]))
                self._journals[-1].keep_only(follower.first_segment)
            else:  # nothing reads this journal before the first save has named it
                self._journals.append(Journal(path, secrets.randbits(48)))
            if follower:
                is_as_saved = follower.changes == model.provenance.changes
                is_ready &= is_as_saved and follower.expects_journal
                self._unsaved |= bool(follower.place.line) or not is_as_saved
                follower.is_writer = True
        return is_ready

    def _let_go(self) -> None:
        for model, path, journal in zip(self.models, self.paths, self._journals, strict=True):
            journal.close()
            if follower := model.files.get(path):
                follower.is_writer = False
                follower.changes = -1 if self._unsaved else model.provenance.changes
                if entries := follower.new_entries()[0]:  # the last save has failed
                    follower.place = entries[-1][1]

    def _record(self, changes: Sequence[Change]) -> None:
        """Append the forgets that are owed, and then these changes, to all the journals or to none."""
        for entry in *list(self._owed), changes:
            with ExitStack() as undo:
                for journal, change in zip(self._journals, entry, strict=False):
                    journal.append(change)
                    undo.callback(journal.retract)
                undo.pop_all()
            self._owed = self._owed[1:]

    def _forget_unrecorded(self, changes: Sequence[Change], error: OSError) -> None:
        if any(change.forget for change in changes):
            self._owed.append([Change(forget=change.forget, salt=change.salt) for change in changes])
            Learner.apply(self, self._owed[-1])
            self._unsaved = True
            reason = f"forgotten, but that is not saved yet, so a crash would undo it: {error.strerror}"
            raise OSError(error.errno, reason, error.filename) from None

    def _start_saving(self, journals: list[tuple[int, bool]]) -> Callable[[], None]:
        files = zip(self.models, map(sidecars.staged, self.paths), journals, strict=True)
        return start_saving([partial(model.write, path, journal) for model, path, journal in files])

    def _carry_out(self, model: Any, request: dict[str, Any]) -> int:
        if "sweeps" not in request:
            count = self.forget(request["id"], request["author"], request.get("containing"))
            self.save()
            return count
        if not model.kind.endswith(request["kind"]):
            raise BadValue(f"the running writer's model is of the kind {model.kind}, not {request['kind']}")
        count, end = 0, time.monotonic() + _SWEEPING_SECONDS
        while count < request["sweeps"] and time.monotonic() < end:
            model.resample(1, request["device"])  # which lets other threads learn between its steps
            count, self._unsaved = count + 1, True
        if count == request["sweeps"]:
            self.save()
        return count

    def _keep(self) -> None:
        saved = synced = time.monotonic()
        while not self._closed.wait(min(_TICK_SECONDS, max(self._every, 0.001))):
            try:
                for model, path in zip(self.models, self.paths, strict=True):
                    requests.serve(path, partial(self._carry_out, model))
                pause = min(self._every, _RETRY_SECONDS) if self.failure else self._every
                if self._unsaved and time.monotonic() >= saved + pause:
                    try:
                        self.save()
                    finally:
                        saved = time.monotonic()
                elif time.monotonic() >= synced + _SYNC_SECONDS:
                    synced = time.monotonic()
                    with self.changing:
                        self._record([])
                    with self._saving:  # or a save could close the segment meanwhile
                        for journal in self._journals:
                            journal.sync()
            except Exception as error:  # this thread must live to try again
                if not self.failure:
                    log.warning("%s: %s", self.paths[0], getattr(error, "strerror", None) or error)
                self.failure, self._unsaved = error, True
