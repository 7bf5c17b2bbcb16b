"""The best few of many candidates, kept in a heap with the worst on top."""

from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import kernel, subroutine


@kernel
def _put(heap: Array, at: int, word: int, mass: float) -> None:
    heap[at].word, heap[at].mass = word, mass


@kernel
def _is_worse(word: int, mass: float, heap: Array, at: int) -> bool:
    return bool(mass < heap[at].mass or (mass == heap[at].mass and word > heap[at].word))


@subroutine
def _replace_worst(heap: Array, count: int, word: int, mass: float) -> None:
    at = 0
    while 2 * at + 1 < count:
        child = 2 * at + 1
        child += child + 1 < count and _is_worse(heap[child + 1].word, heap[child + 1].mass, heap, child)
        if _is_worse(word, mass, heap, child):
            break
        _put(heap, at, heap[child].word, heap[child].mass)
        at = child
    _put(heap, at, word, mass)


@kernel
def mass_to_beat(heap: Array, count: int, k: int) -> float:
    return float(heap[0].mass) if count == k else 0.0


@kernel
def offer(heap: Array, count: int, k: int, word: int, mass: float) -> int:
    """Keep the candidate if it is among the best `k`. Return the heap's new size."""
    if count == k:
        if not _is_worse(word, mass, heap, 0):
            _replace_worst(heap, count, word, mass)
        return count
    at = count
    while at and _is_worse(word, mass, heap, (at - 1) >> 1):
        _put(heap, at, heap[(at - 1) >> 1].word, heap[(at - 1) >> 1].mass)
        at = (at - 1) >> 1
    _put(heap, at, word, mass)
    return count + 1


@kernel
def sort_best_first(heap: Array, count: int) -> None:
    for last in range(count - 1, 0, -1):
        word, mass = heap[0].word, heap[0].mass
        _replace_worst(heap, last, heap[last].word, heap[last].mass)
        _put(heap, last, word, mass)
