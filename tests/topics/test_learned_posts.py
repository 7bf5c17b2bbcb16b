import copy
from datetime import UTC, datetime

import pytest

from athdp import ATHDP
from streams import Delete, Post
from topics.report.forums import dated_model, learned

NOON = datetime(2024, 3, 5, 12, tzinfo=UTC)


def test_posts_come_back_with_their_labels_after_a_reload():
    model = learned([Post("Rye and barley", "p1", "ann", "a/b", "t", NOON), Post("", "p2"), Post("oats", 3)])
    model.forget(id=3)
    first, second = copy.deepcopy(model).posts()
    assert first[:6] == ("p1", "ann", "a/b", "t", NOON, ("rye", "barley"))
    assert sum(first.mix.values()) == pytest.approx(1)
    assert second[:7] == ("p2", None, "", None, None, (), ())
    assert second.mix == {}
    assert ATHDP().posts() == []


@pytest.mark.parametrize(
    "time", ["2024-03-05T13:00+01:00", NOON.replace(tzinfo=None), NOON.timestamp(), "1709640000000"]
)
def test_times_are_read_as_in_files(time):
    assert learned([Post("rye", time=time)]).posts()[0].time == NOON


@pytest.mark.parametrize("time", ["yesterday", 17, float("nan"), float("inf"), datetime.min, datetime.max])
def test_what_is_no_date_is_dropped(time):
    assert learned([Post("rye", time=time)]).posts()[0].time is None


def test_a_post_takes_neither_the_time_of_a_forgotten_one_nor_its_own_old_one():
    model = learned([Post("rye", "old", time=NOON)])
    model.forget(id="old")
    model.learn(Post("oats", "new"))
    assert model.posts()[0].time is None
    model.learn(Post("oats", "new", time=NOON))
    assert model.posts()[0].time == NOON


def test_the_tokens_add_up_to_the_topics():
    model = dated_model()
    tokens = [topic for post in model.posts() for topic in post.token_topics]
    for topic in model.topics():
        assert tokens.count(topic.id) / len(tokens) == pytest.approx(topic.weight)


def test_originals_give_posts_their_text():
    posts = [Post("The rye!", "a#1", "ann", "x/y", "t"), Post("Oats, too."), "Some barley?"]
    model = learned([*posts, Post("not in the source")])
    found = model.posts([Delete("b"), Post("The rye?", "a#1", "ann", "elsewhere"), *posts])
    assert [post.text for post in found] == ["The rye!", "Oats, too.", "Some barley?", None]


def test_what_was_edited_out_or_forgotten_does_not_come_back_from_the_originals():
    posts = [Post("phone 5550100", "edited"), Post("phone", "edited"), Post("phone 5550101", "forgotten")]
    posts += [Post("pin 1234"), Post("pin")]
    model = learned(posts)
    model.forget(id="forgotten")
    model.forget(id="auto:1")
    assert [post.text for post in model.posts(posts)] == ["phone", None]
