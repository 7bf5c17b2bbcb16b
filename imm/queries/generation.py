"""The generation loop, which turns a sampler's words into a continuation, whole or in pieces."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from imm.queries.cursor import Context
from imm.queries.options import SamplingOptions
from imm.queries.predictor import Predictor
from streams.errors import BadValue
from streams.text.tokenizers import Message, text_of
from streams.text.words import join

INCOMPLETE = "\ufffd"  # what half of a character decodes to
_STRIDE = 32  # tokens between two looks for a stop string, when nobody waits for them
_ENDING = 128  # characters


class Generation:
    """One prompt's continuation. It takes the model's lock only while it draws, and keeps no word numbers."""

    def __init__(self, predictor: Predictor, prompt: Message, options: SamplingOptions) -> None:
        self._predictor, self._prompt, self._options = predictor, prompt, options
        self.packed = predictor.tokenizer.pack(prompt, "prompt")
        if options.stops and not isinstance(predictor.tokenizer.continuation(prompt, []), str):
            raise BadValue("stop needs a model that generates text")

    def whole(self, lock: AbstractContextManager[object]) -> Any:
        predictor, options = self._predictor, self._options
        if options.stops:
            return "".join(self.pieces(lock, _STRIDE))
        with lock:
            words, start = predictor.words(self.packed, room=options.max_tokens)
            stop = predictor.sampler(options)(words, start, len(words))
            tokens = predictor.memory.tokens(words[start:stop])
        return predictor.tokenizer.continuation(self._prompt, tokens)

    def result(self, tokens: list[Any]) -> Any:
        """The continuation that these tokens make, if they were drawn elsewhere."""
        text = self._predictor.tokenizer.continuation(self._prompt, tokens)
        scanner = StopScanner(self._options.stops)
        return scanner.push(text) + scanner.held if self._options.stops else text

    def pieces(self, lock: AbstractContextManager[object], stride: int = 1) -> Iterator[Any]:
        """The continuation, `stride` tokens at a time. The model is free between the pieces."""
        tokenizer, prompt, scanner = self._predictor.tokenizer, self._prompt, StopScanner(self._options.stops)
        waiting: list[Any] = []  # tokens that end in half of a character
        for tokens in self._tokens(lock, stride):
            waiting += tokens
            text = tokenizer.continuation(prompt, waiting)
            if not isinstance(text, str):
                waiting = []
                yield text
            elif not text.endswith(INCOMPLETE):
                prompt, waiting = ending_of(text_of(prompt) + text), []
                if ready := scanner.push(text):
                    yield ready
                if scanner.stopped:
                    return
        if waiting or scanner.held:
            yield scanner.push(tokenizer.continuation(prompt, waiting)) + scanner.held

    def _tokens(self, lock: AbstractContextManager[object], stride: int) -> Iterator[list[Any]]:
        predictor, max_tokens = self._predictor, self._options.max_tokens
        context, sample = Context(predictor.tokenizer.tokens(self.packed)), predictor.sampler(self._options)
        for done in range(0, max_tokens, stride):
            count = min(stride, max_tokens - done)
            with lock:
                words, start = context.words(predictor, count)
                tokens = predictor.memory.tokens(words[start : sample(words, start, start + count)])
            context.tokens += tokens
            if tokens:
                yield tokens
            if len(tokens) < count:
                return


class StopScanner:
    """Looks for stop strings in text that comes in pieces.

    `held` is the text that it keeps back because it may begin one. Show that too if the text ends first.
    """

    def __init__(self, stops: tuple[str, ...]) -> None:
        self._stops, self.held, self.stopped = stops, "", False

    def push(self, piece: str) -> str:
        """Return the text that can be shown now. Push no more once it has `stopped`."""
        ready, self.held, self.stopped = split_at_stop(self.held + piece, self._stops)
        return ready


def ending_of(text: str) -> str:
    """A short text after which tokens are spaced as after this one: its end, behind any quote left open."""
    if len(text) <= 2 * _ENDING:
        return text
    end = text[-_ENDING:]
    quotes = (mark for mark in "\"'" if join(f"{text} x", [mark]) != join(f"{end} x", [mark]))
    return f"{''.join(quotes)} {end}"


def split_at_stop(text: str, stops: tuple[str, ...]) -> tuple[str, str, bool]:
    """The text that can be shown, the rest that must wait, and whether a stop string has come."""
    found = [(at + len(stop), at) for stop in stops if (at := text.find(stop)) >= 0]
    if found:
        return text[: min(found)[1]], "", True
    beginnings = (stop[:size] for stop in stops for size in range(1, min(len(stop), len(text) + 1)))
    cut = len(text) - max(map(len, filter(text.endswith, beginnings)), default=0)
    return text[:cut], text[cut:], False
