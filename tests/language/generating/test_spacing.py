import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.contracts import fail_after, reloaded, saved_bytes

from imm import InfiniteMarkovModel
from streams.text import words

TEXTS = [
    "ok :) fine :D <@77> **bold** C++ and/or /usr/bin, run -d --fast",
    "the cats' dishes (one is \"chipped",
    "def f(x=1):\n\t  x = 1\n    \n    if x:\n        g(x, x)\r\n    g(x,x)\n",
    "  A line of verse\n    and one below it\n\nthen\u00a0: the rest ",
    "私はiPhoneが好き。\u3000नमस्ते दुनिया। \u0600 1",
    " ".join(["round and round we go ,"] * 9 + ["and stop"]),
]


@pytest.mark.parametrize("text", TEXTS)
def test_a_message_comes_back_as_written(new, text):
    lm = new()
    lm.learn_many([text] * 3)
    assert lm.generate(temperature=0) == "".join(lm.generate_stream(temperature=0)) == text
    assert reloaded(lm).generate(temperature=0) == text
    assert set(lm.vocabulary[:-2]) == set(words.split(text))


@settings(max_examples=150, deadline=None)
@given(st.text("ab é日(\"'.,1 \t\n\r\x1f\u2003", max_size=40).filter(str.strip))
def test_any_message_comes_back(text):
    lm = InfiniteMarkovModel(adaptive=False)
    lm.learn_many([text] * 2)
    assert lm.generate(temperature=0) == text


@pytest.mark.kernels
def test_a_prompt_may_stop_anywhere():
    lm, text = InfiniteMarkovModel(adaptive=False), "the theatre  (don't go)\n  is\tshut"
    lm.learn_many([text] * 3)
    for cut in set(range(len(text))) - {1, 2}:
        assert text[:cut] + lm.generate(text[:cut], temperature=0) == text


def test_spacing_changes_no_count(new):
    tight, loose = new(), new()
    tight.learn("f(x,y)")
    loose.learn("f ( x ,\n y )")
    assert tight.predict("f(", 4) == loose.predict("f(", 4)


@pytest.mark.kernels
def test_the_commonest_spacing_wins_and_is_forgotten_with_its_text(new, tmp_path):
    lm = new()
    for text, author in [("to be\t \t\t \tor not", "ann")] * 3 + [("to be or not", "bo")]:
        lm.learn(text, author=author)
    assert lm.generate(temperature=0) == "to be\t \t\t \tor not"
    assert b"\t \t\t \t" in saved_bytes(lm)
    lm.forget(author="ann")
    assert lm.generate(temperature=0) == "to be or not"
    assert b"\t \t\t \t" not in saved_bytes(lm)


def test_other_spacing_is_an_edit_and_the_same_is_a_replay(new):
    lm = new()
    lm.learn("a, b", id=1)
    before = saved_bytes(lm)
    lm.learn("a, b", id=1)
    assert saved_bytes(lm) == before
    lm.learn("a,b", id=1)
    assert lm.generate(temperature=0) == "a,b"


def test_a_failed_call_puts_the_spacing_back(new, monkeypatch):
    lm = new()
    lm.learn("x+ y\n\tz", id="old")
    fail_after(monkeypatch, lm, "old", MemoryError)
    with pytest.raises(MemoryError):
        lm.learn("something else", id="old")
    assert lm.generate(temperature=0) == "x+ y\n\tz"


def test_spacing_moves_with_a_window(new):
    lm = new(window=30)
    for number in range(400):
        text = f"n{number}{' ' * (number % 150 + 1)}+m{number}"
        lm.learn(text)
        assert lm.generate(f"n{number}", temperature=0) == text.removeprefix(f"n{number}")


def test_completions_and_phrases_are_spaced_as_learned(new):
    lm = new()
    lm.learn_many(["we use C++ on /usr/bin"] * 30)
    assert lm.complete("we us")[0].text.startswith("use C++")
    assert lm.detokenize(["+", "+", "on"], "we use C") == "++ on"
    assert lm.detokenize(["unheard", ",", "of"]) == "unheard, of"
    assert all(phrase.text.strip() in "we use C++ on /usr/bin" for phrase in lm.phrases())


def test_tokens_without_text_get_the_usual_spacing(new):
    lm = new()
    lm.learn_many([["Well", ",", '"', "yes", '"', "."]] * 3)
    assert lm.generate(temperature=0) == 'Well, "yes".'
    with lm.writer() as writer:
        for token in "No", ",", "(", "never", ")":
            writer.push(token)
            lm.learn("so the message has to move")
    assert reloaded(lm).generate("No", temperature=0) == ", (never)"


@pytest.mark.parametrize("name", ["plain.imm", "adaptive.imm"])
def test_a_released_model_gets_the_spacing_of_its_rule(name, tmp_path):
    lm = InfiniteMarkovModel.load(
        shutil.copy(Path(__file__).parents[2] / "saved_models/format1" / name, tmp_path)
    )
    assert (lm._memory.spacing.gaps > 0).sum() == lm.stats().tokens
    text = reloaded(lm).generate(temperature=0)
    assert text == words.join("", words.split(text)) != ""
