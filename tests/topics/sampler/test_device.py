"""The code for devices. `sent` makes the CPU act as one, and the tests marked `cuda` repeat it on a GPU."""

import copy

import numpy as np
import pytest
import torch
from support.contracts import saved_bytes, some_posts

from athdp import ATHDP, Simulation
from athdp.dense.counts import DeviceCounts, HostCounts
from athdp.dense.sample import topic_weights
from athdp.kernels.banquet.path import enter, leave
from athdp.kernels.banquet.seating import unseat
from athdp.kernels.banquet.state import AUTHORS, WORDS
from athdp.kernels.banquet.tree import document_of
from streams import Post
from streams.kernels.jit.decorators import entry
from topics.recount import check_counts

POSTS = list(Simulation().posts(700))
TRAIN, TEST = (
    POSTS[:600],
    [*POSTS[600:], Post(""), Post("unseen words", author="nobody", section="else/where")],
)
CPU = torch.device("cpu")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


def kept_on(model, device):
    """A twin that keeps its counts on the device, even if that is the CPU."""
    twin, place = copy.deepcopy(model), torch.empty(0, device=device).device
    twin._answers._devices[place] = DeviceCounts(twin._forum, place)
    return twin


@pytest.mark.parametrize("settings", [{}, {"author_weight": 0.5, "documents": "threads"}])
def test_counts_on_a_device_follow_learning_and_forgetting(settings, device):
    model = ATHDP(style=False, **settings)
    twin = kept_on(model, device)
    changes = [
        lambda model: None,
        lambda model: model.learn_many(TRAIN[:5]),
        lambda model: model.learn_many(TRAIN[:200]),
        lambda model: model.forget(author=TRAIN[0].author),
        lambda model: model.learn("wholly new words"),
        lambda model: model.resample(),
    ]
    for change in changes:
        change(model), change(twin)
        for query in "infer", "word_distribution":
            found = getattr(twin, query)(TEST, device)
            assert found.device.type == device
            torch.testing.assert_close(found.cpu(), getattr(model, query)(TEST), rtol=1e-3, atol=1e-6)
        assert twin.perplexity(TEST, device) == pytest.approx(model.perplexity(TEST), rel=1e-4)
        for found, wanted in zip(
            twin.attribute(TEST, 99, device=device), model.attribute(TEST, 99), strict=True
        ):
            assert dict(found) == pytest.approx(dict(wanted), abs=1e-4)


def test_only_changes_are_sent(sent):
    def bytes_sent():
        sent.clear()
        model.infer(TEST[:1])
        return sum(sent)

    model = ATHDP(style=False, revisits=0)
    model.learn_many(TRAIN)
    first, steady = bytes_sent(), bytes_sent()
    model.learn(Post(TRAIN[0].text, author=TRAIN[0].author))
    assert steady < bytes_sent() < steady + 2000 < first / 2


def test_no_tensor_is_left_on_the_host():
    """`meta` tensors have no values, but refuse to be mixed with the host's."""
    model = ATHDP(style=False, author_weight=0.5)
    model.learn_many(TRAIN[:30])
    assert model.infer(TEST, "meta").shape == (len(TEST), model.stats().topics)
    assert model.word_distribution(TEST, "meta").is_meta
    posts = np.array([held.place for held in model._ledger.entries.values()])
    assert all(weights.is_meta for *_, weights in topic_weights(model._answers.counts_on("meta"), posts))


def exact_weights(model, post, offset):
    """The token move's probabilities, from the counts that are left when the token is really unseated."""
    forum = copy.deepcopy(model)._forum
    banquet, status, dense = forum.banquet, forum.status, HostCounts(forum, CPU)
    node, document = banquet.nodes.cells[post], document_of(banquet, post)
    token = banquet.tokens.cells[node.start + offset]
    own = np.arange(status.width) == banquet.tables.cells[token.table].topic
    totals, weights = banquet.topic_tokens[: status.width] - own, 1.0
    for kind, number, prior, power in ("words", token.word, WORDS, 1), ("authors", node.author, AUTHORS, 0.5):
        smoothing, counts = banquet.priors[prior].value, dense.rows(kind, np.array([number]), 0)[0].numpy()
        weights *= ((counts - own + smoothing) / (totals + status[kind] * smoothing)) ** power
    take_out(banquet, document, token.table)
    weights *= dense.priors(np.array([document]))[0].numpy()
    return weights / weights.sum()


@entry
def take_out(banquet, document, table):
    spare = banquet.status[0].spare
    unseat(banquet, enter(banquet, document), table)
    leave(banquet, 0)
    banquet.status[0].spare = spare


def test_drawn_topics_have_the_probabilities_of_the_token_move(device):
    model = ATHDP(style=False, author_weight=0.5, concentration={"thread": 30, "section": 100})
    model.learn_many(TRAIN[:100])
    post, dense = model._ledger.entries[TRAIN[50].id].place, kept_on(model, device)._answers.counts_on(device)
    ((_, _, weights),) = topic_weights(dense, np.array([post]))
    assert len(weights) > 5
    for offset, row in enumerate(weights.cpu().numpy()):
        assert row / row.sum() == pytest.approx(exact_weights(model, post, offset), abs=0.01)


@pytest.mark.parametrize("workers", [1, 2])
def test_sweeps_on_a_device_are_as_good_and_repeat(workers, device, monkeypatch):
    monkeypatch.setattr(DeviceCounts, "most_numbers", 1 << 16)
    exact = ATHDP(style=False, revisits=0, workers=workers)
    exact.learn_many(TRAIN)
    before, (first, second) = exact.perplexity(TEST[:100]), (kept_on(exact, device) for _ in range(2))
    exact.resample(30)
    first.resample(30, device), second.resample(30, device)
    check_counts(first)
    assert saved_bytes(first) == saved_bytes(second)
    assert first.perplexity(TEST[:100], device) < min(1.03 * exact.perplexity(TEST[:100]), 0.99 * before)
    torch.testing.assert_close(
        first.infer(TEST, device).cpu(), copy.deepcopy(first).infer(TEST), rtol=1e-3, atol=1e-6
    )


@pytest.mark.kernels
def test_seating_drawn_topics_keeps_the_counts():
    model = ATHDP(concentration=30, word_smoothing=0.05, revisits=1, style=False)
    model.resample(1, "cpu")
    model.learn_many([*some_posts(8), Post("")])
    before = model.posts()
    kept_on(model, "cpu").infer(some_posts(1))
    model.resample(2, "cpu")
    check_counts(model)
    assert model.posts() != before


def test_a_missing_device_changes_nothing():
    model = ATHDP()
    model.learn_many(TRAIN[:5])
    before = saved_bytes(model)
    with pytest.raises(ValueError, match="device 'cuda:99' is not available"):
        model.resample(device="cuda:99")
    assert saved_bytes(model) == before
