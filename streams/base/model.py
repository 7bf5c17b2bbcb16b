"""What the models have in common: a lock, a ledger, provenance, forgetting, and files."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from itertools import repeat
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

from streams import checks
from streams.base.admission import Admission, Call, Item
from streams.errors import BadType, BadValue, InputError
from streams.events import Post
from streams.formats import frames
from streams.journal import format1
from streams.journal.change import Change
from streams.journal.follower import Follower
from streams.journal.segments import Retracted
from streams.provenance.ledger import Ledger
from streams.provenance.provenance import Provenance
from streams.runtime.forks import fork_safe_lock
from streams.runtime.log import log
from streams.runtime.threads import MOST_WORKERS
from streams.storage import sidecars
from streams.storage.modelfile import Contents, damage_reported, read_model, require, write_model
from streams.text.tokenizers import Message, Tokenizer, restore_tokenizer

_JOURNAL_MISSING = (
    "the journal of %s is missing, and with it what was learned or forgotten after the last save. "
    "If the file was moved or copied, bring the hidden files .%s.journal.* along"
)
Portions = Callable[[list[Post]], Iterable[list[Post]]]


class Sizes(Protocol):
    @property
    def messages(self) -> int: ...
    @property
    def tokens(self) -> int: ...
    @property
    def bytes(self) -> int: ...


class TokenWriter(Protocol):
    def push(self, token: Any) -> float: ...
    def close(self) -> str: ...


@runtime_checkable
class WritesTokens(Protocol):
    """A model that can learn a message token by token."""

    def writer(self, id: str | None = None) -> TokenWriter: ...


class StreamModel(ABC):
    """The base of all four model classes, and all that `streams` knows of them.

    It owns the lock, the ledger of held messages, the provenance, and the link to the model's file. Every
    public method takes the lock, so one thread may learn while others query.
    """

    kind: ClassVar[str]  # names the class in model files
    can_search: ClassVar[bool] = False  # whether `ids` and `forget` take `containing`
    _noun: ClassVar[str] = "message"  # what its arguments and errors call one
    _admission: Admission[Any]
    _settings: Any  # a dataclass of the constructor's arguments, but for `tokens`

    def __init__(self, tokenizer: Tokenizer, ledger: Ledger | None = None) -> None:
        self._lock = fork_safe_lock()
        self._tokenizer = tokenizer
        self._ledger = ledger or Ledger()
        self._writers: dict[str, TokenWriter] = {}  # of the messages that fragments are adding to
        self._calls: list[Call] = []  # that are learning now, on any thread
        self.provenance = Provenance(self._ledger)
        # The files that it was loaded from or saved to. `refresh` follows the first.
        self.files: dict[Path, Follower] = {}
        self.notes: dict[str, Any] = {}
        """Anything that JSON can hold, saved with the model."""

    def reading(self) -> AbstractContextManager[object]:
        """Hold the model, and so its columns, still across several calls while another thread learns."""
        return self._lock

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that the model was made with."""
        name = self._tokenizer.name
        return {"tokens": self._tokenizer.size if name == "integers" else name, **asdict(self._settings)}

    @property
    def workers(self) -> int:
        """The threads for bulk learning, sweeps and batch scoring. It may be changed at any time."""
        return int(self._settings.workers)

    @workers.setter
    def workers(self, count: int) -> None:
        with self._lock:
            self._settings.workers = checks.integer("workers", count, 1, MOST_WORKERS)

    @property
    def tokenizer(self) -> Tokenizer:
        """What the model made of its `tokens` argument."""
        return self._tokenizer

    @abstractmethod
    def learn_many(self, messages: Iterable[Message], /) -> None: ...

    @abstractmethod
    def stats(self) -> Sizes: ...

    def check(self, message: Message) -> None:
        """Raise what learning this message would raise, if anything."""
        self._checked(message, self._noun)

    # Ids and forgetting

    def __contains__(self, id: object) -> bool:
        """Whether the model holds a message with this id, be it the model's or a source's own."""
        name, held = checks.label("id", id), self._ledger.entries
        with self._lock:
            return name in held or (name is not None and any(map(held.get, self.provenance.ids_for(name))))

    def ids(self, author: str | None = None, containing: Message | None = None) -> list[str]:
        """The ids of the messages now held, oldest first: all, or those by an author or with a phrase."""
        author = checks.label("author", author)
        with self._lock:
            entries = self._ledger.entries
            if containing is not None:
                return [id for id in self._ids_containing(containing) if author in (None, entries[id].author)]
            return list(entries) if author is None else self._ledger.ids_of(author)

    def ids_to_forget(self, id: object, author: object, containing: Message | None = None) -> list[str]:
        """What `forget` means by its arguments, for a change that is applied next."""
        if (id is not None) + (author is not None) + (containing is not None) != 1:
            raise BadValue("forget takes exactly one of id and author, or for a language model, containing")
        with self._lock:
            if containing is None:
                return self.provenance.ids_to_forget(id, author)
            if ids := self._ids_containing(containing):
                self.provenance.hashes(ids[0])  # a change carries the salt, so that is settled first
            return ids

    def forget(
        self, id: str | int | None = None, author: str | None = None, containing: Message | None = None
    ) -> int:
        """Unlearn one message, all of an author's, or all that hold a phrase. Return how many there were.

        Sources cannot bring them back, nor a message with this id that has not come yet. `learn` can.
        Only an `InfiniteMarkovModel` can look for a phrase.
        """
        with self._lock:
            ids = self.ids_to_forget(id, author, containing)
            count = sum(map(self._ledger.entries.__contains__, ids))
            for call in tuple(self._calls) if author is not None else ():
                call.forget_author(str(author))
            self.apply(Change(forget=ids))
            return count

    def apply(self, change: Change, portions: Portions | None = None) -> list[InputError]:
        """Carry out what a feed or a journal has decided. Return why any posts were refused.

        `portions` cuts the posts up. Each portion is learned before the next is asked for.
        """
        with self._lock:
            self.provenance.salt = self.provenance.salt or change.salt
            if held := list(filter(self._ledger.entries.get, dict.fromkeys(change.forget + change.discard))):
                self._admission.forget(held)
            for call in tuple(self._calls):
                call.forgotten |= {*change.forget, *change.discard}
            self.provenance.remember(change.forget, self._settings.window)
        batches = portions(change.posts) if portions else [change.posts] * bool(change.posts)
        refusals = [error for posts in batches for error in self._learn_those_accepted(posts)]
        with self._lock:
            for id, text in change.fragments:
                self._write(id, text)
            self._ledger.ids_made = max(self._ledger.ids_made, change.ids_made)
            if change.read:
                self.provenance.update(change.read)
        return refusals

    # Files

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model atomically. The file holds the learned text, so only its owner may read it.

        While a feed or a server is writing to `path`, this raises `WriterActive`.
        """
        with self._lock, sidecars.overwriting(resolved := _resolved(path)):
            self.files[resolved] = Follower.of(resolved, self.write(path))
            self.files[resolved].changes = self.provenance.changes

    def write(self, path: str | os.PathLike[str], journal: tuple[int, bool] | None = None) -> int:
        """`save` for a checkpoint, which has the lock on the file. Return the file's checksum.

        `journal` is the segment in which the next changes will be, and whether they are sure to go there.
        """
        with self._lock:
            contents = self._contents()
            contents.facts |= {"journal": journal} if journal else {}
            return self._write_contents(path, contents)

    @classmethod
    def load(cls, path: str | os.PathLike[str], tokens: Any = None) -> Self:
        """Read a saved model, with all that its writer has learned and forgotten since the save.

        `tokens` is only for a tokenizer of your own, which files do not hold.
        """
        resolved = _resolved(path)
        while True:
            contents = read_model(path, cls.kind)
            with damage_reported(path):
                if contents.version == 1:
                    journal = format1.journal_of(contents.fact("notes", dict))
                else:
                    journal = contents.fact("journal", (int, bool)) if "journal" in contents.facts else None
                require(not journal or 0 <= journal[0] < 2**63, "its journal")
            follower = Follower.of(resolved, contents.checksum, journal)
            follower.is_format_1 = contents.version == 1
            entries, missing = follower.new_entries()
            if not follower.is_replaced():  # or a writer has saved meanwhile, and taken the segments away
                break
        if follower.expects_journal and missing == follower.first_segment:
            log.warning(_JOURNAL_MISSING, path, resolved.name)
        with damage_reported(path):
            tokenizer = restore_tokenizer(contents.facts.get("tokenizer"), tokens)
            with cls._opening(resolved, contents, tokenizer) as model:
                migration = format1.Migration(model.notes, model.provenance) if follower.is_format_1 else None
                follower.replay(entries, model.apply, migration)
                model.apply(Change(fragments=[(id, "\n") for id in model._writers]))
                if migration:
                    migration.finish()
        follower.changes, model.files = model.provenance.changes, {resolved: follower}
        return model

    def refresh(self) -> bool:
        """Catch up with the file that the model was loaded from, and with its journal. Return whether it was
        behind. This costs only as much as what is new, unless the file has been saved again.
        """
        if (follower := next(iter(self.files.values()), None)) is None:
            raise BadValue("this model has no file to catch up with: it was neither loaded nor saved")
        if follower.is_writer:
            return False
        with self._lock:
            try:
                entries, _ = follower.new_entries()
                must_load = follower.is_replaced() or bool(entries and follower.is_format_1)
            except Retracted:
                entries, must_load = [], True
            if not (entries or must_load):
                return False
            self._require_unchanged(follower)
            if not must_load:
                try:
                    follower.replay(entries, self.apply)
                finally:
                    follower.changes = self.provenance.changes
                return True
        latest = type(self).load(follower.path, self._tokenizer)  # queries go on meanwhile
        with self._lock:
            if self.files[follower.path] is follower:  # or another thread was quicker
                self._require_unchanged(follower)
                latest.workers = self.workers
                self.take_on(latest)
        return True

    def take_on(self, other: Self) -> None:
        """Become `other`, which must not be used again. Cursors and a `join` go on working."""
        with self._lock:  # which stays, since other threads may be waiting for it
            vars(self).update(vars(other), _lock=self._lock, _calls=self._calls)
            for call in tuple(self._calls):  # what they have done so far is gone with the old ledger
                call.turns, call.displaced = [], {}

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            contents = self._contents()
            contents.arrays = {name: array.copy() for name, array in contents.arrays.items()}
            return self.from_contents, (contents, self._tokenizer)

    @classmethod
    def from_contents(cls, contents: Contents, tokenizer: Tokenizer) -> Self:
        """The model that a file's contents describe, once they are checked."""
        model = cls.__new__(cls)
        StreamModel.__init__(model, tokenizer, Ledger.restore(contents.facts.get("ledger")))
        model.provenance = Provenance.restore(contents, model._ledger)
        model.notes = dict(contents.fact("notes", dict))
        model._restore(contents)
        return model

    @classmethod
    @contextmanager
    def _opening(cls, path: Path, contents: Contents, tokenizer: Tokenizer) -> Iterator[Self]:
        """The model of a file, while its journal is replayed."""
        yield cls.from_contents(contents, tokenizer)

    def _contents(self) -> Contents:
        contents, provenance = self._export(), self.provenance.export()
        contents.arrays |= provenance.arrays
        contents.facts.update(
            provenance.facts,
            tokenizer=self._tokenizer.export(),
            ledger=self._ledger.export(),
            notes=self.notes,
        )
        return contents

    def _write_contents(self, path: str | os.PathLike[str], contents: Contents) -> int:
        return write_model(path, self.kind, contents)

    def _require_unchanged(self, follower: Follower) -> None:
        if follower.changes != self.provenance.changes:
            raise BadValue(
                f"both this model and {follower.path} have changed since it was loaded, so catching up would "
                "lose what it has learned or forgotten here: load the file again, or save the model elsewhere"
            )

    def _held_id(self, id: object) -> str:
        """The id of the one held message that has this id, be it the model's or a source's own."""
        if (name := checks.label("id", id)) is None:
            raise BadType("id must be a string or an integer, not None")
        entries = self._ledger.entries
        held = [name] if name in entries else list(filter(entries.get, self.provenance.ids_for(name)))
        if len(held) > 1:
            raise BadValue(f"several sources have this id; name one of {', '.join(held[:10])}")
        if not held:
            raise BadValue(f"the model holds no {self._noun} with the id {name!r}")
        return held[0]

    def _ids_containing(self, text: Message) -> list[str]:
        raise BadValue("containing needs a language model that is not sharded: no other keeps its text whole")

    def _all_checked(self, messages: Iterable[Message]) -> Iterator[Item[Any]]:
        name = f"{self._noun}s"
        return map(self._checked, frames.messages(name, messages), repeat(f"each of {name}"))

    def _learn_many(
        self, messages: Iterable[Message], workers: int, scored: bool = False
    ) -> tuple[float, int]:
        """Learn a list whole, or an iterator in batches. Return the sums of the calls' scores."""
        messages = frames.messages_to_learn(f"{self._noun}s", messages)
        items, total, count = self._all_checked(messages), 0.0, 0
        is_whole = isinstance(messages, Collection)
        for batch in [list(items)] if is_whole else self._admission.batches(items, workers):
            call = self._learn(batch, workers, scored)
            total, count = total + call.log_probability, count + call.tokens
        return total, count

    def _learn(self, items: list[Item[Any]], workers: int = 1, scored: bool = False) -> Call:
        """Learn all of these messages or none. The lock is free between portions. See `admission.py`."""
        self._calls.append(call := Call(items, workers, scored))
        try:
            for portion in (items,) if len(items) == 1 else self._admission.portions(items, workers):
                with self._lock:
                    self._admission.learn(portion, call)
        except Exception as error:
            with self._lock:
                self._admission.roll_back(call, error)
            raise
        else:
            if self.provenance.forgotten:
                with self._lock:
                    self.provenance.lift(id for id in call.ids if id not in call.forgotten)
        finally:
            self._calls.remove(call)
        return call

    def _learn_those_accepted(self, posts: list[Post]) -> list[InputError]:
        try:
            self.learn_many(posts)
        except InputError as error:  # the model is as it was, so the culprits can be singled out
            halves = posts[: len(posts) // 2], posts[len(posts) // 2 :]
            return (
                [each for half in halves for each in self._learn_those_accepted(half)]
                if halves[0]
                else [error]
            )
        return []

    def _write(self, id: str, text: str) -> None:
        if text == "\n":
            if writer := self._writers.pop(id, None):
                writer.close()
            return
        if id not in self._writers:
            if not isinstance(self, WritesTokens):
                raise BadValue("the tokens format needs a language model that is not sharded")
            unused = id
            # If a save came in mid-message, the beginning stays as it is.
            while unused in self._ledger.entries:
                unused += "+"
            self._writers[id] = self.writer(unused or None)
        for token in self._tokenizer.tokens(self._tokenizer.pack(text)):
            self._writers[id].push(token)

    @abstractmethod
    def _checked(self, message: Message, argument: str) -> Item[Any]:
        """The message as `_admission` takes it. All that learning refuses is refused here."""

    @abstractmethod
    def _export(self) -> Contents:
        """The settings and the live state, with nothing that was forgotten."""

    @abstractmethod
    def _restore(self, contents: Contents) -> None:
        """Set up from `_export`'s result, in place of `__init__`. Check it all: it came from a file."""


def _resolved(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise BadType(f"path must be a string or a Path, not {type(path).__name__}")
    return Path(os.path.realpath(checks.path("path", os.fspath(path))))
