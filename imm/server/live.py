"""The served model: its checkpoint, the source that it follows, and the threads that ask it."""

import pickle
import secrets
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from fastapi import HTTPException

from imm.model import InfiniteMarkovModel
from imm.server.curve import Curve
from imm.server.executors import Lane
from imm.server.token_text import Spelling
from streams import Checkpoint, Post, feed
from streams.errors import BadValue, InputError
from streams.feeding.memory_limit import check_memory, default_limit
from streams.journal.change import Change
from streams.runtime.log import log

Answer = TypeVar("Answer")
_REFRESH_SECONDS = 0.1
_PORTION = 1024  # characters that a source teaches at a time; queries get their turn in between


class LiveModel:
    """Without a checkpoint it only answers, and may follow its file. With `read_only`, it still learns from what it follows."""

    def __init__(
        self,
        lm: InfiniteMarkovModel,
        name: str,
        checkpoint: Checkpoint | None = None,
        read_only: bool = False,
        max_memory: int | None = None,
    ) -> None:
        self.lm, self.name, self.spelling, self.curve = lm, name, Spelling(lm), Curve()
        self.read_only = read_only or checkpoint is None
        # Short queries queue neither behind long ones nor behind the disk.
        self.short, self.long, self.writing = Lane("short"), Lane("long", 2), Lane("writing")
        self._checkpoint, self._lock = checkpoint, lm.reading()
        self._max_memory = default_limit() if max_memory is None else max_memory
        self._stop = threading.Event()
        self._feeder: threading.Thread | None = None
        self._trouble: str | None = None

    @property
    def trouble(self) -> str | None:
        """What a health check should report. The details are in the log."""
        if self._checkpoint and self._checkpoint.failure:
            return "the latest save failed"
        return self._trouble

    async def ask(self, query: Callable[..., Answer], *arguments: Any) -> Answer:
        """A short query. A thread would cost more than it does, so only a busy model is left to one."""
        lock: Any = self._lock
        if not lock.acquire(blocking=False):
            return await self.short.run(query, *arguments)
        try:
            return query(*arguments)
        finally:
            lock.release()

    async def learn(self, posts: list[Post]) -> list[str]:
        """Check them all, and then learn each. It is in the journal before its id is returned."""
        return await self.writing.collect(self._learned(self._writer(), posts))

    async def forget(self, id: str | int | None, author: Any) -> int:
        return await self.writing.run(self._writer().forget, id, author)

    def follow(self, events: Any, scope: bool | str = True) -> None:
        """Learn from a source in the background, until `close`."""
        checkpoint = self._checkpoint
        if checkpoint is None:
            raise BadValue("following a source needs a checkpoint")

        def learn() -> None:
            try:
                feed(
                    events,
                    checkpoint=checkpoint,
                    stop=self._stop,
                    max_memory=self._max_memory,
                    scope=scope,
                    portions=self._measured_portions,
                )
            except Exception as error:
                self._trouble = "learning from the source has stopped"
                log.error("learning from the source has stopped: %s", error)

        self._feeder = threading.Thread(target=learn, name="imm feed", daemon=True)
        self._feeder.start()

    def follow_file(self) -> None:
        """Keep up with whatever writes the model's file, until `close`."""

        def refresh() -> None:
            while not self._stop.wait(_REFRESH_SECONDS):
                try:
                    self.lm.refresh()
                    self._trouble = None
                except Exception as error:  # the file may be mended, or come back
                    if not self._trouble:
                        log.error("following the model's file has failed: %s", error)
                    self._trouble = "the model's file cannot be followed"

        self._feeder = threading.Thread(target=refresh, name="imm refresh", daemon=True)
        self._feeder.start()

    def warm_up(self) -> None:
        """Load every kernel now, with a model of the same kind, so that no request waits for the compiler."""
        twin = InfiniteMarkovModel(self.spelling.tokenizer, self.lm.settings["adaptive"])
        message = "a warm word" if self.spelling.has_text else [0]
        for lm in twin, self.lm:
            id = None if lm is self.lm else lm.learn(message)
            lm.cursor(message).push(lm.predict(message)[0].token)
            lm.explain(message)
            lm.generate(message, 2)
            if self.spelling.has_text:
                lm.complete("a wa")
            if id:
                pickle.dumps(lm)  # or each forked save would load those kernels anew
                lm.forget(id)
        if self._checkpoint:
            # A loaded model has no room to spare, and its first message would have every array copied while
            # requests wait. One without tokens does that now, and leaves no trace.
            with self._lock:
                self.lm.apply(Change(discard=[self.lm.writer(secrets.token_hex()).id]))

    def close(self) -> None:
        self._stop.set()
        if self._feeder:
            self._feeder.join()
        if self._checkpoint:
            self._checkpoint.close(save=False)

    def _writer(self) -> Checkpoint:
        if self.read_only or self._checkpoint is None:
            raise HTTPException(403, "this server is read-only")
        return self._checkpoint

    def _learned(self, checkpoint: Checkpoint, posts: list[Post]) -> Iterator[str]:
        for post in posts:
            self.spelling.check(post, "text")
        check_memory([self.lm], self._max_memory)
        for portion in self._measured_portions(posts):
            yield from map(checkpoint.learn, portion)

    def _measured_portions(self, posts: list[Post]) -> Iterator[list[Post]]:
        start, size = 0, 0
        for end, post in enumerate(posts, 1):
            size += len(post.text) + 8
            if size >= _PORTION or end == len(posts):
                portion, start, size = posts[start:end], end, 0
                self._measure(portion)
                yield portion

    def _measure(self, posts: list[Post]) -> None:
        try:
            tokens, perplexity = self.spelling.count(posts), self.lm.perplexity(posts)
        except InputError:  # learning will refuse the post too, and say why
            return
        self.curve.add(tokens, perplexity)
