"""One actor's part of the tree: the subtrees under its last words, and a replica of the root.

It knows words by their numbers only. Its methods are called by the driver, through Ray.
"""

from dataclasses import asdict
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from imm.cluster import root
from imm.cluster.snippets import OPENING, Snippets, check_snippets
from imm.kernels.learn.block import SEAT, UNSEAT
from imm.kernels.query.distribution import Blend, new_blend
from imm.kernels.query.sample import continue_words
from imm.kernels.query.score import probabilities_at
from imm.kernels.query.top_k import predict
from imm.kernels.tree.layout import Tree
from imm.learning.memory import Memory
from imm.parallel import round as shards
from imm.settings import Settings
from imm.storage.tree import export_tree, restore_tree
from streams.kernels.arrays import Array, bytes_held, with_length, zeros
from streams.kernels.batch import FIRST_WORD
from streams.kernels.lexicon import MOST_WORDS
from streams.kernels.random import random_state, spawned
from streams.storage.modelfile import Contents, require
from streams.text.tokenizers import make_tokenizer


class Size(NamedTuple):
    tokens: int
    nodes: int  # below the root
    cells: int  # of its history
    dishes: int  # cells of that pool
    bytes: int


class Subtrees(NamedTuple):
    """The arrays of a model file for all below the root. The first node is the root, with no dish."""

    nodes: Array
    dishes: Array
    bins: Array


class LanguageShard:
    kind: ClassVar[str] = "LanguageShard"

    def __init__(self, number: int, count: int, settings: Settings, alphabet: str | int) -> None:
        """`alphabet` names a tokenizer with the same priors as the driver's."""
        self._number, self._count, self._settings, self._alphabet = number, count, settings, alphabet
        tokenizer = make_tokenizer(alphabet)
        self._memory = Memory(settings.new_state(tokenizer))
        self._snippets = Snippets(self._memory)
        self._snippets.append(OPENING)
        self._random = spawned(random_state(settings.seed), count)[number]  # the tree's is the root's
        self._sent = zeros(FIRST_WORD + (tokenizer.size or 0), np.int32)  # its customers at the root, by word
        self._tokens = 0

    # Changes

    def seat(self, earlier: shards.Report | None, words: Array, newcomers: Array) -> shards.Report:
        """One round, on the next cells of the history. The root lacks the words at `newcomers`."""
        root.settle(self._memory, earlier)
        self._sent = with_length(self._sent, int(words.max()) + 1)
        start = self._snippets.append(words)
        own = self._own(self._tree.words, start + np.flatnonzero(words > 0))
        is_new, levels = np.isin(own, start + newcomers), shards.copy_of_levels(self._tree)
        first = self._below_root(SEAT, own[is_new], levels)
        root.introduce(self._memory, words[newcomers])  # the errands that all shards have just listed
        rest = self._below_root(SEAT, own[~is_new], levels)
        return rest._replace(
            root_stops=first.root_stops + rest.root_stops, root_passes=first.root_passes + rest.root_passes
        )

    def unseat(self, places: Array, sizes: Array) -> tuple[shards.Report, Array]:
        """Take out the shard's tokens of these messages. Return their words too."""
        positions, _ = self._snippets.find(places, sizes)
        self._snippets.note_dropped(len(positions))
        return self._below_root(UNSEAT, positions, self._tree.levels), self._tree.words[positions]

    def settle(self, report: shards.Report) -> None:
        root.settle(self._memory, report)

    # Queries

    def probabilities(self, words: Array) -> Array:
        """Of the shard's tokens among messages that are laid out like the history."""
        own = self._own(words, np.flatnonzero(words >= 0))
        probabilities = np.empty(len(own))
        probabilities_at(self._tree, self._memory.state.closed_size, words, own, probabilities)
        return probabilities

    def best(self, context: Array, k: int) -> Array:
        blend, words = self._blend(), np.pad(context, (0, 1))
        return blend.candidates[: predict(blend, self._memory.state, words, len(context), k)]

    def draw(self, context: Array, options: Array, blocked: Array, random: Array) -> tuple[int, Array, Array]:
        """The next word, and what drawing it has made of `options` and `random`."""
        words, at = np.pad(context, (0, 1)), len(context)
        continue_words(self._blend(), self._memory.state, words, at, at + 1, options, blocked, random)
        return int(words[at]), options, random

    def tokens(self, places: Array, sizes: Array) -> tuple[Array, Array, Array]:
        """The shard's tokens of these messages: their numbers among all of them, their words and depths."""
        positions, numbers = self._snippets.find(places, sizes)
        return numbers, self._tree.words[positions], self._tree.depths[positions]

    def subtrees(self) -> Subtrees:
        return _below(export_tree(self._tree, "tree", 0))

    def size(self) -> Size:
        tree, held = self._tree, bytes_held((self._memory.state, self._memory.blend, self._sent))
        nodes = int(tree.census[0].nodes) - 1
        return Size(self._tokens, nodes, self._snippets.top, len(tree.dishes.cells), held)

    def books(self) -> tuple[tuple[int, ...], Array]:
        """What the driver checks against its own file, before it trusts any shard's errands."""
        shape = self._number, self._count, self._memory.state.closed_size
        return (*shape, self._snippets.end, root.root_checksum(self._tree)), self._sent

    # Files

    def export(self) -> Contents:
        """The tree as if its root held only this shard's customers, so that they can be recounted."""
        self._snippets.thin()
        arrays = export_tree(self._tree, "tree", self._snippets.top)
        nodes, dishes, bins = _below(arrays)
        words = np.argsort(-self._sent, kind="stable")[: np.count_nonzero(self._sent)]
        nodes[0, 2] = len(words)
        bins[:, 0] += len(words)
        own = np.column_stack([words, self._sent[words], np.ones_like(words)]).astype(np.int32)
        arrays |= {"tree.nodes": nodes, "tree.dishes": np.concatenate([own, dishes]), "tree.bins": bins}
        arrays |= {"history": self._tree.words[: self._snippets.top], "random": self._random}
        facts = {"shard": [self._number, self._count], "alphabet": self._alphabet, "words": len(self._sent)}
        return Contents({**facts, "settings": asdict(self._settings)}, arrays | root.export_root(self._tree))

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        facts = contents.facts
        (number, count), limit = facts["shard"], facts["words"]
        require(0 <= number < count < 1 << 15 and 0 <= limit <= 2 * MOST_WORDS, "the shard's numbers")
        shard = cls(number, count, Settings(**facts["settings"]), facts["alphabet"])
        require(not shard._settings.adaptive, "the settings")
        shard._restore(contents, limit)
        return shard

    def _restore(self, contents: Contents, word_limit: int) -> None:
        saved, is_open = contents.array("history", np.int32), not self._memory.state.closed_size
        check_snippets(saved, word_limit)
        words = zeros(len(saved), np.int32)
        words[:] = saved
        tree = restore_tree(contents, "tree", words, self._tree, is_open)
        own = contents.arrays["tree.dishes"][: contents.arrays["tree.nodes"][0, 2]]
        self._sent = with_length(self._sent, word_limit)
        self._sent[own[:, 0]] = own[:, 1]
        require((own[:, 2] == 1).all(), "the root's tables")
        self._memory.replace_tree(0, root.restore_root(contents, tree, word_limit, is_open))
        self._snippets = Snippets(self._memory, len(words))
        self._random[:] = contents.array("random", np.uint64, 1)
        self._tokens = int(np.count_nonzero(tree.depths))

    @property
    def _tree(self) -> Tree:
        return self._memory.state.trees[0]

    def _own(self, words: Array, positions: Array) -> Array:
        positions = positions.astype(np.int32)
        return positions.compress(shards.shards_of(words, positions, self._count) == self._number)

    def _blend(self) -> Blend:
        if len(self._memory.blend.by_word) < len(self._sent):
            self._memory.blend = new_blend(len(self._sent))
        return self._memory.blend

    def _below_root(self, steps: int, positions: Array, levels: Array) -> shards.Report:
        """Take tokens through the frozen tree, which learns into `levels`."""
        memory, before = self._memory, self._tree
        memory.replace_tree(0, shards.frozen(before, len(positions), self._random)._replace(levels=levels))
        memory.reseat(0, steps, positions)
        view = self._tree  # it may have grown
        kept: dict[str, Any] = {
            name: getattr(before, name) for name in ("census", "errands", "levels", "random")
        }
        memory.replace_tree(0, view._replace(**kept))
        (report,) = shards.thaw(self._tree, [view])
        np.add.at(self._sent, np.abs(report.errands), np.sign(report.errands))
        self._tokens += report.root_stops + report.root_passes
        return report


def _below(arrays: dict[str, Array]) -> Subtrees:
    nodes, dishes, bins = (arrays[f"tree.{name}"] for name in Subtrees._fields)
    count, nodes[0, 2] = int(nodes[0, 2]), 0
    bins = bins[bins[:, 0] >= count]
    bins[:, 0] -= count
    return Subtrees(nodes, dishes[count:], bins)
