"""The interface that queries are written against, and its form for a model in this process."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from imm.kernels.blend import CANDIDATE, Blend
from imm.kernels.generate.draft import Draft, write_draft
from imm.kernels.generate.sample import continue_words
from imm.kernels.query.phrases import best_phrases, write_context
from imm.kernels.query.score import order_posterior, score, score_word
from imm.kernels.query.top_k import predict, predict_among
from imm.kernels.state import State, for_another_thread
from imm.kernels.tree.layout import BLOCK, LEAD, START, nodes_in_order
from imm.memory import Memory
from imm.queries.drafting import Drafting, detokenized
from imm.queries.options import SamplingOptions
from imm.queries.scoring import tree_scores
from imm.results import END, Explanation, Phrase, Prediction, Token
from streams.kernels.arrays import Array, zeros
from streams.kernels.batch import END_WORD, FIRST_WORD, Batch
from streams.kernels.jit.decorators import direct
from streams.kernels.random import random_state
from streams.runtime.threads import side_by_side
from streams.text.tokenizers import Packed, Tokenizer
from streams.text.vocabulary import words_of

_MARKERS = np.full(LEAD, START, np.int32)
_new_prediction = partial(tuple.__new__, Prediction)  # in half the time of its own constructor
_NO_FACTORS = np.empty(0)
_write_draft = direct(write_draft)

Sampler = Callable[[Array, int, int], int]
"""Draws `words[start:stop]`, or up to the end of the message, and returns the position where it stopped."""


class Predictor(ABC):
    """A source of next-word probabilities: the kernels, torch or the shards. Callers hold the model's lock.

    It changes nothing that a model has learned. A context reaches it as word numbers, which `words` lays out.
    """

    def __init__(self, memory: Memory, tokenizer: Tokenizer) -> None:
        self.memory, self.tokenizer = memory, tokenizer

    @abstractmethod
    def scores(self, messages: list[Packed]) -> Array:
        """The log-probability of each token of each message, and of its end."""

    @abstractmethod
    def best(self, words: Array, position: int, k: int) -> Array:
        """The `k` likeliest words at a position, as CANDIDATE records that last until the next query."""

    @abstractmethod
    def sampler(self, options: SamplingOptions) -> Sampler:
        """A sampler of the whole, smoothed distribution, for one continuation."""

    @abstractmethod
    def write(
        self, drafting: Drafting, floor: int, stop: int, option: Array, factors: Array, random: Array
    ) -> int:
        """The default sampler. See `write_draft`."""

    def find_gaps(self, draft: Draft, start: int, stop: int) -> None:  # noqa: B027
        """Complete the notes on these words, if the history is not here for the kernels to read."""

    def factors(self) -> Array:
        """What `write` should multiply each word's probability by, or nothing."""
        return _NO_FACTORS

    def predictions(self, best: Array) -> list[Prediction]:
        numbers = best["word"].astype(np.int32)
        tokens, listed = self.memory.tokens(numbers), numbers.tolist()
        if END_WORD in listed:
            tokens[listed.index(END_WORD)] = END
        return list(map(_new_prediction, zip(tokens, best["mass"].tolist(), strict=True)))

    def words(self, packed: Packed, room: int = 1) -> tuple[Array, int]:
        """LEAD markers, a message's word numbers and `room` unset cells; and the first of those cells."""
        words = words_of(self.memory.lexicon, self.tokenizer.batch([packed]), LEAD, room)
        words[:LEAD] = _MARKERS
        return words, len(words) - room


def word_by_word(draw: Callable[[Array, int], int]) -> Sampler:
    """The sampler for a function that draws the word at one position."""

    def sample(words: Array, start: int, stop: int) -> int:
        for position in range(start, stop):
            words[position] = draw(words, position)
            if words[position] == END_WORD:
                return position
        return stop

    return sample


class _Kernels:
    """Compiled for the types of one model's state."""

    def reset(self) -> None:
        self.predict, self.predict_among = direct(predict), direct(predict_among)
        self.score, self.score_word = direct(score), direct(score_word)
        self.continue_words, self.order_posterior = direct(continue_words), direct(order_posterior)


class LocalPredictor(Predictor):
    """Answers from the kernels' sparse distributions. It owns what queries keep between calls."""

    def __init__(self, memory: Memory, tokenizer: Tokenizer) -> None:
        super().__init__(memory, tokenizer)
        self.kernels = _Kernels()
        self.reset()

    def reset(self) -> None:
        """Drop all that is tied to the types and the arrays of one state, once the memory holds another."""
        self.kernels.reset()
        self.device_cache: object = None  # `imm.dense` makes it on first use, as that imports torch

    @property
    def blend(self) -> Blend:
        return self.memory.blend

    def scores(self, messages: list[Packed], state: State | None = None) -> Array:
        batch = self.tokenizer.batch(messages)
        count = len(batch.tokens) + len(messages)
        if count >= BLOCK and self.memory.state.mixer is None:
            scores, spellings, _ = tree_scores(state or self.memory.state, batch)
            return scores + spellings
        probabilities, scores = np.empty(count), np.empty(count)
        words = np.empty(count + LEAD * len(batch.bounds), np.int32)
        self.kernels.score(state or self.memory.state, batch, words, probabilities, scores)
        scores += np.log(probabilities)
        return scores

    def best(self, words: Array, position: int, k: int) -> Array:
        blend = self.blend
        return blend.candidates[: self.kernels.predict(blend, self.memory.state, words, position, k)]

    def best_among(self, words: Array, position: int, k: int, among: Array) -> tuple[Array, float]:
        """The same among CANDIDATE records, and the mass of them all. See `predict_among`."""
        blend, state, scratch = self.blend, self.memory.state, np.empty(len(among))
        count, total = self.kernels.predict_among(blend, state, words, position, k, among, scratch)
        return blend.candidates[:count], total

    def step(self, words: Array, position: int, token: Batch) -> float:
        """Write a token's word at the position. Return its log-probability."""
        return self.kernels.score_word(self.memory.state, words, position, token)

    def sampler(self, options: SamplingOptions) -> Sampler:
        memory, record, random = self.memory, options.for_kernel(), random_state(options.seed)

        def sample(words: Array, start: int, stop: int) -> int:
            blocked = options.blocked_words(memory.lexicon)
            model = self.blend, memory.state, memory.occurrences()
            return self.kernels.continue_words(*model, words, start, stop, record, blocked, random)

        return sample

    def write(
        self, drafting: Drafting, floor: int, stop: int, option: Array, factors: Array, random: Array
    ) -> int:
        memory, draft = self.memory, (drafting.texts, drafting.draft, drafting.prompt_bytes, drafting.first)
        return _write_draft(memory.tree, memory.blend, *draft, floor, stop, option, factors, random)

    def total_score(self, batches: Iterator[list[Packed]], workers: int) -> tuple[float, int]:
        """On several threads, the log-probability of messages, and the number of their tokens and ends."""
        taking = threading.Lock()

        def score_some(number: int) -> list[tuple[float, int]]:
            state = for_another_thread(self.memory.state) if number else None
            results: list[tuple[float, int]] = []
            while True:
                with taking:
                    messages = next(batches, None)
                if not messages:
                    return results
                scores = self.scores(messages, state)
                results.append((scores.sum(), len(scores)))

        results = list(chain.from_iterable(side_by_side(score_some, range(workers))))
        return math.fsum(total for total, _ in results), sum(count for _, count in results)

    def explain(self, packed: Packed) -> Iterator[Explanation]:
        """The model may change between two of these. All their probabilities are from before the first."""
        scores, version = self.scores([packed]), None
        tokens = [*self.tokenizer.tokens(packed), END]
        rows = zip(tokens, np.exp(scores).tolist(), scores.tolist(), strict=True)
        for position, row in enumerate(rows, LEAD):
            if version != self.memory.version:
                (words, end), version = self.words(packed), self.memory.version
                words[end], posterior = END_WORD, np.empty(len(self.memory.tree.path))
            depths = self.kernels.order_posterior(self.memory.state, words, position, posterior)
            yield Explanation(*row, tuple(posterior[:depths].tolist()))

    def phrases(self, k: int) -> list[Phrase]:
        tree = self.memory.tree
        nodes, words = nodes_in_order(tree)[0][1:], np.zeros(len(tree.path) + 2, np.int32)
        # A phrase can come up three times: inside a message, at its start, and after a cut.
        best = zeros(min(3 * k, len(tree.dishes.cells)), CANDIDATE)
        found = best_phrases(self.memory.state, nodes, words, best) if k else 0
        phrases: dict[tuple[Token, ...], Phrase] = {}
        for code, probability in best[:found].tolist():
            node, words[-1] = divmod(code, 1 << 32)
            phrase = words[-1 - write_context(tree, nodes[node], words, len(words) - 1) :]
            tokens = self.memory.tokens(known := phrase[phrase >= FIRST_WORD])
            text = str(detokenized(self, "", self.tokenizer.pack([]), known))
            phrases.setdefault(tuple(tokens), Phrase(tuple(tokens), text, probability))
        return list(phrases.values())[:k]
