"""Learning and forgetting messages whose tokens are spread over the shards."""

from collections.abc import Iterable, Iterator

import numpy as np

from imm.cluster.rounds import Rounds, read_back
from imm.kernels.spacing import has_gaps
from imm.learning.batches import batches
from streams.base.admission import Call, Item
from streams.cluster import ShardGroup
from streams.cluster.admission import ShardedAdmission
from streams.kernels.batch import Batch
from streams.provenance.ledger import Ledger
from streams.text.tokenizers import Packed, Tokenizer
from streams.text.vocabulary import words_of

_BATCH_A_SHARD = 1 << 18  # bytes or ids; the lock is free between batches


class ShardedMessages(ShardedAdmission[Packed]):
    """An entry's place in the ledger is in the history that `Rounds` numbers."""

    def __init__(self, ledger: Ledger, group: ShardGroup, rounds: Rounds, tokenizer: Tokenizer) -> None:
        super().__init__(ledger, group)
        self._rounds, self._tokenizer = rounds, tokenizer

    def portions(self, items: Iterable[Item[Packed]], workers: int) -> Iterator[list[Item[Packed]]]:
        return batches(items, min(self.group.count, 64) * _BATCH_A_SHARD)

    def forget(self, ids: Iterable[str]) -> None:
        with self.changing():
            self._rounds.forget(self.group, [self.ledger.pop(id) for id in ids])

    def _learn(self, portion: list[Item[Packed]], ids: list[str], call: Call) -> None:
        batch = self._tokenizer.batch([packed for packed, _, _ in portion])
        authors, latest = [author for _, _, author in portion], self._latest(ids)
        self._rounds.check_room(len(batch.tokens) + len(ids))
        with self.changing():
            for id in self._replays(batch, authors, latest):
                del latest[id]
            self.forget(filter(self.ledger.entries.get, latest))
            numbers = sorted(latest.values())
            for number, place, size in self._rounds.learn(self.group, batch, numbers) if numbers else ():
                self.ledger.add(ids[number], place, size, authors[number])

    def _replays(self, batch: Batch, authors: list[str | None], numbers: dict[str, int]) -> list[str]:
        """The ids whose messages the model holds already, just as they are in the batch."""
        entries, bounds = self.ledger.entries, batch.bounds.tolist()
        alike = [
            id
            for id, at in numbers.items()
            if (old := entries.get(id)) and old.size == bounds[at + 1] - bounds[at] + 1
            if old.author == authors[at]
        ]
        if not alike:
            return []
        (held, _, gaps), memory = read_back(self.group, [entries[id] for id in alike]), self._rounds.memory
        words, spacing = words_of(memory.lexicon, batch), memory.spacing._replace(gaps=gaps)
        replays, place = [], 0
        for id in alike:
            first, stop = bounds[numbers[id]], bounds[numbers[id] + 1]
            message = batch._replace(tokens=batch.tokens[first:stop])
            is_spaced_alike = not memory.keeps_gaps or has_gaps(spacing, place, 0, message)
            if is_spaced_alike and np.array_equal(held[place : place + stop - first], words[first:stop]):
                replays.append(id)
            place += entries[id].size
        return replays
