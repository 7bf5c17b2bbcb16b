"""Learning and forgetting posts, each on the shard that has its thread."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from zlib import crc32

from athdp.forum.checked_post import Checked
from athdp.learning.posts import batches, rounds
from streams.base.admission import Call, Item
from streams.cluster.admission import ShardedAdmission
from streams.text.tokenizers import to_utf8


class ShardedPosts(ShardedAdmission[Checked]):
    """An entry's place in the ledger is the number of its shard, which also tells a replay from an edit."""

    def batches(self, items: Iterator[Item[Checked]], workers: int) -> Iterator[list[Item[Checked]]]:
        return batches(items, self.group.count)

    def portions(self, items: Iterable[Item[Checked]], workers: int) -> Iterator[list[Item[Checked]]]:
        return rounds(items, lambda: self.ledger.tokens, self.group.count)

    def forget(self, ids: Iterable[str]) -> None:
        with self.changing():
            by_shard = defaultdict(list)
            for id in ids:
                by_shard[self.ledger.pop(id).place].append(id)
            if by_shard:
                self.change("forget_all", {number: (own,) for number, own in sorted(by_shard.items())})

    def change(self, method: str, arguments: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        """Change some shards, and pass each the others' deltas. Return what they reply besides."""
        replies = dict(zip(arguments, self.group.change(method, arguments), strict=True))
        others = [
            ([delta for sender, (delta, _) in replies.items() if sender != number],)
            for number in range(self.group.count)
        ]
        self.group.change("apply", others)
        return [rest for _, rest in replies.values()]

    def shard_of(self, post: Checked) -> int:
        section, thread = post.place
        key = (
            to_utf8(post.id or "") + post.packed[:64]
            if thread is None
            else to_utf8("/".join([*section, thread]))
        )
        return crc32(key) * 0x9E3779B1 % 2**32 * self.group.count >> 32

    def _learn(self, portion: list[Item[Checked]], ids: list[str], call: Call) -> None:
        """A post that moves to another shard leaves its old one last."""
        ledger, latest, by_shard = self.ledger, self._latest(ids), defaultdict(list)
        posts = {id: portion[number][0]._replace(id=id, text=b"") for id, number in latest.items()}
        shards = {id: self.shard_of(post) for id, post in posts.items()}
        for id, post in posts.items():
            by_shard[shards[id]].append(post)
        with self.changing():
            replies = self.change("learn_round", {number: (own,) for number, own in sorted(by_shard.items())})
            sizes = {id: size for reply in replies for id, size in reply.items()}
            self.forget(
                id for id in latest if id in ledger.entries and ledger.entries[id].place != shards[id]
            )
            for id in sorted(sizes, key=latest.__getitem__):
                if id in ledger.entries:
                    ledger.pop(id)
                ledger.add(id, shards[id], sizes[id], posts[id].author)
