"""Copies of a growing array that stay on torch devices, and are refreshed page by page."""

import numpy as np
import torch

from streams.kernels.arrays import Array
from streams.runtime import devices

_BYTES_AT_ONCE = 1 << 26  # bounds the memory that a refresh takes on both sides


class Mirror:
    """Follows one array, whose first axis may grow. Callers hold the model's lock.

    A page is `page` rows. Whoever writes a row sets its page's flag, if the flags reach that far:

        if row < page * len(changed):
            changed[row // page] = 1

    The flags start as any empty array of uint8, so that a model which never meets a device pays nothing.
    """

    def __init__(self, page: int) -> None:
        self._page = page
        self._changed, self._rows = np.zeros(0, np.uint8), 0
        self._copies: dict[torch.device, _Copy] = {}

    def refresh(self, array: Array, changed: Array, device: torch.device) -> tuple[torch.Tensor, Array]:
        """The array as it is now, to read until it next changes, and the flags to use from now on.

        If `changed` is not what the last call returned, the array counts as a new one. The host needs no
        copy, and gets the array itself.
        """
        if devices.is_host(device):
            return devices.send(array, device), changed
        if changed is not self._changed:
            self._copies.clear()
        self._take_flags(len(array))
        # A copy is listed only while it is whole, in case the device runs out of memory.
        with torch.inference_mode(False):  # or a copy made within that mode could not be written outside it
            copy = self._copies.pop(device, None) or _Copy(array, device, len(self._changed))
            copy.refresh(array, self._page)
        self._copies[device] = copy
        return copy.rows[: len(array)], self._changed

    def _take_flags(self, rows: int) -> None:
        """Pass the flags on to each copy, clear them, and make them cover so many rows."""
        flags = self._changed
        if rows != self._rows:
            flags = np.ones(-(-rows // self._page), np.uint8)
            kept = min(rows, self._rows) // self._page
            flags[:kept] = self._changed[:kept]
        pages = np.flatnonzero(flags.view(bool))
        for copy in self._copies.values():
            copy.stale = np.union1d(copy.stale, pages) if len(pages) else copy.stale
        flags[pages] = 0
        self._changed, self._rows = flags, rows


class _Copy:
    def __init__(self, array: Array, device: torch.device, pages: int) -> None:
        self.rows, self.stale = devices.send(array[:0], device), np.arange(pages)

    def refresh(self, array: Array, page: int) -> None:
        device, length = self.rows.device, -(-len(array) // page) * page
        if length > len(self.rows):
            longer = self.rows.new_empty((length + length // 8 // page * page, *array.shape[1:]))
            longer[: len(self.rows)] = self.rows
            self.rows = longer
        whole = len(array) // page
        if (self.stale == whole).any():
            self.rows[whole * page : len(array)] = devices.send(array[whole * page :], device)
        paged = (whole, page, *array.shape[1:])
        source, target = array[: whole * page].reshape(paged), self.rows[: whole * page].view(paged)
        stale, at_once = self.stale[self.stale < whole], 1 + _BYTES_AT_ONCE // (array[:page].nbytes + 1)
        for start in range(0, len(stale), at_once):
            pages = stale[start : start + at_once]
            target.index_copy_(0, devices.send(pages, device), devices.send(source[pages], device))
        self.stale = self.stale[:0]
