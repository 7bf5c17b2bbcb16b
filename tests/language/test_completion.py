import pytest
from support.contracts import ODD_TEXTS

from language.corpora import BOOK, TEA


def completed(lm, typed, k=3):
    return [typed[: each.start] + each.text for each in lm.complete(typed, k)]


@pytest.mark.kernels
def test_the_prefix_filters_before_the_ranking(new):
    lm = new()
    lm.learn_many(TEA * 3)
    lm.learn("a zyzzyva")
    assert completed(lm, "pour the z") == ["pour the zyzzyva"]
    assert completed(lm, "pour the q") == []
    assert lm.complete("pour the z")[0][1:] == (9, 1.0)


def test_probabilities_are_the_distribution_given_the_prefix(book):
    row = book.distribution(["the value of the"])[0].tolist()
    shares = {word: p for word, p in zip(book.vocabulary[:-2], row, strict=False) if word.startswith('"__')}
    best = sorted(shares, key=shares.get, reverse=True)[:5]
    completions = book.complete('the value of the "__', 5)
    assert [each.text.split()[0] for each in completions] == best
    expected = [shares[word] / sum(shares.values()) for word in best]
    assert [each.probability for each in completions] == pytest.approx(expected, rel=1e-4)


def test_a_word_taught_once_is_offered_at_once(new):
    lm = new()
    lm.learn_many(BOOK)
    lm.learn("see you tomorrow", id="note")
    assert completed(lm, "see you to")[0] == "see you tomorrow"
    assert "the tomorrow" in completed(lm, "the tomo")
    lm.forget(id="note")
    assert completed(lm, "see you tomo") == []


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Tomo", "Tomorrow"),
        ("TOMO", "TOMORROW"),
        ("lond", "London"),
        ("iph", "iPhone"),
        ("Éc", "École"),
        ("(tomo", "(tomorrow"),
        ("don'", "don't"),
    ],
)
def test_case_and_punctuation(new, typed, expected):
    lm = new()
    lm.learn_many(["tomorrow", "London", "iPhone", "école", "don't"])
    assert completed(lm, typed) == [expected]


def test_a_sure_phrase_comes_whole(new):
    lm = new()
    lm.learn_many(f"w{number}, as far as I know, x{number}" for number in range(300))
    assert completed(lm, "w1, as f")[0] == "w1, as far as I know,"
    assert completed(lm, "w1,")[0] == completed(lm, "w1, ")[0] == "w1, as far as I know,"


@pytest.mark.parametrize("tokens", ["chars", "bytes"])
def test_models_of_characters_spell_the_word_out(new, tokens):
    lm = new(tokens)
    lm.learn_many([*TEA, "eat smörgås now"] * 9)
    assert completed(lm, "the ke")[0] == "the kettle"
    assert completed(lm, "eat sm")[0] == "eat smörgås"
    assert set(completed(lm, "the ")) == {"the kettle", "the tea", "the milk"}


@pytest.mark.parametrize("tokens", ["words", "whitespace", "chars", "bytes"])
def test_odd_text_and_empty_models(new, tokens):
    lm = new(tokens)
    assert lm.complete("x", 0) == []
    assert all(each.start == 0 for each in lm.complete("") + lm.complete("x"))
    lm.learn_many(ODD_TEXTS * 9)
    for text in ODD_TEXTS:
        assert all(0 < each.probability <= 1 for each in lm.complete(text[:-1]))
    assert completed(lm, "नमस्ते दु")[0] == "नमस्ते दुनिया"
