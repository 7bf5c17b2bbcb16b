import numpy as np
import pytest

from streams.kernels import index as indexes
from streams.kernels.jit.decorators import entry
from streams.runtime.threads import side_by_side

THREADS, KEYS = 4, 12


@entry
def churn(view, values, rounds):
    """Every thread uses the same few keys, so all write to the same few lines."""
    for value in values:
        indexes.insert(view, value % KEYS, value)
    for _ in range(rounds):
        for value in values:
            indexes.replace(view, value % KEYS, value, -value)
            indexes.replace(view, value % KEYS, -value, value)
    for value in values[::2]:
        indexes.remove(view, value % KEYS, value)
        indexes.insert(view, value % KEYS, value)
        indexes.remove(view, value % KEYS, value)


@pytest.mark.kernels
def test_threads_that_share_an_index_lose_no_entry():
    parts = np.arange(2, 2 + THREADS * 20).reshape(THREADS, -1)
    for _ in range(20):
        index = indexes.index_with_room(indexes.new_index(), parts.size)
        views = [indexes.shared_view(index, 30) for _ in parts]
        side_by_side(lambda pair: churn(*pair, 2), zip(views, parts, strict=True))
        for view in views:
            assert indexes.index_room(view) == 0
            indexes.close_view(index, view)
        held = index.slots[index.slots["value"] != 0]
        assert sorted(held["value"]) == sorted(parts[:, 1::2].ravel())
        assert np.array_equal(held["key"], held["value"] % KEYS)
        assert index.entries[0] == len(held)
