"""What one actor holds: an ATHDP of some threads, whose counts take in those of all the other shards.

Each change returns its news. Every shard must `hear` the others' before the next change or question.
"""

from dataclasses import asdict
from typing import Self

import numpy as np

from athdp.cluster.named_deltas import News, Snapshot, hear
from athdp.cluster.storage import export_totals, restore_totals
from athdp.forum.checked_post import Checked
from athdp.learning.sweeps import LARGEST_TABLE
from athdp.model import ATHDP
from athdp.results import Attribution, Topic
from athdp.settings import Settings
from athdp.storage.forum import restore_forum
from streams.cluster.group import MOST_SHARDS
from streams.kernels.arrays import Array
from streams.kernels.random import spawned
from streams.storage.modelfile import Contents, require
from streams.text.tokenizers import restore_tokenizer


class TopicShard(ATHDP):
    kind = "TopicShard"

    def __init__(self, number: int, count: int, settings: Settings, ids: int | None) -> None:
        """`ids` is the size of a vocabulary of integers. The driver has split all text already."""
        super().__init__(ids or "whitespace", **asdict(settings))
        self._forum.banquet.random[:] = spawned(self._forum.banquet.random, count)[number]
        self._forum.status.shard, self._forum.status.shards = number, count
        self.hear([])

    def learn_round(self, posts: list[Checked]) -> tuple[News, list[int]]:
        """The news, and the size of each post."""
        before = Snapshot(self._forum)
        self._change().learn_round(posts)
        return before.news(self._forum), [self._ledger.entries[str(post.id)].size for post in posts]

    def forget_all(self, ids: list[str]) -> tuple[News, None]:
        before = Snapshot(self._forum)
        self._forget(ids)
        return before.news(self._forum), None

    def sweep(self, part: int, parts: int) -> tuple[News, None]:
        """One of so many parts of a sweep."""
        before, steps = Snapshot(self._forum), self._forum.steps_a_sweep()
        self._change()
        self._forum.sweep(steps * (part + 1) // parts - steps * part // parts, LARGEST_TABLE)
        return before.news(self._forum), None

    def hear(self, news: list[News]) -> None:
        self._change()
        hear(self._forum, news)

    def priors_in_force(self) -> dict[str, float]:
        return self.priors

    def section_counts(self, section: tuple[str, ...]) -> Array:
        return self._summary.section_counts(section)

    def topics_by(self, parts: list[Array], words: int) -> list[Topic]:
        width = max(map(len, parts))
        return self._summary.topics_by(
            np.sum([np.pad(part, (0, width - len(part))) for part in parts], 0), words
        )

    def mixtures(self, posts: list[Checked]) -> Array:
        return self._inference(posts, None).infer().numpy()

    def completion(self, posts: list[Checked]) -> tuple[float, int]:
        return self._inference(posts, None).completion()

    def guesses(
        self, posts: list[Checked], k: int, rule: str | None, strangers: float | None
    ) -> list[list[Attribution]]:
        return self._attribute(posts, k, rule, strangers, None)

    def export(self) -> Contents:
        contents, status = self._contents(), self._forum.status
        contents.facts["shard"] = int(status.shard), int(status.shards)
        export_totals(self._forum, self._settings, contents)
        return contents

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        return cls.from_contents(contents, restore_tokenizer(contents.facts["tokenizer"], None))

    def _restore(self, contents: Contents) -> None:
        self._settings = Settings(**contents.facts["settings"])
        number, count = contents.facts["shard"]
        require(
            type(number) is type(count) is int and 0 <= number < count <= MOST_SHARDS, "the shard's number"
        )
        forum = restore_forum(contents, self._settings, self._ledger, is_whole=False)
        forum.status.shard, forum.status.shards = number, count
        restore_totals(forum, self._settings, contents)
        self._hold(forum)
