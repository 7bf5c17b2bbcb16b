"""A model's rows as torch takes them, brought up to date when it learns. Callers hold the model's lock."""

import numpy as np
import torch
from torch import Tensor

from imm.kernels.blend import Blend, new_blend
from imm.kernels.experts.recent_text import RECENT
from imm.kernels.experts.word_cache import WINDOWS
from imm.kernels.experts.word_classes import CLASSES
from imm.kernels.query.batch_rows import LOOSE, ROW, Contexts, SparseRows, write_sparse_rows, write_voters
from imm.kernels.state import for_another_thread
from imm.kernels.tree.dishes import dish_count
from imm.kernels.tree.hyperparameters import bucket_of
from imm.kernels.tree.layout import PAGE, ROOT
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


class _WordMirror:
    """Follows an array with a number for each word, of which few change at a time."""

    def __init__(self) -> None:
        self._mirror, self._last, self._changed = Mirror(PAGE), np.zeros(0, np.int32), np.zeros(0, np.uint8)

    def refresh(self, values: Array, device: torch.device) -> Tensor:
        """The array must be a new one each time that it differs."""
        flagged = min(len(self._last), len(values), PAGE * len(self._changed))
        self._changed[np.flatnonzero(values[:flagged] != self._last[:flagged]) // PAGE] = 1
        self._last = values
        sent, self._changed = self._mirror.refresh(values, self._changed, device)
        return sent


class SharedTerms:
    """What every context's distribution draws on, on one device: the root's row and the recent tokens."""

    def __init__(
        self, memory: Memory, width: int, column_of: Tensor, class_of: Tensor, dishes: Tensor
    ) -> None:
        tree, device, root = memory.tree, column_of.device, memory.tree.nodes.cells[ROOT]
        discount = tree.buckets[bucket_of(0, int(root.customers), dish_count(root))].discount
        words, customers, tables, _ = dishes[int(root.row) :][: dish_count(root)].unbind(1)
        self.column_of, columns = column_of, column_of[words]
        self.roots = torch.zeros(2, width, dtype=torch.float32, device=device)
        """The root's c_w - d t_w, and then a 1 for each word that has the floor."""
        self.roots[0, columns], self.roots[1, :-1] = customers.float() - float(discount) * tables.float(), 1
        if mixer := memory.state.mixer:
            self.counts, self.classes = (
                torch.zeros_like(self.roots[0]),
                torch.zeros(width, dtype=torch.int64, device=device),
            )
            self.counts[columns], self.classes[columns] = customers.float(), class_of[words].long()
            voters = np.empty((2, RECENT), np.int32)
            write_voters(mixer.caches, memory.history, mixer.rarities, voters)
            words, rarities = devices.send(voters, device)
            self.voters, self.rarities = column_of[words].long(), rarities.float()


class DeviceCache:
    """Owns one state's copies on torch devices, and the order of a distribution's columns.

    Each method brings what it returns up to date. After a little learning, only the changed pages are sent.
    """

    def __init__(self, memory: Memory) -> None:
        self.memory, self._write = memory, direct(write_sparse_rows)
        self._blends: list[Blend] = []  # scratch for the other threads
        self._dishes = Mirror(PAGE)
        self._columns: Cached[tuple[Array, Array]] = Cached()
        self._column_mirror, self._class_mirror, self._width = _WordMirror(), _WordMirror(), 0
        self._shared: Cached[dict[torch.device, SharedTerms]] = Cached()

    def columns(self) -> tuple[Array, Array]:
        """The word number of each column, and the column of each word number."""
        return self._columns.get(0 if self.memory.closed_size else self.memory.version, self._new_columns)

    def sparse_rows(self, contexts: Contexts, workers: int) -> list[Array]:
        """Walk the tree. Return the `SparseRows`, but for their counts.

        Each array is cut to its length, and its records are rows of 32-bit fields, as torch takes them.
        """
        memory, count = self.memory, len(contexts.spans)
        widths = (2, len(WINDOWS) + 1, CLASSES) if memory.state.mixer else (2, 0, 0)
        by_context = [np.empty((count, width), np.float32) for width in widths]

        workers, words = max(1, min(workers, count // _LEAST_A_WORKER)), len(memory.blend.by_word)
        self._blends = [blend for blend in self._blends if len(blend.by_word) == words]
        self._blends += (new_blend(words) for _ in range(len(self._blends), workers - 1))

        def write_some(number: int) -> list[SparseRows]:
            blend = self._blends[number - 1] if number else memory.blend
            state = for_another_thread(memory.state) if number else memory.state
            first, stop, pieces = count * number // workers, count * (number + 1) // workers, []
            while first < stop:  # each piece has room for any one context
                rows = np.empty(len(blend.terms) + _USUAL_ROWS * (stop - first), ROW)
                loose = np.empty(len(blend.terms) + 2 * RECENT + _USUAL_LOOSE * (stop - first), LOOSE)
                pieces.append(SparseRows._make([*by_context, rows, loose, np.zeros(2, np.int64)]))
                first = self._write(blend, state, contexts, first, stop, pieces[-1])
            return pieces

        pieces = [piece for some in side_by_side(write_some, range(workers)) for piece in some]
        rows = np.concatenate([_as_integers(piece.rows[: piece.counts[0]]) for piece in pieces])
        loose = np.concatenate([_as_integers(piece.loose[: piece.counts[1]]) for piece in pieces])
        return [*by_context, rows, loose]

    def dishes(self, device: torch.device) -> Tensor:
        """The tree's cells, as rows of word, customers, tables and bins."""
        tree = self.memory.tree
        copy, flags = self._dishes.refresh(
            _as_integers(tree.dishes.cells[: pool_top(tree.dishes)]), tree.changed, device
        )
        self.memory.track_changes(flags)
        return copy

    def shared_terms(self, dishes: Tensor) -> SharedTerms:
        device, by_device = dishes.device, self._shared.get(self.memory.version, dict)
        if device not in by_device:
            (columns, column_of), mixer = self.columns(), self.memory.state.mixer
            class_of = (
                mixer.network.classes.members["word_class"][: len(column_of)] if mixer else column_of[:0]
            )
            sent = (
                self._column_mirror.refresh(column_of, device),
                self._class_mirror.refresh(class_of.copy(), device),
            )
            by_device[device] = SharedTerms(self.memory, len(columns), *sent, dishes)
        return by_device[device]

    def _new_columns(self) -> tuple[Array, Array]:
        columns = self.memory.columns()
        self._width = max(int(columns.max()) + 1, self._width)  # a mirrored array must not shrink
        column_of = np.zeros(self._width, np.int32)
        column_of[columns] = np.arange(len(columns))
        return columns, column_of
