import doctest
import importlib

import pytest


@pytest.mark.parametrize("name", ["model", "queries.cursor", "learning.writer", "watch", "llm"])
def test_the_examples_hold(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"imm.{name}"))
    assert attempted
    assert not failed
