"""The owner of a language model's arrays. It grows them, and runs the jobs that change them."""

import threading
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np

from imm.kernels.blend import new_blend
from imm.kernels.experts.mixture import Mixer, mixer_with_room
from imm.kernels.experts.recall import lose_history
from imm.kernels.learn.job import PROGRESS, reseat_all, run_job
from imm.kernels.learn.tasks import LEARN, TASK, Task
from imm.kernels.query.occurrences import Occurrences
from imm.kernels.spacing import Spacing, new_spacing, write_gaps
from imm.kernels.state import State
from imm.kernels.tree.capacity import room_for_path
from imm.kernels.tree.dishes import dish_count
from imm.kernels.tree.layout import BLOCK, ROOT, Tree, tree_with_room
from imm.occurrence_index import OccurrenceIndex
from imm.results import END, UNKNOWN
from streams.kernels.arrays import Array, bytes_held, with_length
from streams.kernels.batch import END_WORD, FIRST_WORD, UNKNOWN_WORD, Batch, batch_of_ids, batch_of_tokens
from streams.kernels.jit.decorators import direct
from streams.kernels.lexicon import lexicon_with_room
from streams.text.vocabulary import Vocabulary, live_words, spellings

Value = TypeVar("Value")
NO_BATCH = batch_of_ids([])
_LEAST_RESERVED, _MOST_RESERVED = 256, 1 << 15  # tokens
_write_gaps = direct(write_gaps)
_versions = count()  # shared, so that no two models ever have the same version


class Cached(Generic[Value]):
    """A value that is worked out from a `Memory`, and kept until that changes."""

    _value: Value
    _version = -1

    def get(self, version: int, compute: Callable[[], Value]) -> Value:
        if self._version != version:
            self._value, self._version = compute(), version
        return self._value


class Memory:
    """Owns the `State` that the kernels work on. Only its methods replace an array of it.

    `state` and its named parts, `tree`, `history`, `lexicon` and `closed_size`, are for anyone
    to read under the model's lock, and not to keep: growing replaces them. `version` changes with every job,
    and every cache is valid for one version. `blend` is scratch that it keeps large enough for any query.
    Given a `spacing`, it learns the gaps between tokens too.
    """

    def __init__(self, state: State, spacing: Spacing | None = None) -> None:
        self._set_state(state)
        self.spacing, self.keeps_gaps = spacing or new_spacing(), spacing is not None
        self.top = len(self.history)  # no message lies beyond
        self.index: OccurrenceIndex | None = None  # perhaps behind the history: queries call `indexed`
        self._indexed_version = -1
        self.version, self.blend = next(_versions), new_blend(self.word_limit())
        self.clear: Callable[[Array], None] | None = None  # zeroes a new index, perhaps on several threads
        self._reserved, self._run_job, self.reseat_all = 0, direct(run_job), direct(reseat_all)
        self._vocabulary: Cached[Vocabulary] = Cached()
        self._replacing = threading.Lock()

    def take_on(self, other: "Memory") -> None:
        """Own the state of `other`, which must not be used again. Its version outdates every cache."""
        vars(self).update(vars(other))

    # Reading

    def tokens(self, words: Array) -> list[Any]:
        """The tokens of known int32 word numbers, none of them a marker."""
        return (words - FIRST_WORD).tolist() if self.closed_size else spellings(self.lexicon, words)

    def columns(self) -> Array:
        """The word number of each column of a distribution."""
        size = self.closed_size
        words = np.arange(size, dtype=np.int32) + FIRST_WORD if size else live_words(self.lexicon)
        return np.append(words, np.array([END_WORD, UNKNOWN_WORD], np.int32))

    def vocabulary(self) -> Vocabulary:
        """The token of each column."""
        version = 0 if self.closed_size else self.version  # a closed vocabulary never changes
        return self._vocabulary.get(version, self._new_vocabulary)

    def word_limit(self) -> int:
        """All word numbers are below it."""
        return max(len(self.lexicon.words.cells), FIRST_WORD + self.closed_size)

    def bytes_held(self) -> int:
        index = self.index.bytes_held() if self.index else 0
        return bytes_held((self.state, self.spacing, self.blend)) + index

    def indexed(self) -> OccurrenceIndex:
        """The index of the history, up to date. It is made for the first query that needs it."""
        index = self.index
        if index and self._indexed_version == self.version and index.occurrences.history is self.history:
            return index
        self.index, nodes = None, self.tree.nodes.cells  # a failure must not leave half an index
        tokens = self.top and nodes["stops"].item(ROOT) + nodes["passes"].item(ROOT)  # shards hold their own
        if not (index and index.suits(tokens)):
            index = OccurrenceIndex(self.history, tokens, self.closed_size)
        index.catch_up(self.history, self.top)
        self.index, self._indexed_version = index, self.version
        return index

    def occurrences(self) -> Occurrences:
        return self.indexed().occurrences

    # Learning and unlearning

    def reserve(self, tokens: int) -> None:
        """Make the room that so many tokens usually take: a lack of memory then shows before any change."""
        if tokens >= self._reserved:
            reserved = min(max(tokens, _LEAST_RESERVED), _MOST_RESERVED)
            self._grow(reserved, 8 * reserved)
            self.run([])  # compiles, while Ctrl-C is still welcome
            self._reserved = reserved
        self._reserved -= tokens

    def run(self, tasks: Sequence[Task] | Array, batch: Batch = NO_BATCH) -> float:
        """Carry out a job. Return the log-probability of the tokens that it seated."""
        self.version = next(_versions)
        job = np.fromiter(tasks, TASK, len(tasks)) if isinstance(tasks, list) else np.array(tasks, TASK)
        progress = np.zeros(1, PROGRESS)
        while not self._run_job(self.state, self.spacing, batch, job, progress):
            if progress[0].gap_bytes_wanted:
                self._grow_gaps(2 * BLOCK, int(progress[0].gap_bytes_wanted))
            elif job[progress[0].task].opcode & LEARN:
                self._grow(_LEAST_RESERVED, int(progress[0].letters_wanted))
            else:  # forgetting must work when memory is short, so it asks for the least
                self.replace_tree(tree_with_room(self.tree, 0, 0, 0, _LEAST_RESERVED))
        return float(progress["log_probability"][0])

    def reseat(
        self, opcode: int, positions: Array, mixer: Mixer | None = None, buckets: Array | None = None
    ) -> None:
        """Take tokens through the tree alone, perhaps with other `buckets`. `mixer` gets its verdicts."""
        self.version = next(_versions)
        done, scores = 0, np.empty(len(positions))
        while True:
            tree = self.tree if buckets is None else self.tree._replace(buckets=buckets)
            done = self.reseat_all(tree, self.closed_size, opcode, positions, done, mixer, scores)
            if done == len(positions):
                return
            self.replace_tree(self._with_room_for(len(positions) - done))

    # Replacing arrays

    def replace_tree(self, tree: Tree) -> None:
        """Put a grown or frozen form of the tree in its place."""
        self._replace(tree=tree)

    def track_changes(self, flags: Array) -> None:
        """From now on, have the kernels flag each page of the tree's dishes that they write."""
        if flags is not self.tree.changed:
            self.replace_tree(self.tree._replace(changed=flags))

    def grow_mixer(self, tokens: int, word_limit: int = 0) -> Mixer | None:
        """Give the mixer, if there is one, room for so many more tokens, and for words below the limit."""
        self._replace(mixer=self.state.mixer and mixer_with_room(self.state.mixer, tokens, word_limit))
        return self.state.mixer

    def grow_blend(self, word_limit: int) -> None:
        if word_limit > len(self.blend.by_word):
            self.blend = new_blend(word_limit)

    def grow_history(self, length: int) -> None:
        words, mixer = with_length(self.history, length), self.state.mixer
        if self.keeps_gaps:
            self.spacing = self.spacing._replace(gaps=with_length(self.spacing.gaps, len(words)))
        self._replace(
            tree=self.tree._replace(words=words, depths=with_length(self.tree.depths, len(words))),
            mixer=mixer and mixer._replace(rarities=with_length(mixer.rarities, len(words))),
        )

    def write_history(self, start: int, words: Array) -> None:
        """Put word numbers at positions where no token is seated."""
        self.grow_history(start + len(words))
        self.history[start : start + len(words)] = words

    def write_gaps(self, positions: Array, gaps: Sequence[bytes]) -> None:
        """Give their gaps to tokens that were learned without."""
        distinct = set(gaps)
        self._grow_gaps(len(distinct) + 1, sum(map(len, distinct)))
        _write_gaps(self.spacing, positions, batch_of_tokens(gaps))

    def keep_positions(self, kept: Array) -> None:
        """Shorten the history below `top` to these positions, and update all that points into it."""
        mixer, children, top = self.state.mixer, self.tree.children.slots["value"], self.top
        moved_to = np.zeros(top, np.int32)
        moved_to[kept] = np.arange(len(kept))
        # All is worked out before anything changes, in case memory runs out.
        chains = np.flatnonzero(children < 0)
        changes: list[tuple[Array, Array | slice, Array | int]] = [
            (children, chains, -moved_to[-children[chains]])
        ]
        others = [self.spacing.gaps] * self.keeps_gaps + ([mixer.rarities] if mixer else [])
        for column in self.history, self.tree.depths, *others:
            changes += (column, slice(len(kept)), column[kept]), (column, slice(len(kept), top), 0)
        self.index, self.top = None, len(kept)
        for array, where, new in changes:
            array[where] = new
        if mixer:
            lose_history(mixer.caches, len(kept))

    def _replace(self, **parts: Any) -> None:
        with self._replacing:  # the tree and the mixer may each grow on a thread of its own
            self._set_state(self.state._replace(**parts))

    def _set_state(self, state: State) -> None:
        self.state, self.lexicon, self.closed_size = state, state.lexicon, state.closed_size
        self.tree, self.history = state.tree, state.tree.words

    def _new_vocabulary(self) -> Vocabulary:
        return Vocabulary([*self.tokens(self.columns()[:-2]), END, UNKNOWN])

    def _grow(self, tokens: int, letters: int) -> None:
        self.replace_tree(self._with_room_for(tokens))
        if self.keeps_gaps:
            self._grow_gaps(2 * BLOCK, 16 * BLOCK)
        # The blend and the mixer must cover the lexicon even if memory runs out, so it is replaced last.
        lexicon = self.lexicon
        if not self.closed_size:
            lexicon = lexicon_with_room(lexicon, tokens + BLOCK, letters)
        word_limit = max(len(lexicon.words.cells), self.word_limit())
        self.grow_mixer(2 * BLOCK, word_limit)
        self.grow_blend(word_limit)
        self._replace(lexicon=lexicon)

    def _grow_gaps(self, gaps: int, letters: int) -> None:
        self.spacing = self.spacing._replace(lexicon=lexicon_with_room(self.spacing.lexicon, gaps, letters))

    def _with_room_for(self, tokens: int) -> Tree:
        tree, census = self.tree, self.tree.census[0]
        nodes, ranks, bins = room_for_path(int(census.deepest) + 1)
        dishes = int(census.dishes_wanted) + 2 * dish_count(tree.nodes.cells[ROOT])
        if len(tree.deferred):  # a frozen tree asks for this much: see `has_room_to_remove`
            nodes = ranks
        return tree_with_room(
            tree, nodes + tokens, dishes + 4 * tokens, ranks + tokens, bins + tokens, self.clear
        )
