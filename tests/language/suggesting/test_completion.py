import math
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.contracts import ODD_TEXTS

from imm import InfiniteMarkovModel
from imm.queries.suggestions.folding import plain
from language.corpora import BOOK, TEA
from streams.text import words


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


@pytest.fixture(scope="module")
def keyboard():
    lm = InfiniteMarkovModel()
    lines = [
        *["Thanks for the help, said Alice.", "I don't think so", "I can't come because of the rain"] * 6,
        *[
            "Cant",
            "THANKS",
            "Hb HDTV",
            "this thing",
            "une épée",
            "c'est déjà ça",
            "İzmir ılık",
            "at 12:45 pay 7.25",
        ],
        *["도서관에 갑니다", "과자", unicodedata.normalize("NFD", "việt"), "việt", "Straße", "𐐀𐐁𐐂"],
    ]
    lm.learn_many(lines)
    return lm


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("epe", "épée"),
        ("deja", "déjà"),
        ("l'ép", "l'épée"),
        ("c’e", "c’est"),
        ("anti-rai", "anti-rain"),
        ("izm", "İzmir"),
        ("ili", "ılık"),
        ("strass", "Straße"),
        ("viê", "việt"),
        ("vie\u0302", "vie\u0323\u0302t"),
        ("돗", "도서관에"),
        ("도서ㄱ", "도서관에"),
        ("고", "과자"),
        ("𐐀", "𐐀𐐁𐐂"),
        ("at 12:", "at 12:45"),
        ("pay 7.", "pay 7.25"),
        ("becuase", "because"),
        ("becase", "because"),
        ("becaiuse", "because"),
        ("vecause", "because"),
        ("Thnaks", "Thanks"),
        ("I cant", "I can't"),
        ("I don’t th", "I don’t think"),
        ("Thanks", "Thanks for"),
        ("THANKS FOR THE H", "THANKS FOR THE HELP"),
        ("THANKS FOR ", "THANKS FOR THE"),
        ("the HDTV h", "the HDTV help"),
        ("said Alice ", "said Alice."),
    ],
)
def test_a_real_keyboard(keyboard, typed, expected):
    texts = completed(keyboard, typed)
    assert texts[0].startswith(expected)
    assert len({unicodedata.normalize("NFC", text).lower() for text in texts}) == len(texts)


def test_a_slip_is_forgiven_only_once_and_where_little_else_matches(keyboard):
    assert completed(keyboard, "bceuase") == completed(keyboard, "qz") == completed(keyboard, "दु") == []
    assert all(text.lower().startswith("i don't thi") for text in completed(keyboard, "I don't thi", 9))


@given(st.text(max_size=6), st.integers(1, 6))
@settings(max_examples=60)
def test_every_beginning_of_a_word_finds_it(word, length):
    lm, word = InfiniteMarkovModel("whitespace", adaptive=False), "".join(word.split()) + "z"
    lm.learn(f"x{word}")
    assert [plain(each.text) for each in lm.complete(f"x{word[:-1][:length]}", 1)] == [plain(f"x{word}")]


def test_a_phrase_has_the_probability_of_all_its_words(new):
    lm = new()
    lm.learn_many(f"w{number}, as far as I know, x{number}" for number in range(300))
    ((text, _, probability),) = lm.complete("w1, ", 1)
    cursor = lm.cursor("w1,")
    assert probability == pytest.approx(math.exp(sum(map(cursor.push, words.split(text)))))
    (shorter,) = lm.complete("w1, ", min_probability=probability + 1e-9)
    assert text.startswith(shorter.text)
    assert shorter.probability > probability
    assert lm.complete("w1, ", min_probability=1) == []


@pytest.mark.parametrize("tokens", ["words", "whitespace", "chars"])
def test_what_is_blocked_is_not_offered(new, tokens):
    lm = new(tokens)
    lm.learn_many(["pour the tea now", "pour the tea now", "pour the tonic", "I don't"] * 9)
    for blocked in ["TEA"], ["the tea"]:
        assert lm.complete("pour the t", 1, blocked=blocked)[0].text == "tonic"
        assert not any("tea" in each.text.split() for each in lm.complete("pour th", blocked=blocked))
        if tokens != "chars":
            assert lm.predict("pour the", 1, blocked=blocked)[0].token == "tonic"
            assert lm.cursor("pour the", blocked=blocked).predict(1)[0].token == "tonic"
    assert "don't" not in [each.text for each in lm.complete("I do", blocked=["don’t"])]


def test_a_model_of_ids_blocks_ids_and_runs_of_them():
    lm = InfiniteMarkovModel(5)
    lm.learn_many([[1, 2], [1, 2], [1, 3]] * 5)
    assert [lm.predict([1], 1, blocked=it)[0].token for it in ([2], [[1, 2]], [[4, 2]])] == [3, 3, 2]


@pytest.mark.parametrize(
    "wrong",
    [{"min_probability": 1.5}, {"blocked": "tea"}, {"blocked": [""]}, {"author": 1.5}, {"thread": b"t"}],
)
def test_a_bad_argument_is_named(keyboard, wrong):
    with pytest.raises((TypeError, ValueError), match=next(iter(wrong))):
        keyboard.complete("t", **wrong)
