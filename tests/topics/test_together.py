"""A language model guided by a topic model, and by its authors' own words."""

import math
import runpy
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.contracts import saved_bytes

from athdp import ATHDP, Simulation
from imm import END, UNKNOWN, InfiniteMarkovModel
from streams import Post

POSTS = list(Simulation().posts(700))
TRAIN, HELD_OUT, TEST = POSTS[:600], POSTS[600:640], POSTS[640:]
ORIGIN = {"author": TEST[0].author, "section": TEST[0].section}


def joined(posts, tokens="words", topic_tokens="content"):
    lm, topics = InfiniteMarkovModel(tokens), ATHDP(topic_tokens, style=False)
    lm.learn_many(posts)
    topics.learn_many(posts)
    lm.join(topics)
    return lm, topics


@pytest.fixture(scope="module")
def lm():
    return joined(TRAIN)[0]


def test_guidance_lowers_perplexity_and_a_fit_lowers_it_on_its_posts():
    lm, topics = joined(TRAIN)
    before, unfitted = saved_bytes(lm), lm.perplexity(HELD_OUT, guided=True)
    lm.join(topics, HELD_OUT)
    assert lm.perplexity(HELD_OUT, guided=True) < unfitted
    assert lm.perplexity(TEST, guided=True) < lm.perplexity(TEST)
    assert saved_bytes(lm) == before


def test_log_prob_is_the_chain_of_the_distributions_rows(lm):
    tokens = [prediction.token for prediction in lm.predict("", 4) if prediction.token is not END]
    rows = lm.distribution([tokens[:end] for end in range(len(tokens) + 1)], **ORIGIN)
    assert rows.sum(1).tolist() == pytest.approx([1] * len(rows), abs=1e-5)
    chain = [row[lm.vocabulary.index(token)] for row, token in zip(rows, [*tokens, END], strict=True)]
    assert lm.log_prob(tokens, **ORIGIN) == pytest.approx(sum(map(math.log, chain)), abs=1e-3)
    assert lm.log_prob(tokens, **ORIGIN) != lm.log_prob(tokens) == lm.log_prob(tokens, author=None)


def test_predict_is_the_top_of_the_distribution(lm):
    row = dict(zip(lm.vocabulary, lm.distribution([""], **ORIGIN)[0].tolist(), strict=True))
    del row[UNKNOWN]
    best = lm.predict("", 5, **ORIGIN)
    assert [p for _, p in best] == [row[token] for token, _ in best] == sorted(row.values())[::-1][:5]


def test_generation_draws_from_the_distribution(lm):
    drawn = Counter(lm.generate_many([""] * 1500, 1, seed=0, **ORIGIN))
    for token, probability in lm.predict("", 3, **ORIGIN):
        assert drawn[token] / 1500 == pytest.approx(probability, abs=0.03)


def test_generation_keeps_its_options(lm):
    first = lm.predict("", 1, **ORIGIN)[0].token
    assert lm.generate("", 1, temperature=0, **ORIGIN) == first
    options = {"seed": 3, "min_tokens": 30, "blocked": [first], **ORIGIN}
    text = lm.generate("", 30, **options)
    assert text == "".join(lm.generate_stream("", 30, **options))
    assert len(lm.explain(text)) == 31
    assert first not in [explanation.token for explanation in lm.explain(text)]


def test_a_section_lifts_its_words_in_any_case():
    themes = {"chess": "Rook Pawn Bishop Gambit", "bread": "Rye Flour Oven Yeast"}
    lm, _ = joined([Post(f"{text} " * 3, section=name) for _ in range(40) for name, text in themes.items()])
    assert lm.predict("", 1, section="chess")[0].token == "Rook"
    assert lm.predict("", 1, section="bread")[0].token == "Rye"


def test_an_author_needs_no_topic_model_and_can_be_forgotten():
    lm = InfiniteMarkovModel()
    lm.learn_many([Post(text, author=text) for _ in range(20) for text in ("tea", "coffee")])
    assert [lm.predict("", 1, author=name)[0].token for name in ("tea", "coffee")] == ["tea", "coffee"]
    lm.forget(author="tea")
    assert lm.log_prob("coffee", author="tea") == pytest.approx(lm.log_prob("coffee"), abs=1e-5)


@pytest.mark.parametrize(
    ("posts", "tokens", "topic_tokens"),
    [([], "words", "content"), (TRAIN[:9], "bytes", "content"), ([Post([1, 2], author="a")], 5, 5)],
)
def test_empty_and_mismatched_models_answer(posts, tokens, topic_tokens):
    lm, _ = joined(posts, tokens, topic_tokens)
    assert float(lm.distribution([[]], author="a", section="new").sum()) == pytest.approx(1, abs=1e-5)
    assert math.isfinite(lm.log_prob([], author="a"))
    assert len(lm.generate([], 0, author="a")) == 0


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda lm: InfiniteMarkovModel().predict(section="a"), "join"),
        (lambda lm: lm.join("forum.athdp"), "topics"),
        (lambda lm: lm.join(None, "text"), "held_out"),
        (lambda lm: lm.predict(author=b"ann"), "author"),
        (lambda lm: lm.predict(writer="ann"), "writer"),
        (lambda lm: lm.perplexity(TEST, learn=True, guided=True), "guided"),
    ],
)
def test_a_bad_argument_is_named(lm, call, named):
    with pytest.raises((TypeError, ValueError), match=named):
        call(lm)


def test_the_demo_writes_in_the_named_section(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["write_as.py", "--author", TEST[0].author, "--section", "home"])
    runpy.run_path(str(Path(__file__).parents[2] / "demos" / "write_as.py"), run_name="__main__")
    assert capsys.readouterr().out.startswith(f"As {TEST[0].author} in /home:")
