"""Queries in words, on top of the kernels' numbers. Callers hold the model's lock."""

import math
import threading
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from imm.kernels.query.distribution import CANDIDATE
from imm.kernels.query.phrases import best_phrases, write_context
from imm.kernels.query.prefixes import top_completions
from imm.kernels.query.sample import continue_words
from imm.kernels.query.score import order_posterior, score, score_word
from imm.kernels.query.top_k import predict
from imm.kernels.state import State, for_another_thread
from imm.kernels.tree.layout import LEAD, START
from imm.learning.memory import Memory
from imm.results import END, UNKNOWN, Explanation, Phrase, Prediction, Token
from imm.storage.tree import nodes_in_order
from streams.kernels.arrays import Array, zeros
from streams.kernels.batch import END_WORD, FIRST_WORD, UNKNOWN_WORD, Batch
from streams.kernels.jit.decorators import direct
from streams.runtime.threads import side_by_side
from streams.text.tokenizers import Packed, Tokenizer, from_utf8
from streams.text.vocabulary import Vocabulary, live_words, spellings, words_of

_MARKERS = np.full(LEAD, START, np.int32)


class Reader:
    def __init__(self, memory: Memory, tokenizer: Tokenizer) -> None:
        self.memory, self.tokenizer = memory, tokenizer
        self._predict, self._score = direct(predict), direct(score)
        self.score_word, self.continue_words = direct(score_word), direct(continue_words)
        self._order_posterior, self.top_completions = direct(order_posterior), direct(top_completions)
        self._vocabulary: tuple[int | None, Vocabulary] = (None, Vocabulary())

    def words(self, packed: Packed, room: int = 1) -> tuple[Array, int]:
        """A message's word numbers laid out for the kernels, with room for more, and where they end."""
        batch = self.tokenizer.batch([packed])
        words = words_of(self.memory.state.lexicon, batch, LEAD, room)
        words[:LEAD] = _MARKERS
        return words, len(words) - room

    def tokens(self, words: Array) -> list[Any]:
        """The tokens of known int32 word numbers, none of them a marker."""
        if self.tokenizer.size:
            return list((words - FIRST_WORD).tolist())
        return spellings(self.memory.state.lexicon, words)

    def tokens_of(self, packed: Packed) -> list[Any]:
        """A message's own tokens, known or not."""
        batch = self.tokenizer.batch([packed])
        if self.tokenizer.size:
            return self.tokens(batch.tokens["start"])
        return [from_utf8(batch.text[start:stop]) for start, stop in batch.tokens.tolist()]

    def columns(self) -> Array:
        """The word number of each column of a distribution."""
        size, lexicon = self.tokenizer.size, self.memory.state.lexicon
        words = np.arange(size, dtype=np.int32) + FIRST_WORD if size else live_words(lexicon)
        return np.append(words, np.array([END_WORD, UNKNOWN_WORD], np.int32))

    def vocabulary(self) -> Vocabulary:
        version = 0 if self.tokenizer.size else self.memory.version
        if self._vocabulary[0] != version:
            self._vocabulary = version, Vocabulary([*self.tokens(self.columns()[:-2]), END, UNKNOWN])
        return self._vocabulary[1]

    def scores(self, batch: Batch, state: State | None = None) -> Array:
        """The log-probability of each token of each message, and of its end."""
        count = len(batch.tokens) + len(batch.bounds) - 1
        scores, spellings = np.empty(count), np.empty(count)
        words = np.empty(count + LEAD * len(batch.bounds), np.int32)
        self._score(state or self.memory.state, batch, words, scores, spellings)
        spellings += np.log(scores)
        return spellings

    def total_score(self, messages: Iterator[list[Packed]], workers: int) -> tuple[float, int]:
        """The log-probability of batches of messages, and the number of their tokens and ends."""
        taking = threading.Lock()

        def score_some(number: int) -> list[tuple[float, int]]:
            state = for_another_thread(self.memory.state) if number else None
            results: list[tuple[float, int]] = []
            while True:
                with taking:
                    packed = next(messages, None)
                if packed is None:
                    return results
                scores = self.scores(self.tokenizer.batch(packed), state)
                results.append((scores.sum(), len(scores)))

        results = list(chain.from_iterable(side_by_side(score_some, range(workers))))
        return math.fsum(total for total, _ in results), sum(count for _, count in results)

    def best(self, words: Array, position: int, k: int) -> Array:
        """The `k` likeliest words at a position, as candidates that last until the next query."""
        blend = self.memory.blend
        return blend.candidates[: self._predict(blend, self.memory.state, words, position, k) if k else 0]

    def predict(self, words: Array, position: int, k: int) -> list[Prediction]:
        best = self.best(words, position, k)
        numbers = best["word"].astype(np.int32)
        tokens, listed = self.tokens(numbers), numbers.tolist()
        if END_WORD in listed:
            tokens[listed.index(END_WORD)] = END
        return list(map(Prediction, tokens, best["mass"].tolist()))

    def explain(self, packed: Packed) -> list[Explanation]:
        batch = self.tokenizer.batch([packed])
        scores, (words, end) = self.scores(batch), self.words(packed)
        words[end] = END_WORD
        posterior, orders = np.empty(len(self.memory.state.trees[0].path)), []
        for position in range(LEAD, end + 1):
            orders.append(
                tuple(
                    posterior[: self._order_posterior(self.memory.state, words, position, posterior)].tolist()
                )
            )
        tokens = [*self.tokens_of(packed), END]
        return list(map(Explanation, tokens, np.exp(scores).tolist(), scores.tolist(), orders))

    def phrases(self, k: int) -> list[Phrase]:
        state = self.memory.state
        nodes, words = nodes_in_order(state.trees[0])[1:], np.zeros(len(state.trees[0].path) + 2, np.int32)
        # A phrase can come up three times: inside a message, at its start, and after a cut.
        best = zeros(min(3 * k, len(state.trees[0].dishes.cells)), CANDIDATE)
        phrases: dict[tuple[Token, ...], Phrase] = {}
        for code, probability in best[: best_phrases(state, nodes, words, best) if k else 0].tolist():
            node, words[-1] = divmod(code, 1 << 32)
            phrase = words[-1 - write_context(state.trees[0], nodes[node], words, len(words) - 1) :]
            tokens = self.tokens(phrase[phrase >= FIRST_WORD])
            text = str(self.tokenizer.continuation("", tokens))
            phrases.setdefault(tuple(tokens), Phrase(tuple(tokens), text, probability))
        return list(phrases.values())[:k]
