"""Running a job on several threads. They share a plain tree by shards, and take a mixture's experts whole."""

import threading
from functools import partial
from operator import call

import numpy as np

from imm.kernels.experts import mixture
from imm.kernels.experts.layout import Mixer, new_verdicts, with_own_recall
from imm.kernels.learn.tasks import ERASE, RESAMPLE, SEAT, TASK, UNSEAT, WIPE, WRITE, Task
from imm.kernels.tree.layout import LEAD, MAIN, Tree
from imm.memory import Memory
from imm.parallel.arenas import Arenas, with_room
from imm.parallel.round import copy_of_buckets, frozen, new_words, partition, round_length, settle, thaw
from streams.kernels.arrays import Array
from streams.kernels.batch import Batch
from streams.kernels.jit.decorators import direct
from streams.kernels.random import spawned
from streams.runtime.spans import ranges
from streams.runtime.threads import side_by_side

_WORTH_THREADS = 512  # tokens
_MOST_VERDICTS = 1 << 15  # tokens whose experts' probabilities are kept until the gate has read them
_POLLED_AT_ONCE = 2048
_run_stage = direct(mixture.run_stage)


class ThreadedJobs:
    """Runs a `Memory`'s jobs on threads that end before the call does.

    It keeps only scratch between jobs. With the same number of workers, the same jobs give the same model.
    """

    def __init__(self, memory: Memory) -> None:
        self.memory, self._arenas, self._verdicts = memory, Arenas(), new_verdicts(0)

    def run(self, tasks: list[Task] | Array, batch: Batch, workers: int) -> float:
        """Like `Memory.run`, but erasures go first, and a plain model scores nothing."""
        job = np.array(tasks, TASK)
        erased, resampled, learned = (job[job["opcode"] == opcode] for opcode in (ERASE, RESAMPLE, WRITE))
        erases_its_own = len(erased) and len(learned) and erased["place"].max() + LEAD >= learned["place"][0]
        if erases_its_own or resampled["length"].sum() + learned["length"].sum() < _WORTH_THREADS:
            return self.memory.run(job, batch)
        self._reseat(UNSEAT, erased, workers)
        erased["opcode"] = WIPE
        spellings = self.memory.run(np.concatenate([erased, learned]), batch)
        self._reseat(RESAMPLE, resampled, workers)
        return spellings + self._reseat(SEAT, learned, workers)

    def _reseat(self, opcode: int, tasks: Array, workers: int) -> float:
        memory, positions, total = self.memory, ranges(tasks["place"], tasks["length"]).astype(np.int32), 0.0
        if opcode == UNSEAT:  # an erasure covers the markers too
            positions = positions[memory.history[positions] > 0]
        while len(positions):
            length = _MOST_VERDICTS if memory.state.mixer else round_length(memory.tree)
            taken, positions = positions[:length], positions[length:]
            if mixer := memory.grow_mixer(len(taken)):
                total += self._by_experts(opcode, taken, mixer, workers)
            elif len(taken) < _WORTH_THREADS:
                memory.reseat(MAIN, opcode, taken)
            else:
                self._by_shards(opcode, taken, workers)
        return total

    def _by_experts(self, opcode: int, positions: Array, mixer: Mixer, workers: int) -> float:
        """The result is the same as one thread's, as no expert depends on another or on the gate."""
        memory, history, scores = self.memory, self.memory.history, np.empty(len(positions))
        if len(positions) > len(self._verdicts[0]):
            self._verdicts = new_verdicts(len(positions))
        mixer = mixer._replace(opinions=self._verdicts[0], signs=self._verdicts[1])
        rated = threading.Event()  # the recency cache waits for the main tree to rate each token

        def seat(which: int) -> None:
            try:
                memory.reseat(which, opcode, positions, mixer, scores)
            finally:
                if which == MAIN:
                    rated.set()

        def poll(first: int) -> None:
            rows = slice(first, first + _POLLED_AT_ONCE)
            own = with_own_recall(mixer)._replace(opinions=mixer.opinions[rows], signs=mixer.signs[rows])
            rated.wait()
            _run_stage(mixture.POLL, own, history, positions[rows], scores)

        chores = [partial(seat, which) for which in range(len(memory.state.trees))]
        if opcode == SEAT:
            chores.append(partial(_run_stage, mixture.MATCH, mixer, history, positions, scores))
            chores += (partial(poll, first) for first in range(0, len(positions), _POLLED_AT_ONCE))
        side_by_side(call, chores, workers)
        if opcode != SEAT:
            return 0.0
        _run_stage(mixture.TEACH, mixer, history, positions, scores)
        return float(np.log(scores).sum())

    def _by_shards(self, opcode: int, positions: Array, workers: int) -> None:
        memory, tree = self.memory, self.memory.tree
        buckets = copy_of_buckets(tree)
        if opcode == SEAT:
            new = new_words(tree, tree.words[positions])
            memory.reseat(MAIN, SEAT, positions[new], buckets=buckets)
            tree, positions = memory.tree, np.delete(positions, new)
        parts = partition(tree.words, positions, workers)
        randoms = spawned(tree.random, workers)
        views = [frozen(tree, len(part), random) for part, random in zip(parts, randoms, strict=True)]
        views[0] = views[0]._replace(buckets=buckets)  # what the new words taught joins the average
        try:
            while any(map(len, parts)):
                parts = self._work(opcode, views, parts, deferred=2 * len(positions))
        finally:
            settle(memory.tree, memory.closed_size, thaw(memory.tree, views), opcode == RESAMPLE)

    def _work(self, opcode: int, views: list[Tree], parts: list[Array], deferred: int) -> list[Array]:
        """Go on until the tree has to grow. Return what is left of each part."""
        memory, tokens = self.memory, max(map(len, parts))
        tree = with_room(memory.tree, views, tokens, deferred, memory.clear)
        memory.replace_tree(MAIN, tree)
        supply = tokens if opcode == SEAT else tokens // 16  # the others mostly use what they have just freed

        def work(number: int) -> Array:
            own, positions, scores = borrowers[number], parts[number], np.empty(tokens)
            while len(positions) and self._arenas.stock(tree, own, supply, deferred):
                done = memory.reseat_all(own, memory.closed_size, opcode, positions, 0, None, MAIN, scores)
                if not done:
                    break
                positions = positions[done:]
            return positions

        with self._arenas.lent(tree, views, tokens) as borrowers:
            return side_by_side(work, range(len(parts)))
