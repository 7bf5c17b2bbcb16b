"""A model's rows on torch devices, brought up to date when it has learned. Callers hold the model's lock."""

from weakref import WeakKeyDictionary

import numpy as np
import torch

from imm.dense.host_rows import Lister, as_integers
from imm.kernels.experts.layout import RECENT
from imm.kernels.experts.recency_cache import FADING, NEAR
from imm.kernels.tree.dishes import dish_count
from imm.kernels.tree.hyperparameters import level_of
from imm.kernels.tree.layout import LEAD, PAGE, ROOT
from imm.learning.memory import Memory
from imm.queries.predictor import Reader
from streams.kernels.pool import pool_top
from streams.runtime import devices
from streams.runtime.mirror import Mirror


class Tables:
    """What all contexts share, on one device, until the model changes."""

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
            discount = tree.levels[level_of(0, int(root.customers), dish_count(root))].discount
            words, customers, tables, _ = dishes[which][int(root.row) :][: dish_count(root)].unbind(1)
            self.roots[which, column_of[words]] = customers.float() - float(discount) * tables.float()

        # The history's latest tokens, as the last query has recalled them.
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


class Resident:
    """It refers to no part of its model, and so goes when that does."""

    def __init__(self, trees: int) -> None:
        self.lister = Lister()
        self.columns = self.column_of = np.zeros(0, np.int32)
        self._version = -1
        self._dishes = [Mirror(PAGE) for _ in range(trees)]
        self._column_mirror, self._moved = Mirror(PAGE), np.zeros(0, np.uint8)
        self._tables: dict[torch.device, Tables] = {}

    def follow(self, reader: Reader) -> None:
        if self._version == reader.memory.version:
            return
        self._tables.clear()
        if not (reader.tokenizer.size and len(self.columns)):
            columns = reader.columns()
            column_of = np.zeros(max(columns.max() + 1, len(self.column_of)), np.int32)
            column_of[columns] = np.arange(len(columns))
            flagged = min(len(self.column_of), PAGE * len(self._moved))
            self._moved[np.flatnonzero(column_of[:flagged] != self.column_of[:flagged]) // PAGE] = 1
            self.columns, self.column_of = columns, column_of
        self._version = reader.memory.version

    def dishes(self, memory: Memory, device: torch.device) -> list[torch.Tensor]:
        """Each tree's cells, as rows of word, customers, tables and bins."""
        copies = []
        for which, tree in enumerate(memory.state.trees):
            cells = as_integers(tree.dishes.cells[: pool_top(tree.dishes)])
            copy, changed = self._dishes[which].refresh(cells, tree.changed, device)
            copies.append(copy)
            if changed is not tree.changed:
                memory.replace_tree(which, tree._replace(changed=changed))
        return copies

    def tables(self, memory: Memory, dishes: list[torch.Tensor]) -> Tables:
        """Given that a context has been listed since the model changed."""
        device = dishes[0].device
        if device not in self._tables:
            column_of, self._moved = self._column_mirror.refresh(self.column_of, self._moved, device)
            self._tables[device] = Tables(memory, len(self.columns), column_of, dishes)
        return self._tables[device]


_RESIDENTS: WeakKeyDictionary[Memory, Resident] = WeakKeyDictionary()


def resident(reader: Reader) -> Resident:
    memory = reader.memory
    found = _RESIDENTS.get(memory) or _RESIDENTS.setdefault(memory, Resident(len(memory.state.trees)))
    found.follow(reader)
    return found
