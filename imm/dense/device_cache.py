"""A model's rows as torch takes them, brought up to date when it learns. Callers hold the model's lock."""

import numpy as np
import torch
from torch import Tensor

from imm.kernels.experts.layout import RECENT
from imm.kernels.experts.recency_cache import FADING, NEAR
from imm.kernels.query.batch_rows import CACHE_WEIGHTS, LOOSE, ROW, Contexts, SparseRows, write_sparse_rows
from imm.kernels.query.distribution import Blend, new_blend
from imm.kernels.state import for_another_thread
from imm.kernels.tree.dishes import dish_count
from imm.kernels.tree.hyperparameters import bucket_of
from imm.kernels.tree.layout import LEAD, PAGE, ROOT
from imm.memory import Cached, Memory
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import direct
from streams.kernels.pool import pool_top
from streams.runtime import devices
from streams.runtime.mirror import Mirror
from streams.runtime.threads import side_by_side

_USUAL_ROWS, _USUAL_LOOSE = 8, 128  # of one context
_LEAST_A_WORKER = 128  # contexts; a thread takes as long to start as dozens do


def _as_integers(records: Array) -> Array:
    return records.view(np.int32).reshape(len(records), records.itemsize // 4)


class SharedTerms:
    """What every context's distribution draws on, on one device: the roots' rows and the recent tokens."""

    def __init__(self, memory: Memory, width: int, column_of: Tensor, dishes: list[Tensor]) -> None:
        state, device = memory.state, column_of.device
        self.column_of = column_of
        self.roots = torch.zeros(len(dishes) + 1, width, dtype=torch.float32, device=device)
        """Each root's c_w - d t_w, and then a 1 for each word that has the floor."""
        self.roots[-1, :-1] = 1
        for which, tree in enumerate(state.trees):
            root = tree.nodes.cells[ROOT]
            discount = tree.buckets[bucket_of(0, int(root.customers), dish_count(root))].discount
            words, customers, tables, _ = dishes[which][int(root.row) :][: dish_count(root)].unbind(1)
            self.roots[which, column_of[words]] = customers.float() - float(discount) * tables.float()

        # The history's latest tokens, from the copy that the recency cache keeps.
        recent = np.zeros((2, RECENT), np.int32)
        if mixer := state.mixer:
            stop = LEAD + int(mixer.bookmarks[0].copied)
            cells = slice(max(LEAD - 1, stop - RECENT), stop)
            recent[:, cells.start - stop :] = mixer.recent_words[cells], mixer.recent_rarities[cells]
            words, rarities = devices.send(recent, device)
            self.voters = column_of[words.clamp(min=0)].long()
            self.plain, self.loud = (words[-NEAR:] > 0).float(), ((words > 0) * rarities).float()
            fading = devices.send(FADING, device).float()
            self.fading, self.near_fading = _windows(fading), _windows(fading[-NEAR:])


def _windows(fading: Tensor) -> Tensor:
    """Row RECENT - n holds the votes of the history's latest tokens, when n cells have come after them."""
    return torch.nn.functional.pad(fading, (RECENT, 0)).unfold(0, len(fading), 1)


class DeviceCache:
    """Owns one state's copies on torch devices, and the order of a distribution's columns.

    Each method brings what it returns up to date. After a little learning, only the changed pages are sent.
    """

    def __init__(self, memory: Memory) -> None:
        self.memory, self._write = memory, direct(write_sparse_rows)
        self._blends: list[Blend] = []  # scratch for the other threads
        self._dishes = [Mirror(PAGE) for _ in memory.state.trees]
        self._columns: Cached[tuple[Array, Array]] = Cached()
        self._column_of = np.zeros(0, np.int32)
        self._column_mirror, self._moved = Mirror(PAGE), np.zeros(0, np.uint8)
        self._shared: Cached[dict[torch.device, SharedTerms]] = Cached()

    def columns(self) -> tuple[Array, Array]:
        """The word number of each column, and the column of each word number."""
        return self._columns.get(0 if self.memory.closed_size else self.memory.version, self._new_columns)

    def sparse_rows(self, contexts: Contexts, workers: int) -> list[Array]:
        """Walk the trees. Return the `SparseRows`: shares, cache weights, loose words and each tree's rows.

        Each array is cut to its length, and its records are rows of 32-bit fields, as torch takes them.
        """
        memory, count, trees = self.memory, len(contexts.spans), len(self._dishes)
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
            np.concatenate([_as_integers(piece.rows[which, : piece.counts[which]]) for piece in pieces])
            for which in range(trees)
        ]
        loose = np.concatenate([_as_integers(piece.loose[: piece.counts[-1]]) for piece in pieces])
        return [shares, _as_integers(weights), loose, *rows]

    def dishes(self, device: torch.device) -> list[Tensor]:
        """Each tree's cells, as rows of word, customers, tables and bins."""
        copies = []
        for which, tree in enumerate(self.memory.state.trees):
            cells = _as_integers(tree.dishes.cells[: pool_top(tree.dishes)])
            copy, flags = self._dishes[which].refresh(cells, tree.changed, device)
            self.memory.track_changes(which, flags)
            copies.append(copy)
        return copies

    def shared_terms(self, dishes: list[Tensor]) -> SharedTerms:
        """Call it after `sparse_rows`, which updates the recency cache that it reads."""
        device, by_device = dishes[0].device, self._shared.get(self.memory.version, dict)
        if device not in by_device:
            columns, column_of = self.columns()
            sent, self._moved = self._column_mirror.refresh(column_of, self._moved, device)
            by_device[device] = SharedTerms(self.memory, len(columns), sent, dishes)
        return by_device[device]

    def _new_columns(self) -> tuple[Array, Array]:
        columns, before = self.memory.columns(), self._column_of
        column_of = np.zeros(max(columns.max() + 1, len(before)), np.int32)
        column_of[columns] = np.arange(len(columns))
        flagged = min(len(before), PAGE * len(self._moved))
        self._moved[np.flatnonzero(column_of[:flagged] != before[:flagged]) // PAGE] = 1
        self._column_of = column_of
        return columns, column_of
