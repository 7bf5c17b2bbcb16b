"""Running a job on several threads. They share a plain tree by shards, and take a mixture's experts whole."""

import threading
from functools import partial
from operator import call

import numpy as np

from imm.kernels.experts import mixture
from imm.kernels.experts.layout import Mixer, mixer_with_room, new_verdicts, with_own_recall
from imm.kernels.learn.block import RESAMPLE, SEAT, UNSEAT
from imm.kernels.learn.tasks import ERASE, PLACE, SIZE, STEPS, WIPE, WRITE
from imm.kernels.tree.layout import LEAD, Tree
from imm.learning.memory import Memory, Task
from imm.parallel import round as shards
from imm.parallel.thread_memory import Branches, with_room
from streams.kernels.arrays import Array
from streams.kernels.batch import Batch
from streams.kernels.jit.decorators import direct
from streams.kernels.random import spawned
from streams.runtime.spans import ranges
from streams.runtime.threads import side_by_side

_WORTH_THREADS = 512  # tokens
_MOST_VERDICTS = 1 << 15  # tokens whose experts have been heard, and that wait for the gate
_POLLED_AT_ONCE = 2048
_run_stage = direct(mixture.run_stage)


class Crew:
    def __init__(self, memory: Memory) -> None:
        self.memory, self._branches = memory, Branches()
        self._verdicts = new_verdicts(0)

    def run(self, tasks: list[Task] | Array, batch: Batch, workers: int) -> float:
        """Like `Memory.run`, but erasures go first, and a plain model scores nothing."""
        memory, table = self.memory, np.array(tasks, np.int64).reshape(-1, 6)
        erased, resampled, learned = (table[table[:, STEPS] == steps] for steps in (ERASE, RESAMPLE, WRITE))
        erases_its_own = len(erased) and len(learned) and erased[:, PLACE].max() + LEAD >= learned[0, PLACE]
        if erases_its_own or resampled[:, SIZE].sum() + learned[:, SIZE].sum() < _WORTH_THREADS:
            return memory.run(tasks, batch)
        self._reseat(UNSEAT, erased, workers)
        erased[:, STEPS] = WIPE
        spellings = memory.run(np.concatenate([erased, learned]), batch)
        self._reseat(RESAMPLE, resampled, workers)
        return spellings + self._reseat(SEAT, learned, workers)

    def _reseat(self, steps: int, tasks: Array, workers: int) -> float:
        positions, total = ranges(tasks[:, PLACE], tasks[:, SIZE]).astype(np.int32), 0.0
        if steps == UNSEAT:  # an erasure covers the markers too
            positions = positions[self.memory.state.trees[0].words[positions] > 0]
        while len(positions):
            state = self.memory.state
            length = _MOST_VERDICTS if state.mixer else shards.round_length(state.trees[0])
            taken, positions = positions[:length], positions[length:]
            if state.mixer:
                total += self._by_experts(steps, taken, self._mixer_for(state.mixer, len(taken)), workers)
            elif len(taken) < _WORTH_THREADS:
                self.memory.reseat(0, steps, taken)
            else:
                self._by_shards(steps, taken, workers)
        return total

    def _by_experts(self, steps: int, positions: Array, mixer: Mixer, workers: int) -> float:
        """The result is the same as one thread's, as no expert depends on another or on the gate."""
        memory, scores = self.memory, np.empty(len(positions))
        history = memory.state.trees[0].words

        rated = threading.Event()  # the main tree says how rare each voter is

        def seat(which: int) -> None:
            try:
                memory.reseat(which, steps, positions, mixer, scores)
            finally:
                if not which:
                    rated.set()

        def poll(first: int) -> None:
            rows = slice(first, first + _POLLED_AT_ONCE)
            own = with_own_recall(mixer)._replace(opinions=mixer.opinions[rows], signs=mixer.signs[rows])
            rated.wait()
            _run_stage(mixture.POLL, own, history, positions[rows], scores)

        chores = [partial(seat, which) for which in range(len(memory.state.trees))]
        if steps == SEAT:
            chores.append(partial(_run_stage, mixture.MATCH, mixer, history, positions, scores))
            chores += (partial(poll, first) for first in range(0, len(positions), _POLLED_AT_ONCE))
        side_by_side(call, chores, workers)
        if steps != SEAT:
            return 0.0
        _run_stage(mixture.TEACH, mixer, history, positions, scores)
        return float(np.log(scores).sum())

    def _mixer_for(self, mixer: Mixer, tokens: int) -> Mixer:
        if tokens > len(self._verdicts[0]):
            self._verdicts = new_verdicts(tokens)
        mixer = mixer_with_room(mixer, tokens, 0, self.memory.clear)
        self.memory.state = self.memory.state._replace(mixer=mixer)
        return mixer._replace(opinions=self._verdicts[0], signs=self._verdicts[1])

    def _by_shards(self, steps: int, positions: Array, workers: int) -> None:
        memory, tree = self.memory, self.memory.state.trees[0]
        levels = shards.copy_of_levels(tree)
        if steps == SEAT:
            new = shards.newcomers(tree, tree.words[positions])
            memory.reseat(0, SEAT, positions[new], levels=levels)
            tree, positions = memory.state.trees[0], np.delete(positions, new)
        parts = shards.dealt(tree.words, positions, workers)
        randoms = spawned(tree.random, workers)
        views = [shards.frozen(tree, len(part), random) for part, random in zip(parts, randoms, strict=True)]
        views[0] = views[0]._replace(levels=levels)  # the newcomers count as much as any shard's tokens
        try:
            while any(map(len, parts)):
                parts = self._work(steps, views, parts, errands=2 * len(positions))
        finally:
            tree = memory.state.trees[0]
            shards.settle(tree, memory.state.closed_size, shards.thaw(tree, views), steps == RESAMPLE)

    def _work(self, steps: int, views: list[Tree], parts: list[Array], errands: int) -> list[Array]:
        """Go on until the tree has to grow. Return what is left of each part."""
        memory, tokens = self.memory, max(map(len, parts))
        tree = with_room(memory.state.trees[0], views, tokens, errands, memory.clear)
        memory.replace_tree(0, tree)
        supply = tokens if steps == SEAT else tokens // 16  # the others mostly use what they have just freed

        def work(number: int) -> Array:
            positions, scores = parts[number], np.empty(tokens)
            while len(positions) and self._branches.stock(tree, borrowers[number], supply, errands):
                done = memory.reseat_all(
                    borrowers[number], memory.state.closed_size, steps, positions, 0, None, 0, scores
                )
                if not done:
                    break
                positions = positions[done:]
            return positions

        with self._branches.lent(tree, views, tokens) as borrowers:
            return side_by_side(work, range(len(parts)))
