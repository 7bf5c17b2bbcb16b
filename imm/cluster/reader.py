"""Queries whose words the driver numbers, and whose probabilities come from the shards."""

from typing import Any

import numpy as np

from imm.kernels.query.score import score
from imm.kernels.state import State
from imm.kernels.tree.layout import LEAD, LONGEST_ORDER, START
from imm.learning.memory import Memory
from imm.parallel import round as shards
from imm.queries.predictor import Reader
from streams.cluster import ShardGroup
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, Batch
from streams.text.tokenizers import Tokenizer
from streams.text.vocabulary import words_of


class ShardedReader(Reader):
    def __init__(self, memory: Memory, tokenizer: Tokenizer, group: ShardGroup) -> None:
        super().__init__(memory, tokenizer)
        self._group = group
        self.continue_words: Any = self._continue_words

    def scores(self, batch: Batch, state: State | None = None) -> Array:
        state, ends = self.memory.state, batch.bounds[1:]
        between = np.tile([END_WORD, *[START] * LEAD], len(ends))
        words = np.insert(words_of(state.lexicon, batch), np.repeat(ends, 1 + LEAD), between)
        words = np.roll(words, LEAD)  # the last markers go before the first message
        probabilities, spellings = np.empty((2, len(batch.tokens) + len(ends)))
        score(state, batch, np.empty(len(words) + LEAD, np.int32), probabilities, spellings)  # for spellings
        owners = shards.shards_of(words, np.flatnonzero(words >= 0).astype(np.int32), self._group.count)
        replies = self._group.ask("probabilities", self._group.to_all(words))
        probabilities[np.argsort(owners, kind="stable")] = np.concatenate(replies)
        spellings += np.log(probabilities)
        return spellings

    def best(self, words: Array, position: int, k: int) -> Array:
        best: Array = self._ask_owner("best", words, position, k) if k else self.memory.blend.candidates[:0]
        return best

    def _continue_words(
        self,
        _: object,
        __: object,
        words: Array,
        start: int,
        stop: int,
        options: Array,
        blocked: Array,
        random: Array,
    ) -> int:
        """Like the kernel of that name, with each word drawn by the shard that has its context."""
        for position in range(start, stop):
            words[position], options[:], random[:] = self._ask_owner(
                "draw", words, position, options, blocked, random
            )
            if words[position] == END_WORD:
                return position
        return stop

    def _ask_owner(self, method: str, words: Array, position: int, *arguments: Any) -> Any:
        (owner,) = shards.shards_of(words, np.array([position], np.int32), self._group.count).tolist()
        context = words[max(position - LONGEST_ORDER, 0) : position]
        return self._group.ask(method, {owner: (context, *arguments)})[0]
