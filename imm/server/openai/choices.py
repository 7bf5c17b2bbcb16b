"""One choice of a completion, a token at a time, with the log-probabilities that OpenAI's format lists."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from imm.queries.stops import StopScanner
from imm.results import END, Token
from imm.server.live import LiveModel

_SPACING_CONTEXT = 64  # characters that decide how an alternative token is spaced


class Entry(NamedTuple):
    """The fields are named after the lists that they go to."""

    tokens: str
    token_logprobs: float
    top_logprobs: dict[str, float]
    text_offset: int


class Step(NamedTuple):
    text: str
    entry: Entry | None = None
    finish_reason: str | None = None


class Choice:
    """Owns a cursor that steps over the prompt and then over each drawn token, to give their probabilities.

    Exhaust `read_prompt` before `generate`. The model may learn, forget or be refreshed between two steps.
    `logprobs` is how many alternatives each entry lists. With None there are no entries.
    `asker` has the author, thread and blocked words, which hold for the alternatives as for the draws.
    """

    def __init__(self, live: LiveModel, prompt: str | list[int], logprobs: int | None, **asker: Any) -> None:
        self._lm, self._token_text, self._logprobs = live.lm, live.token_text, logprobs
        self._given, self._prompt = (
            prompt,
            prompt if isinstance(prompt, str) else live.token_text.text(prompt),
        )
        self._asker, self._cursor = asker, self._lm.cursor(**asker)
        self._offset, self._before = 0, ""
        self.generated = 0  # tokens, the end included

    def read_prompt(self, echo: bool) -> Iterator[Step]:
        if echo and self._logprobs is not None and (tokens := self._lm.tokenizer.encode(self._given)):
            for token, part in zip(tokens, self._token_text.parts(self._prompt, tokens), strict=True):
                yield Step(part, self._entry(part, [token]))
            return
        self._cursor = self._lm.cursor(self._given, **self._asker)
        self._offset, self._before = len(self._prompt), self._prompt[-_SPACING_CONTEXT:]
        if echo:
            yield Step(self._prompt)

    def generate(self, max_tokens: int, stops: tuple[str, ...], **sampling: Any) -> Iterator[Step]:
        """The end of a message has an entry too, so one token always makes exactly one."""
        # Given the stop strings, the model would join the tokens that it holds back, and each needs an entry.
        scanner = StopScanner(stops)
        smoothed = self._logprobs is not None  # so that the listed probabilities are those of the draws
        options = {**sampling, **self._asker, "smoothed": smoothed}
        for piece in self._lm.generate_stream(self._prompt, max_tokens, **options):
            tokens = self._lm.tokenizer.encode(piece)
            self.generated = min(self.generated + max(len(tokens), 1), max_tokens)
            yield Step(scanner.push(piece), self._entry(piece, tokens))
            if scanner.stopped:
                yield Step("", None, "stop")
                return
        if self.generated == max_tokens:
            yield Step(scanner.held, None, "length")
        else:
            self.generated += 1
            yield Step(scanner.held, self._entry("", [END]), "stop")

    def _entry(self, text: str, tokens: list[Token]) -> Entry | None:
        if self._logprobs is None:
            return None
        with self._lm.reading():
            best = self._cursor.predict(self._logprobs)
            log_prob = sum(map(self._cursor.push, tokens))
        # Evaluation harnesses compare the token's number with the best in `top`, so the two must be equal.
        top = {
            self._token_text.alternative(token, self._before): math.log(probability)
            for token, probability in best
            if [token] != tokens and probability > 0
        }
        ranked = sorted({**top, text: log_prob}.items(), key=lambda pair: -pair[1])
        entry = Entry(text, log_prob, dict(ranked), self._offset)
        self._offset, self._before = self._offset + len(text), (self._before + text)[-_SPACING_CONTEXT:]
        return entry
