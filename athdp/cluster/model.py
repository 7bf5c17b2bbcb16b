"""The driver of a sharded ATHDP. It splits text, knows which shard has each post, and passes deltas on."""

import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from athdp.cluster.merging import merged
from athdp.cluster.posts import ShardedPosts
from athdp.cluster.shard import TopicShard
from athdp.forum.checked_post import all_checked
from athdp.learning.front import TopicModel
from athdp.learning.sweeps import LONGEST_ROUND
from athdp.model import ATHDP
from athdp.queries.answers import completion_perplexity
from athdp.queries.authorship import EVERYONE
from athdp.results import Similarity, Stats, Topic
from athdp.settings import Settings
from athdp.storage.forum import export_forum
from streams import checks
from streams.cluster import ShardedModel
from streams.errors import BadValue
from streams.storage.modelfile import Contents, require
from streams.text.tokenizers import Message, make_tokenizer

if TYPE_CHECKING:
    import torch


class ShardedATHDP(TopicModel, ShardedModel):
    """An `ATHDP` whose posts are spread over Ray actors, a whole thread to one.

    Its methods mean what they do in `ATHDP`. This object, the driver, owns the actors and the ledger of which
    shard has each post. Every change waits for all the shards to exchange their counts, so give it many posts
    at a time. After `streams.cluster.connect`:

    >>> from athdp import Simulation
    >>> with ShardedATHDP("forum", shards=2) as model:  # doctest: +SKIP
    ...     model.learn_many(Simulation().posts(1000))
    ...     model.merge("forum.athdp")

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
        self._configure(_shardable(Settings.from_keywords({"style": False, **settings})))
        self._start(folder, shards, self._settings, self._tokenizer.size)

    def __repr__(self) -> str:
        return f"<{self.kind} in {self.folder}: {self.group.count} shards, {self._ledger.tokens:,} tokens>"

    @property
    def workers(self) -> int:
        return 1

    @workers.setter
    def workers(self, count: int) -> None:
        _shardable(replace(self._settings, workers=count))

    def resample(self, sweeps: int = 1, device: None = None) -> None:
        """Counts are exchanged after each sweep, and more often if shards are large."""
        _on_the_host(device)
        parts = 1 + self._ledger.tokens // (self.group.count * LONGEST_ROUND)
        for part in range(checks.integer("sweeps", sweeps) * parts):
            with self._lock, self._admission.changing():
                self._admission.change("sweep", dict(enumerate(self.group.to_all(part % parts, parts))))

    def topics(self, words: int = 10) -> list[Topic]:
        return list(self._ask_one("topics", checks.integer("words", words)))

    def section_topics(self, path: str, words: int = 10) -> list[Topic]:
        section, words = checks.section_path("path", path), checks.integer("words", words)
        with self._lock:
            parts = self._ask_all("section_counts", section)
            width = max(map(len, parts))
            counts = np.sum([np.pad(part, (0, width - len(part))) for part in parts], 0)
            return list(self._ask_one("topics_by", counts, words))

    def author_topics(self, name: str | None, words: int = 10) -> list[Topic]:
        return list(self._ask_one("author_topics", name, words))

    def similar_authors(
        self, name: str, k: int = 5, *, rule: Literal["topics"] = "topics"
    ) -> list[Similarity]:
        with self._lock:
            return list(self.group.ask("authorship", {0: ("similar_authors", name, k, rule)})[0])

    def sections(self) -> list[str]:
        paths = set().union(*self._ask_all("sections"))
        return sorted(paths, key=lambda path: path.split("/"))

    def authors(self) -> list[str]:
        return list(self._ask_one("authors"))

    @property
    def priors(self) -> dict[str, float]:
        return dict(self._ask_one("priors"))

    def shard_sizes(self) -> list[Stats]:
        return self._ask_all("stats")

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
        positions, parts = self._ask_about(posts, "mixtures")
        return torch.from_numpy(np.concatenate(parts)[positions])

    def perplexity(self, posts: Iterable[Message], device: None = None) -> float:
        _on_the_host(device)
        return completion_perplexity(*map(sum, zip(*self._ask_about(posts, "completion")[1], strict=True)))

    def attribute(
        self,
        posts: Iterable[Message],
        k: int = 3,
        *,
        together: bool = False,
        rule: Literal["topics", "paper"] | None = None,
        strangers: float | None = None,
        device: None = None,
    ) -> list[Any]:
        _on_the_host(device)
        wanted = EVERYONE if checks.flag("together", together) else k
        with self._lock:
            positions, parts = self._ask_about(posts, "attribute", wanted, rule, strangers)
            results = [result for part in parts for result in part]
            each = [results[position] for position in positions]
            return (
                self.group.ask("authorship", {0: ("as_one", each, k, rule, strangers)})[0]
                if together
                else each
            )

    @property
    def _admission(self) -> ShardedPosts:  # type: ignore[override]
        return ShardedPosts(self._ledger, self.group)

    def _ask_one(self, question: str, *arguments: Any) -> Any:
        """Call a method of `Answers` on one shard, for what every shard knows."""
        with self._lock:
            return self.group.ask("answer", {0: (question, *arguments)})[0]

    def _ask_all(self, question: str, *arguments: Any) -> list[Any]:
        with self._lock:
            return self.group.ask("answer", self.group.to_all(question, *arguments))

    def _ask_about(
        self, posts: Iterable[Message], method: str, *arguments: Any
    ) -> tuple[list[int], list[Any]]:
        """Ask each shard about the posts of its threads. Also return where each post's answer is."""
        queries = [post._replace(text=b"") for post in all_checked(self._tokenizer, posts)]
        numbers = np.array(list(map(self._admission.shard_of, queries)), np.int64)
        requests = {
            number: ([queries[at] for at in np.flatnonzero(numbers == number)], *arguments)
            for number in np.unique(numbers).tolist() or [0]
        }
        with self._lock:
            return np.argsort(np.argsort(numbers, kind="stable")).tolist(), self.group.ask(method, requests)

    def _merged(self) -> ATHDP:
        shards = (self.group.ask("export", {number: ()})[0] for number in range(self.group.count))
        forum, nodes = merged(shards, self._settings)
        contents, places = export_forum(forum), [nodes[id] for id in self._ledger.entries]
        del forum  # loading the contents takes as much memory again
        contents.facts.update(ledger=self._ledger.export() | {"place": places}, notes={})
        return ATHDP.from_contents(contents, self._tokenizer)

    def _export(self) -> Contents:
        return Contents({"settings": asdict(self._settings)}, {})

    def _restore(self, contents: Contents) -> None:
        self._configure(_shardable(Settings.restore(contents)))
        count, entries = contents.fact("shards", {"count": int})["count"], self._ledger.entries.values()
        require(all(0 <= entry.place < count and entry.size > 0 for entry in entries), "a post's shard")


def _shardable(settings: Settings) -> Settings:
    if settings.style or settings.window or settings.workers > 1:
        raise BadValue(
            "a sharded ATHDP takes neither style, a window nor workers; for more cores use more shards"
        )
    return settings


def _on_the_host(device: object) -> None:
    if device is not None:
        raise BadValue("shards work on their own CPUs: merge them first to use a device")
