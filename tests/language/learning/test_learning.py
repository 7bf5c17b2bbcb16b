import math
import os
import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.contracts import reloaded, saved_bytes

import imm.memory
from imm import END, InfiniteMarkovModel
from imm.kernels.tree.hyperparameters import DISCOUNTS, STRENGTHS
from imm.kernels.tree.layout import CUT
from language.corpora import BOOK, TEA
from language.recount import check_model
from streams import Post
from streams.errors import BadValue


@pytest.mark.parametrize("messages", [[TEA[0]] * 10_000, ["a " * 100_000]], ids=["line", "token"])
def test_repetition_keeps_the_tree_shallow_and_the_scores_finite(new, messages):
    lm = new()
    lm.learn_many(messages)
    tree = lm._memory.tree
    assert tree.census[0].deepest < 100
    assert DISCOUNTS[0] <= tree.buckets["discount"].min() <= tree.buckets["discount"].max() <= DISCOUNTS[1]
    assert STRENGTHS[0] <= tree.buckets["strength"].min() <= tree.buckets["strength"].max() <= STRENGTHS[1]
    assert -200 < lm.log_prob("a new line") < 0


def test_learned_hyperparameters_beat_a_guess_and_fixed_ones_stay():
    learned, fixed = (
        InfiniteMarkovModel(adaptive=False, **each) for each in ({}, {"discount": 0.7, "strength": 1.0})
    )
    assert learned.perplexity(BOOK, learn=True) < fixed.perplexity(BOOK, learn=True)
    assert set(fixed._memory.tree.buckets[["discount", "strength"]].tolist()) == {(0.7, 1.0)}


def test_max_order_and_the_compact_prior_save_nodes():
    nodes = []
    for settings in {"max_order": 1}, {"max_order": 2}, {"stop_prior": "compact"}, {}:
        lm = InfiniteMarkovModel(**settings)
        lm.learn_many(BOOK)
        nodes.append(lm.stats().nodes)
    assert nodes[:2] == [1, lm.stats().words + 2]
    assert nodes == sorted(nodes)


def test_a_million_tokens_through_a_window(new):
    lm, random, sizes = new(window=3000), np.random.default_rng(0), []
    for turn in range(10):
        lm.learn_many(
            " ".join(f"w{n if n < 9 else n + 10**6 * turn}" for n in line)
            for line in random.zipf(1.5, (2000, 50)).tolist()
        )
        sizes.append(lm.stats().bytes)
    assert sizes[-1] <= 1.1 * sizes[2]
    check_model(lm)


def test_a_window_keeps_the_latest_tokens_of_a_long_message(new):
    words = [f"w{number}" for number in range(300)]
    whole, written, scored = new(window=50), new(window=50), new(window=50)
    whole.learn(words)
    writer = written.writer()
    scores = [writer.push(token) for token in [*words, END]]
    assert set(whole.vocabulary[:-2]) == set(words[-49:])
    assert set(words[-48:]) <= set(written.vocabulary[:-2]) <= set(words[-49:])
    assert scored.perplexity([words], learn=True) == pytest.approx(math.exp(-np.mean(scores)))


@given(
    st.lists(st.tuples(st.integers(0, 4), st.sampled_from("aab.")), max_size=120),
    st.sampled_from([None, 1, 12]),
)
def test_writers_interleave_with_everything(new, steps, window):
    lm = new(window=window)
    writers = [lm.writer(), lm.writer(author="bo")]
    for who, token in steps:
        if who < 2 and token == ".":
            writers[who].close()
            writers[who] = lm.writer()
        elif who < 2:
            assert writers[who].push(token) <= 0
        elif who == 2:
            lm.learn([token] * 3)
        elif token == ".":
            lm.forget(id=writers[0].id)
        elif token == "b":
            check_model(reloaded(lm))
    assert lm.stats().tokens <= (window or math.inf)
    check_model(lm)


def test_a_writer_is_heard_at_once_and_keeps_its_message_whole(new):
    lm = new()
    with lm.writer(id="talk") as writer:
        for token in ["one", "two", "three", "one", "two", "three"]:
            writer.push(token)
            assert token in lm.vocabulary
            lm.learn("an interruption")
    before = saved_bytes(lm)
    lm.learn("one two three one two three", id="talk")
    assert saved_bytes(lm) == before
    with pytest.raises(ValueError, match="closed"):
        writer.push("more")


@pytest.mark.parametrize("allowed", [0, 1, 3])
@pytest.mark.parametrize("messages", [BOOK, [" ".join(BOOK * 2)]], ids=["many", "long"])
def test_running_out_of_memory_takes_the_call_back(new, monkeypatch, messages, allowed):
    lm = new("chars")
    lm.learn_many(TEA)
    before, grow, budget = (saved_bytes(lm), lm.stats()[:3]), imm.memory.tree_with_room, [allowed]

    def scarce(tree, *room):
        grown = grow(tree, *room)
        budget[0] -= grown.dishes.cells is not tree.dishes.cells
        if budget[0] < 0:
            raise MemoryError
        return grown

    monkeypatch.setattr(imm.memory, "tree_with_room", scarce)
    with pytest.raises(MemoryError):
        lm.learn_many(messages)
    assert lm.stats()[:2] == before[1][:2]
    assert allowed or saved_bytes(lm) == before[0]
    check_model(lm)


@pytest.mark.parametrize("tokens", ["chars", "bytes"])
def test_a_job_that_fails_half_way_gives_back_cut_and_open_messages(new, tokens, monkeypatch):
    def half_of(tasks, batch):
        monkeypatch.undo()
        lm._memory.run(tasks[: len(tasks) // 2], batch)
        raise MemoryError

    lm, token = new(tokens, window=50), 97 if tokens == "bytes" else "a"
    lm.learn("tea " * 20, id="cut")
    writer = lm.writer(id="open")
    before = lm.ids(), lm.stats()[:2], set(lm.vocabulary), lm._memory.history[:54].tolist().count(CUT)
    monkeypatch.setattr(lm._memory, "run", half_of)
    monkeypatch.setattr(lm._memory, "reserve", lambda tokens: None)
    with pytest.raises(MemoryError):
        lm.learn_many([Post("milk", id="open"), "sugar"])
    assert (
        lm.ids(),
        lm.stats()[:2],
        set(lm.vocabulary),
        lm._memory.history[:54].tolist().count(CUT),
    ) == before
    writer.push(token)
    assert (writer.close(), reloaded(lm).stats().tokens) == ("open", 2)
    check_model(lm)


def test_a_writer_lifts_a_forgotten_mark(new):
    lm = new()
    lm.forget(id="talk")
    assert lm.provenance.forgotten
    lm.writer(id="talk")
    assert not lm.provenance.forgotten


def test_ctrl_c_waits_for_a_consistent_state(new, monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    lm = new()
    add = lm._ledger.add
    monkeypatch.setattr(lm._ledger, "add", lambda *entry: (add(*entry), os.kill(os.getpid(), signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        lm.learn_many(TEA)
    assert lm.stats().messages == len(TEA)
    check_model(lm)


def test_a_query_before_a_sweep_leaves_no_trace_after_it():
    lm = InfiniteMarkovModel("whitespace")
    lm.learn_many(BOOK[:300])
    lm.predict(BOOK[301])
    lm.resample()
    assert lm.predict(BOOK[301]) == reloaded(lm).predict(BOOK[301])


def test_an_id_has_one_open_writer(new):
    lm = new()
    first = lm.writer(id="talk", author="ann")
    first.push("one")
    with pytest.raises(BadValue, match="'talk' has an open writer"):
        lm.writer(id="talk", author="bo")
    first.push("two")
    first.close()
    assert (lm.ids("ann"), lm.stats().tokens) == (["talk"], 3)
    lm.writer(id="talk", author="bo").close()
    assert (lm.ids("bo"), lm.stats().tokens) == (["talk"], 1)


@pytest.mark.parametrize("end", [lambda lm: lm.forget("talk"), lambda lm: lm.learn("whole", id="talk")])
def test_a_writer_that_lost_its_message_stays_out_of_the_next_one(new, end):
    lm = new()
    old = lm.writer(id="talk", author="ann")
    old.push("first")
    end(lm)
    with lm.writer(id="talk", author="bo") as writer:
        writer.push("second")
        with pytest.raises(BadValue, match="belongs to another message"):
            old.push("intruder")
        old.close()
        writer.push("third")
    assert (lm.ids("bo"), set(lm.vocabulary[:-2]), lm.stats().tokens) == (["talk"], {"second", "third"}, 3)
    check_model(lm)
