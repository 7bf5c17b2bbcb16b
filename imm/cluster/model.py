"""The driver of a sharded language model. It holds the vocabulary and the ledger, and speaks text."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from imm.cluster import root
from imm.cluster.merging import merged
from imm.cluster.reader import ShardedReader
from imm.cluster.rounds import Rounds, read_back
from imm.cluster.shard import LanguageShard, Size
from imm.kernels.tree.layout import LEAD
from imm.kernels.tree.new_words import count_spellings
from imm.learning.batches import Label, batches, label_of
from imm.learning.memory import Memory, word_limit
from imm.model import InfiniteMarkovModel
from imm.queries.generation import Generation, Limits
from imm.results import Prediction, Stats
from imm.settings import Settings
from streams import checks
from streams.base.ledger import Entry
from streams.base.perplexity import perplexity
from streams.cluster import ShardedModel
from streams.errors import BadValue
from streams.kernels.arrays import bytes_held
from streams.kernels.batch import END_WORD, Batch
from streams.kernels.lexicon import word_count
from streams.storage.modelfile import Contents, require, within
from streams.text.tokenizers import Message, Packed, make_tokenizer
from streams.text.vocabulary import export_lexicon, live_words, restore_lexicon, words_of

_BATCH_A_SHARD = 1 << 18  # bytes or ids; the lock is free between batches


class ShardedLanguageModel(ShardedModel):
    """A plain `InfiniteMarkovModel` whose tree is spread over Ray actors, by the last word of the context.

    Args:
        folder: for its checkpoints. Every node must see it under the same path.
        shards: by default one for each node. It cannot change later.
        tokens, settings: as for `InfiniteMarkovModel`, but neither `adaptive` nor with a `window`.
    """

    kind = "ShardedLanguageModel"
    shard_class = LanguageShard

    def __init__(
        self,
        folder: str | os.PathLike[str],
        shards: int | None = None,
        tokens: Any = "words",
        **settings: Any,
    ) -> None:
        super().__init__(make_tokenizer(tokens))
        self._settings = _shardable(InfiniteMarkovModel(tokens, **{"adaptive": False, **settings})._settings)
        self._rounds = Rounds(Memory(self._settings.new_state(self._tokenizer)))
        alphabet = self._tokenizer.size or ("chars" if self._tokenizer.name == "chars" else "whitespace")
        self._start(folder, shards, self._settings, alphabet)

    def __repr__(self) -> str:
        return f"<{self.kind} in {self.folder}: {self.group.count} shards, {self._ledger.tokens:,} tokens>"

    def learn(self, message: Message, id: str | int | None = None, author: str | None = None) -> str:
        """Learn one message, and return its id. A known id is replaced. Each call waits for every shard."""
        return self._learn([self._tokenizer.pack(message)], [label_of(message, id, author)])

    def learn_many(self, messages: Iterable[Message]) -> None:
        """Learn messages in rounds. A list is checked whole first; an iterator is taken a batch at a time."""
        stream = self._batches(messages)
        for packed, labels in list(stream) if isinstance(messages, Collection) else stream:
            self._learn(packed, labels)

    def log_prob(self, message: Message) -> float:
        """The natural logarithm of the message's probability, its end and new words' spellings included."""
        batch = self._tokenizer.batch([self._tokenizer.pack(message)])
        with self._lock:
            return float(self._reader.scores(batch).sum())

    def perplexity(self, messages: Iterable[Message], learn: bool = False) -> float:
        """Perplexity per token, ends counted."""
        if checks.flag("learn", learn):
            raise BadValue("shards learn in rounds, so they cannot learn each token after scoring it")
        total, count = 0.0, 0
        for packed, _ in self._batches(messages):
            batch = self._tokenizer.batch(packed)
            with self._lock:
                scores = self._reader.scores(batch)
            total, count = total + scores.sum(), count + len(scores)
        return perplexity(total, count)

    def predict(self, context: Message = "", k: int = 10) -> list[Prediction]:
        """The `k` likeliest tokens after the beginning of a message. END may be among them."""
        packed, k = self._tokenizer.pack(context, "context"), checks.integer("k", k)
        with self._lock:
            return self._reader.predict(*self._reader.words(packed), k)

    def generate(
        self,
        prompt: Message = "",
        max_tokens: int = 100,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        **limits: Unpack[Limits],
    ) -> Any:
        """As `InfiniteMarkovModel.generate`, without `max_copy`. Each token waits for one shard."""
        if limits.get("max_copy") is not None:
            raise BadValue("max_copy needs the whole history, which no shard has")
        generation = Generation(self._reader, prompt, max_tokens, temperature, top_k, top_p, seed, **limits)
        return generation.whole(self._lock)

    def shard_sizes(self) -> list[Size]:
        with self._lock:
            return self.group.ask("size", self.group.to_all())

    def stats(self) -> Stats:
        """`bytes` is of the driver and all shards together."""
        with self._lock:
            sizes, memory, ledger = self.shard_sizes(), self._rounds.memory, self._ledger
            own_bytes = bytes_held((memory.state, memory.blend)) + ledger.bytes_held()
            return Stats(
                messages=len(ledger.entries),
                tokens=ledger.tokens,
                nodes=1 + sum(size.nodes for size in sizes),
                bytes=own_bytes + sum(size.bytes for size in sizes),
                words=memory.state.closed_size or word_count(memory.state.lexicon),
            )

    @cached_property
    def _reader(self) -> ShardedReader:
        return ShardedReader(self._rounds.memory, self._tokenizer, self.group)

    def _batches(self, messages: Iterable[Message]) -> Iterator[tuple[list[Packed], list[Label]]]:
        return batches(self._tokenizer, messages, min(self.group.count, 64) * _BATCH_A_SHARD)

    def _learn(self, packed: list[Packed], labels: list[Label]) -> str:
        """Return the last id."""
        batch = self._tokenizer.batch(packed)
        with self._lock:
            self._rounds.check_room(len(batch.tokens) + len(labels))
            with self._changing():
                ids = self._ids(labels)
                latest = {id: number for number, id in enumerate(ids)}  # it would replace the earlier ones
                for id in self._replays(batch, labels, latest):
                    del latest[id]
                self._forget([id for id in latest if id in self._ledger.entries])
                numbers = sorted(latest.values())
                for number, place, size in self._rounds.learn(self.group, batch, numbers) if numbers else ():
                    self._ledger.add(ids[number], Entry(place, size, labels[number].author))
            return ids[-1]

    def _ids(self, labels: list[Label]) -> list[str]:
        given = {label.id for label in labels}
        new = (id for id in iter(self._ledger.new_id, None) if id not in given)
        return [next(new) if label.id is None else label.id for label in labels]

    def _replays(self, batch: Batch, labels: list[Label], numbers: dict[str, int]) -> list[str]:
        """The ids whose messages the model holds already, just as they are in the batch."""
        entries, bounds = self._ledger.entries, batch.bounds.tolist()
        alike = [
            id
            for id, at in numbers.items()
            if id in entries and entries[id][1:] == (bounds[at + 1] - bounds[at] + 1, labels[at].author)
        ]
        if not alike:
            return []
        held, _ = read_back(self.group, [entries[id] for id in alike])
        words = words_of(self._rounds.memory.state.lexicon, batch)
        messages = np.split(held, np.cumsum([entries[id].size for id in alike[:-1]], dtype=np.int64))
        return [
            id
            for id, message in zip(alike, messages, strict=True)
            if np.array_equal(message[:-1], words[bounds[numbers[id]] : bounds[numbers[id] + 1]])
        ]

    def _forget(self, ids: list[str]) -> None:
        with self._changing():
            self._rounds.forget(self.group, [self._ledger.pop(id) for id in ids])

    def _merged(self) -> InfiniteMarkovModel:
        arrays, places = merged(self.group, self._rounds.memory.state, self._ledger)
        facts = {"settings": asdict(self._settings), "ledger": self._ledger.export() | {"place": places}}
        return InfiniteMarkovModel.from_contents(Contents({**facts, "notes": {}}, arrays), self._tokenizer)

    def _export(self) -> Contents:
        rounds, state = self._rounds, self._rounds.memory.state
        facts = {"settings": asdict(self._settings), "counts": [rounds.top, rounds.stops, rounds.passes]}
        return Contents(facts, root.export_root(state.trees[0]) | export_lexicon(state.lexicon, "vocabulary"))

    def _restore(self, contents: Contents) -> None:
        self._settings = _shardable(Settings(**contents.facts["settings"]))
        state = self._settings.new_state(self._tokenizer)._replace(
            lexicon=restore_lexicon(contents, "vocabulary")
        )
        count_spellings(state.spelling, state.lexicon, live_words(state.lexicon))
        tree = root.restore_lone_root(contents, state.trees[0], word_limit(state), not state.closed_size)
        served = contents.arrays["root.dishes"][:, 0]
        known = np.sort(served[served != END_WORD])
        require(state.closed_size or np.array_equal(known, live_words(state.lexicon)), "the vocabulary")
        top, stops, passes = (
            checks.integer("a count", count, 0, 2**62) for count in contents.facts["counts"]
        )
        self._rounds = Rounds(Memory(state._replace(trees=(tree,))), top, stops, passes)
        places, sizes = (
            np.array([entry[:2] for entry in self._ledger.entries.values()], np.int64).reshape(-1, 2).T
        )
        edges = np.column_stack([places - LEAD, places + sizes]).ravel()
        in_order = within(edges, LEAD, top) and (np.diff(edges) >= 0).all() and within(sizes, 1, 2**29)
        require(in_order and stops + passes == self._ledger.tokens, "a message's place")

    def _check_shards(self) -> None:
        state = self._rounds.memory.state
        words, customers, _ = root.export_root(state.trees[0])["root.dishes"].T
        unaccounted = np.zeros(word_limit(state), np.int64)
        unaccounted[words] = customers
        common = self.group.count, state.closed_size, self._rounds.top, root.root_checksum(state.trees[0])
        for number, (numbers, sent) in enumerate(self.group.ask("books", self.group.to_all())):
            require(numbers == (number, *common), f"shard {number}")
            own = np.flatnonzero(sent)
            unaccounted[own] -= sent[own]
        tokens = sum(size.tokens for size in self.shard_sizes())
        require(not unaccounted.any() and tokens == self._ledger.tokens, "the seating")


def _shardable(settings: Settings) -> Settings:
    if settings.adaptive:
        raise BadValue("only the plain model can be sharded: the adaptive experts need the whole history")
    if settings.window is not None:
        raise BadValue("a sharded model has no window: forget old messages by id")
    return settings
