"""A model's rows on torch devices, brought up to date when it has learned. Callers hold the model's lock."""

import numpy as np
import torch

from imm.dense.host_rows import RowWriter, as_integers
from imm.kernels.experts.layout import RECENT
from imm.kernels.experts.recency_cache import FADING, NEAR
from imm.kernels.tree.dishes import dish_count
from imm.kernels.tree.hyperparameters import bucket_of
from imm.kernels.tree.layout import LEAD, PAGE, ROOT
from imm.memory import Cached, Memory
from streams.kernels.arrays import Array
from streams.kernels.pool import pool_top
from streams.runtime import devices
from streams.runtime.mirror import Mirror


class SharedTerms:
    """What every context's distribution draws on, on one device: the roots' rows and the recent tokens."""

    def __init__(
        self, memory: Memory, width: int, column_of: torch.Tensor, dishes: list[torch.Tensor]
    ) -> None:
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


def _windows(fading: torch.Tensor) -> torch.Tensor:
    """Row RECENT - n holds the votes of the history's latest tokens, when n cells have come after them."""
    return torch.nn.functional.pad(fading, (RECENT, 0)).unfold(0, len(fading), 1)


class DeviceCache:
    """Owns one state's copies on torch devices, and the order of a distribution's columns.

    Each method brings what it returns up to date. After a little learning, only the changed pages are sent.
    """

    def __init__(self, memory: Memory) -> None:
        self.row_writer, self.memory = RowWriter(), memory
        self._dishes = [Mirror(PAGE) for _ in memory.state.trees]
        self._columns: Cached[tuple[Array, Array]] = Cached()
        self._column_of = np.zeros(0, np.int32)
        self._column_mirror, self._moved = Mirror(PAGE), np.zeros(0, np.uint8)
        self._shared: Cached[dict[torch.device, SharedTerms]] = Cached()

    def columns(self) -> tuple[Array, Array]:
        """The word number of each column, and the column of each word number."""
        return self._columns.get(0 if self.memory.closed_size else self.memory.version, self._new_columns)

    def dishes(self, device: torch.device) -> list[torch.Tensor]:
        """Each tree's cells, as rows of word, customers, tables and bins."""
        copies = []
        for which, tree in enumerate(self.memory.state.trees):
            cells = as_integers(tree.dishes.cells[: pool_top(tree.dishes)])
            copy, flags = self._dishes[which].refresh(cells, tree.changed, device)
            self.memory.track_changes(which, flags)
            copies.append(copy)
        return copies

    def shared_terms(self, dishes: list[torch.Tensor]) -> SharedTerms:
        """Call it after `row_writer` has written a context, which updates the recency cache that it reads."""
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
