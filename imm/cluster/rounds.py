"""The driver's side of learning and forgetting: it numbers the words, and leads the shards' rounds.

A message's place is in a history that no process holds whole. Places are never used again.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from imm.cluster import root
from imm.kernels.learn.tasks import WIPE, Task
from imm.kernels.spacing import UNKNOWN_GAP
from imm.kernels.tree.layout import LEAD, ROOT
from imm.memory import Memory
from imm.parallel.round import Report, mean_buckets, new_words, round_length
from streams.cluster import ShardGroup
from streams.kernels.arrays import LONGEST_ARRAY, Array
from streams.kernels.batch import Batch
from streams.kernels.errors import SizeLimitReached
from streams.provenance.ledger import Entry

_ROUND_A_SHARD = 1 << 14  # tokens, at most: each round costs every shard a message
_TOKENS_AT_ONCE = 1 << 20
MOST_VISITS = 1 << 30


class Rounds:
    """Owns the driver's memory: the vocabulary, the spellings and a root. Its history is only scratch.

    After each call, the driver's root and every shard's replica are the same.
    """

    def __init__(self, memory: Memory, top: int = LEAD, stops: int = 0, passes: int = 0) -> None:
        self.memory, self.top = memory, top
        self.stops, self.passes = stops, passes  # the root's, which its 32-bit counters may not hold

    def check_room(self, tokens: int) -> None:
        """Raise if so many more tokens could overflow a count that grows with the whole model."""
        if self.stops + self.passes + tokens > LONGEST_ARRAY:
            uses = self.memory.lexicon.words.cells["uses"].max()
            if int(max(self.memory.tree.nodes.cells[ROOT].customers, uses)) + tokens > LONGEST_ARRAY:
                raise SizeLimitReached("the model has reached its size limit")

    def learn(self, group: ShardGroup, batch: Batch, numbers: list[int]) -> Iterator[tuple[int, int, int]]:
        """Learn the batch's messages with these numbers. Return each one's number, place and size."""
        tasks = Task.write_messages(batch.bounds[numbers], batch.bounds[1:][numbers], 0)
        span = int(tasks[-1].place + tasks[-1].length)
        self.memory.grow_history(span)
        self.memory.run(tasks, batch)
        words, gaps = self.memory.history[:span].copy(), self.memory.spacing.gaps[:span].copy()
        self.memory.spacing.gaps[:span] = UNKNOWN_GAP
        self.memory.write_history(0, np.zeros_like(words))
        self._seat(group, words, gaps)
        places, self.top = self.top + tasks["place"], self.top + len(words)
        return zip(numbers, places.tolist(), tasks["length"].tolist(), strict=True)

    def forget(self, group: ShardGroup, entries: Sequence[Entry]) -> None:
        for places, sizes in _portions(entries):
            reports, words, gaps = zip(*group.change("unseat", group.to_all(places, sizes)), strict=True)
            group.change("settle", group.to_all(self._settled(reports)))
            gone = np.concatenate(words)
            self.memory.write_history(0, gone)
            if self.memory.keeps_gaps:
                self.memory.spacing.gaps[: len(gone)] = np.concatenate(gaps)
            self.memory.run([Task(WIPE, 0, len(gone))])

    def _seat(self, group: ShardGroup, words: Array, gaps: Array) -> None:
        tokens, start, report = np.flatnonzero(words > 0), 0, None
        while len(tokens):
            tree, seated = self.memory.tree, self.stops + self.passes
            length = max(round_length(tree), min(seated // 32, group.count * _ROUND_A_SHARD))
            taken, tokens = tokens[:length], tokens[length:]
            new, stop = taken[new_words(tree, words[taken])], taken[-1] + 1
            arguments = group.to_all(
                report, words[start:stop], gaps[start:stop], (new - start).astype(np.int32)
            )
            root.introduce(self.memory, words[new])
            report, start = self._settled(group.change("seat", arguments)), stop
        group.change("settle", group.to_all(report))

    def _settled(self, reports: Sequence[Report]) -> Report:
        """Merge the shards' reports, and apply the result to the driver's root. The shards need it next."""
        self.stops += sum(report.root_stops for report in reports)
        self.passes += sum(report.root_passes for report in reports)
        # Only the ratio of such large counts matters.
        scale, node = 1 + (self.stops + self.passes) // MOST_VISITS, self.memory.tree.nodes.cells[ROOT]
        whole = Report(
            np.concatenate([report.deferred for report in reports]),
            self.stops // scale - int(node.stops),
            self.passes // scale - int(node.passes),
            mean_buckets(reports),
        )
        root.catch_up(self.memory, whole)
        return whole


def read_back(group: ShardGroup, entries: Sequence[Entry]) -> tuple[Array, ...]:
    """The words of these messages, one after the other and ends included, their depths and their gaps."""
    total, done = sum(entry.size for entry in entries), 0
    columns = tuple(np.zeros(total, kind) for kind in (np.int32, np.uint16, np.uint16))
    for places, sizes in _portions(entries):
        for numbers, *parts in group.ask("tokens", group.to_all(places, sizes)):
            for column, part in zip(columns, parts, strict=True):
                column[done:][numbers] = part
        done += sizes.sum()
    return columns


def _portions(entries: Sequence[Entry]) -> Iterator[tuple[Array, Array]]:
    """The entries' places and sizes, in portions that bound a reply's length."""
    if entries:
        spans = np.array([entry[:2] for entry in entries], np.int64)
        cuts = np.flatnonzero(np.diff(np.cumsum(spans[:, 1]) // _TOKENS_AT_ONCE)) + 1
        for portion in np.split(spans, cuts):
            yield portion[:, 0].copy(), portion[:, 1].copy()
