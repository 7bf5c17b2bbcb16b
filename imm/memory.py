"""The owner of a language model's arrays. It grows them, and runs the jobs that change them."""

import threading
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np

from imm.kernels.experts.layout import Mixer, mixer_with_room
from imm.kernels.experts.recency_cache import forget_copy
from imm.kernels.learn.job import PROGRESS, reseat_all, run_job
from imm.kernels.learn.tasks import LEARN, TASK, Task
from imm.kernels.query.distribution import new_blend
from imm.kernels.state import State
from imm.kernels.tree.capacity import room_for_path
from imm.kernels.tree.dishes import dish_count
from imm.kernels.tree.layout import BLOCK, MAIN, ROOT, Tree, tree_with_room
from imm.results import END, UNKNOWN
from streams.kernels.arrays import Array, bytes_held, with_length
from streams.kernels.batch import END_WORD, FIRST_WORD, UNKNOWN_WORD, Batch, batch_of_ids
from streams.kernels.jit.decorators import direct
from streams.kernels.lexicon import lexicon_with_room
from streams.text.vocabulary import Vocabulary, live_words, spellings

Value = TypeVar("Value")
NO_BATCH = batch_of_ids([])
_LEAST_RESERVED, _MOST_RESERVED = 256, 1 << 15  # tokens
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

    `state` and its named parts, `tree` (the main one), `history`, `lexicon` and `closed_size`, are for anyone
    to read under the model's lock, and not to keep: growing replaces them. `version` changes with every job,
    and every cache is valid for one version. `blend` is scratch that it keeps large enough for any query.
    """

    def __init__(self, state: State) -> None:
        self._set_state(state)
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
        return bytes_held((self.state, self.blend))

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
        while not self._run_job(self.state, batch, job, progress):
            if job[progress[0].task].opcode & LEARN:
                self._grow(_LEAST_RESERVED, int(progress[0].letters_wanted))
            else:  # forgetting must work when memory is short, so it asks for the least
                for which, tree in enumerate(self.state.trees):
                    self.replace_tree(which, tree_with_room(tree, 0, 0, 0, _LEAST_RESERVED))
        return float(progress["log_probability"][0])

    def reseat(
        self,
        which: int,
        opcode: int,
        positions: Array,
        mixer: Mixer | None = None,
        scores: Array | None = None,
        buckets: Array | None = None,
    ) -> None:
        """Take tokens through one tree, perhaps with other `buckets`. Other threads may do other trees."""
        self.version = next(_versions)
        done, scores = 0, np.empty(len(positions)) if scores is None else scores
        while True:
            tree = self.state.trees[which]
            own = tree if buckets is None else tree._replace(buckets=buckets)
            done = self.reseat_all(own, self.closed_size, opcode, positions, done, mixer, which, scores)
            if done == len(positions):
                return
            self.replace_tree(which, self._with_room_for(tree, len(positions) - done))

    # Replacing arrays

    def replace_tree(self, which: int, tree: Tree) -> None:
        """Put a grown or frozen form of a tree in its place."""
        with self._replacing:
            trees = self.state.trees
            self._set_state(self.state._replace(trees=(*trees[:which], tree, *trees[which + 1 :])))

    def track_changes(self, which: int, flags: Array) -> None:
        """From now on, have the kernels flag each page of this tree's dishes that they write."""
        if flags is not self.state.trees[which].changed:
            self.replace_tree(which, self.state.trees[which]._replace(changed=flags))

    def grow_mixer(self, tokens: int, word_limit: int = 0) -> Mixer | None:
        """Give the mixer, if there is one, room for so many more tokens, and for words below the limit."""
        mixer = self.state.mixer and mixer_with_room(self.state.mixer, tokens, word_limit, self.clear)
        self._set_state(self.state._replace(mixer=mixer))
        return mixer

    def grow_blend(self, word_limit: int) -> None:
        if word_limit > len(self.blend.by_word):
            self.blend = new_blend(word_limit)

    def grow_history(self, length: int) -> None:
        state, words = self.state, with_length(self.history, length)
        trees = tuple(
            tree._replace(words=words, depths=with_length(tree.depths, len(words))) for tree in state.trees
        )
        mixer = state.mixer and state.mixer._replace(
            rarities=with_length(state.mixer.rarities, len(words)),
            match_levels=with_length(state.mixer.match_levels, len(words)),
        )
        self._set_state(state._replace(trees=trees, mixer=mixer))

    def write_history(self, start: int, words: Array) -> None:
        """Put word numbers at positions where no token is seated."""
        self.grow_history(start + len(words))
        self.history[start : start + len(words)] = words

    def keep_positions(self, kept: Array, top: int) -> None:
        """Shorten the history below `top` to these positions, and update all that points into it."""
        trees, mixer = self.state.trees, self.state.mixer
        moved_to = np.zeros(top, np.int32)
        moved_to[kept] = np.arange(len(kept))
        columns = [self.history, *(tree.depths for tree in trees)]
        pointers = [(tree.children.slots["value"], -1) for tree in trees]
        if mixer:
            columns += mixer.rarities, mixer.match_levels
            pointers.append((mixer.matches.slots["value"], 1))
        # All is worked out before anything changes, in case memory runs out.
        changes: list[tuple[Array, Array | slice, Array | int]] = []
        for column in columns:
            changes += (column, slice(len(kept)), column[kept]), (column, slice(len(kept), top), 0)
        for values, sign in pointers:
            slots = np.flatnonzero(sign * values > 0)
            changes.append((values, slots, sign * moved_to[sign * values[slots]]))
        for array, where, new in changes:
            array[where] = new
        if mixer:
            forget_copy(mixer, top + 1)
            mixer.bookmarks[0].top = len(kept)

    def _set_state(self, state: State) -> None:
        self.state, self.lexicon, self.closed_size = state, state.lexicon, state.closed_size
        self.tree, self.history = state.trees[MAIN], state.trees[MAIN].words

    def _new_vocabulary(self) -> Vocabulary:
        return Vocabulary([*self.tokens(self.columns()[:-2]), END, UNKNOWN])

    def _grow(self, tokens: int, letters: int) -> None:
        # Tree by tree, so that at most one tree's old and new arrays exist side by side.
        for which in range(len(self.state.trees)):
            self.replace_tree(which, self._with_room_for(self.state.trees[which], tokens))
        # The blend and the mixer must cover the lexicon even if memory runs out, so it is replaced last.
        lexicon = self.lexicon
        if not self.closed_size:
            lexicon = lexicon_with_room(lexicon, tokens + BLOCK, letters)
        word_limit = max(len(lexicon.words.cells), self.word_limit())
        self.grow_mixer(tokens + BLOCK, word_limit)
        self.grow_blend(word_limit)
        self._set_state(self.state._replace(lexicon=lexicon))

    def _with_room_for(self, tree: Tree, tokens: int) -> Tree:
        census = tree.census[0]
        nodes, ranks, bins = room_for_path(int(census.deepest) + 1)
        dishes = int(census.dishes_wanted) + 2 * dish_count(tree.nodes.cells[ROOT])
        if len(tree.deferred):  # a frozen tree asks for this much: see `has_room_to_remove`
            nodes = ranks
        return tree_with_room(
            tree, nodes + tokens, dishes + 4 * tokens, ranks + tokens, bins + tokens, self.clear
        )
