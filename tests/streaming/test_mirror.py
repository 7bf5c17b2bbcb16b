import numpy as np
import pytest
import torch

from streams.runtime.mirror import Mirror

PAGE, CPU = 4, torch.device("cpu")
NO_FLAGS = np.zeros(0, np.uint8)


@pytest.mark.parametrize("other", ["cpu:1", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_each_device_follows_an_array_that_is_written_and_resized(sent, other):
    random, mirror = np.random.default_rng(0), Mirror(PAGE)
    array, changed = np.zeros((0, 3), np.int32), NO_FLAGS
    for step in range(400):
        if random.random() < 0.3:
            array = np.resize(array, (max(0, len(array) + random.integers(-6, 9)), 3))
            changed[len(array) // PAGE :] = 1  # what was cut off may come back
        for row in random.integers(len(array), size=3) if len(array) else ():
            array[row] = step
            changed[row // PAGE : row // PAGE + 1] = 1
        if random.random() < 0.6:
            copy, changed = mirror.refresh(array, changed, torch.device(random.choice(["cpu", other])))
            assert np.array_equal(copy.cpu(), array)


def test_only_changed_pages_are_sent(sent):
    mirror, array = Mirror(PAGE), np.arange(1000, dtype=np.int32)
    _, changed = mirror.refresh(array, NO_FLAGS, CPU)
    sent.clear()
    array[500], changed[500 // PAGE] = -1, 1
    for _ in range(2):
        copy, changed = mirror.refresh(array, changed, CPU)
    assert (copy[500], sum(sent)) == (-1, 8 + 4 * PAGE)


def test_other_flags_mean_another_array(sent):
    mirror = Mirror(PAGE)
    mirror.refresh(np.zeros(10), NO_FLAGS, CPU)
    assert mirror.refresh(np.ones(10), NO_FLAGS, CPU)[0].sum() == 10


def test_the_host_gets_the_array_itself():
    array = np.zeros(10)
    copy, changed = Mirror(PAGE).refresh(array, NO_FLAGS, CPU)
    assert (copy.data_ptr(), len(changed)) == (array.ctypes.data, 0)
