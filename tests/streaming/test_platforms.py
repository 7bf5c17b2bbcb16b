"""What depends on the system, with a stand-in for each that the tests do not run on."""

import os
import sys
from types import SimpleNamespace

import pytest
import torch

from streams.feeding import memory_limit
from streams.runtime import devices
from streams.sources import blocks


@pytest.mark.parametrize(
    ("groups", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_the_memory_limit_of_a_service_or_a_job_is_seen(saved, tmp_path, monkeypatch, groups, file):
    monkeypatch.setattr(memory_limit, "_OWN_GROUPS", saved("own", groups))
    monkeypatch.setattr(memory_limit, "_GROUPS", tmp_path)
    saved("job/step/memory.max", "max\n")
    saved(file, "8000000\n")
    assert memory_limit.default_limit() == 2_000_000
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "4")
    assert memory_limit.default_limit() == 2**20


def test_on_windows_a_followed_log_may_be_deleted_or_renamed(saved, monkeypatch):
    path, modes = saved("a.log", "a\n"), []

    def create_file(name, access, sharing, *_):
        modes.append(sharing)
        return os.open(name, os.O_RDONLY)

    windows = SimpleNamespace(CreateFile=create_file, GENERIC_READ=0, OPEN_EXISTING=0)
    monkeypatch.setitem(sys.modules, "_winapi", windows)
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(open_osfhandle=lambda handle, flags: handle))
    monkeypatch.setattr(blocks, "sys", SimpleNamespace(platform="win32"))
    assert (next(blocks.growing(path)), modes) == (b"a\n", [7])


def test_a_device_without_float64_is_refused_at_once(monkeypatch):
    def empty(size, device, dtype=None):
        if dtype is torch.float64:
            raise TypeError("the MPS framework doesn't support float64")
        return SimpleNamespace(device=device)

    monkeypatch.setattr(torch, "empty", empty)
    with pytest.raises(ValueError, match=r"'mps' is not available.*float64"):
        devices.torch_device("mps")
