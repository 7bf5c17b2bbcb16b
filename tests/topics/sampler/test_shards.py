"""The sharded model with its shards in this process. tests/cluster has it on Ray."""

import copy
import pickle

import pytest
import torch
from support.contracts import reloaded, saved_bytes, some_posts

from athdp import ATHDP, Simulation
from streams import Post
from topics.recount import check_counts

cluster = pytest.importorskip("athdp.cluster")

POSTS = list(Simulation().posts(700))
TRAIN, TEST = POSTS[:600], POSTS[600:]


class LocalGroup:
    def __init__(self, shard_class, folder, count, arguments):
        self.count, self.restarts = count, False
        self.shards = [shard_class(number, count, *copy.deepcopy(arguments)) for number in range(count)]

    def ask(self, method, arguments):
        numbered = arguments.items() if isinstance(arguments, dict) else enumerate(arguments)
        return [sent(getattr(self.shards[number], method)(*sent(own))) for number, own in numbered]

    def change(self, method, arguments):
        if self.restarts:
            self.shards = [shard.restore(sent(shard.export())) for shard in self.shards]
        return self.ask(method, arguments)

    def to_all(self, *arguments):
        return [arguments] * self.count

    def check(self):
        pass

    def fail(self, error):
        pass


def sent(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture
def sharded(monkeypatch, tmp_path):
    monkeypatch.setattr("streams.cluster.model.ShardGroup", LocalGroup)
    monkeypatch.setattr("streams.cluster.model.check_connected", lambda: None)
    return lambda *arguments, **settings: cluster.ShardedATHDP(tmp_path, *arguments, **settings)


def counts_by_name(answers):
    topics = [(topic.id, topic.weight, set(topic.words)) for topic in answers.topics(10_000)]
    authors = {name: [topic[:2] for topic in answers.author_topics(name, 0)] for name in answers.authors()}
    return topics, authors, answers.priors(), set(answers.vocabulary())


def checked_whole(model):
    """Every shard must count what a recount of all the seating gives."""
    whole = model._merged()
    check_counts(whole)
    for shard in model.group.shards:
        assert counts_by_name(shard._answers) == counts_by_name(whole._answers)
        assert set(shard.answer("sections")) <= set(whole.sections())
    assert model.sections() == whole.sections()
    return reloaded(whole)


def changes(posts):
    odd = [
        Post(""),
        Post("\0 \ud800 x", author="\ud800"),
        Post("", section="only/empty"),
        Post("a", "auto:1"),
    ]
    edits = [Post("an edit", post.id, "editor", "far/away", str(post.id)) for post in posts[:4]]
    yield lambda model: model.learn_many(posts)
    yield lambda model: model.resample(2)
    yield lambda model: model.learn_many([*odd, *edits, posts[0]])
    yield lambda model: model.forget(author=posts[-1].author)
    yield lambda model: model.learn(posts[-1])
    yield lambda model: model.forget(author="editor")
    yield lambda model: model.resample()


@pytest.mark.kernels
def test_every_shard_has_the_counts_of_all(sharded):
    model = sharded(3, "whitespace", concentration=10, revisits=1)
    for change in changes(some_posts(12)):
        change(model)
        whole = checked_whole(model)
    for post in whole.posts():
        assert model.forget(post.id) == 1
    assert [size._replace(bytes=0) for size in model.shard_sizes()] == [(0, 0, 1, 0, 0, 0, 0)] * 3


@pytest.mark.parametrize("settings", [{}, {"author_weight": 0.5, "documents": "threads"}])
def test_a_restart_at_any_step_changes_nothing(sharded, settings):
    steady, restarted = sharded(3, **settings), sharded(3, **settings)
    restarted.group.restarts, plain = True, ATHDP(style=False)
    for change in changes(TRAIN[:150]):
        assert change(steady) == change(restarted) == change(plain)
    whole = checked_whole(restarted)
    assert saved_bytes(whole) == saved_bytes(steady._merged())
    assert {post[1:6] for post in whole.posts()} == {post[1:6] for post in plain.posts()}
    assert restarted.stats()[:2] == plain.stats()[:2]


def test_shards_answer_as_the_merged_model_and_as_well_as_one(sharded):
    model, plain = sharded(4), ATHDP(style=False)
    assert model.infer([]).shape == (0, 0)
    for each in model, plain:
        each.learn_many(TRAIN)
        each.resample(20)
    whole = checked_whole(model)
    assert model.perplexity(TEST) == pytest.approx(plain.perplexity(TEST), rel=0.03)
    assert model.perplexity(TEST) == pytest.approx(whole.perplexity(TEST), rel=1e-3)
    torch.testing.assert_close(model.infer(TEST), whole.infer(TEST), rtol=0, atol=0.02)
    for found, wanted in zip(model.attribute(TEST, 99), whole.attribute(TEST, 99), strict=True):
        assert dict(found) == pytest.approx(dict(wanted), abs=1e-4)
    pooled = (dict(each.attribute(TEST[:3], 99, together=True)) for each in (model, whole))
    assert next(pooled) == pytest.approx(next(pooled), abs=1e-3)
    for path in model.sections():
        assert [topic[:2] for topic in model.section_topics(path)] == [
            topic[:2] for topic in whole.section_topics(path)
        ]
    assert min(size.tokens for size in model.shard_sizes()) > whole.stats().tokens / 10


def test_a_total_below_the_shards_own_count_is_refused(sharded):
    model = sharded(1)
    model.learn_many(TRAIN[:20])
    (shard,) = model.group.shards
    contents = sent(shard.export())
    counts = contents.arrays["totals.sections"][:, 2]
    counts[counts.argmax()] -= 1
    with pytest.raises(ValueError, match="a total is wrong"):
        shard.restore(contents)


@pytest.mark.parametrize("settings", [{"style": True}, {"window": 9}, {"workers": 2}])
def test_what_does_not_shard_is_refused(sharded, settings):
    with pytest.raises(ValueError, match="takes neither"):
        sharded(2, **settings)


def test_a_mistyped_setting_is_named(sharded):
    with pytest.raises(TypeError, match="no setting named 'revists'"):
        sharded(2, revists=1)
