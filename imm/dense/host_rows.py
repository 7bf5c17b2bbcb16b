"""The host's share of a batch: laying contexts out, and walking the trees. Callers hold the model's lock."""

import numpy as np

from imm.kernels.experts.layout import RECENT
from imm.kernels.query.batch_rows import (
    CACHE_WEIGHTS,
    LOOSE,
    ROW,
    SPAN,
    Contexts,
    SparseRows,
    lay_out_contexts,
    write_sparse_rows,
)
from imm.kernels.query.distribution import Blend, new_blend
from imm.kernels.state import for_another_thread
from imm.kernels.tree.layout import LEAD
from imm.memory import Memory
from imm.queries.predictor import Predictor
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import direct
from streams.runtime.threads import side_by_side
from streams.text.tokenizers import Packed

_USUAL_ROWS, _USUAL_LOOSE = 8, 128  # of one context
_LEAST_A_WORKER = 128  # contexts; a thread takes as long to start as dozens do


def contexts_of(predictor: Predictor, packed: list[Packed], room: int = 1) -> Contexts:
    """Messages as contexts, each with room for so many more words."""
    batch, spans = predictor.tokenizer.batch(packed), np.zeros(len(packed), SPAN)
    starts = batch.bounds + (LEAD + room) * np.arange(len(batch.bounds))
    spans["start"] = starts[:-1]
    contexts = Contexts(np.zeros(starts[-1], np.int32), np.zeros(starts[-1], np.uint8), spans)
    lay_out_contexts(predictor.memory.lexicon, batch, contexts)
    return contexts


def prefixes_of(words: Array, first: int, last: int) -> Contexts:
    """The contexts of the positions from `first` to `last`, in words as `Predictor.words` lays them out."""
    spans = np.zeros(last + 1 - first, SPAN)
    spans["length"] = np.arange(first, last + 1)
    return Contexts(words, np.zeros(last, np.uint8), spans)


def as_integers(records: Array) -> Array:
    return records.view(np.int32).reshape(len(records), records.itemsize // 4)


class RowWriter:
    """Writes the sparse rows of one model's contexts. It owns the scratch of the other threads that help."""

    def __init__(self) -> None:
        self._write = direct(write_sparse_rows)
        self._blends: list[Blend] = []

    def write(self, memory: Memory, contexts: Contexts, workers: int) -> list[Array]:
        """The shares, the cache weights, the loose words and then each tree's rows. See `SparseRows`.

        Each array is cut to its length, and its records are rows of 32-bit fields, as torch takes them.
        """
        count, trees = len(contexts.spans), len(memory.state.trees)
        shares, weights = np.zeros((count, trees + 1), np.float32), np.zeros(count, CACHE_WEIGHTS)

        workers, words = max(1, min(workers, count // _LEAST_A_WORKER)), len(memory.blend.by_word)
        self._blends = [blend for blend in self._blends if len(blend.by_word) == words]
        self._blends += (new_blend(words) for _ in range(len(self._blends), workers - 1))

        def write_some(number: int) -> list[SparseRows]:
            blend = self._blends[number - 1] if number else memory.blend
            state = for_another_thread(memory.state) if number else memory.state
            first, stop, pieces = count * number // workers, count * (number + 1) // workers, []
            while first < stop:  # each piece has room for any one context
                rows = np.empty((trees, len(blend.terms) + _USUAL_ROWS * (stop - first)), ROW)
                loose = np.empty(len(blend.terms) + RECENT + _USUAL_LOOSE * (stop - first), LOOSE)
                pieces.append(SparseRows(shares, weights, rows, loose, np.zeros(trees + 1, np.int64)))
                first = self._write(blend, state, contexts, first, stop, pieces[-1])
            return pieces

        pieces = [piece for some in side_by_side(write_some, range(workers)) for piece in some]
        rows = [
            np.concatenate([as_integers(piece.rows[which, : piece.counts[which]]) for piece in pieces])
            for which in range(trees)
        ]
        loose = np.concatenate([as_integers(piece.loose[: piece.counts[-1]]) for piece in pieces])
        return [shares, as_integers(weights), loose, *rows]
