"""The decorators, the cache of compiled code, and the compiler's lock."""

import os
import threading
from contextlib import nullcontext

import numba
import numpy as np
import pytest

from streams.kernels import compilation
from streams.kernels.jit import cache
from streams.kernels.jit.compiler import compiler_held
from streams.kernels.jit.decorators import direct, entry

needs_the_compiler = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


def sum_from(array, start):
    total = 0.0
    for at in range(start, len(array)):
        total += array[at]
    return total


@pytest.mark.kernels
@pytest.mark.parametrize("mode", ["BOUNDSCHECK", "DISABLE_JIT"])
@pytest.mark.parametrize("wrong", [np.ones(8)[::2], np.ones(4, np.float32)], ids=["strided", "float32"])
def test_in_a_checked_mode_direct_refuses_an_array_that_it_would_misread(monkeypatch, mode, wrong):
    monkeypatch.setattr(numba.config, mode, 1)
    call = direct(entry(sum_from))
    assert call(np.ones(4), 1) == call(np.ones(5), np.int32(2)) == 3
    with pytest.raises(TypeError, match="argument 0 of sum_from"):
        call(wrong, 0)


def test_an_edit_at_any_depth_of_a_kernels_folder_changes_the_cache_of_all_who_may_call_it(
    monkeypatch, tmp_path
):
    def folders():
        return [cache.cache_folder.__wrapped__(package) for package in ("streams", "imm", "athdp")]

    monkeypatch.setattr(cache, "_PACKAGES", tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "imm/kernels/deep/deeper/source.py"
    source.parent.mkdir(parents=True)
    source.write_text("before")
    before = folders()
    source.write_text("after")
    assert [old == new for old, new in zip(before, folders(), strict=True)] == [True, False, False]


@needs_the_compiler
def test_a_kernel_is_kept_for_each_signature_and_long_unused_versions_go(monkeypatch, tmp_path):
    def compilations():
        kernel = entry(sum_from)
        assert kernel(np.ones(3), 1) == kernel(np.ones(3, np.float32), 1) == 2
        return sum(kernel._cache_misses.values())

    monkeypatch.setattr(sum_from, "__module__", "streams")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "cache_folder", cache.cache_folder.__wrapped__)
    old, recent, other = (
        cache.cache_home() / name for name in (f"streams-{0:016}", f"streams-{1:016}", "mine")
    )
    for folder in old, recent, other:
        folder.mkdir(parents=True)
        os.utime(folder, None if folder is recent else (0, 0))
    assert (compilations(), compilations()) == (2, 0)
    assert (old.exists(), recent.exists(), other.exists()) == (False, True, True)
    next(cache.cache_folder("streams").iterdir()).write_bytes(b"")
    assert (compilations(), compilations()) == (1, 0)


@needs_the_compiler
def test_no_thread_compiles_while_the_compiler_is_held(monkeypatch):
    kernel, told = entry(sum_from), []
    monkeypatch.setattr(compilation, "around", lambda name: nullcontext(told.append(name)))
    thread = threading.Thread(target=kernel, args=(np.ones(2), 0))
    with compiler_held():
        thread.start()
        thread.join(0.2)
        assert not told
    thread.join()
    kernel(np.ones(2, np.float32), 0)
    assert told == ["sum_from"] * 2
