"""Running a job on several threads. They share a plain tree by shards. A mixer gets a thread of its own."""

from operator import call
from queue import SimpleQueue

import numpy as np

from imm.kernels.experts.mixture import Mixer, learn_all
from imm.kernels.experts.tree_experts import VERDICT
from imm.kernels.learn.tasks import ERASE, RESAMPLE, SEAT, TASK, UNSEAT, WIPE, WRITE, Task
from imm.kernels.tree.layout import LEAD, Tree
from imm.memory import Memory
from imm.parallel.arenas import Arenas, with_room
from imm.parallel.round import copy_of_buckets, frozen, new_words, partition, round_length, settle, thaw
from streams.kernels.arrays import Array, zeros
from streams.kernels.batch import Batch
from streams.kernels.jit.decorators import direct
from streams.kernels.random import spawned
from streams.runtime.spans import ranges, slices
from streams.runtime.threads import side_by_side

_WORTH_THREADS = 512  # tokens
_HANDED_ON = 1024  # tokens that go from the tree to the mixer at a time


def _positions(tasks: Array) -> Array:
    return ranges(tasks["place"], tasks["length"]).astype(np.int32)


class ThreadedJobs:
    """Runs a `Memory`'s jobs on threads that end before the call does.

    It keeps only scratch between jobs. With the same number of workers, the same jobs give the same model.
    """

    def __init__(self, memory: Memory) -> None:
        self.memory, self._arenas, self._learn_all = memory, Arenas(), direct(learn_all)

    def run(self, tasks: list[Task] | Array, batch: Batch, workers: int) -> float:
        """Like `Memory.run`, but erasures go first, and a plain model scores nothing."""
        job = np.array(tasks, TASK)
        erased, resampled, learned = (job[job["opcode"] == opcode] for opcode in (ERASE, RESAMPLE, WRITE))
        erases_its_own = len(erased) and len(learned) and erased["place"].max() + LEAD >= learned["place"][0]
        if erases_its_own or resampled["length"].sum() + learned["length"].sum() < _WORTH_THREADS:
            return self.memory.run(job, batch)
        if mixer := self.memory.state.mixer:
            spellings = self.memory.run(np.concatenate([erased, resampled, learned]), batch)
            return spellings + self._in_two_stages(_positions(learned), mixer)
        self._reseat(UNSEAT, erased, workers)
        erased["opcode"] = WIPE
        spellings = self.memory.run(np.concatenate([erased, learned]), batch)
        self._reseat(RESAMPLE, resampled, workers)
        self._reseat(SEAT, learned, workers)
        return spellings

    def _reseat(self, opcode: int, tasks: Array, workers: int) -> None:
        memory, positions = self.memory, _positions(tasks)
        if opcode == UNSEAT:  # an erasure covers the markers too
            positions = positions[memory.history[positions] > 0]
        while len(positions):
            taken, positions = np.split(positions, [round_length(memory.tree)])
            if len(taken) < _WORTH_THREADS:
                memory.reseat(opcode, taken)
            else:
                self._by_shards(opcode, taken, workers)

    def _in_two_stages(self, positions: Array, mixer: Mixer) -> float:
        """The mixer follows the tree, which does not depend on it. So the result is one thread's."""
        memory, verdicts, scores = self.memory, zeros(len(positions), VERDICT), np.empty(len(positions))
        seated: SimpleQueue[slice | None] = SimpleQueue()

        def seat() -> None:
            try:
                for some in slices(len(positions), _HANDED_ON):
                    memory.reseat(SEAT, positions[some], mixer._replace(verdicts=verdicts[some]))
                    seated.put(some)
            finally:
                seated.put(None)

        def mix() -> None:
            while (some := seated.get()) and (grown := memory.grow_mixer(_HANDED_ON)):
                own = grown._replace(verdicts=verdicts[some])
                self._learn_all(own, memory.lexicon, memory.history, positions[some], scores[some])

        side_by_side(call, [seat, mix])
        return float(np.log(scores).sum())

    def _by_shards(self, opcode: int, positions: Array, workers: int) -> None:
        memory, tree = self.memory, self.memory.tree
        buckets = copy_of_buckets(tree)
        if opcode == SEAT:
            new = new_words(tree, tree.words[positions])
            memory.reseat(SEAT, positions[new], buckets=buckets)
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
        memory.replace_tree(tree)
        supply = tokens if opcode == SEAT else tokens // 16  # the others mostly use what they have just freed

        def work(number: int) -> Array:
            own, positions, scores = borrowers[number], parts[number], np.empty(tokens)
            while len(positions) and self._arenas.stock(tree, own, supply, deferred):
                done = memory.reseat_all(own, memory.closed_size, opcode, positions, 0, None, scores)
                if not done:
                    break
                positions = positions[done:]
            return positions

        with self._arenas.lent(tree, views, tokens) as borrowers:
            return side_by_side(work, range(len(parts)))
