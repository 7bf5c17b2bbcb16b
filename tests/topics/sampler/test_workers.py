"""Several threads: the counts stay exact, the run repeats, and the topics are as good."""

import copy

import pytest
from support.contracts import reloaded, saved_bytes, some_posts

from athdp import ATHDP, Simulation
from athdp.dense.counts import HostCounts
from athdp.forum import allocation
from athdp.parallel.workers import Round
from athdp.style.feature_counts import FeatureCounts
from streams import Post
from topics.recount import check_counts

POSTS = list(Simulation().posts(700))
TRAIN, TEST = POSTS[:600], POSTS[600:]


@pytest.fixture
def rounds(monkeypatch):
    """Make any amount of work worth a thread. The list gets the number of shards of each round."""
    counts, run = [], Round.run
    monkeypatch.setattr("athdp.parallel.workers._FEWEST_STEPS", 8)
    monkeypatch.setattr(Round, "run", lambda self: counts.append(len(self.shards)) or run(self))
    return counts


@pytest.mark.kernels
@pytest.mark.parametrize(
    "settings", [{"style": False}, {"author_weight": 0.5, "documents": "threads", "window": 60}]
)
def test_threads_keep_the_counts(settings, rounds):
    model, posts = (
        ATHDP(concentration=20, word_smoothing=0.05, revisits=1, workers=3, **settings),
        some_posts(14),
    )
    model.learn_many([*posts, Post(""), Post("no place"), Post("an edit", posts[-1].id), posts[-1]])
    check_counts(model)
    model.resample(2)
    check_counts(model)
    assert rounds == [3 - model.settings["style"], 3]
    assert model.posts()[-1].author == posts[-1].author

    for post in model.posts():
        model.forget(post.id)
    check_counts(model)
    assert model.topics() == []


@pytest.mark.parametrize("style", [False, True])
def test_a_run_repeats_across_a_save(style):
    first, second = (ATHDP(workers=3, style=style) for _ in range(2))
    for posts in TRAIN[:200], TRAIN[150:300]:
        for model in first, second:
            model.learn_many(posts)
            model.resample(2)
        second = reloaded(second)
    assert saved_bytes(first) == saved_bytes(second)
    check_counts(first)


@pytest.mark.parametrize("workers", [2, 5])
def test_threads_predict_as_well_as_one(workers, rounds):
    one, many = (ATHDP(workers=count, style=False) for count in (1, workers))
    for model in one, many:
        model.learn_many(TRAIN)
        model.resample(20)
    assert max(rounds) == workers
    assert many.perplexity(TEST) == pytest.approx(one.perplexity(TEST), rel=0.03)
    assert reloaded(many).topics() == many.topics()


def test_queries_do_not_depend_on_the_workers(monkeypatch):
    def answers():
        guesses = [model.attribute(TEST, rule=rule) for rule in ("style", "topics", "paper")]
        return (
            model.infer(TEST).tolist(),
            model.word_distribution(TEST).tolist(),
            model.perplexity(TEST),
            guesses,
        )

    monkeypatch.setattr(HostCounts, "most_numbers", 4000)
    model = ATHDP()
    model.learn_many(TRAIN[:200])
    alone, model.workers = answers(), 3
    assert answers() == alone


def test_work_is_finished_when_a_thread_runs_out_of_tables(rounds, monkeypatch):
    def lend_little(self):
        self.loan = len(self.shared_tables) + 200
        lend(self)

    lend = Round._lend
    monkeypatch.setattr(Round, "_lend", lend_little)
    model = ATHDP(workers=2, style=False, concentration=100)
    model.learn_many(TRAIN[:100])
    check_counts(model)  # which an unseated token would fail


@pytest.mark.parametrize(
    ("workers", "owner", "name", "calls"),
    [(1, FeatureCounts, "add", 30), (2, FeatureCounts, "add", 90), (3, allocation, "private_copy", 3)],
)
def test_a_failed_list_is_taken_back(workers, owner, name, calls, monkeypatch):
    def fail_late(*arguments):
        if next(left, None) is None:
            raise MemoryError
        return works(*arguments)

    def held(model):
        return [post[:6] for post in model.posts()], set(model.vocabulary), model.sections(), model.authors()

    model, left, works = ATHDP(workers=workers), iter(range(calls)), getattr(owner, name)
    model.learn_many(TRAIN[:20])
    before = copy.deepcopy(model)
    monkeypatch.setattr(owner, name, fail_late)
    with pytest.raises(MemoryError):
        model.learn_many(TRAIN[10:])
    assert held(model) == held(before)
    assert model._forum.style.counts.posts() == before._forum.style.counts.posts()
    check_counts(model)


def test_a_bad_post_in_an_iterator_changes_nothing():
    model = ATHDP()
    model.learn_many(TRAIN[:5])
    before = saved_bytes(model)
    with pytest.raises(TypeError, match="each of posts"):
        model.learn_many(iter([*TRAIN[5:10], None]))
    assert saved_bytes(model) == before
