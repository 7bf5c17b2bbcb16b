"""Queries whose words the driver numbers, and whose probabilities come from the shards."""

from typing import Any

import numpy as np

from imm.kernels.generate.draft import Draft, judge_word
from imm.kernels.query.score import lay_out_messages
from imm.kernels.tree.layout import LEAD, LONGEST_ORDER
from imm.memory import Memory
from imm.parallel.round import shards_of
from imm.queries.drafting import Drafting
from imm.queries.options import SamplingOptions
from imm.queries.predictor import Predictor, Sampler, word_by_word
from streams.cluster import ShardGroup
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.kernels.random import random_state
from streams.text.tokenizers import Packed, Tokenizer


class ShardedPredictor(Predictor):
    def __init__(self, memory: Memory, tokenizer: Tokenizer, group: ShardGroup) -> None:
        super().__init__(memory, tokenizer)
        self._group = group

    def scores(self, messages: list[Packed]) -> Array:
        batch = self.tokenizer.batch(messages)
        probabilities, spellings = np.empty((2, len(batch.tokens) + len(messages)))
        words = np.empty(len(spellings) + LEAD * len(messages), np.int32)
        lay_out_messages(self.memory.state, batch, words, spellings)
        owners = shards_of(words, np.flatnonzero(words >= 0).astype(np.int32), self._group.count)
        replies = self._group.ask("probabilities", self._group.to_all(words))
        probabilities[np.argsort(owners, kind="stable")] = np.concatenate(replies)
        return np.asarray(spellings + np.log(probabilities))

    def best(self, words: Array, position: int, k: int) -> Array:
        return np.asarray(self._ask_owner("best", words, position, k))

    def sampler(self, options: SamplingOptions) -> Sampler:
        record, random = _without_max_copy(options.for_kernel()), random_state(options.seed)

        def draw(words: Array, position: int) -> int:
            blocked = options.blocked_words(self.memory.lexicon)
            word, record[:], random[:] = self._ask_owner("draw", words, position, record, blocked, random)
            return int(word)

        return word_by_word(draw)

    def write(
        self, drafting: Drafting, floor: int, stop: int, option: Array, factors: Array, random: Array
    ) -> int:
        texts, draft, progress = drafting.texts, drafting.draft, drafting.draft.progress[0]
        _without_max_copy(option)
        drafting.read(floor)
        while progress.position < stop:
            how = draft.progress, option, draft.barred[: progress.barred], factors, random
            word, random[:] = self._ask_owner("follower", draft.words, int(progress.position), *how)
            if judge_word(texts, draft, option, word):
                break
        return int(progress.position)

    def find_gaps(self, draft: Draft, start: int, stop: int) -> None:
        """All that has followed a word is in one shard, so each knows the gaps of its own tokens."""
        replies = self._group.ask("gaps", self._group.to_all(draft.words[:stop], start))
        draft.notes["gap"][start:stop] = np.max(replies, axis=0)

    def _ask_owner(self, method: str, words: Array, position: int, *arguments: Any) -> Any:
        """Call the one shard that has the context of this position."""
        (owner,) = shards_of(words, np.array([position], np.int32), self._group.count).tolist()
        context = words[max(position - LONGEST_ORDER, 0) : position]
        return self._group.ask(method, {owner: (context, *arguments)})[0]


def _without_max_copy(option: Array) -> Array:
    if option[0].max_copy:
        raise BadValue("max_copy needs the whole history, which no shard has")
    return option
