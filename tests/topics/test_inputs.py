"""Awkward and bad input."""

import math
import subprocess
import sys

import pytest
from support.contracts import fail_after, reloaded, saved_bytes, some_posts

from athdp import ATHDP, UNKNOWN
from athdp.forum import allocation
from athdp.kernels.banquet import state
from streams import Post, checks
from streams.text.content_words import content_words
from topics.recount import check_counts


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The Cat's 12 tea-pots, and I don’t use x86!", ["cat", "tea", "pots", "use", "x86"]),
        ("see https://example.org/a?b=c " + "f" * 64, ["see"]),
        ("Smo\u0308rgås\u00a0Å 👍", ["smörgås", "å"]),
        ("नमस्ते दुनिया।", ["नमस्ते", "दुनिया"]),
        ("日本語の文章とコンピューター", ["日本", "本語", "文章", "コンピューター"]),
        ("<s> </s> <unk> nul\0byte \ud83d", ["unk", "nul", "byte"]),
    ],
)
def test_content_words(text, words):
    assert content_words(text) == words


@pytest.mark.parametrize("posts", [["tea with milk"] * 10_000, ["tea " * 100_000]], ids=["line", "token"])
def test_repetition_is_harmless(posts):
    model = ATHDP()
    model.learn_many(posts)
    assert model.topics()[0].weight > 0.4
    assert math.isfinite(model.perplexity(["something quite new entirely different"]))


def test_integer_ids_are_words():
    model = ATHDP(tokens=50)
    model.learn([7, 7, 49])
    model = reloaded(model)
    assert model.vocabulary == (7, 49, UNKNOWN)
    assert model.word_distribution([[7, 3]]).sum() == pytest.approx(1)


def test_an_edit_may_change_only_the_author_or_the_place():
    model = ATHDP()
    model.learn(Post("tea", "1", "ann", "a/b", "t"))
    model.learn(Post("tea", "1", "bo", "a/b", "t"))
    model.learn(Post("tea", "1", "bo", "c", "t"))
    assert (model.authors(), model.sections(), model.stats().nodes) == (["bo"], ["", "c"], 4)


def test_a_thread_and_a_section_may_share_a_name():
    model = ATHDP()
    model.learn_many([Post("tea", section="a", thread="b"), Post("milk", section="a/b")])
    assert (model.sections(), model.stats().nodes) == (["", "a", "a/b"], 6)


def test_a_window_keeps_the_latest_tokens_of_a_longer_post_and_bounds_empty_ones():
    model = ATHDP(window=2)
    post = Post("oldest older newer newest", id="long")
    model.learn(post)
    assert set(model.vocabulary) == {"newer", "newest", UNKNOWN}
    before = saved_bytes(model)
    model.learn(post)
    assert saved_bytes(model) == before
    model.learn_many([""] * 9)
    assert model.stats().messages == 2


def test_the_deepest_section_is_learned_and_loaded():
    model = ATHDP()
    model.learn_many([Post("tea milk", section="a/" * 64, thread="t"), Post("tea")])
    model = reloaded(model)
    model.resample(50)
    check_counts(model)
    assert len(model.sections()) == 65


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda model: model.learn(Post("tea", section="a/" * 65)), "section is more than 64"),
        (lambda model: model.learn(Post("tea", section=["a"] * 10**6)), "section is more than 64"),
        (lambda model: model.learn(Post("tea", section="a" * 10**6)), "section is longer"),
        (lambda model: model.learn(Post("tea", thread=1.5)), "thread"),
        (lambda model: model.learn(Post("tea", author=b"ann")), "author"),
        (lambda model: model.infer("tea"), "posts"),
        (lambda model: model.infer(["tea"], device="abacus"), "device"),
        (lambda model: model.perplexity(["tea"]), "posts"),
        (lambda model: model.attribute(["tea"], k=-1), "k must"),
        (lambda model: model.attribute(["tea"], rule="luck"), "rule"),
        (lambda model: model.topics(words="all"), "words"),
        (lambda model: model.section_topics(1.5), "path"),
        (lambda model: ATHDP(author_weight=2), "author_weight"),
        (lambda model: ATHDP(documents="words"), "documents"),
        (lambda model: ATHDP(concentration=0), "concentration"),
        (lambda model: ATHDP(concentration={"leaf": 1}), "concentration"),
        (lambda model: ATHDP(word_smoothing=math.nan), "word_smoothing"),
        (lambda model: ATHDP(revisits=-1), "revisits"),
    ],
)
def test_a_bad_argument_is_named_and_harmless(call, named):
    model = ATHDP()
    model.learn("tea milk")
    before = saved_bytes(model)
    with pytest.raises((TypeError, ValueError), match=named):
        call(model)
    assert saved_bytes(model) == before


def test_priors_can_be_fixed_one_by_one():
    model = ATHDP(concentration={"root": 3}, word_smoothing=0.2)
    before = model.priors
    model.learn(" ".join(f"word{number}" for number in range(500)))
    after = reloaded(model).priors
    assert (after["root"], after["word_smoothing"]) == (3, 0.2)
    assert after["section"] > before["section"]


def test_running_out_of_memory_keeps_the_post_that_was_to_be_replaced(monkeypatch):
    def no_memory(banquet):
        raise MemoryError

    model = ATHDP(concentration=100)
    model.learn_many(some_posts(5))
    before = model.stats().tokens, set(model.vocabulary), model.sections(), model.authors()
    monkeypatch.setattr(allocation, "with_room_to_move", no_memory)
    with pytest.raises(MemoryError):
        model.learn(Post(" ".join(f"word{number}" for number in range(3000)), "p1", "new", "else/where"))
    assert (model.stats().tokens, set(model.vocabulary), model.sections(), model.authors()) == before
    check_counts(model)


def test_the_kernels_have_room_for_the_deepest_section_that_is_let_in():
    assert state.DEEPEST_SECTION == checks.DEEPEST_SECTION


def test_a_failed_list_gives_a_replayed_post_its_time_back(monkeypatch):
    model = ATHDP()
    model.learn_many([Post("tea", "a", time="2020-01-02"), Post("milk", "b")])
    before = [post[:6] for post in model.posts()]
    fail_after(monkeypatch, model, "c", MemoryError)
    with pytest.raises(MemoryError):
        model.learn_many([Post("tea", "a", time="2021-03-04"), Post("pot", "c")])
    assert [post[:6] for post in model.posts()] == before


def test_learning_does_not_import_torch():
    script = "import sys, athdp; m = athdp.ATHDP(); m.learn('tea'); m.topics(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
