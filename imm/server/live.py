"""The served model: its checkpoint, the source that it follows, and the threads that ask it."""

import asyncio
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from typing import Any, TypeVar

from fastapi import HTTPException

from imm.model import InfiniteMarkovModel
from imm.rehearsal import ask_everything, rehearse
from imm.server.curve import Curve
from imm.server.executors import Executor
from imm.server.replies import OUT_OF_ROOM
from imm.server.token_text import TokenText
from streams import Checkpoint, Post, feed
from streams.errors import InputError
from streams.feeding.intake import Tally
from streams.feeding.memory_limit import check_memory, default_limit
from streams.journal.change import Change
from streams.runtime.log import log

Answer = TypeVar("Answer")
_REFRESH_SECONDS, _RETRY_SECONDS = 0.1, 1.0  # a refresh that fails may have read the whole file first
_SHORT_TEXT, _SHORT_BLOCKED = 1000, 100  # characters, up to which a query is too brief to hold up others
_PORTION = 1024  # characters that a source teaches at a time; queries get their turn in between


class LiveModel:
    """Owns the model, its checkpoint, the executors, and at most one thread that follows a source or a file.

    Endpoints query `lm` on an executor, and change it only through the methods here, which put the change in
    the journal before they return, and finish it even if their caller is cancelled. `lm` is the same object
    for the server's whole life, even when a newer file is loaded into it. Without a checkpoint, nothing is
    written. With one, `close` saves, and `read_only` refuses only the clients' changes, not a source's.
    """

    def __init__(
        self,
        lm: InfiniteMarkovModel,
        name: str,
        checkpoint: Checkpoint | None = None,
        read_only: bool = False,
        max_memory: int | None = None,
    ) -> None:
        self.lm, self.name, self.token_text, self.curve = lm, name, TokenText(lm), Curve()
        self.read_only = read_only or checkpoint is None
        self.source_ended = False
        # Short queries queue neither behind long ones nor behind the disk.
        self.short, self.long, self.writing = Executor("short"), Executor("long", 2), Executor("writing")
        self._checkpoint, self._lock = checkpoint, lm.reading()
        self._max_memory = default_limit() if max_memory is None else max_memory
        self._stop = threading.Event()
        self._follower: threading.Thread | None = None
        self._trouble: str | None = None

    @property
    def trouble(self) -> str | None:
        """What a health check should report. The details are in the log."""
        if self._checkpoint and self._checkpoint.failure:
            return "the latest save failed"
        return self._trouble

    def executor_for(self, text: Sized, blocked: Iterable[str | int] = ()) -> Executor:
        is_short = len(text) <= _SHORT_TEXT and sum(len(str(each)) for each in blocked) <= _SHORT_BLOCKED
        return self.short if is_short else self.long

    async def ask(self, query: Callable[..., Answer], *arguments: Any) -> Answer:
        """Run a short query at once, unless the model is busy: handing it to a thread costs more."""
        lock: Any = self._lock
        if not lock.acquire(blocking=False):
            return await self.short.run(query, *arguments)
        try:
            return query(*arguments)
        finally:
            lock.release()

    async def search(self, query: Callable[[], Answer]) -> Answer:
        """Run a search while the model holds still. It is for the clients that may also teach."""
        self._writer()

        def held_still() -> Answer:
            with self._lock:
                return query()

        return await self.long.run(held_still)

    async def learn(self, posts: list[Post]) -> list[str]:
        """Check them all, and then learn each. It is in the journal before its id is returned."""
        return await asyncio.shield(self.writing.collect(self._learned(self._writer(), posts)))

    async def forget(self, id: str | int | None, author: Any, containing: Any) -> int:
        return await asyncio.shield(self.writing.run(self._writer().forget, id, author, containing))

    async def forget_many(self, ids: list[str | int]) -> int:
        return await asyncio.shield(self.writing.run(self._forgotten, self._writer(), ids))

    def follow(self, events: Any, report: Callable[[Tally], None], scope: bool | str = True) -> None:
        """Learn from a source until it ends or fails, or until `close`. Then give `report` the tally."""
        latest = deque([Tally()], maxlen=1)

        def learn() -> None:
            try:
                feed(
                    events,
                    checkpoint=self._checkpoint,
                    stop=self._stop,
                    max_memory=self._max_memory,
                    scope=scope,
                    on_progress=latest.append,
                    portions=self._measured_portions,
                )
                self.source_ended = True
            except Exception as error:
                self._note_trouble("learning from the source has stopped", error)
            with suppress(BrokenPipeError):  # whoever started the server may have read only its address
                report(latest[0])

        self._start(learn)

    def follow_file(self) -> None:
        """Keep up with whatever writes the model's file, until `close`."""

        def refresh() -> None:
            while not self._stop.wait(_RETRY_SECONDS if self._trouble else _REFRESH_SECONDS):
                try:
                    self.lm.refresh()
                    self._trouble = None
                except Exception as error:  # the file may be mended, or come back
                    self._note_trouble("the model's file cannot be followed, so answers may be stale", error)

        self._start(refresh)

    def warm_up(self) -> None:
        """Load every kernel now, so that no request waits for the compiler. Changes are tried on a twin."""
        rehearse(self.lm.tokenizer, self.lm.settings["adaptive"])
        ask_everything(self.lm)
        if self._checkpoint:
            # A loaded model has no room to spare, and its first message would have every array copied while
            # requests wait. Opening an empty message and discarding it makes that room now.
            with self._lock:
                self.lm.apply(Change(discard=[self.lm.writer(secrets.token_hex()).id]))

    def close(self) -> None:
        self._stop.set()
        if self._follower:
            self._follower.join()
        if self._checkpoint:
            self._checkpoint.close(save=False)

    def _start(self, work: Callable[[], None]) -> None:
        self._follower = threading.Thread(target=work, name="imm follower", daemon=True)
        self._follower.start()

    def _note_trouble(self, trouble: str, error: Exception) -> None:
        if not self._trouble:
            log.error("%s: %s", trouble, error, exc_info=not isinstance(error, InputError | OUT_OF_ROOM))
        self._trouble = trouble

    def _writer(self) -> Checkpoint:
        if self.read_only or self._checkpoint is None:
            raise HTTPException(403, "this server is read-only")
        return self._checkpoint

    def _learned(self, checkpoint: Checkpoint, posts: list[Post]) -> Iterator[str]:
        for post in posts:
            self.lm.tokenizer.pack(post, "text")
        check_memory([self.lm], self._max_memory)
        for portion in self._measured_portions(posts):
            yield from map(checkpoint.learn, portion)

    def _forgotten(self, checkpoint: Checkpoint, names: list[str | int]) -> int:
        """One change, so that neither a bad id nor a full disk can stop it halfway."""
        provenance = self.lm.provenance
        with checkpoint.changing:
            ids = dict.fromkeys(id for name in names for id in provenance.ids_to_forget(name, None))
            count = sum(id in provenance.ledger.entries for id in ids)
            checkpoint.apply([Change(forget=list(ids), salt=provenance.salt)])
            return count

    def _measured_portions(self, posts: list[Post]) -> Iterator[list[Post]]:
        """Cut the posts into portions, and add each to the curve just before it is learned."""
        start, size = 0, 0
        for end, post in enumerate(posts, 1):
            size += len(post.text) + 8
            if size >= _PORTION or end == len(posts):
                portion, start, size = posts[start:end], end, 0
                with suppress(InputError):  # learning will refuse the post too, and say why
                    self.curve.add(self.token_text.count(portion), self.lm.perplexity(portion))
                yield portion
