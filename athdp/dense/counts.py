"""The forum's counts as dense tensors, with a column for each topic slot.

On the host, kernels write out the rows that are asked for. Any other device keeps all the rows, and is sent
only the counts that have changed. Callers hold the model's lock.
"""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from athdp.forum.allocation import copy_of
from athdp.forum.forum import Forum
from athdp.kernels.banquet.state import Banquet
from athdp.kernels.banquet.topic_counts import add_rows
from athdp.kernels.queries import add_topic_priors
from athdp.parallel.deltas import changes_between
from streams.kernels.arrays import Array
from streams.runtime import devices
from streams.runtime.spans import ranges, slices

Kind = Literal["words", "authors"]


class DenseCounts(ABC):
    """Reads a forum's current counts into tensors on one device. It never writes to the forum."""

    most_numbers: int  # in one tensor; longer work is cut into `parts`

    def __init__(self, forum: Forum, device: torch.device) -> None:
        self.forum, self.device = forum, device

    def send(self, array: Array, dtype: type = np.float32) -> Tensor:
        return devices.send(np.asarray(array, dtype), self.device)

    def parts(self, length: int, columns: int) -> list[slice]:
        return slices(length, max(1, self.most_numbers // columns))

    @abstractmethod
    def rows(self, kind: Kind, numbers: Array, smoothing: float) -> Tensor:
        """n_kw or n_ka plus the smoothing, a row for each number."""

    @abstractmethod
    def priors(self, nodes: Array) -> Tensor:
        """Q, a row for each node. The spare slot has the chance of a new topic."""


def counts_on(forum: Forum, device: torch.device) -> DenseCounts:
    return HostCounts(forum, device) if devices.is_host(device) else DeviceCounts(forum, device)


class HostCounts(DenseCounts):
    most_numbers = 1 << 20

    def rows(self, kind: Kind, numbers: Array, smoothing: float) -> Tensor:
        banquet = self.forum.banquet
        dense = np.full((len(numbers), self.forum.status.width), smoothing, np.float32)
        add_rows(banquet.dishes, getattr(banquet, kind), np.ascontiguousarray(numbers, np.int32), dense)
        return self.send(dense)

    def priors(self, nodes: Array) -> Tensor:
        priors = np.zeros((len(nodes), self.forum.status.width))
        add_topic_priors(self.forum.banquet, nodes.astype(np.int64), priors)
        return self.send(priors)


class _Copy(NamedTuple):
    version: int  # of the forum
    cells: Array  # the rows as they were then, on the host
    rows: Array
    counts: Tensor


class DeviceCounts(DenseCounts):
    """Owns n_kw and n_ka on a device, and a host copy of the sparse rows that they were made from.

    When the forum's version has moved on, the next query compares the rows and sends the difference.
    """

    most_numbers = 1 << 26

    def __init__(self, forum: Forum, device: torch.device) -> None:
        super().__init__(forum, device)
        self._copies: dict[Kind, _Copy] = {}

    def rows(self, kind: Kind, numbers: Array, smoothing: float) -> Tensor:
        counts = self._refreshed(kind)[:, : self.forum.status.width]
        return counts.index_select(0, self.send(numbers, np.int32)).float().add_(smoothing)

    def priors(self, nodes: Array) -> Tensor:
        """Q(v) = (m_vk + alpha_v Q(parent(v))) / (m_v + alpha_v), for one depth of the tree at a time."""
        banquet, status = self.forum.banquet, self.forum.status
        path = _with_ancestors(banquet, nodes)
        restaurants, menus = banquet.nodes.cells[path], banquet.menus[path]
        dishes = banquet.dishes.cells[ranges(menus["start"], menus["length"])]
        alphas = banquet.priors["value"][restaurants["kind"]]
        shares = 1 / (restaurants["customers"] + alphas)

        priors = torch.zeros(len(path), status.width, device=self.device)
        positions = np.repeat(np.arange(len(path)) * status.width, menus["length"]) + dishes["topic"]
        own = dishes["count"] * np.repeat(shares, menus["length"])
        priors.view(-1).index_copy_(0, self.send(positions, np.int64), self.send(own))
        priors[0, status.spare].add_(float(alphas[0] * shares[0]))  # the root has the lowest number
        for depth in range(1, int(restaurants["depth"].max()) + 1):
            level = np.flatnonzero(restaurants["depth"] == depth)
            above = priors[self.send(np.searchsorted(path, restaurants["parent"][level]), np.int64)]
            priors[self.send(level, np.int64)] += above * self.send((alphas * shares)[level, None])
        return priors[self.send(np.searchsorted(path, nodes), np.int64)]

    def _refreshed(self, kind: Kind) -> Tensor:
        if kind in self._copies and self._copies[kind].version == self.forum.version:
            return self._copies[kind].counts
        cells, rows = self.forum.banquet.dishes.cells, getattr(self.forum.banquet, kind)
        empty = _Copy(0, cells, rows[:0], torch.zeros(0, 0, dtype=torch.int32, device=self.device))
        old = self._copies.pop(kind, empty)  # put back only once it is whole, in case memory runs out
        counts, (length, width) = old.counts, old.counts.shape
        if len(rows) > length or self.forum.status.width > width:
            counts = counts.new_zeros(len(rows), max(width, int(self.forum.status.width) // 32 * 32 + 32))
            counts[:length, :width] = old.counts
        changes = changes_between(old.cells, old.rows, cells, rows)
        for part in self.parts(len(changes), 4):
            positions = changes["row"][part].astype(np.int64) * counts.shape[1] + changes["topic"][part]
            counts.view(-1).index_add_(
                0, self.send(positions, np.int64), self.send(changes["count"][part], np.int32)
            )
        self._copies[kind] = _Copy(self.forum.version, copy_of(cells), copy_of(rows), counts)
        return counts


def _with_ancestors(banquet: Banquet, nodes: Array) -> Array:
    levels = [np.unique(nodes)]
    while levels[-1].any():
        levels.append(np.unique(banquet.nodes.cells["parent"][levels[-1][levels[-1] > 0]]))
    return np.unique(np.concatenate(levels))[1:]
