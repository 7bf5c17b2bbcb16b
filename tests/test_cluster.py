"""The tests in cluster/ run in a process of their own, beside one isolated Ray cluster."""

import sys
from pathlib import Path

import pytest
from support import local_ray


def test_on_a_local_cluster():
    if reason := local_ray.why_not():
        pytest.skip(reason)
    folder = Path(__file__).parent / "cluster"
    command = [sys.executable, "-m", "pytest", str(folder), "-p", "no:cacheprovider"]
    result = local_ray.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
