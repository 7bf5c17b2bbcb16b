"""A hash index from 31-bit keys to numbers other than 0, with linear probing.

It holds hashes only, at eight bytes an entry, so one key may have several values. The caller checks
each candidate against the record that it names, which makes look-ups exact:

    slot = first_match(index, key)
    while value_at(index, slot) and not is_what_i_want(value_at(index, slot)):
        slot = next_match(index, key, slot)

Threads that work on different records may use one index at once, each through its own `shared_view`. No entry
may move meanwhile, so removing one leaves a tombstone, with the value 1, until `close_view`. The callers'
checks must be able to reject that value.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streams.kernels.arrays import Array, record, zeros
from streams.kernels.jit.decorators import entry, kernel
from streams.kernels.jit.intrinsics import first_pair, prefetch, swap_long

SLOT = record(key=np.int32, value=np.int32)
_LINE = 8  # slots
_NO_KEY = -1
_FULLEST = 0.7
_GROWTH = 1.5
_TOMBSTONE = 1
_RECENT_REMOVALS = 4  # how far back a shared view looks for a tombstone to reuse
_AHEAD = 8  # keys to prefetch
_INSERTIONS, _REMOVALS, _FIRST_REMOVED_KEY = range(3)  # in a shared view's `entries`


class Index(NamedTuple):
    slots: Array
    entries: Array  # how many there are; a shared view counts its own changes, and lists its removed keys


def new_index() -> Index:
    return Index(zeros(16, SLOT), np.zeros(1, np.int64))


def index_with_room(index: Index, entries: int, clear: Callable[[Array], None] | None = None) -> Index:
    """`index` if it can take so many more entries, or else a larger copy.

    `clear` is given the new, zeroed slots first, so that it can touch their pages on several threads.
    """
    needed = (int(index.entries[0]) + entries) / _FULLEST + 1
    if needed <= len(index.slots):
        return index
    lines = int(max(needed, len(index.slots) * _GROWTH) // _LINE + 1)
    larger = Index(zeros(lines * _LINE, SLOT), index.entries.copy())
    if clear:
        clear(larger.slots)
    _copy_entries(index, larger, np.zeros(lines, np.uint8))
    return larger


@entry
def _copy_entries(source: Index, target: Index, filled: Array) -> None:
    """Fill an empty index. `filled` counts the entries in each of its lines, which saves searching them.

    To avoid a branch an empty slot is copied too, but it is not counted, and so is written over.
    """
    for old in source.slots:
        slot = _home(target, old.key)
        while filled[slot // _LINE] == _LINE:
            slot = _after(target, slot + _LINE - 1)
        new = target.slots[slot + np.int64(filled[slot // _LINE])]
        new.key, new.value = old.key, old.value
        filled[slot // _LINE] += old.value != 0


def shared_view(index: Index, changes: int) -> Index:
    """A view through which one thread may make so many changes. The index must have room for all views'."""
    entries = np.empty(_FIRST_REMOVED_KEY + changes, np.int64)
    entries[:_FIRST_REMOVED_KEY] = 0
    return Index(index.slots, entries)


@entry
def close_view(index: Index, view: Index) -> None:
    """Count the view's insertions and clear its tombstones. Call it only when all threads have stopped."""
    index.entries[0] += view.entries[_INSERTIONS]
    keys = view.entries[_FIRST_REMOVED_KEY:][: view.entries[_REMOVALS]]
    for number, key in enumerate(keys):
        prefetch_key(index, keys[min(number + _AHEAD, len(keys) - 1)])
        remove(index, key, _TOMBSTONE)


@kernel
def _is_shared(index: Index) -> bool:
    return len(index.entries) > 1


@kernel
def index_room(index: Index) -> int:
    """How many more entries fit."""
    if _is_shared(index):
        changes = index.entries[_INSERTIONS] + index.entries[_REMOVALS]
        return int(len(index.entries) - _FIRST_REMOVED_KEY - changes)
    return int(len(index.slots) * _FULLEST - index.entries[0])


@kernel
def combine(key: Any, number: Any) -> int:
    """The key of a sequence, from the key of its beginning and one more number."""
    mixed = (np.uint64(key) << np.uint64(32) | np.uint64(np.int64(number) & 0xFFFFFFFF)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    return int(np.int64(((mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)) >> np.uint64(33)))


@kernel
def _home(index: Index, key: int) -> int:
    """Where the search for a key begins: at the start of a cache line, which one instruction searches.

    Lines are in the order of their keys, so growing the index reads and writes memory in sequence.
    """
    return int(np.int64(key) * len(index.slots) >> 31) & -_LINE


@kernel
def _after(index: Index, slot: int) -> int:
    return slot + 1 if slot + 1 < len(index.slots) else 0


@kernel
def _seek(index: Index, key: int, slot: int) -> int:
    """The first slot from this one on that has the key, or is empty."""
    while True:
        found = first_pair(index.slots, slot, key)
        if found < (slot | _LINE - 1) + 1:
            return found
        slot = _after(index, found - 1)


@kernel
def prefetch_key(index: Index, key: int) -> None:
    prefetch(index.slots, _home(index, key))


@kernel
def first_match(index: Index, key: int) -> int:
    return _seek(index, key, _home(index, key))


@kernel
def next_match(index: Index, key: int, slot: int) -> int:
    return _seek(index, key, _after(index, slot))


@kernel
def value_at(index: Index, slot: int) -> int:
    """The value of a match, or 0 when there are no more."""
    return int(index.slots[slot].value)


@kernel
def _put(index: Index, slot: int, key: int, old: int, new: int) -> bool:
    """Write a slot that is empty (`old` is 0) or has the key. False if another thread came first."""
    if _is_shared(index):
        expected = np.int64(old) << 32 | np.int64(key) if old else np.int64(0)
        return swap_long(index.slots, slot, int(expected), int(np.int64(new) << 32 | np.int64(key)))
    index.slots[slot].key, index.slots[slot].value = key, new
    return True


@kernel
def _cancel_removal(view: Index, key: int) -> bool:
    """Take the key off the list of recent removals, if it is there, so that its tombstone can be reused.

    A Gibbs sweep mostly inserts the very key that it has just removed.
    """
    entries, last = view.entries, _FIRST_REMOVED_KEY + view.entries[_REMOVALS] - 1
    for at in range(last, max(last - _RECENT_REMOVALS, _FIRST_REMOVED_KEY - 1), -1):
        if entries[at] == key:
            entries[at] = entries[last]
            entries[_REMOVALS] -= 1
            return True
    return False


@kernel
def insert(index: Index, key: int, value: int) -> None:
    if _is_shared(index) and _cancel_removal(index, key):
        replace(index, key, _TOMBSTONE, value)
        return
    while not _put(index, _seek(index, _NO_KEY, _home(index, key)), key, 0, value):
        pass
    index.entries[0] += 1


@kernel
def _slot_of(index: Index, key: int, value: int) -> int:
    slot = first_match(index, key)
    while value_at(index, slot) != value and value_at(index, slot):
        slot = next_match(index, key, slot)
    return slot


@kernel
def replace(index: Index, key: int, old: int, new: int) -> None:
    while True:
        slot = _slot_of(index, key, old)
        if not value_at(index, slot) or _put(index, slot, key, old, new):
            return


@kernel
def remove(index: Index, key: int, value: int) -> None:
    """Take an entry out and shift later ones back, which leaves no tombstone."""
    if _is_shared(index):
        replace(index, key, value, _TOMBSTONE)
        index.entries[_FIRST_REMOVED_KEY + index.entries[_REMOVALS]] = key
        index.entries[_REMOVALS] += 1
        return
    slots = index.slots
    gap = _slot_of(index, key, value)
    if not slots[gap].value:
        return
    slot = _after(index, gap)
    while slots[slot].value:
        home = _home(index, slots[slot].key)
        stays = (gap < home <= slot) if gap < slot else (home > gap or home <= slot)
        if not stays:
            slots[gap].key = slots[slot].key
            slots[gap].value = slots[slot].value
            gap = slot
        slot = _after(index, slot)
    slots[gap].key = 0
    slots[gap].value = 0
    index.entries[0] -= 1
