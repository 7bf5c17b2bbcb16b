"""Quick tests that reach every kernel. They also run uncompiled, and with bounds checks."""

import copy

import pytest
from support.contracts import some_posts

from athdp import ATHDP
from topics.recount import check_counts

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("settings", [{}, {"author_weight": 0.5, "documents": "threads"}])
def test_learning_moving_and_forgetting_keep_the_counts(settings):
    model = ATHDP(concentration=30, word_smoothing=0.05, revisits=1, window=60, **settings)
    model.learn_many(some_posts(14))
    model.resample(2)
    check_counts(model)
    assert model.stats().topics > 16  # more than there was room for at first

    twin = copy.deepcopy(model)
    assert twin.section_topics("a") == model.section_topics("a")
    assert twin.infer(some_posts(2)).sum(1).tolist() == pytest.approx([1, 1])
    assert twin.themes(2).transform(some_posts(2)).shape == (2, 2)
    for author in twin.authors():
        twin.forget(author=author)
        check_counts(twin)
    assert (twin.topics(), twin.stats().nodes) == ([], 1)


def test_a_burst_is_found_and_split_off():
    model = ATHDP(revisits=0, style=False, concentration={"root": 1e-6})
    model.learn_many(["tea milk", "rye oven"] * 60)
    (old,) = model.topics()
    model.learn_many(["kiln glaze clay wheel"] * 8)
    check_counts(model)
    assert [(topic.id == old.id, len(topic.words)) for topic in model.topics()] == [(True, 4), (False, 4)]
    assert [set(subject.words) for subject in model.subjects()] == [{"kiln", "glaze", "clay", "wheel"}]
