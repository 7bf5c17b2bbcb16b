"""Batched queries in torch. `sent` gives the CPU copies of its own, so the code for a GPU runs here too."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
import torch
from support.contracts import reloaded

from imm.kernels.experts.word_classes import CLASSES
from language.corpora import BOOK, TEA
from streams import feed

CONTEXTS = ["", "the", "an object of the", "never seen the", BOOK[7], " ".join(BOOK[40:60])]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request, sent):
    return request.param


def assert_matches_the_kernels(lm, device, contexts=CONTEXTS):
    rows, vocabulary = lm.distribution(contexts, device), lm.vocabulary
    assert (rows.device.type, rows.dtype) == (torch.device(device).type, torch.float32)
    for context, row in zip(contexts, rows.cpu().numpy(), strict=True):
        expected = np.zeros(len(vocabulary))
        for token, probability in lm.predict(context, len(vocabulary)):
            expected[vocabulary.index(token)] = probability
        np.testing.assert_allclose(row[:-1], expected[:-1], rtol=1e-4, atol=1e-30)
        assert row.sum() == pytest.approx(1, abs=1e-5)


def test_rows_follow_learning_and_forgetting_on_two_devices(new, device):
    lm, other = new("whitespace", window=3000), "meta" if device == "cpu" else "cpu"
    with torch.inference_mode():  # as an LLM may call it
        assert_matches_the_kernels(lm, device)
    for step, start in enumerate(range(0, 80, 20)):
        lm.learn(f"the secret{step} of the", id="secret")
        assert_matches_the_kernels(lm, device)
        lm.forget("secret")
        assert_matches_the_kernels(lm, device, ["the", f"the secret{step}"])
        lm.workers = 1 + step % 2
        lm.learn_many(BOOK[start : start + 20])
        lm.distribution(["the"], other)  # it takes the flags, which the first device still needs
        assert_matches_the_kernels(lm, device, ["the"])
        lm.resample()
        assert_matches_the_kernels(lm, device, ["of the"])


def test_contexts_longer_than_what_is_recent(book, device):
    words = " ".join(BOOK).split()
    lengths = 1000, 1021, 1022, 4092, 4093, 4200
    assert_matches_the_kernels(book, device, [words[:length] for length in lengths])


def test_a_closed_vocabulary(new, device):
    lm = new(300)
    lm.learn_many(np.random.default_rng(0).zipf(1.3, (50, 40)) % 250)
    assert_matches_the_kernels(lm, device, [[], [1], [299, 1, 2]])


def test_chunks_and_workers_change_nothing(book, device, monkeypatch):
    lm, contexts = copy.deepcopy(book), [text[:90] for text in BOOK[:300]]
    rows, texts = (
        lm.distribution(contexts, device),
        lm.generate_many(contexts, 2, seed=0, device=device, smoothed=True),
    )
    lm.workers = 2
    torch.testing.assert_close(lm.distribution(contexts, device), rows, rtol=1e-5, atol=0)
    lm.workers = 1
    monkeypatch.setattr("imm.dense.distribution._DEVICE_CELLS", 1 << 16)
    monkeypatch.setattr("imm.dense.distribution._MOST_CONTEXTS", 170)
    torch.testing.assert_close(lm.distribution(contexts, device), rows, rtol=1e-5, atol=0)
    assert lm.generate_many(contexts, 2, seed=0, device=device, smoothed=True) == texts
    assert lm.distribution([], device).shape == (0, len(lm.vocabulary))


def test_a_batch_sends_little_and_so_does_a_little_learning(book, device, sent):
    lm, contexts = copy.deepcopy(book), [" ".join(text.split()[:9]) for text in BOOK[:100]]

    def bytes_sent(query):
        sent.clear()
        query()
        return sum(sent)

    everything = bytes_sent(lambda: lm.distribution([""], device))
    batch = bytes_sent(lambda: lm.distribution(contexts, device))
    most = 1000 + 4 * CLASSES * lm.settings["adaptive"]  # the network sends a number for each class
    assert batch < most * len(contexts) < 4 * len(lm.vocabulary) * len(contexts)
    assert (
        bytes_sent(lambda: lm.generate_many(contexts, 1, top_p=0.9, device=device, smoothed=True))
        < batch + 1000
    )
    lm.learn("the newest object")
    assert batch < bytes_sent(lambda: lm.distribution(contexts, device)) < batch + 80_000 < everything


def test_copies_and_a_resumed_model_have_rows_of_their_own(new, device, tmp_path):
    lm, empty = new("whitespace"), new("whitespace")
    feed(TEA, lm, checkpoint=tmp_path / "tea")
    for each in lm, empty:
        assert_matches_the_kernels(each, device)
    feed([], empty, checkpoint=tmp_path / "tea")
    assert empty.stats().messages == len(TEA)
    for twin in empty, copy.deepcopy(lm), pickle.loads(pickle.dumps(lm)), reloaded(lm):
        assert_matches_the_kernels(twin, device)
        twin.learn("the end of the")
        for each in twin, lm:
            assert_matches_the_kernels(each, device)
    rows = weakref.ref(lm._predictor.device_cache)
    del lm, each
    gc.collect()
    assert rows() is None


def test_generation_keeps_its_contexts_between_steps(book, device, monkeypatch):
    prompts = ["", "The", BOOK[3], " ".join(" ".join(BOOK).split()[:4090])]
    options = {"max_tokens": 30, "min_tokens": 30, "temperature": 0, "smoothed": True}
    monkeypatch.setattr("imm.dense.predictor._LEAST_ROOM", 20)
    assert book.generate_many(prompts, device=device, **options) == book.generate_many(prompts, **options)


def test_generation_sees_words_renumbered_between_steps(new, device, monkeypatch):
    lm = new("whitespace")
    lm.learn("one two three four", id=1)
    lm.learn("one two three four", id=2)

    class RenumberingLock:
        steps = 0

        def __enter__(self):
            self.steps += 1
            if self.steps == 2:
                lm.forget(1), lm.forget(2)
                lm.learn_many(["a b c", "one two five six"] * 9)

        def __exit__(self, *_):
            pass

    monkeypatch.setattr(lm, "_lock", RenumberingLock())
    assert lm.generate_many(["one"], temperature=0, device=device, smoothed=True) == [" two five six"]


def test_barred_words_stay_barred_at_any_temperature(new, device):
    lm = new()
    lm.learn_many(TEA)
    options = {"min_tokens": 5, "max_tokens": 5, "seed": 0, "device": device, "smoothed": True}
    for temperature in 1e-6, 1e300:
        for text in lm.generate_many([""] * 20, temperature=temperature, blocked=["the"], **options):
            assert len(text.split()) == 5
            assert "the" not in text.split()
    assert lm.generate_many(["the"], blocked=lm.vocabulary[:-2], **options) == [""]


def test_no_step_reads_from_the_device_or_mixes_it_with_the_host(book):
    """The meta device holds no values, and refuses both."""
    assert copy.deepcopy(book).distribution(CONTEXTS, "meta").shape == (len(CONTEXTS), len(book.vocabulary))
