"""A new subject in a running model: it gets an id of its own, and it is announced."""

import copy
import random
from functools import cache

import pytest

from athdp import ATHDP, Simulation, Watcher
from streams import Post
from topics.recount import check_counts
from topics.report.forums import learned

# Forty subjects of thirty words each, and so many small topics for a new subject to fall into.
THEMES = {f"s{theme}": " ".join(f"t{theme}w{word}" for word in range(30)) for theme in range(40)}
POSTS = list(Simulation(THEMES).posts(1000, length=12))
SUBJECTS = ["charger melted smoking refund adapter recall", "lawsuit court customs t3w0 t3w1 judge ruling"]


@cache
def running_model(seed):
    return learned(POSTS[:700], style=False, seed=seed)


def planted(subject, count, gap, seed):
    """Each post is in an old thread, and has some of that thread's words. `gap` other posts follow it."""
    chance = random.Random(seed)
    for number in range(count):
        host = POSTS[690] if not gap else chance.choice(POSTS[:700])
        text = " ".join([*host.text.split()[:6], *chance.sample(subject.split(), 4)])
        yield Post(text, f"new{number}", f"author{number % 3}", host.section, host.thread)
        yield from POSTS[700 + number * gap :][:gap]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gap", [0, 5])
@pytest.mark.parametrize("subject", SUBJECTS)
def test_a_new_subject_gets_a_new_id_and_old_ones_keep_their_words(subject, gap, seed):
    model, own = copy.deepcopy(running_model(seed)), {word for word in subject.split() if word.isalpha()}
    before = {topic.id: topic for topic in model.topics()}
    model.learn_many(planted(subject, 40, gap, seed))
    check_counts(model)
    about = [topic.id for topic in model.topics(8) if len(own & set(topic.words)) >= 3]
    assert about
    assert not before.keys() & about


def test_more_of_an_old_subject_keeps_its_id():
    model = copy.deepcopy(running_model(0))
    old = model.topics(6)[3]
    model.learn_many(" ".join(random.Random(number).sample(old.words, 5)) for number in range(60))
    assert [topic.id for topic in model.topics(6) if set(topic.words) == set(old.words)] == [old.id]


def test_splits_are_the_same_across_a_save_and_happen_with_workers():
    posts, whole = list(planted(SUBJECTS[0], 40, 0, 0)), copy.deepcopy(running_model(0))
    resumed, shared = copy.deepcopy(whole), copy.deepcopy(whole)
    whole.learn_many(posts)
    for start in range(0, 40, 7):
        resumed = copy.deepcopy(resumed)
        resumed.learn_many(posts[start : start + 7])
    assert resumed.posts() == whole.posts()
    shared.workers, old = 2, {topic.id for topic in shared.topics()}
    shared.learn_many(posts)
    assert not old & {topic.id for topic in shared.topics(3) if "charger" in topic.words}


@pytest.mark.parametrize(("gap", "most"), [(0, 10), (5, 20)])
@pytest.mark.parametrize("subject", SUBJECTS)
def test_a_subject_is_announced_once_and_soon_with_its_words_authors_and_posts(subject, gap, most):
    posts = list(planted(subject, 40, gap, 0))
    alerts = filter(None, map(Watcher(copy.deepcopy(running_model(0))).see, posts))
    (alert,) = [alert for alert in alerts if set(alert.words[:6]) & set(subject.split()[:3])]
    texts = {post.id: post.text for post in posts}
    assert len(set(alert.words) & set(subject.split())) >= 4
    assert int(alert.posts[-1].id.removeprefix("new")) < most
    assert set(alert.authors) >= {"author0", "author1", "author2"}
    assert all(post.text == texts[post.id] for post in alert.posts if post.id in texts)


def test_a_steady_forum_is_quiet_until_an_old_subject_surges_and_a_restart_repeats_nothing(tmp_path):
    alerts, chance, words = [], random.Random(0), THEMES["s7"].split()[:6]
    steady = chance.sample(POSTS, 900)
    surge = [" ".join(chance.sample(words, 5)) for _ in range(16)]
    tally = Watcher(ATHDP()).follow([*steady, *surge[:14]], alerts.append, checkpoint=tmp_path / "model")
    Watcher(ATHDP()).follow(
        [Post(text, text) for text in surge[14:]], alerts.append, checkpoint=tmp_path / "model"
    )
    assert (tally.learned, [(it.kind, set(it.words[:6])) for it in alerts]) == (
        914,
        [("surging", set(words))],
    )
