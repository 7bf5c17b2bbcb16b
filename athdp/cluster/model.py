"""The driver of a sharded ATHDP. It splits text, knows which shard has each post, and passes the news on."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Literal
from zlib import crc32

import numpy as np

from athdp.cluster.merging import merged
from athdp.cluster.shard import TopicShard
from athdp.forum.checked_post import Checked, all_checked, checked, checked_batches, section_path
from athdp.learning.posts import round_from
from athdp.learning.sweeps import LONGEST_ROUND
from athdp.model import ATHDP, perplexity_of
from athdp.results import Attribution, Similarity, Stats, Topic
from athdp.settings import Settings
from streams import checks
from streams.base.ledger import Entry, Ledger
from streams.cluster import ShardedModel
from streams.errors import BadValue
from streams.storage.modelfile import Contents, require
from streams.text.tokenizers import Message, make_tokenizer, to_utf8

if TYPE_CHECKING:
    import torch


class ShardedATHDP(ShardedModel):
    """An `ATHDP` whose posts are spread over Ray actors, a whole thread to one.

    Its methods mean what they do in `ATHDP`.
    Every change waits for all the shards to exchange their counts, so give it many posts at a time.

    Args:
        folder: for its checkpoints. Every node must see it under the same path.
        shards: by default one for each node. It cannot change later.
        tokens, settings: as for `ATHDP`, but with neither `style`, a `window` nor `workers`.
    """

    kind = "ShardedATHDP"
    shard_class = TopicShard

    def __init__(
        self,
        folder: str | os.PathLike[str],
        shards: int | None = None,
        tokens: Any = "content",
        **settings: Any,
    ) -> None:
        super().__init__(make_tokenizer(tokens))
        self._settings = _shardable(ATHDP(self._tokenizer, **{"style": False, **settings})._settings)
        self._start(folder, shards, self._settings, self._tokenizer.size)

    def __repr__(self) -> str:
        return f"<{self.kind} in {self.folder}: {self.group.count} shards, {self._ledger.tokens:,} tokens>"

    @property
    def workers(self) -> int:
        return 1

    @workers.setter
    def workers(self, count: int) -> None:
        _shardable(replace(self._settings, workers=count))

    def learn(self, post: Message) -> str:
        return self._learn([checked(self._tokenizer, post)])

    def learn_many(self, posts: Iterable[Message]) -> None:
        for batch in checked_batches(self._tokenizer, posts, self.group.count):
            start = 0
            while together := round_from(batch, start, self._ledger.tokens, self.group.count):
                self._learn(together)
                start += len(together)

    def resample(self, sweeps: int = 1, device: None = None) -> None:
        """Counts are exchanged after each sweep, and more often if shards are large."""
        _on_the_host(device)
        parts = 1 + self._ledger.tokens // (self.group.count * LONGEST_ROUND)
        for part in range(checks.integer("sweeps", sweeps) * parts):
            with self._changing():
                self._change("sweep", dict(enumerate(self.group.to_all(part % parts, parts))))

    def topics(self, words: int = 10) -> list[Topic]:
        return list(self._ask_one("topics", checks.integer("words", words)))

    def section_topics(self, path: str, words: int = 10) -> list[Topic]:
        section, words = section_path(path, "path"), checks.integer("words", words)
        with self._lock:
            return list(
                self._ask_one(
                    "topics_by", self.group.ask("section_counts", self.group.to_all(section)), words
                )
            )

    def author_topics(self, name: str | None, words: int = 10) -> list[Topic]:
        return list(self._ask_one("author_topics", name, words))

    def similar_authors(self, name: str, k: int = 5) -> list[Similarity]:
        return list(self._ask_one("similar_authors", name, k))

    def sections(self) -> list[str]:
        with self._lock:
            paths = set().union(*self.group.ask("sections", self.group.to_all()))
        return sorted(paths, key=lambda path: path.split("/"))

    def authors(self) -> list[str]:
        return list(self._ask_one("authors"))

    @property
    def priors(self) -> dict[str, float]:
        return dict(self._ask_one("priors_in_force"))

    def shard_sizes(self) -> list[Stats]:
        with self._lock:
            return self.group.ask("stats", self.group.to_all())

    def stats(self) -> Stats:
        """`nodes` and `bytes` count what every shard repeats once for each."""
        with self._lock:
            sizes = self.shard_sizes()
            messages, tokens, nodes, held = (sum(size[field] for size in sizes) for field in range(4))
            return sizes[0]._replace(
                messages=messages, tokens=tokens, nodes=nodes, bytes=held + self._ledger.bytes_held()
            )

    def infer(self, posts: Iterable[Message], device: None = None) -> "torch.Tensor":
        import torch

        _on_the_host(device)
        places, parts = self._ask_about(posts, "mixtures")
        return torch.from_numpy(np.concatenate(parts)[places])

    def perplexity(self, posts: Iterable[Message], device: None = None) -> float:
        _on_the_host(device)
        return perplexity_of(*map(sum, zip(*self._ask_about(posts, "completion")[1], strict=True)))

    def attribute(
        self,
        posts: Iterable[Message],
        k: int = 3,
        *,
        rule: Literal["topics", "paper"] | None = None,
        strangers: float | None = None,
        device: None = None,
    ) -> list[list[Attribution]]:
        _on_the_host(device)
        places, parts = self._ask_about(posts, "guesses", k, rule, strangers)
        results = [result for part in parts for result in part]
        return [results[place] for place in places]

    def _learn(self, posts: Sequence[Checked]) -> str:
        """Return the last post's id. A post that moves to another shard leaves its old one last."""
        with self._changing():
            ledger = self._ledger
            latest: dict[str, Checked] = {}
            for post in posts:
                id = post.id
                while id is None or (post.id is None and id in latest):
                    id = ledger.new_id()
                latest[id] = post._replace(id=id, text=b"")
            by_shard: dict[int, list[Checked]] = defaultdict(list)
            for post in latest.values():
                by_shard[self._shard_of(post)].append(post)
            sizes = self._change("learn_round", {number: (own,) for number, own in sorted(by_shard.items())})

            left, size = defaultdict(list), {number: iter(own) for number, own in sizes.items()}
            for id, post in latest.items():
                number = self._shard_of(post)
                if id in ledger.entries and (old := ledger.pop(id).place) != number:
                    left[old].append(id)
                ledger.add(id, Entry(number, next(size[number]), post.author))
            self._forget_in(left)
        return str(id)

    def _forget(self, ids: list[str]) -> None:
        with self._changing():
            by_shard = defaultdict(list)
            for id in ids:
                by_shard[self._ledger.pop(id).place].append(id)
            self._forget_in(by_shard)

    def _forget_in(self, ids: Mapping[int, list[str]]) -> None:
        if ids:
            self._change("forget_all", {number: (own,) for number, own in sorted(ids.items())})

    def _change(self, method: str, arguments: Mapping[int, tuple[Any, ...]]) -> dict[int, Any]:
        """Change some shards, and tell each the others' news. Return what they reply besides."""
        replies = dict(zip(arguments, self.group.change(method, arguments), strict=True))
        heard = [
            ([news for teller, (news, _) in replies.items() if teller != number],)
            for number in range(self.group.count)
        ]
        self.group.change("hear", heard)
        return {number: rest for number, (_, rest) in replies.items()}

    def _shard_of(self, post: Checked) -> int:
        section, thread = post.place
        key = (
            to_utf8(post.id or "") + post.packed[:64]
            if thread is None
            else to_utf8("/".join([*section, thread]))
        )
        return crc32(key) * 0x9E3779B1 % 2**32 * self.group.count >> 32

    def _ask_one(self, method: str, *arguments: Any) -> Any:
        """For what every shard knows."""
        with self._lock:
            return self.group.ask(method, {0: arguments})[0]

    def _ask_about(
        self, posts: Iterable[Message], method: str, *arguments: Any
    ) -> tuple[list[int], list[Any]]:
        """Ask each shard about the posts of its threads. Also return each post's place among the answers."""
        queries = [post._replace(text=b"") for post in all_checked(self._tokenizer, posts)]
        numbers = np.array(list(map(self._shard_of, queries)), np.int64)
        requests = {
            number: ([queries[place] for place in np.flatnonzero(numbers == number)], *arguments)
            for number in np.unique(numbers).tolist() or [0]
        }
        with self._lock:
            return np.argsort(np.argsort(numbers, kind="stable")).tolist(), self.group.ask(method, requests)

    def _merged(self) -> ATHDP:
        whole = ATHDP(self._tokenizer, **asdict(self._settings))
        whole._ledger = Ledger.restore(self._ledger.export())
        shards = (self.group.ask("export", {number: ()})[0] for number in range(self.group.count))
        whole._hold(merged(shards, self._settings, whole._ledger))
        return whole

    def _export(self) -> Contents:
        return Contents({"settings": asdict(self._settings)}, {})

    def _restore(self, contents: Contents) -> None:
        self._settings, count = (
            _shardable(Settings(**contents.facts["settings"])),
            contents.facts["shards"]["count"],
        )
        require(
            all(0 <= place < count and size > 0 for place, size, _ in self._ledger.entries.values()),
            "a post's shard",
        )


def _shardable(settings: Settings) -> Settings:
    if settings.style or settings.window or settings.workers > 1:
        raise BadValue(
            "a sharded ATHDP takes neither style, a window nor workers; for more cores use more shards"
        )
    return settings


def _on_the_host(device: object) -> None:
    if device is not None:
        raise BadValue("shards work on their own CPUs: merge them first to use a device")
