"""The driver of a sharded language model. It holds the vocabulary and the ledger, and speaks text."""

import os
from dataclasses import asdict
from typing import Any, NoReturn

import numpy as np

from imm.cluster import root
from imm.cluster.merging import merged
from imm.cluster.messages import ShardedMessages
from imm.cluster.predictor import ShardedPredictor
from imm.cluster.rounds import Rounds
from imm.cluster.shard import LanguageShard, Size
from imm.kernels.spacing import new_spacing
from imm.kernels.tree.layout import LEAD
from imm.memory import Memory
from imm.model import InfiniteMarkovModel
from imm.queries.front import LanguageModel
from imm.queries.options import check_keywords
from imm.settings import Settings
from imm.storage.spacing import restore_gap_lexicon
from imm.storage.state import checked_places, restore_vocabulary
from streams.cluster import ShardedModel
from streams.errors import BadValue
from streams.events import Post
from streams.kernels.batch import END_WORD, FIRST_WORD
from streams.storage.modelfile import Contents, require, within
from streams.text.tokenizers import make_tokenizer
from streams.text.vocabulary import export_lexicon, live_words


class ShardedLanguageModel(LanguageModel, ShardedModel):
    """A plain `InfiniteMarkovModel` whose tree is spread over Ray actors, by the last word of the context.

    Args:
        folder: for its checkpoints. Every node must see it under the same path.
        shards: by default one for each node. It cannot change later.
        tokens, settings: as for `InfiniteMarkovModel`, but neither `adaptive` nor with a `window`.

    The driver, which is this object, owns the vocabulary, the ledger and a replica of the root. Queries take
    no `author`, `section`, `thread` or `max_copy`, and each generated token waits for one shard. Each
    `learn` waits for them all.

    >>> with ShardedLanguageModel("shards", shards=2) as lm:  # doctest: +SKIP
    ...     lm.learn_many(["the kettle is on", "the tea is hot"])
    ...     lm.merge("whole.imm")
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
        check_keywords("ShardedLanguageModel", settings, Settings.__annotations__)
        self._settings = _shardable(Settings(**{"adaptive": False, **settings}))
        spacing = new_spacing() if self._tokenizer.keeps_gaps else None
        self._rounds = Rounds(Memory(self._settings.new_state(self._tokenizer), spacing))
        alphabet = self._tokenizer.size or ("chars" if self._tokenizer.name == "chars" else "whitespace")
        self._start(folder, shards, self._settings, alphabet)

    def __repr__(self) -> str:
        return f"<{self.kind} in {self.folder}: {self.group.count} shards, {self._ledger.tokens:,} tokens>"

    def shard_sizes(self) -> list[Size]:
        with self._lock:
            return self.group.ask("size", self.group.to_all())

    @property
    def _predictor(self) -> ShardedPredictor:  # type: ignore[override]
        return ShardedPredictor(self._rounds.memory, self._tokenizer, self.group)

    @property
    def _admission(self) -> ShardedMessages:  # type: ignore[override]
        return ShardedMessages(self._ledger, self.group, self._rounds, self._tokenizer)

    def _guided(self, origin: Post) -> NoReturn:
        raise BadValue("author, section and thread need the whole history, which no shard has")

    def _tree_size(self) -> tuple[int, int]:
        sizes = self.shard_sizes()
        return 1 + sum(size.nodes for size in sizes), sum(size.bytes for size in sizes)

    def _scoring_workers(self) -> NoReturn:
        raise BadValue("shards learn in rounds, so they cannot learn each token after scoring it")

    def _merged(self) -> InfiniteMarkovModel:
        arrays, places = merged(self.group, self._rounds.memory, self._ledger)
        facts = {"settings": asdict(self._settings), "ledger": self._ledger.export() | {"place": places}}
        return InfiniteMarkovModel.from_contents(Contents({**facts, "notes": {}}, arrays), self._tokenizer)

    def _export(self) -> Contents:
        rounds, memory = self._rounds, self._rounds.memory
        facts = {"settings": asdict(self._settings), "counts": [rounds.top, rounds.stops, rounds.passes]}
        arrays = export_lexicon(memory.lexicon, "vocabulary") | export_lexicon(memory.spacing.lexicon, "gaps")
        return Contents(facts, root.export_root(memory.tree) | arrays)

    def _restore(self, contents: Contents) -> None:
        self._settings = _shardable(Settings.restore(contents))
        spacing = new_spacing()
        if any(name.startswith("gaps.") for name in contents.arrays):  # format 1 has none
            spacing = spacing._replace(lexicon=restore_gap_lexicon(contents))
        state = restore_vocabulary(contents, self._settings.new_state(self._tokenizer))
        memory = Memory(state, spacing if self._tokenizer.keeps_gaps else None)
        root.restore_lone_root(contents, memory)
        served = contents.arrays["root.dishes"][:, 0]
        known = np.sort(served[served != END_WORD])
        require(memory.closed_size or np.array_equal(known, live_words(memory.lexicon)), "the vocabulary")
        top, stops, passes = counts = contents.fact("counts", (int, int, int))
        require(all(0 <= count <= 2**62 for count in counts), "a count")
        self._rounds = Rounds(memory, top, stops, passes)
        _, sizes = checked_places(self._ledger, LEAD, top)
        require(within(sizes, 1, 2**29) and stops + passes == self._ledger.tokens, "a message's size")

    def _check_shards(self) -> None:
        memory = self._rounds.memory
        words, customers, _ = root.export_root(memory.tree)["root.dishes"].T
        unaccounted = np.zeros(memory.word_limit(), np.int64)
        unaccounted[words] = customers
        common = self.group.count, memory.closed_size, self._rounds.top, root.root_checksum(memory.tree)
        gaps_left = memory.spacing.lexicon.words.cells["uses"].astype(np.int64)
        for number, (numbers, sent, gap_uses) in enumerate(self.group.ask("audit", self.group.to_all())):
            own = np.flatnonzero(sent)
            require(numbers == (number, *common) and (own < len(unaccounted)).all(), f"shard {number}")
            unaccounted[own] -= sent[own]
            own = FIRST_WORD + np.flatnonzero(gap_uses[FIRST_WORD:])
            require((own < len(gaps_left)).all(), "the spacing")
            gaps_left[own] -= gap_uses[own]
        require(not gaps_left.any(), "the spacing")
        tokens = sum(size.tokens for size in self.shard_sizes())
        require(not unaccounted.any() and tokens == self._ledger.tokens, "the seating")


def _shardable(settings: Settings) -> Settings:
    if settings.adaptive:
        raise BadValue("only the plain model can be sharded: the adaptive experts need the whole history")
    if settings.window is not None:
        raise BadValue("a sharded model has no window: forget old messages by id")
    return settings
