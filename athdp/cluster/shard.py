"""What one Ray actor holds."""

from typing import Any, ClassVar, Self

from athdp.cluster.named_deltas import NamedDelta, Snapshot, apply_deltas
from athdp.cluster.storage import export_totals, restore_totals
from athdp.forum.checked_post import Checked
from athdp.forum.forum import Forum
from athdp.learning.posts import Learning
from athdp.learning.sweeps import LARGEST_TABLE
from athdp.queries.answers import Answers
from athdp.results import Attribution
from athdp.settings import Settings
from athdp.storage.forum import check_ids, export_forum, restore_forum
from streams.cluster.group import MOST_SHARDS
from streams.kernels.arrays import Array
from streams.kernels.random import spawned
from streams.provenance.ledger import Ledger
from streams.storage.modelfile import Contents, require
from streams.text.tokenizers import Tokenizer, make_tokenizer, restore_tokenizer


class TopicShard:
    """A forum that holds some threads' posts, and counts the tokens of all the other shards too.

    The driver checks posts and splits their text. Each change returns a delta, which every other shard must
    `apply` before its next change or question. Then all shards agree on words, authors and topics.
    """

    kind: ClassVar[str] = "TopicShard"

    def __init__(self, number: int, count: int, settings: Settings, ids: int | None) -> None:
        """`ids` is the size of a vocabulary of integers, or None for words."""
        forum = Forum(settings)
        forum.banquet.random[:] = spawned(forum.banquet.random, count)[number]
        forum.status.shard, forum.status.shards = number, count
        apply_deltas(forum, [])  # to choose a spare slot of its own
        self._hold(forum, Ledger(), make_tokenizer(ids or "whitespace"))

    def learn_round(self, posts: list[Checked]) -> tuple[NamedDelta, dict[str, int]]:
        """Also return the size of each post that was no replay, by its id."""
        before = Snapshot(self._forum)
        sizes = {id: self._ledger.entries[id].size for id in self._learning.learn_round(posts)}
        return before.delta_to(self._forum), sizes

    def forget_all(self, ids: list[str]) -> tuple[NamedDelta, None]:
        before = Snapshot(self._forum)
        self._learning.forget(ids)
        return before.delta_to(self._forum), None

    def sweep(self, part: int, parts: int) -> tuple[NamedDelta, None]:
        """Do one of so many parts of a sweep."""
        before, whole = Snapshot(self._forum), self._forum.steps_per_sweep()
        self._forum.sweep(whole * (part + 1) // parts - whole * part // parts, LARGEST_TABLE)
        return before.delta_to(self._forum), None

    def apply(self, deltas: list[NamedDelta]) -> None:
        apply_deltas(self._forum, deltas)

    def answer(self, question: str, *arguments: Any) -> Any:
        """Call the method of `Answers` that has this name."""
        return getattr(self._answers, question)(*arguments)

    def mixtures(self, posts: list[Checked]) -> Array:
        return self._answers.inference(posts).infer().numpy()

    def completion(self, posts: list[Checked]) -> tuple[float, int]:
        return self._answers.inference(posts).completion()

    def authorship(self, question: str, *arguments: Any) -> Any:
        """Call the method of `Authorship` that has this name."""
        return getattr(self._answers.authorship, question)(*arguments)

    def attribute(self, posts: list[Checked], *options: Any) -> list[list[Attribution]]:
        return self._answers.authorship.attribute(posts, *options)

    def export(self) -> Contents:
        contents, status = export_forum(self._forum), self._forum.status
        contents.facts.update(tokenizer=self._tokenizer.export(), ledger=self._ledger.export(), notes={})
        contents.facts["shard"] = int(status.shard), int(status.shards)
        export_totals(self._forum, contents)
        return contents

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        tokenizer = restore_tokenizer(contents.fact("tokenizer", dict), None)
        ledger = Ledger.restore(contents.fact("ledger", dict))
        number, count = contents.fact("shard", (int, int))
        require(0 <= number < count <= MOST_SHARDS, "the shard's number")
        forum = restore_forum(contents, ledger, is_whole=False)
        forum.status.shard, forum.status.shards = number, count
        restore_totals(forum, contents)
        check_ids(forum, tokenizer.size)
        shard = cls.__new__(cls)
        shard._hold(forum, ledger, tokenizer)
        return shard

    def _hold(self, forum: Forum, ledger: Ledger, tokenizer: Tokenizer) -> None:
        self._forum, self._ledger, self._tokenizer = forum, ledger, tokenizer
        self._learning, self._answers = Learning(forum, ledger), Answers(forum, ledger, bool(tokenizer.size))
