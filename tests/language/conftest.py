from functools import partial

import pytest

from imm import InfiniteMarkovModel
from language.corpora import BOOK


@pytest.fixture(scope="session", params=[True, False], ids=["adaptive", "plain"])
def new(request):
    return partial(InfiniteMarkovModel, adaptive=request.param)


@pytest.fixture(scope="session")
def book(new):
    """A model that no test may change."""
    lm = new("whitespace")
    lm.learn_many(BOOK)
    return lm
