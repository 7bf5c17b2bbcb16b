"""What an asker is offered of other people's text."""

import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.contracts import fail_after, reloaded, saved_bytes

from imm import END, InfiniteMarkovModel
from imm.queries.front import LanguageModel
from streams import Post

CHAT = [Post(f"my {thing} is here now", author=name) for thing in ("phone", "password") for name in "abc"]
SECRETS = {
    "write to ": "zed@example.org",
    "my phone is ": "555 010 4477",
    "ring ": "020-7946-0018",
    "my password is ": "Hunter22x",
}


def chat(new=InfiniteMarkovModel, *arguments, **options):
    lm = new(*arguments, **options)
    lm.learn_many(CHAT)
    for before, secret in SECRETS.items():
        lm.learn(before + secret, author="zed", thread="home")
    return lm


def offered(lm, typed, **asker):
    """All that any query puts after the typed text."""
    texts = [typed[: each.start] + each.text for each in lm.complete(typed, 20, **asker)]
    for smoothed in False, True:
        options = {"smoothed": smoothed, "max_tokens": 20, **asker}
        drawn = [
            lm.generate(typed, temperature=0, **options),
            *lm.generate_many([typed] * 3, seed=1, **options),
        ]
        texts += (typed + text for text in (*drawn, "".join(lm.generate_stream(typed, seed=2, **options))))
    predictions = lm.predict(typed, 50, **asker)
    assert predictions == lm.cursor(typed, **asker).predict(50)
    return "\n".join(texts + [str(token) for token, _ in predictions])


@pytest.mark.parametrize("tokens", ["words", "whitespace", "chars", "bytes"])
@pytest.mark.parametrize("asker", [{}, {"author": "a"}, {"thread": "home"}])
def test_one_authors_secret_is_offered_to_no_other(tokens, asker):
    lm = chat(InfiniteMarkovModel, tokens)
    for before, secret in SECRETS.items():
        assert before + secret[:3] not in offered(lm, before, **asker)
        assert secret not in offered(lm, before + secret[0], **asker)


@pytest.mark.parametrize("tokens", ["words", "chars"])
@pytest.mark.parametrize(("before", "secret"), SECRETS.items())
def test_who_may_see_a_secret(tokens, before, secret):
    def sees(**asker):
        return secret in lm.generate(before, temperature=0, **asker)

    lm = chat(InfiniteMarkovModel, tokens)
    for _ in range(9):
        lm.learn(before + secret, author="zed", thread="home")
    assert [sees(), sees(author="zed"), sees(author="a", thread="home")] == [False, True, True]
    lm.hide_secrets = False
    assert sees()
    lm.hide_secrets = True
    for author in "b", None:
        lm.learn(before + secret, id="copy", author=author)
        assert [sees(), sees(author="a")] == [True, True]
        lm.forget(id="copy")
        assert [sees(), sees(author="a")] == [False, False]
    for author in "abc":
        lm.forget(author=author)
    assert sees()


@pytest.mark.parametrize("tokens", ["words", "chars"])
def test_a_named_author_is_not_offered_anothers_own_word(tokens):
    lm = chat(InfiniteMarkovModel, tokens)
    lm.learn_many([Post("my poem is sonorous", author="zed"), Post("our urn", author="b")] * 3)
    assert "sonorous" in offered(lm, "my poem is ")
    assert "sonorous" in offered(lm, "my poem is ", author="zed")
    assert "sonorous" not in offered(lm, "my poem is ", author="a") + offered(lm, "sonoro", author="a")
    lm.min_authors = 1
    assert "sonorous" in offered(reloaded(lm), "my poem is ", author="a")


def test_the_open_words_are_found_behind_many_private_ones():
    lm = chat()
    lm.learn(" ".join(f"w{number}" for number in range(400)) * 3, author="zed")
    predictions = lm.predict("w1", 9, author="a")
    assert {token for token, _ in predictions} == {"my", "phone", "password", "is", "here", "now", END}
    assert predictions[:1] == lm.predict("w1", 1, author="a")


def test_a_model_without_its_history_withholds_all_that_looks_secret(monkeypatch):
    monkeypatch.setattr(InfiniteMarkovModel, "_privacy", LanguageModel._privacy)  # as a sharded one has it
    lm = chat()
    lm.learn("write to zed@example.org", author="a")
    assert "zed@" not in offered(lm, "write to ")
    lm.hide_secrets = False
    assert "zed@" in offered(lm, "write to ")


def test_a_private_word_takes_no_share_of_the_probability():
    lm = chat()
    lm.learn("phoney", author="zed")
    assert [each.probability for each in lm.complete("pho", author="a", min_probability=1)] == [1]


def test_a_phrase_must_pass_as_a_whole():
    lm = InfiniteMarkovModel()
    lm.learn_many([Post("sell the shares on Monday", author="zed", thread="deal")] * 60)
    lm.learn("Monday on shares the sell", author="a")
    lm.learn_many([Post("sell the shares on Monday", author="zed", thread="deal")] * 9)
    assert lm.complete("sel", author="b")[0].text == "sell"
    for asker in {}, {"author": "zed"}, {"author": "b", "thread": "deal"}:
        assert lm.complete("sel", **asker)[0].text.startswith("sell the shares")


@pytest.mark.parametrize("spam", ["thanks for the money", "thanks for the money " * 200, "money " * 900])
def test_one_message_does_not_displace_an_established_suggestion(new, spam):
    lm = new()
    for number in range(8):
        lm.learn_many([Post("thanks for the help", author=f"a{number}"), Post("money", author=f"a{number}")])
    lm.learn(spam, author="spammer", thread="t")
    for asker in {"author": "a0"}, {"author": "new", "thread": "t"}:
        assert lm.complete("thanks for the ", 1, **asker)[0].text == "help"
        assert lm.predict("thanks for the", 1, **asker)[0].token == "help"
    assert "money" in [token for token, _ in lm.predict("thanks for the", 3, author="spammer")]


def test_a_flood_does_not_cost_the_established_word_its_place_to_a_commoner_one():
    lm = InfiniteMarkovModel()
    for number in range(6):
        for text in "by the way", *["in the end", "money"] * 3:
            lm.learn(text, author=f"a{number}")
    lm.learn("by the money " * 200, author="spammer")
    assert lm.predict("by the", 1, author="new")[0].token == "way"


NAMES, THREADS = st.sampled_from([None, "ann", "bo", "cy"]), st.sampled_from([None, "t", "u"])
TEXTS, IDS = st.lists(st.sampled_from("abcdefgh"), max_size=6).map(" ".join), st.sampled_from("12345")
STEPS = st.one_of(
    st.builds(Post, TEXTS, IDS, NAMES, thread=THREADS),
    st.tuples(st.sampled_from(["forget", "reload", "push"]), IDS),
)


@settings(max_examples=40)
@given(st.lists(st.lists(STEPS, max_size=4), max_size=8), st.sampled_from([None, 5, 14]), st.integers(1, 3))
def test_the_words_offered_follow_the_held_messages(rounds, window, least):
    lm, posts = InfiniteMarkovModel(window=window, min_authors=least), {"open": Post("", author="cy")}
    writer = lm.writer("open", "cy")
    for steps in rounds:
        for step in steps:
            if isinstance(step, Post):
                posts[lm.learn(step)] = step
            elif step[0] == "forget":
                lm.forget(id=step[1])
            elif step[0] == "push":
                writer.push(step[1].translate(str.maketrans("12345", "abcxy")))
            else:
                lm.take_on(reloaded(lm))
        held = [(posts[id], word) for id in lm.ids() for word in lm.text(id).split()]
        expected = {
            word
            for post, word in held
            if post.author in (None, "ann")
            or post.thread == "t"
            or len({other.author for other, same in held if same == word}) >= least
        }
        predictions = lm.predict("?", 99, author="ann", thread="t")
        assert {token for token, _ in predictions} - {END} == expected
        assert dict(predictions) == pytest.approx(
            dict(reloaded(lm).predict("?", 99, author="ann", thread="t"))
        )


def test_a_failed_call_puts_a_message_back_in_its_thread(monkeypatch):
    lm = chat()
    lm.learn("a zebra", id="z", author="zed", thread="zoo")
    assert lm.complete("zebr", author="a", thread="zoo")
    fail_after(monkeypatch, lm, "z", MemoryError)
    with pytest.raises(MemoryError):
        lm.learn_many([Post("a yak", "z", "zed", thread="farm"), Post("more", "y")])
    assert lm.complete("zebr", author="a", thread="zoo")
    assert not lm.complete("zebr", author="a", thread="farm")


def test_a_forgotten_thread_leaves_the_file_and_queries_change_nothing():
    lm = chat()
    before = saved_bytes(lm)
    offered(lm, "my ", author="zed", thread="home")
    assert saved_bytes(lm) == before
    assert b"home" in before
    lm.forget(author="zed")
    assert b"home" not in saved_bytes(lm)


@pytest.mark.parametrize(("name", "value"), [("min_authors", 0), ("min_authors", "2"), ("hide_secrets", 1)])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        InfiniteMarkovModel(**{name: value})
    with pytest.raises((TypeError, ValueError), match=name):
        setattr(InfiniteMarkovModel(), name, value)


def test_a_model_that_has_been_asked_is_freed_without_the_collector():
    lm = chat()
    offered(lm, "my ", author="zed")
    lm.generate()
    memory = weakref.ref(lm._memory)
    del lm
    assert memory() is None


def test_generation_goes_past_a_place_where_only_secrets_have_come():
    lm = InfiniteMarkovModel(adaptive=False)
    lm.learn_many(Post(f"at {10**9 + n} the job ran", author=f"a{n % 2}") for n in range(2100))
    for text in lm.generate_many([""] * 3, seed=0):
        assert text.startswith("at")
        assert not any(map(str.isdigit, text))
