"""Generating text: checked options, and the loops that turn drawn words into a continuation."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, TypedDict

import numpy as np

from imm.kernels.query.sample import OPTIONS
from imm.queries.context import Context
from imm.queries.predictor import Reader
from streams import checks
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.kernels.random import random_state
from streams.text.tokenizers import Message, Packed, Tokenizer, text_of
from streams.text.vocabulary import words_of
from streams.text.words import join

MOST_TOKENS = 10**7
_NO_WORDS = np.empty(0, np.int32)
INCOMPLETE = "\ufffd"  # what half of a character decodes to
_STRIDE = 32  # tokens between two looks for a stop string, when nobody waits for them
_ENDING = 128  # characters


class Limits(TypedDict, total=False):
    stop: str | Collection[str] | None
    min_tokens: int
    blocked: Collection[Any]
    max_copy: int | None


class Generation:
    """One continuation in the making."""

    def __init__(
        self,
        reader: Reader,
        prompt: Message,
        max_tokens: int,
        temperature: float,
        top_k: int | None,
        top_p: float | None,
        seed: int | None,
        stop: str | Collection[str] | None = None,
        min_tokens: int = 0,
        blocked: Collection[Any] = (),
        max_copy: int | None = None,
    ) -> None:
        self.reader, self.prompt = reader, prompt
        self.packed = reader.tokenizer.pack(prompt, "prompt")
        self.max_tokens = checks.integer("max_tokens", max_tokens, 0, MOST_TOKENS)
        temperature = checks.number("temperature", temperature, 0)
        top_k = 0 if top_k is None else checks.integer("top_k", top_k, 1)
        if temperature < 1e-6:
            temperature, top_k = 1.0, 1
        top_p = 1.0 if top_p is None else checks.number("top_p", top_p, 1e-12, 1)
        min_tokens = checks.integer("min_tokens", min_tokens, 0, self.max_tokens)
        max_copy = 0 if max_copy is None else checks.integer("max_copy", max_copy, 1, 1000)
        self.options = np.array([(temperature, top_k, top_p, min_tokens, max_copy)], OPTIONS)
        self.random = random_state(None if seed is None else checks.integer("seed", seed, 0, 2**64 - 1))
        self.stops = _stop_strings(stop, reader.tokenizer, prompt) if stop is not None else ()
        self.blocked = (
            None if isinstance(blocked, tuple) and not blocked else _batch(blocked, reader.tokenizer)
        )

    def whole(self, lock: AbstractContextManager[object]) -> Any:
        if self.stops:
            return "".join(self.pieces(lock, _STRIDE))
        with lock:
            words, start = self.reader.words(self.packed, room=self.max_tokens)
            tokens = self._draw(words, start, self.max_tokens)
        return self.result(tokens)

    def result(self, tokens: list[Any]) -> Any:
        continuation = self.reader.tokenizer.continuation(self.prompt, tokens)
        if not self.stops:
            return continuation
        ready, held, _ = split_at_stop(continuation, self.stops)
        return ready + held

    def blocked_words(self) -> Array:
        return _NO_WORDS if self.blocked is None else words_of(self.reader.memory.state.lexicon, self.blocked)

    def tilt(self) -> Array | None:
        """The logarithm of a factor for each column, if the distribution has any."""
        return None

    def followed_by(self, tokens: list[Any]) -> Packed:
        """The prompt and then these tokens."""
        reader = self.reader
        return reader.tokenizer.pack(reader.tokens_of(self.packed) + tokens) if tokens else self.packed

    def pieces(self, lock: AbstractContextManager[object], stride: int = 1) -> Iterator[Any]:
        """The continuation bit by bit. The model is free between the bits."""
        tokenizer, prompt = self.reader.tokenizer, self.prompt
        waiting: list[Any] = []
        held = ""  # text that may turn out to begin a stop string
        for tokens in self._tokens(lock, stride):
            waiting += tokens
            text = tokenizer.continuation(prompt, waiting)
            if not isinstance(text, str):
                waiting = []
                yield text
            elif not text.endswith(INCOMPLETE):
                prompt, waiting = ending_of(text_of(prompt) + text), []
                ready, held, stopped = split_at_stop(held + text, self.stops)
                if ready:
                    yield ready
                if stopped:
                    return
        if waiting or held:
            ready, held, _ = split_at_stop(held + tokenizer.continuation(prompt, waiting), self.stops)
            yield ready + held

    def _tokens(self, lock: AbstractContextManager[object], stride: int) -> Iterator[list[Any]]:
        context = Context(self.reader, self.reader.tokens_of(self.packed))
        for done in range(0, self.max_tokens, stride):
            count = min(stride, self.max_tokens - done)
            with lock:
                tokens = self._draw(*context.place(count), count)
            context.tokens += tokens
            if tokens:
                yield tokens
            if len(tokens) < count:
                return

    def _draw(self, words: Array, start: int, count: int) -> list[Any]:
        memory, blocked = self.reader.memory, self.blocked_words()
        stop = self.reader.continue_words(
            memory.blend, memory.state, words, start, start + count, self.options, blocked, self.random
        )
        return self.reader.tokens(words[start:stop])


def ending_of(text: str) -> str:
    """A short text after which tokens are spaced as after this one: its end, behind any quote left open."""
    if len(text) <= 2 * _ENDING:
        return text
    end = text[-_ENDING:]
    return (
        "".join(mark for mark in "\"'" if join(f"{text} x", [mark]) != join(f"{end} x", [mark])) + f" {end}"
    )


def _batch(blocked: Iterable[Any], tokenizer: Tokenizer) -> Any:
    return tokenizer.batch([tokenizer.pack(list(checks.plural("blocked", blocked)), "blocked")])


def _stop_strings(stop: Any, tokenizer: Tokenizer, prompt: Message) -> tuple[str, ...]:
    stops = (stop,) if isinstance(stop, str) else tuple(checks.plural("stop", stop))
    if not all(isinstance(text, str) and text for text in stops):
        raise BadValue("stop must be one string or several, none of them empty")
    if stops and not isinstance(tokenizer.continuation(prompt, []), str):
        raise BadValue("stop needs a model that generates text")
    return stops


def split_at_stop(text: str, stops: tuple[str, ...]) -> tuple[str, str, bool]:
    """The text that can be shown, the rest that must wait, and whether a stop string has come."""
    found = [(at + len(stop), at) for stop in stops if (at := text.find(stop)) >= 0]
    if found:
        return text[: min(found)[1]], "", True
    sizes = (
        size
        for stop in stops
        for size in range(1, min(len(stop), len(text) + 1))
        if text.endswith(stop[:size])
    )
    cut = len(text) - max(sizes, default=0)
    return text[:cut], text[cut:], False
