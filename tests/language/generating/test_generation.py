from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from imm import END
from imm.queries.stops import StopScanner
from language.corpora import BOOK, TEA
from streams.errors import BadType, InputError

DRAWS = 4000


def expected_shares(lm, context, temperature=1.0, top_k=None, top_p=None, blocked=()):
    row = lm.distribution([context])[0].numpy().astype(float)[:-1] ** (1 / temperature)
    row[[lm.vocabulary.index(token) for token in blocked]] = 0
    order = np.argsort(-row, kind="stable")[: np.count_nonzero(row)][:top_k]
    shares = row[order] / row[order].sum()
    shares = shares[np.cumsum(shares) - shares < (top_p or 2)]
    return dict(zip((lm.vocabulary[column] for column in order), shares / shares.sum(), strict=False))


def assert_drawn_from(drawn, shares):
    """Pearson's test, with the tokens in cells of 2% or more, at about p = 1e-5 (by Wilson and Hilferty)."""
    counts = Counter(drawn)
    assert set(counts) <= set(shares)
    before = np.cumsum(list(shares.values())) - list(shares.values())
    cells = np.unique((before * 50).astype(int), return_inverse=True)[1]
    expected = np.bincount(cells, list(shares.values())) * len(drawn)
    seen = np.bincount(cells, [counts[token] for token in shares])
    assert ((seen - expected) ** 2 / expected).sum() < len(seen) * (1 + 4.5 * np.sqrt(2 / 9 / len(seen))) ** 3


@pytest.mark.parametrize("device", [None, "cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0.6},
        {"temperature": 1.4},
        {"top_k": 6},
        {"top_p": 0.3},
        {"temperature": 0.8, "top_k": 12, "top_p": 0.7},
        {"blocked": ["object", "same"], "temperature": 0.9},
    ],
    ids=str,
)
def test_draws_follow_the_distribution(book, options, device):
    drawn = book.generate_many(
        ["an object of the"] * (DRAWS // 4 if device else DRAWS),
        1,
        seed=0,
        device=device,
        smoothed=True,
        **options,
    )
    assert_drawn_from(
        [text.strip() or END for text in drawn], expected_shares(book, "an object of the", **options)
    )


def test_draws_of_integer_ids_reach_unseen_ones(new):
    lm = new(30)
    lm.learn_many([[1, 2, 3], [1, 2, 4]])
    drawn = lm.generate_many([[7]] * DRAWS, 1, seed=0, smoothed=True)
    assert_drawn_from([ids[0] if ids else END for ids in drawn], expected_shares(lm, [7]))


def test_a_seed_reproduces_and_none_does_not(book):
    assert book.generate("The", seed=5, min_tokens=9) == book.generate("The", seed=5, min_tokens=9)
    assert len({book.generate("The", min_tokens=20) for _ in range(5)}) > 1


@pytest.mark.parametrize("tokens", ["words", "whitespace", "chars", "bytes"])
def test_a_stream_adds_up_to_the_whole(new, tokens):
    lm = new(tokens)
    lm.learn_many([*BOOK[:60], "He said, \"日本語 is 'fun'\".", "smörgås å på"] * 2)
    for seed in range(12):
        prompt, options = (
            ["", "He said", "smörg"][seed % 3],
            {"seed": seed, "stop": [None, ["e t", "."]][seed % 2], "smoothed": seed > 5},
        )
        assert "".join(lm.generate_stream(prompt, **options)) == lm.generate(prompt, **options)


def test_text_is_spaced_as_people_write(new):
    lm, text = new(), "She said, \"It's $5.50 (or so), isn't it?\" and left."
    lm.learn_many([text] * 30)
    for prompt in "", "She", "She ", 'She said, "', "She said, \"It's $5.50 (or so":
        assert prompt + lm.generate(prompt, temperature=0) == text


def test_words_that_look_like_markers_are_ordinary(new):
    lm = new("whitespace")
    lm.learn_many(["<s> END </s> <unk> UNKNOWN"] * 20)
    assert lm.generate(temperature=0) == "<s> END </s> <unk> UNKNOWN"


def test_stop_strings_minimum_length_and_blocked_words(new):
    lm = new()
    lm.learn_many(TEA * 9)
    assert lm.generate("pour", temperature=0, stop=["jug", "d pa"]) == " the tea an"
    for seed in range(20):
        words = lm.generate(max_tokens=40, min_tokens=30, blocked=["the", "absent"], seed=seed).split()
        assert 30 <= len(words) <= 40
        assert "the" not in words
    assert lm.generate(min_tokens=1, blocked=lm.vocabulary[:-2]) == ""


@pytest.mark.parametrize(
    ("limit", "way"),
    [
        (1, {}),
        (2, {}),
        (5, {}),
        (2, {"smoothed": True}),
        (2, {"device": "cpu", "smoothed": True}),
        (1, {"author": "ann", "max_tokens": 12}),
    ],
    ids=str,
)
def test_max_copy_limits_runs_of_learned_text(book, limit, way):
    def runs(lines):
        return {
            tuple(words[at : at + limit + 1])
            for words in map(str.split, lines)
            for at in range(len(words) - limit)
        }

    assert runs(book.generate_many([""] * 30, seed=0, **way)) & runs(BOOK)
    limited = runs(book.generate_many([""] * 30, seed=0, max_copy=limit, **way))
    assert len(limited) > 30
    assert not limited & runs(BOOK)


@pytest.mark.kernels
def test_every_sampler_bars_the_same_copies(new):
    lm = new()
    lm.learn_many(TEA * 2)
    prompts, options = (
        ["the", "pour the", "the tea is"],
        {"max_tokens": 4, "temperature": 0, "max_copy": 2, "smoothed": True},
    )
    sparse = lm.generate_many(prompts, blocked=["in", "on"], **options)
    assert sparse != lm.generate_many(prompts, blocked=["in", "on"], **options | {"max_copy": None})
    for way in {"device": "cpu"}, {"author": "nobody"}, {"device": "cpu", "author": "nobody"}:
        assert lm.generate_many(prompts, blocked=["in", "on"], **options, **way) == sparse


@pytest.mark.parametrize(
    "method", ["generate", "generate_stream", "generate_many", "predict", "log_prob", "distribution"]
)
def test_a_mistyped_keyword_is_named(book, method):
    with pytest.raises(BadType, match=rf"^{method}\(\) got an unexpected keyword 'temprature'$"):
        getattr(book, method)(["the"], author="ann", temprature=0.5)


def test_a_stop_scanner_holds_back_what_may_begin_a_stop_string():
    scanner = StopScanner(("END", "\n\n"))
    assert [scanner.push(piece) for piece in ("the E", "N", "tire\n")] == ["the ", "", "ENtire"]
    assert (scanner.held, scanner.stopped) == ("\n", False)
    assert (scanner.push("a END b"), scanner.held, scanner.stopped) == ("\na ", "", True)


@pytest.mark.parametrize("name", ["temperature", "top_k", "blocked"])
@pytest.mark.parametrize(
    "value",
    [-(10**5000), Fraction(10**5000, 3), np.timedelta64(1, "D"), np.array(1)],
    ids=lambda value: type(value).__name__,
)
def test_an_odd_value_is_the_callers_fault(book, name, value):
    with pytest.raises(InputError, match=name):
        book.generate(**{name: value})
