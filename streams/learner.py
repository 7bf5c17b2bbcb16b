"""Applies events to models, and remembers what was deleted so that a replay cannot bring it back."""

import base64
import hashlib
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from streams import checks
from streams.errors import BadValue
from streams.events import Delete, DeleteAuthor, Event, Fragment, Post
from streams.text import words

DELETES_REMEMBERED = 250_000
_DIGEST_BYTES = 8
_NOTE = "deleted"
_SPLITTERS: dict[object, Callable[[str], Iterable[Any]]] = {
    "words": words.split,
    "whitespace": str.split,
    "chars": list,
    "bytes": str.encode,
}


@dataclass
class Tally:
    """What a feed has done."""

    learned: int = 0  # messages, replays and edits among them
    forgotten: int = 0
    unmatched: int = 0  # deletes that named no message held
    suppressed: int = 0  # posts that came again after their delete
    bad: int = 0


def _digest(id: object) -> bytes:
    return hashlib.blake2b(str(id).encode("utf-8", "surrogatepass"), digest_size=_DIGEST_BYTES).digest()


class Learner:
    def __init__(self, models: Sequence[Any]) -> None:
        self.models = models
        self.tally = Tally()
        self.portions: Callable[[list[Post]], Iterable[list[Post]]] | None = None
        """Cuts up a source's posts. Each portion is learned before the next is asked for."""
        saved = b"".join(base64.b64decode(model.notes.get(_NOTE, "")) for model in models)
        self._deleted = OrderedDict.fromkeys(
            saved[at : at + _DIGEST_BYTES] for at in range(0, len(saved), _DIGEST_BYTES)
        )
        self._writers: list[Any] = []

    def write_notes(self) -> None:
        note = base64.b64encode(b"".join(self._deleted)).decode()
        for model in self.models:
            model.notes.pop(_NOTE, None)
            model.notes.update({_NOTE: note} if note else {})

    def apply(self, events: Iterable[Event]) -> list[Exception]:
        """Return the errors for any posts that a model rejected. The rest are learned."""
        rejections: list[Exception] = []
        for is_post, run in groupby(events, lambda event: isinstance(event, Post)):
            if is_post:
                rejections += self._learn_unless_deleted(list(run))  # type: ignore[arg-type]
                continue
            for event in run:
                if isinstance(event, Fragment):
                    self._write(event.text)
                elif isinstance(event, Delete | DeleteAuthor):
                    self.forget(event)
        return rejections

    def learn(self, post: Post) -> str:
        """Learn a post that was asked for by name, even if its id was deleted. Return the id."""
        ids = [model.learn(post) for model in self.models]
        self._deleted.pop(_digest(ids[0]), None)
        self.tally.learned += 1
        return str(ids[0])

    def redo(self, events: Sequence[Event], direct: bool) -> None:
        """Repeat an entry of a journal: a call of `learn` if it is `direct`, or else of `apply`."""
        with suppress(TypeError, ValueError):  # it was refused the first time too
            if direct and isinstance(post := events[0], Post):
                self.learn(post)
            else:
                self.apply(events)

    def forget(self, event: Delete | DeleteAuthor) -> int:
        if isinstance(event, Delete):
            ids, which = [checks.label("id", event.id)], {"id": event.id}
        else:
            ids = [id for model in self.models for id in model.ids(event.author)]
            which = {"author": event.author}
        count: int = max([model.forget(**which) for model in self.models])
        self._deleted.update(dict.fromkeys(map(_digest, ids)))
        while len(self._deleted) > DELETES_REMEMBERED:
            self._deleted.popitem(last=False)
        self.tally.forgotten += count
        self.tally.unmatched += not count
        return count

    def end_message(self) -> None:
        """Close the message that fragments have been adding to."""
        writers, self._writers = self._writers, []
        for writer in writers:
            writer.close()
        self.tally.learned += bool(writers)

    def _learn_unless_deleted(self, posts: list[Post]) -> list[Exception]:
        if self._deleted:
            kept = [post for post in posts if post.id is None or _digest(post.id) not in self._deleted]
            self.tally.suppressed += len(posts) - len(kept)
            posts = kept
        portions = self.portions(posts) if self.portions else [posts]
        return [error for portion in portions for error in self._learn_portion(portion)]

    def _learn_portion(self, posts: list[Post]) -> list[Exception]:
        rejected: dict[int, Exception] = {}
        for model in self.models:
            try:
                model.learn_many(posts)
            except (TypeError, ValueError):  # the model is as it was, so the culprit can be singled out
                for number, post in enumerate(posts):
                    try:
                        model.learn(post)
                    except (TypeError, ValueError) as error:
                        rejected[number] = error
        self.tally.learned += len(posts) - len(rejected)
        return list(rejected.values())

    def _write(self, text: str) -> None:
        splitters = [_splitter(model) for model in self.models]
        for number, line in enumerate(text.split("\n")):
            if number:
                self.end_message()
            if line.strip() and not self._writers:
                self._writers = [model.writer() for model in self.models]
            for writer, split in zip(self._writers, splitters, strict=False):
                for token in split(line):
                    writer.push(token)


def _splitter(model: Any) -> Callable[[str], Iterable[Any]]:
    tokens = model.settings["tokens"] if hasattr(model, "writer") else None
    if not isinstance(tokens, str) or tokens not in _SPLITTERS:
        raise BadValue(f"the tokens format needs a language model of {', '.join(map(str, _SPLITTERS))}")
    return _SPLITTERS[tokens]
