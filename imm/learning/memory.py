"""Owning the kernels' arrays: growing them, and running jobs that may pause for room."""

import threading
from collections.abc import Callable

import numpy as np

from imm.kernels.experts.layout import Mixer, mixer_with_room
from imm.kernels.experts.recency_cache import forget_copy
from imm.kernels.learn.block import reseat_all
from imm.kernels.learn.tasks import LEARN, PROGRESS, STEPS, WRITE, run_job
from imm.kernels.query.distribution import new_blend
from imm.kernels.state import State
from imm.kernels.tree.dishes import dish_count
from imm.kernels.tree.gibbs import room_for_path
from imm.kernels.tree.layout import BLOCK, LEAD, ROOT, START, Tree, tree_with_room
from streams.kernels.arrays import Array, with_length
from streams.kernels.batch import FIRST_WORD, Batch, batch_of_ids
from streams.kernels.jit.decorators import direct
from streams.kernels.lexicon import lexicon_with_room

NO_BATCH = batch_of_ids([])
Task = tuple[int, int, int, int, int, int]  # see `learning`
_LEAST_RESERVED, _MOST_RESERVED = 256, 1 << 15  # tokens


class Memory:
    def __init__(self, state: State) -> None:
        self.state = state
        self.blend = new_blend(word_limit(state))
        self.version = 0  # changes whenever word numbers may have
        self._reserved, self._run_job, self.reseat_all = 0, direct(run_job), direct(reseat_all)
        self.clear: Callable[[Array], None] | None = None  # for new indexes, while threads are at work
        self._replacing = threading.Lock()

    def reserve(self, tokens: int) -> None:
        """Make the room that so many tokens usually take: a lack of memory then shows before any change."""
        if tokens >= self._reserved:
            reserved = min(max(tokens, _LEAST_RESERVED), _MOST_RESERVED)
            self._grow(reserved, 8 * reserved)
            self.run([])  # compiles, while Ctrl-C is still welcome
            self._reserved = reserved
        self._reserved -= tokens

    def run(self, tasks: list[Task] | Array, batch: Batch = NO_BATCH) -> float:
        """Carry out a job. Return the log-probability of the tokens that it seated."""
        self.version += 1
        table, progress = np.array(tasks, np.int64).reshape(-1, 6), np.zeros(1, PROGRESS)
        while not self._run_job(self.state, batch, table, progress):
            if table[progress[0].task, STEPS] & LEARN:
                self._grow(_LEAST_RESERVED, int(progress[0].letters_wanted))
            else:  # forgetting must work when memory is short
                trees = tuple(tree_with_room(tree, 0, 0, 0, _LEAST_RESERVED) for tree in self.state.trees)
                self.state = self.state._replace(trees=trees)
        return float(progress["log_probability"][0])

    def reseat(
        self,
        which: int,
        steps: int,
        positions: Array,
        mixer: Mixer | None = None,
        scores: Array | None = None,
        levels: Array | None = None,
    ) -> None:
        """Take tokens through one tree, perhaps with other levels. Other threads may do other trees."""
        done, scores = 0, np.empty(len(positions)) if scores is None else scores
        while True:
            tree, closed_size = self.state.trees[which], self.state.closed_size
            own = tree if levels is None else tree._replace(levels=levels)
            done = self.reseat_all(own, closed_size, steps, positions, done, mixer, which, scores)
            if done == len(positions):
                return
            self.replace_tree(which, self._with_room_for(tree, len(positions) - done))

    def replace_tree(self, which: int, tree: Tree) -> None:
        with self._replacing:
            trees = self.state.trees
            self.state = self.state._replace(trees=(*trees[:which], tree, *trees[which + 1 :]))

    def forget_query(self) -> None:
        """Before a change to the trees alone: the last query's words were rated by the old ones."""
        if self.state.mixer:
            self.state.mixer.bookmarks["queried"] = 0

    def lengthen_history(self, length: int) -> None:
        state = self.state
        words = with_length(state.trees[0].words, length)
        trees = tuple(
            tree._replace(words=words, depths=with_length(tree.depths, len(words))) for tree in state.trees
        )
        mixer = state.mixer and state.mixer._replace(
            rarities=with_length(state.mixer.rarities, len(words)),
            match_levels=with_length(state.mixer.match_levels, len(words)),
        )
        self.state = state._replace(trees=trees, mixer=mixer)

    def keep_positions(self, kept: Array, top: int) -> None:
        """Shorten the history below `top` to these positions, and update all that points into it."""
        trees, mixer = self.state.trees, self.state.mixer
        moved_to = np.zeros(top, np.int32)
        moved_to[kept] = np.arange(len(kept))
        columns = [trees[0].words, *(tree.depths for tree in trees)]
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

    def _grow(self, tokens: int, letters: int) -> None:
        # Tree by tree, so that at most one tree's old and new arrays exist side by side.
        for which in range(len(self.state.trees)):
            self.replace_tree(which, self._with_room_for(self.state.trees[which], tokens))
        state = self.state
        if not state.closed_size:
            state = state._replace(lexicon=lexicon_with_room(state.lexicon, tokens + BLOCK, letters))
        if state.mixer:
            state = state._replace(
                mixer=mixer_with_room(state.mixer, tokens + BLOCK, word_limit(state), self.clear)
            )
        if word_limit(state) > len(self.blend.by_word):
            self.blend = new_blend(word_limit(state))
        self.state = state

    def _with_room_for(self, tree: Tree, tokens: int) -> Tree:
        census = tree.census[0]
        nodes, ranks, bins = room_for_path(int(census.deepest) + 1)
        dishes = int(census.dishes_wanted) + 2 * dish_count(tree.nodes.cells[ROOT])
        if len(tree.errands):  # see `has_room_to_remove`
            nodes = ranks
        return tree_with_room(
            tree, nodes + tokens, dishes + 4 * tokens, ranks + tokens, bins + tokens, self.clear
        )


def write_tasks(firsts: Array, stops: Array, top: int) -> Array:
    """The tasks that write these stretches of a batch's tokens as whole messages, from `top` on."""
    sizes = stops - firsts + 1
    places = top + np.cumsum(sizes + LEAD) - sizes
    return np.column_stack(np.broadcast_arrays(WRITE, places, sizes, firsts, stops, START))


def word_limit(state: State) -> int:
    return max(len(state.lexicon.words.cells), FIRST_WORD + state.closed_size)
