import math
import threading

import numpy as np
import pytest
from support.contracts import reloaded, saved_bytes

from imm import InfiniteMarkovModel
from imm.parallel import threads
from language.corpora import BOOK
from language.recount import check_model
from streams import Post

POSTS = [Post(text, id=number, author=f"author {number % 3}") for number, text in enumerate(BOOK)]
LEARNED, HELD_OUT = [post for post in POSTS if post.id % 10], BOOK[::10]


def learned(messages, tokens="whitespace", **settings):
    lm = InfiniteMarkovModel(tokens, **settings)
    lm.learn_many(messages)
    return lm


@pytest.fixture
def short_rounds(monkeypatch):
    """Threads take even the smallest job, in rounds that are long for so small a model."""
    monkeypatch.setattr(threads, "_WORTH_THREADS", 1)
    monkeypatch.setattr("imm.parallel.round._SHORTEST_ROUND", 200)


@pytest.mark.kernels
@pytest.mark.parametrize("tokens", ["whitespace", "bytes"])
def test_counts_stay_exact_through_learning_sweeping_and_replacing(new, tokens, short_rounds):
    posts = [Post(text[:60], id=number % 10) for number, text in enumerate(BOOK[:14])]
    lm = new(tokens, workers=3)
    lm.learn_many(posts[:10])
    lm.resample()
    lm.learn_many(posts[10:])
    check_model(lm)
    assert lm.stats().messages == 10


@pytest.mark.parametrize("workers", [2, 5])
def test_shards_predict_as_well_as_one_thread_and_forget_everything(workers):
    alone, shared = learned(LEARNED, adaptive=False), learned(LEARNED, adaptive=False, workers=workers)
    for lm in alone, shared:
        lm.resample()
    assert shared.perplexity(HELD_OUT) == pytest.approx(alone.perplexity(HELD_OUT), rel=0.02)
    assert reloaded(shared).workers == workers
    for author in range(3):
        shared.forget(author=f"author {author}")
    stats = shared.stats()
    assert (stats.messages, stats.nodes, stats.words) == (0, 1, 0)


def test_a_seed_and_a_number_of_workers_give_one_model_across_a_reload(new, short_rounds):
    first, second = (new("whitespace", workers=4, window=20_000) for _ in range(2))
    for lm in first, second:
        lm.learn_many(POSTS[:700])
    second = reloaded(second)
    for lm in first, second:
        lm.learn_many(POSTS[700:])
        lm.resample()
    assert saved_bytes(first) == saved_bytes(second)


def test_experts_on_threads_give_exactly_the_model_of_one():
    alone, shared = InfiniteMarkovModel(), InfiniteMarkovModel(workers=3)
    messages = [*BOOK[:500], "", " ".join(BOOK), *[""] * 300, *BOOK[500:700]]
    assert shared.perplexity(messages, learn=True) == pytest.approx(alone.perplexity(messages, learn=True))
    for lm in alone, shared:
        lm.resample()
    shared.workers = 1
    assert saved_bytes(shared) == saved_bytes(alone)


def test_scoring_does_not_depend_on_the_workers(book):
    shared = reloaded(book)
    shared.workers = 3
    assert shared.perplexity(iter(BOOK)) == pytest.approx(book.perplexity(BOOK), rel=1e-12)
    with pytest.raises(TypeError, match="each of messages"):
        shared.perplexity([*BOOK, 3.5])


def test_a_window_keeps_the_threads_memory_flat(new):
    lm, sizes = new(2000, workers=2, window=60_000), []
    random = np.random.default_rng(0)
    for _ in range(10):
        lm.learn_many(list(random.zipf(1.3, (1000, 50)) % 2000))
        sizes.append(lm.stats().bytes)
    assert sizes[-1] <= 1.1 * sizes[3]


@pytest.mark.parametrize("allowed", [0, 3])
def test_shards_that_run_out_of_memory_take_the_call_back(monkeypatch, allowed):
    lm, grow = learned(BOOK[:600], adaptive=False, workers=2), threads.with_room
    before, permits = lm.stats(), iter(range(allowed))

    def scarce(*arguments):
        if next(permits, None) is None:
            raise MemoryError
        return grow(*arguments)

    monkeypatch.setattr(threads, "with_room", scarce)
    with pytest.raises(MemoryError):
        lm.learn_many(BOOK[600:])
    assert (lm.stats().tokens, lm.stats().words) == (before.tokens, before.words)
    assert math.isfinite(reloaded(lm).perplexity(HELD_OUT))


@pytest.mark.parametrize("workers", [0, -1, 1.5, "2", True, 10**6])
def test_a_bad_number_of_workers_is_refused(workers):
    with pytest.raises((TypeError, ValueError), match="workers"):
        InfiniteMarkovModel(workers=workers)
    with pytest.raises((TypeError, ValueError), match="workers"):
        InfiniteMarkovModel().workers = workers


def test_where_no_thread_can_start_one_does_the_same_work(new, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    free, limited = (new("whitespace", workers=3) for _ in range(2))
    free.learn_many(BOOK)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    limited.learn_many(BOOK)
    assert saved_bytes(limited) == saved_bytes(free)
