"""An author's and a thread's own words as experts."""

import json
import math
import subprocess
import sys
from collections import Counter

import pytest
from typer.testing import CliRunner

from imm import END, UNKNOWN, InfiniteMarkovModel
from imm.cli import app
from streams import Post

DRINKS = {"ann": "tea", "bo": "tonic", "cy": "toddy"}
POSTS = [
    Post(f"I would like {drink} today", author=name, thread=f"{drink} lovers")
    for name, drink in [*DRINKS.items()] * 4
] + [Post("tea tonic toddy")]
ASKER = {"author": "ann", "thread": "tonic lovers"}


@pytest.fixture(scope="module")
def lm(new):
    lm = new()
    lm.learn_many(POSTS)
    return lm


@pytest.mark.kernels
def test_an_author_and_a_thread_each_put_their_word_first(lm):
    for name, drink in DRINKS.items():
        for asker in {"author": name}, {"thread": f"{drink} lovers"}:
            assert lm.predict("I would like", 1, **asker)[0].token == drink
            assert lm.complete("I would like t", 1, **asker)[0].text.startswith(drink)


def test_all_queries_have_one_distribution(lm):
    tokens = ["I", "would", "like", "toddy", END]
    rows = lm.distribution([tokens[:end] for end in range(len(tokens))], **ASKER)
    assert rows.sum(1).tolist() == pytest.approx([1] * len(rows), abs=1e-5)
    cursor, total = lm.cursor(**ASKER), 0.0
    for token, row in zip(tokens, rows.tolist(), strict=True):
        expected = dict(zip(lm.vocabulary, row, strict=True))
        del expected[UNKNOWN]
        assert dict(cursor.predict(99)) == pytest.approx(expected, abs=1e-6)
        assert [p for _, p in cursor.predict(2)] == pytest.approx(sorted(expected.values())[:-3:-1], abs=1e-6)
        total += (score := cursor.push(token))
        assert score == pytest.approx(math.log(expected[token]), abs=1e-4)
    assert lm.log_prob(tokens[:-1], **ASKER) == pytest.approx(total)


def test_smoothed_generation_draws_from_that_distribution(lm):
    drawn = Counter(lm.generate_many(["I would like"] * 1500, 1, seed=0, smoothed=True, **ASKER))
    predictions = lm.predict("I would like", 99, **ASKER)
    for token, probability in predictions[:3]:
        share = probability / sum(p for _, p in predictions)
        assert drawn[f" {token}"] / 1500 == pytest.approx(share, abs=0.04)


def test_a_stranger_gets_the_models_own_probabilities(lm):
    assert lm.predict("I would", author="new", thread="new") == lm.predict("I would")


def test_a_cursor_follows_what_its_author_writes_and_takes_back(new):
    lm = new()
    lm.learn_many(POSTS)
    cursor = lm.cursor("I would like", author="ann")
    lm.learn("I would like cocoa", id="new", author="ann")
    assert "cocoa" in dict(cursor.predict())
    lm.forget(id="new")
    assert cursor.predict() == lm.predict("I would like", author="ann")
    assert "cocoa" not in dict(cursor.predict())


def test_the_commands_name_the_asker_and_import_no_torch(tmp_path):
    lm = InfiniteMarkovModel()
    lm.learn_many([*POSTS, Post("tisane", author="bo", thread="herbs")])
    lm.save(path := tmp_path / "m.imm")

    def answers(*arguments):
        lines = CliRunner().invoke(app, [*arguments, "-m", str(path), "--json"]).stdout.splitlines()
        return [json.loads(line) for line in lines]

    assert not answers("complete", "tis", "--author", "ann")
    assert answers("complete", "tis", "--author", "ann", "--thread", "herbs")[0]["text"] == "tisane"
    assert not answers("complete", "t", "--min-probability", "0.99")
    assert answers("predict", "I would like", "--author", "cy", "--block", "tea")[0]["token"] == "toddy"
    assert answers("generate", "I would like", "--author", "cy", "--top-k", "1")[0]["text"] == " toddy today"
    script = (
        f"import sys, imm; lm = imm.InfiniteMarkovModel.load({str(path)!r}); "
        "lm.predict('I', author='ann', thread='herbs'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
