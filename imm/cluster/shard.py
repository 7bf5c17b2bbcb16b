"""One actor's part of the tree: the subtrees under its last words, and a replica of the root.

It knows words by their numbers only. Its methods are called by the driver, through Ray.
"""

from dataclasses import asdict
from typing import ClassVar, NamedTuple, Self

import numpy as np

from imm.cluster import root
from imm.cluster.thin_history import OPENING, ThinHistory, check_thin_history
from imm.kernels.generate.draft import match_gaps
from imm.kernels.generate.followers import draw_one_follower
from imm.kernels.generate.sample import continue_words
from imm.kernels.learn.tasks import SEAT, UNSEAT
from imm.kernels.query.occurrences import NO_OCCURRENCES
from imm.kernels.query.score import probabilities_at
from imm.kernels.query.top_k import predict
from imm.kernels.spacing import UNKNOWN_GAP
from imm.memory import Memory
from imm.parallel.round import Report, copy_of_buckets, frozen, shards_of, thaw
from imm.settings import Settings
from imm.storage.tree import export_tree, restore_tree
from streams.kernels.arrays import Array, with_length, zeros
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
    """Owns one shard's tree and history. The same calls give the same state, so a log can replay them."""

    kind: ClassVar[str] = "LanguageShard"

    def __init__(self, number: int, count: int, settings: Settings, alphabet: str | int) -> None:
        """`alphabet` names a tokenizer with the same priors as the driver's."""
        self._number, self._count, self._settings, self._alphabet = number, count, settings, alphabet
        tokenizer = make_tokenizer(alphabet)
        self._memory = Memory(settings.new_state(tokenizer))
        self._history = ThinHistory(self._memory)
        self._history.append(OPENING)
        self._random = spawned(random_state(settings.seed), count)[number]  # the tree's is for the root
        self._sent = zeros(FIRST_WORD + (tokenizer.size or 0), np.int32)  # its customers at the root, by word
        self._tokens = 0

    # Changes

    def seat(self, earlier: Report | None, words: Array, gaps: Array, new: Array) -> Report:
        """One round, on the next cells of the history. The root lacks the words at `new`.

        `gaps` is empty if the model learns no spacing.
        """
        self._memory.keeps_gaps = len(gaps) > 0
        root.catch_up(self._memory, earlier)
        self._sent = with_length(self._sent, int(words.max()) + 1)
        self._memory.grow_blend(len(self._sent))
        start = self._history.append(words)
        own = self._own(self._memory.history, start + np.flatnonzero(words > 0))
        if self._memory.keeps_gaps:
            self._memory.spacing.gaps[own] = gaps[own - start]
        is_new, buckets = np.isin(own, start + new), copy_of_buckets(self._memory.tree)
        first = self._below_root(SEAT, own[is_new], buckets)
        root.introduce(self._memory, words[new])  # what all shards have just deferred
        rest = self._below_root(SEAT, own[~is_new], buckets)
        stops, passes = first.root_stops + rest.root_stops, first.root_passes + rest.root_passes
        return rest._replace(root_stops=stops, root_passes=passes)

    def unseat(self, places: Array, sizes: Array) -> tuple[Report, Array, Array]:
        """Take out the shard's tokens of these messages. Return their words and gaps too."""
        positions, _ = self._history.find(places, sizes)
        self._history.dropped += len(positions)
        words, gaps = self._memory.history[positions], self._gaps_at(positions)
        if self._memory.keeps_gaps:
            self._memory.spacing.gaps[positions] = UNKNOWN_GAP
        return self._below_root(UNSEAT, positions, self._memory.tree.buckets), words, gaps

    def settle(self, report: Report) -> None:
        root.catch_up(self._memory, report)

    # Queries

    def probabilities(self, words: Array) -> Array:
        """Of the shard's tokens among messages that are laid out like the history."""
        own = self._own(words, np.flatnonzero(words >= 0))
        probabilities = np.empty(len(own))
        probabilities_at(self._memory.tree, self._memory.closed_size, words, own, probabilities)
        return probabilities

    def best(self, context: Array, k: int) -> Array:
        blend, words = self._memory.blend, np.pad(context, (0, 1))
        return blend.candidates[: predict(blend, self._memory.state, words, len(context), k)]

    def draw(self, context: Array, options: Array, blocked: Array, random: Array) -> tuple[int, Array, Array]:
        """The next word, and what drawing it has made of `options` and `random`."""
        words, at = np.pad(context, (0, 1)), len(context)
        model = self._memory.blend, self._memory.state, NO_OCCURRENCES
        continue_words(*model, words, at, at + 1, options, blocked, random)
        return int(words[at]), options, random

    def follower(self, context: Array, place: Array, *how: Array) -> tuple[int, Array]:
        """`draw_follower` after the context, and what it has made of the last argument, the random state."""
        place["position"] = len(context)
        return draw_one_follower(
            self._memory.tree, self._memory.blend, np.pad(context, (0, 1)), place, *how
        ), how[-1]

    def gaps(self, words: Array, start: int) -> Array:
        """For the shard's words of a draft from `start` on, the gap at their longest match. Others get 0."""
        own, found = self._own(words, np.arange(start, len(words))), np.zeros(len(words), np.uint16)
        if self._memory.keeps_gaps:
            match_gaps(self._history.occurrences(), self._memory.spacing.gaps, words, own, found)
        return found[start:]

    def tokens(self, places: Array, sizes: Array) -> tuple[Array, ...]:
        """The shard's tokens of these messages: their numbers among all of them, words, depths and gaps."""
        (positions, numbers), memory = self._history.find(places, sizes), self._memory
        return numbers, memory.history[positions], memory.tree.depths[positions], self._gaps_at(positions)

    def subtrees(self) -> Subtrees:
        return _below(export_tree(self._memory.tree, "tree", 0))

    def size(self) -> Size:
        tree, held = self._memory.tree, self._memory.bytes_held() + self._sent.nbytes
        nodes = int(tree.census[0].nodes) - 1
        return Size(self._tokens, nodes, self._history.top, len(tree.dishes.cells), held)

    def audit(self) -> tuple[tuple[int, ...], Array, Array]:
        """What the driver checks against its own file, before it trusts any shard's report."""
        shape = self._number, self._count, self._memory.closed_size
        gap_uses = np.bincount(self._memory.spacing.gaps)
        return (*shape, self._history.end, root.root_checksum(self._memory.tree)), self._sent, gap_uses

    # Files

    def export(self) -> Contents:
        """The tree as if its root held only this shard's customers, so that they can be recounted."""
        self._history.thin()
        arrays = export_tree(self._memory.tree, "tree", self._history.top)
        nodes, dishes, bins = _below(arrays)
        words = np.argsort(-self._sent, kind="stable")[: np.count_nonzero(self._sent)]
        nodes[0, 2] = len(words)
        bins[:, 0] += len(words)
        own = np.column_stack([words, self._sent[words], np.ones_like(words)]).astype(np.int32)
        arrays |= {"tree.nodes": nodes, "tree.dishes": np.concatenate([own, dishes]), "tree.bins": bins}
        arrays |= {"history": self._memory.history[: self._history.top], "random": self._random}
        arrays |= {"gaps": self._memory.spacing.gaps[: self._history.top]}
        facts = {"shard": [self._number, self._count], "alphabet": self._alphabet, "words": len(self._sent)}
        arrays |= root.export_root(self._memory.tree)
        return Contents({**facts, "settings": asdict(self._settings)}, arrays)

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        (number, count), limit = contents.fact("shard", (int, int)), contents.fact("words", int)
        require(0 <= number < count < 1 << 15 and 0 <= limit <= 2 * MOST_WORDS, "the shard's numbers")
        settings = Settings.restore(contents)
        require(not settings.adaptive, "the settings")
        shard = cls(number, count, settings, contents.fact("alphabet", str | int))
        shard._restore(contents, limit)
        return shard

    def _restore(self, contents: Contents, word_limit: int) -> None:
        saved, is_open = contents.array("history", np.int32), not self._memory.closed_size
        check_thin_history(saved, word_limit)
        words = zeros(len(saved), np.int32)
        words[:] = saved
        tree = restore_tree(contents, "tree", words, self._memory.tree, is_open)
        own = contents.arrays["tree.dishes"][: contents.arrays["tree.nodes"][0, 2]]
        self._sent = with_length(self._sent, word_limit)
        self._memory.grow_blend(len(self._sent))
        self._sent[own[:, 0]] = own[:, 1]
        require((own[:, 2] == 1).all(), "the root's tables")
        root.restore_root(contents, self._memory, tree, word_limit)
        if len(contents.arrays.get("gaps", ())):  # format 1 has none
            self._memory.keeps_gaps = True
            self._memory.grow_history(len(words))
            gaps = self._memory.spacing.gaps[: len(words)] = contents.array("gaps", np.uint16, len(words))
            require(not gaps[tree.depths[: len(words)] == 0].any(), "the spacing")
        self._history = ThinHistory(self._memory, len(words))
        self._random[:] = contents.array("random", np.uint64, 1)
        self._tokens = int(np.count_nonzero(tree.depths))

    def _gaps_at(self, positions: Array) -> Array:
        memory = self._memory
        return memory.spacing.gaps[positions] if memory.keeps_gaps else np.zeros(len(positions), np.uint16)

    def _own(self, words: Array, positions: Array) -> Array:
        positions = positions.astype(np.int32)
        return positions.compress(shards_of(words, positions, self._count) == self._number)

    def _below_root(self, opcode: int, positions: Array, buckets: Array) -> Report:
        """Take tokens through the frozen tree, which learns into `buckets`."""
        memory, before = self._memory, self._memory.tree
        memory.replace_tree(frozen(before, len(positions), self._random)._replace(buckets=buckets))
        memory.reseat(opcode, positions)
        view = self._memory.tree  # it may have grown
        kept = {name: getattr(before, name) for name in ("census", "deferred", "buckets", "random")}
        memory.replace_tree(view._replace(**kept))
        (report,) = thaw(self._memory.tree, [view])
        np.add.at(self._sent, np.abs(report.deferred), np.sign(report.deferred))
        self._tokens += report.root_stops + report.root_passes
        return report


def _below(arrays: dict[str, Array]) -> Subtrees:
    nodes, dishes, bins = (arrays[f"tree.{name}"] for name in Subtrees._fields)
    count, nodes[0, 2] = int(nodes[0, 2]), 0
    bins = bins[bins[:, 0] >= count]
    bins[:, 0] -= count
    return Subtrees(nodes, dishes[count:], bins)
