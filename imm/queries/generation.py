"""The generation loop: it has drafts drawn until one keeps the caller's limits, and gives it out as text."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import accumulate
from typing import Any

import numpy as np

from imm.kernels.query.occurrences import has_pair
from imm.kernels.query.prefixes import mark_fitting
from imm.kernels.tree.layout import LEAD
from imm.queries.drafting import Drafting
from imm.queries.options import SamplingOptions
from imm.queries.predictor import Predictor
from imm.queries.stops import StopScanner, split_at_stop
from imm.queries.suggestions.privacy import Privacy
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.kernels.random import random_state
from streams.text import words
from streams.text.sentences import sentences
from streams.text.tokenizers import Message, Packed, text_of, to_utf8

_MOST_DRAFTS = 200  # that are too long for `max_chars`
_MOST_RUN_ONS, _SENTENCE = 3, 50  # drafts without a sentence's end, if there is room for so many tokens
_FEW_BANS, _MOST_BANS = 4, 2000
_LEAD_IN = re.compile(r"(?<!\s)\s++[`'\"‘“]*+\s*+\Z")  # what belongs to the next sentence
_NEXT_SEED = 0xD1B54A32D192ED03  # what is added to a seed for the next draw of a smoothed draft
_PROMPT_REACH = 1000  # characters or ids of the prompt in which a phrase or a sentence may begin


class Generation:
    """One prompt's continuations. It takes the model's lock only while it draws one."""

    def __init__(
        self,
        predictor: Predictor,
        privacy: Callable[[], Privacy | None],
        prompt: Message,
        options: SamplingOptions,
        packed: Packed = None,
    ) -> None:
        self._predictor, self._prompt, self._options = predictor, prompt, options
        self._privacy_now = privacy
        self.packed = predictor.tokenizer.pack(prompt, "prompt") if packed is None else packed
        self._is_text = isinstance(predictor.tokenizer.continuation(prompt, []), str)
        for name, is_given in ("stop", options.stops), ("max_chars", options.max_chars is not None):
            if is_given and not self._is_text:
                raise BadValue(f"{name} needs a model that generates text")
        self._closes = self._is_text and not options.smoothed  # it ends sentences, brackets and quotes
        self._is_checked = options.max_chars is not None or (options.blocked and options.blocked.has_phrases)
        self._option, self._random, self._version = options.for_kernel(), random_state(0), -1

    def is_like(self, predictor: Predictor, prompt: Message, options: SamplingOptions) -> bool:
        """Whether it would be made of these arguments, whatever their seed."""
        is_same = predictor is self._predictor and isinstance(prompt, str) and prompt is self._prompt
        return is_same and not options.blocked and options[1:] == self._options[1:]

    def whole(self, lock: AbstractContextManager[object], seed: int, drawn: list[Any] | None = None) -> Any:
        """`drawn` is the tokens of a first draft, if that was made elsewhere."""
        with lock:
            self._prepare(seed)
            stop = self._draw(self._drafting.first, []) if drawn is None else self._adopt(drawn)
            drafting, ended = self._drafting, stop < self._limit
            text = None
            if not self._is_checked and (ended or not self._closes):
                (text,) = self._closed([drafting.text(stop, ended)], stop)
            if text is None or self._first_private(stop) is not None:
                pieces = self._settle(stop)
                text = "".join(pieces) if self._is_text else drafting.text(drafting.first + len(pieces))
        if not self._options.stops:
            return text
        shown, held, _ = split_at_stop(text, self._options.stops)
        return shown + held

    def pieces(self, lock: AbstractContextManager[object], seed: int) -> Iterator[Any]:
        """The continuation, a token at a time. If the model changes between two, the rest is drawn anew."""
        scanner = StopScanner(self._options.stops)
        for piece in self._pieces(lock, seed):
            if ready := scanner.push(piece) if self._is_text else piece:
                yield ready
            if scanner.stopped:
                return
        if scanner.held:
            yield scanner.held

    def _pieces(self, lock: AbstractContextManager[object], seed: int) -> Iterator[Any]:
        rest = self
        while True:
            with lock:
                rest._prepare(seed)
                drafting = rest._drafting
                pieces = rest._settle(rest._draw(drafting.first, []))
                tokens, seed = drafting.tokens(drafting.first + len(pieces)), int(rest._random[0])
            for count, piece in enumerate(pieces, 1):
                yield piece
                if piece and count < len(pieces) and rest._version != self._predictor.memory.version:
                    rest = rest._after(tokens[:count], pieces[:count])
                    break
            else:
                return

    def _after(self, tokens: list[Any], pieces: list[Any]) -> "Generation":
        """The generation of what is left after these tokens."""
        tokenizer, options = self._predictor.tokenizer, self._options
        text = "".join(pieces) if self._is_text else ""
        left = options._replace(
            max_tokens=options.max_tokens - len(tokens),
            min_tokens=max(options.min_tokens - len(tokens), 0),
            max_chars=None if options.max_chars is None else options.max_chars - len(text),
            finishes_word=False,
        )
        packed = tokenizer.pack(tokenizer.tokens(self._context) + tokens)
        prompt = text_of(self._prompt) + text if self._is_text else self._prompt
        return Generation(self._predictor, self._privacy_now, prompt, left, packed)

    # Drawing

    def _prepare(self, seed: int) -> None:
        """Lay the prompt out in the model's present word numbers, unless that is done."""
        predictor, options = self._predictor, self._options
        self._privacy = self._privacy_now()
        if self._version != predictor.memory.version:
            room = (
                min(options.max_tokens, 4 * options.max_chars + 8)
                if options.max_chars
                else options.max_tokens
            )
            self._drafting, self._context = Drafting(predictor, self._prompt, self.packed, room), self.packed
            self._blocked = options.blocked_words(predictor.memory.lexicon)
            if len(self._blocked):
                self._drafting.block(self._blocked)
            if not options.smoothed:
                self._factors = self._first_factors = self._open_factors()
                if options.finishes_word and room and text_of(self._prompt):
                    self._leave_out_fragment(room)
                if options.top_k != 1:
                    self._drafting.sample()
            self._limit, self._version = self._drafting.first + room, predictor.memory.version
        self._random[0] = seed
        self._plain: Array | None = None  # see `Privacy.plain_words`

    def _open_factors(self) -> Array:
        """A private word gets 0, so the sampler steps back from a context that has no other follower."""
        factors = self._predictor.factors()
        if not self._privacy or (is_open := self._privacy.open_words()) is None:
            return factors
        return np.asarray(is_open * (factors if len(factors) else 1.0))

    def _leave_out_fragment(self, room: int) -> None:
        """If the prompt stops inside a word, have the first draw be among the words that begin so.

        A known word counts as whole, unless only a longer one has been seen after the word before it.
        """
        predictor, text, whole = self._predictor, text_of(self._prompt), self._drafting
        tokenizer = predictor.tokenizer
        if tokenizer.name in ("chars", "bytes") or has_pair(
            whole.texts.occurrences, whole.words, whole.first - 1
        ):
            return
        fragment = words.last_chunk(text) if tokenizer.name == "whitespace" else words.unfinished(text)
        if not fragment:
            return
        head = text.removesuffix(fragment)
        space = " " * bool(tokenizer.size and head.endswith(" "))  # a word piece holds the space before it
        fits = np.zeros(predictor.memory.word_limit())
        mark_fitting(whole.texts.spellings, to_utf8(space + fragment), fits)
        fits *= self._factors > 0 if len(self._factors) else 1
        context = tokenizer.pack(head.removesuffix(space))
        drafting = Drafting(predictor, self._prompt, context, room, fragment)
        greedy, at = self._options._replace(top_k=1, max_copy=0).for_kernel(), drafting.first

        def can_draw(factors: Array) -> bool:
            return predictor.write(drafting, at, at + 1, greedy, factors, self._random) > at

        is_known = whole.first == at + 1 and can_draw(1.0 * (np.arange(len(fits)) == whole.words[at]))
        drafting.block(self._blocked)
        if can_draw(fits) and (not is_known or has_pair(whole.texts.occurrences, drafting.words, at)):
            self._drafting, self._context = drafting, context
            self._first_factors = fits * self._factors if len(self._factors) else fits

    def _draw(self, floor: int, banned: list[Any]) -> int:
        """Draw on from `floor`, where the `banned` tokens may not come. Return where the draft stops."""
        drafting, options = self._drafting, self._options
        is_first = floor == drafting.first
        if banned or (is_first and drafting.fragment):
            if (
                self._draw_words(floor, floor + 1, options.blocking(banned, self._predictor.tokenizer))
                == floor
            ):
                return floor
            floor += 1
        return self._draw_words(floor, self._limit, options)

    def _draw_words(self, floor: int, limit: int, options: SamplingOptions) -> int:
        predictor, drafting = self._predictor, self._drafting
        if options.smoothed:
            seed, least = int(self._random[0]), max(options.min_tokens - (floor - drafting.first), 0)
            self._random[0] = (seed + _NEXT_SEED) % 2**64
            stop = predictor.sampler(options._replace(seed=seed, min_tokens=least))(
                drafting.words, floor, limit
            )
            drafting.read(stop + (stop < limit))
            return stop
        factors = self._first_factors if floor == drafting.first else self._factors
        if self._plain is not None:
            factors = self._plain * (factors if len(factors) else 1.0)
        if options is self._options:
            return predictor.write(drafting, floor, limit, self._option, factors, self._random)
        drafting.block(options.blocked_words(predictor.memory.lexicon))
        stop = predictor.write(drafting, floor, limit, self._option, factors, self._random)
        drafting.block(self._blocked)
        return stop

    def _adopt(self, tokens: list[Any]) -> int:
        drafting, predictor = self._drafting, self._predictor
        numbers, stop = predictor.words(predictor.tokenizer.pack(tokens[: self._limit - drafting.first]))
        own = numbers[LEAD:stop]
        if UNKNOWN_WORD in own:  # it has been forgotten meanwhile
            return self._draw(drafting.first, [])
        stop = drafting.first + len(own)
        drafting.words[drafting.first : stop], drafting.words[stop] = own, END_WORD
        drafting.read(stop + 1)
        return stop

    # Checking

    def _settle(self, stop: int) -> list[Any]:
        """The pieces of a draft that keeps the limits, beginning with the one that is drawn up to `stop`."""
        drafting, options = self._drafting, self._options
        bans: dict[int, list[Any]] = {}
        drafts = banned = 0
        while drafts < (1 if options.top_k == 1 else _MOST_DRAFTS) and banned < _MOST_BANS:
            ended = stop < self._limit
            pieces = drafting.pieces(stop, ended)
            pieces = self._closed(pieces, stop) if ended else pieces
            shown, _, stopped = (
                split_at_stop("".join(pieces), options.stops) if options.stops else ("", "", False)
            )
            at = self._first_blocked(pieces, len(shown) if stopped else None)
            if (private := self._first_private(stop)) is not None and (at is None or private < at):
                at = private
            if at is not None and stop > drafting.first:
                bans = {place: tokens for place, tokens in bans.items() if place <= at}
                bans.setdefault(at, []).append(drafting.tokens(stop)[at])
                if banned == _FEW_BANS and self._privacy:  # as in a log, a place may have nothing but secrets
                    self._plain = self._privacy.plain_words()
                    stop, bans, banned = self._draw(drafting.first, []), {}, banned + 1
                else:
                    stop, banned = self._draw(drafting.first + at, bans[at]), banned + 1
                continue
            if stopped and (options.max_chars is None or len(shown) <= options.max_chars):
                return pieces
            if at is None and (kept := self._fitted(pieces, ended, drafts)) is not None:
                return kept
            stop, bans, drafts = self._draw(drafting.first, []), {}, drafts + 1
        return []

    def _first_blocked(self, pieces: list[Any], limit: int | None) -> int | None:
        if not (self._options.blocked and self._options.blocked.has_phrases):
            return None
        before = text_of(self._prompt) if self._is_text else self._predictor.tokenizer.tokens(self.packed)
        return self._options.blocked.first_in(before[-_PROMPT_REACH:], pieces, limit)

    def _first_private(self, stop: int) -> int | None:
        """The first token of the draft that the asker may not see."""
        privacy, drafting = self._privacy, self._drafting
        return privacy.first_withheld(drafting.words, drafting.first, stop) if privacy else None

    def _fitted(self, pieces: list[Any], ended: bool, drafts: int) -> list[Any] | None:
        """Cut a draft that is too long at the end of a sentence. None asks for another draft."""
        options, before_first = self._options, self._drafting.first - 1
        most = math.inf if options.max_chars is None else options.max_chars
        if (ended or not (self._closes or options.max_chars)) and sum(map(len, pieces)) <= most:
            return pieces
        has_room = options.max_tokens - options.min_tokens >= _SENTENCE
        is_last = not has_room or options.top_k == 1 or drafts >= _MOST_RUN_ONS
        ends = [count for count in self._sentence_ends(pieces) if count >= options.min_tokens]
        whole = [count for count in ends if not self._drafting.closers(before_first + count)]
        for count in whole + ends * is_last:  # as a last resort, what is open is closed there
            kept = self._closed(pieces[:count], before_first + count)
            if sum(map(len, kept)) <= most:
                return kept
        if options.max_chars is not None or not is_last:
            return None
        return self._closed(pieces, before_first + len(pieces)) if has_room else pieces

    def _sentence_ends(self, pieces: list[str]) -> list[int]:
        """The numbers of pieces after which a sentence ends, the last first."""
        before = text_of(self._prompt)[-_PROMPT_REACH:]
        counts = {end: count for count, end in enumerate(accumulate(map(len, pieces), initial=len(before)))}
        # A capital after the text shows whether its last sentence is complete.
        parts = sentences(f"{before}{''.join(pieces)} A")[:-1]
        starts = accumulate(map(len, parts), initial=0)
        ends = [counts.get(at + len(_LEAD_IN.sub("", part))) for at, part in zip(starts, parts, strict=False)]
        return [count for count in reversed(ends) if count]

    def _closed(self, pieces: list[str], position: int) -> list[str]:
        """The pieces, with whatever closes all that is open at this position."""
        closers = self._drafting.closers(position) if self._closes else ""
        return [*pieces[:-1], "".join(pieces[-1:]).rstrip() + closers] if closers else pieces
