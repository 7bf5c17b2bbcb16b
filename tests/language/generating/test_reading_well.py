"""The default sampler, and the limits that a caller can set."""

import re
from collections import Counter

import pytest
import tokenizers

from imm import InfiniteMarkovModel
from imm.sample_text import reference_prose
from language.corpora import TEA
from streams.errors import InputError
from streams.text import words

PROSE = reference_prose()[:400]
ASIDES = [
    'She said "go to the mill" and left.',
    "He ran (by way of the mill) to town.",
    "We walk to the mill every day.",
    "They live by way of the sea [or so].",
]
WAYS = [{}, {"temperature": 1.5}, {"top_p": 0.9}, {"author": "ann"}, {"device": "cpu"}]


@pytest.fixture(scope="module")
def prose():
    lm = InfiniteMarkovModel()
    lm.learn_many(" ".join(PROSE[at : at + 3]) for at in range(0, len(PROSE), 3))
    return lm


def trigrams(text):
    tokens = ["", "", *words.split(text)]
    return set(zip(tokens, tokens[1:], tokens[2:], strict=False))


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_only_seen_continuations_are_drawn(prose, way):
    seen = set().union(*(trigrams(" ".join(PROSE[at : at + 3])) for at in range(0, len(PROSE), 3)))
    samples = prose.generate_many([""] * 60, seed=0, **way)
    assert len(set(samples)) > 50
    assert all(trigrams(sample) <= seen for sample in samples)
    assert all(sample.endswith(".") for sample in samples)


@pytest.mark.parametrize("way", [{}, {"top_k": 9}], ids=str)
def test_followers_are_weighted_by_the_tree(way):
    lm, counts = InfiniteMarkovModel(adaptive=False), {"v": 20, "w": 9, "x": 4, "y": 2, "z": 1}
    lm.learn_many(
        [f"a b {word}" for word, count in counts.items() for _ in range(count)] + ["c z", "d q"] * 9
    )
    masses = {token: mass for token, mass in lm.predict("a b", 20) if token in counts}
    drawn = Counter(lm.generate_many(["a b"] * 5000, 1, seed=0, **way))
    assert len(drawn) == len(counts)
    for word, mass in masses.items():
        assert drawn[f" {word}"] / 5000 == pytest.approx(mass / sum(masses.values()), abs=0.02)


@pytest.mark.kernels
@pytest.mark.parametrize("tokens", ["words", "whitespace", "chars", "bytes"])
def test_what_is_opened_is_closed(tokens):
    lm = InfiniteMarkovModel(tokens, adaptive=False)
    lm.learn_many(ASIDES * 3)
    for prompt in ["", "We walk (to the", 'So "by way'] * 7:
        text = prompt + lm.generate(prompt, 200, seed=len(lm.ids()))
        lm.learn(ASIDES[len(lm.ids()) % 4])
        assert not set('"()[]') & set(re.sub(r'"[^"]*"|\([^()]*\)|\[[^][]*]', "", text)), text


def test_it_leaves_a_loop():
    lm = InfiniteMarkovModel()
    lm.learn_many(["so " + "far and wide and " * 20 + "home"])
    assert lm.generate("they went far and", temperature=0, max_tokens=500).count("wide") < 4


def test_the_last_subject_gets_only_its_share():
    lm, tail = InfiniteMarkovModel(), [f"Clause {number} binds the licensee." for number in range(21)]
    lm.learn_many(PROSE + tail)
    assert 5 < sum("Clause" in text for text in lm.generate_many([""] * 400, seed=0)) < 40


@pytest.mark.parametrize("tokens", ["words", "whitespace", "chars", "pieces"])
def test_a_prompt_that_stops_inside_a_word_goes_on_with_it(new, tokens):
    if tokens == "pieces":
        tokens = tokenizers.ByteLevelBPETokenizer()
        tokens.train_from_iterator(TEA * 3, show_progress=False)
    lm = new(tokens)
    lm.learn_many([*TEA, "then go"] * 3)
    assert {text[:4] for text in lm.generate_many(["put the ket"] * 9, seed=0)} == {"tle "}
    assert all(text[0] == " " for text in lm.generate_many(["pour the"] * 9, seed=0))


@pytest.mark.parametrize("way", [{}, {"max_copy": 5}, {"smoothed": True}, {"author": "ann"}], ids=str)
def test_max_chars_ends_with_a_sentence(prose, way):
    samples = prose.generate_many([""] * 30, seed=0, max_chars=90, **way)
    assert all(len(text) <= 90 for text in samples)
    assert way.get("smoothed") or all(text.endswith(".") for text in samples)
    assert prose.generate(max_chars=3, min_tokens=9, **way) == ""


@pytest.mark.parametrize("tokens", ["words", "whitespace", "chars", "bytes"])
@pytest.mark.parametrize("way", [{}, {"temperature": 0}, {"smoothed": True}], ids=str)
def test_blocked_words_and_phrases_never_come_in_any_case(tokens, way):
    lm = InfiniteMarkovModel(tokens, adaptive=False)
    lm.learn_many(["the Green Tea is hot", "the green leaf is DaRn hot", "a teapot, darn, is hot"] * 4)
    options = {"blocked": ["green  tea", "darn"], **way}
    samples = lm.generate_many(["", "the Green"] * 15, seed=0, **options)
    texts = [prompt + text for prompt, text in zip(["", "the Green"] * 15, samples, strict=True)]
    edge = r"(?!\S)" if tokens == "whitespace" and "smoothed" in way else r"\b"
    assert not re.search(rf"(?i)\b(green tea|darn){edge}", "\n".join(texts))
    assert any("hot" in text for text in texts)
    assert "".join(lm.generate_stream(seed=1, **options)) == lm.generate(seed=1, **options)


def test_a_phrase_of_ids_is_blocked():
    lm = InfiniteMarkovModel(20)
    lm.learn_many([[1, 2, 3], [1, 2, 13], [4, 2, 3]] * 3)
    assert {tuple(ids) for ids in lm.generate_many([[1]] * 30, seed=0, blocked=[[2, 3]])} >= {(2, 13)}
    assert all(ids[:2] != [2, 3] for ids in lm.generate_many([[1]] * 30, seed=0, blocked=[[2, 3]]))


@pytest.mark.parametrize(
    ("tokens", "name", "value"),
    [("words", "max_chars", 0), (9, "max_chars", 5), ("words", "smoothed", 1), ("bytes", "blocked", [""])],
)
def test_a_bad_limit_is_named(tokens, name, value):
    with pytest.raises(InputError, match=name):
        InfiniteMarkovModel(tokens).generate(**{name: value})
