import doctest
from pkgutil import resolve_name

import pytest


@pytest.mark.parametrize("name", ["athdp:ATHDP", "athdp:Simulation", "athdp:Watcher", "athdp.report:Report"])
def test_the_example_in_a_public_class_runs(name):
    (example, *_) = doctest.DocTestFinder(recurse=False).find(resolve_name(name))
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
