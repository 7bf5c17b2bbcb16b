"""What callers hold of a model goes on working once it has taken on another."""

from contextlib import nullcontext

import pytest
import torch
from support.contracts import reloaded, saved_bytes

from imm import InfiniteMarkovModel
from language.corpora import BOOK, TEA
from language.recount import check_model
from streams import Post, feed
from streams.errors import BadValue

POSTS = [Post(text, author="ann", section="kitchen") for text in TEA * 3]


class TeaLover:
    vocabulary = ("tea", "milk")
    reading = staticmethod(nullcontext)

    def word_distribution(self, posts):
        return torch.tensor([[0.9, 0.1] if post.section else [0.5, 0.5] for post in posts])


def learned(make, messages):
    lm = make()
    lm.learn_many(messages)
    return lm


@pytest.mark.parametrize("adaptive", [True, False])
def test_cursors_and_streams_read_the_new_state(new, adaptive):
    lm, other = learned(new, BOOK[:50]), learned(lambda: InfiniteMarkovModel(adaptive=adaptive), POSTS)
    twin, cursor, options = reloaded(other), lm.cursor("pour the"), {"temperature": 0, "min_tokens": 3}
    streams = [lm.generate_stream("pour", 9, **options, **origin) for origin in ({}, {"author": "ann"})]
    firsts = [next(stream) for stream in streams]
    cursor.predict()
    lm.take_on(other)
    assert cursor.predict(3) == twin.predict("pour the", 3)
    for first, stream, origin in zip(firsts, streams, ({}, {"author": "ann"}), strict=True):
        assert "".join(stream) == twin.generate(f"pour{first}", 8, temperature=0, min_tokens=2, **origin)
    for each in lm, twin:
        each.learn("pour the coffee")
    assert cursor.predict(3) == twin.predict("pour the", 3)
    assert torch.equal(lm.distribution(["the"]), twin.distribution(["the"]))
    assert saved_bytes(lm) == saved_bytes(twin)


def test_a_resumed_model_keeps_its_join(new, tmp_path):
    feed(POSTS, new(), checkpoint=tmp_path / "tea")
    lm, twin = new(), InfiniteMarkovModel.load(tmp_path / "tea")
    cursor = lm.cursor("the")
    for each in lm, twin:
        each.join(TeaLover())
    lm.predict("the", section="kitchen", author="ann")
    feed([], lm, checkpoint=tmp_path / "tea")
    assert cursor.predict() == twin.predict("the")
    origin = {"section": "kitchen", "author": "ann"}
    assert lm.predict("the", **origin) == twin.predict("the", **origin) != twin.predict("the", author="ann")


def test_the_fitted_leaning_is_kept(new):
    lm = learned(new, POSTS)
    lm.join(TeaLover())
    unfitted = lm.log_prob("the tea", section="kitchen")
    lm.join(TeaLover(), [Post("the tea is the tea", section="kitchen")] * 5)
    fitted = lm.log_prob("the tea", section="kitchen")
    lm.take_on(reloaded(lm))
    assert lm.log_prob("the tea", section="kitchen") == fitted != unfitted


def test_a_writer_goes_on_with_a_message_that_the_new_state_holds(new):
    lm, whole = learned(new, TEA), learned(new, TEA)
    writers = [each.writer(id="talk") for each in (lm, whole)]
    for token in "one", "two", "three":
        assert writers[0].push(token) == writers[1].push(token)
        lm.take_on(reloaded(lm))
    for writer in writers:
        writer.close()
    assert saved_bytes(lm) == saved_bytes(whole)


def test_other_writers_begin_anew_and_touch_no_message_of_the_new_state(new):
    lm, other = new(), learned(new, [TEA[0], Post(TEA[1], id="taken")])
    unnamed, named, clashing = lm.writer(), lm.writer(id="free", author="bo"), lm.writer(id="taken")
    for writer in unnamed, named, clashing:
        writer.push("lost")
    lm.take_on(other)
    for writer in unnamed, named:
        writer.push("kept")
        writer.close()
    with pytest.raises(BadValue, match="belongs to another message"):
        clashing.push("intruder")
    assert (lm.ids(), lm.ids("bo")) == (["auto:1", "taken", unnamed.id, "free"], ["free"])
    assert (lm.stats().tokens, "lost" in lm.vocabulary) == (7 + 7 + 2 + 2, False)
    check_model(lm)


def test_a_model_with_other_tokens_is_refused(new):
    with pytest.raises(BadValue, match="same tokenizer"):
        new(300).take_on(new(8))
