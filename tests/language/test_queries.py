import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.contracts import ODD_TEXTS, reloaded, saved_bytes

from imm import END, UNKNOWN, InfiniteMarkovModel
from language.corpora import BOOK, TEA
from streams import ModelFileError


def test_a_probability_worked_out_by_hand():
    lm = InfiniteMarkovModel(3, adaptive=False, stop_prior=(1, 1), discount=0.5, strength=1.0, max_order=1)
    lm.learn([0])
    # Two customers at two tables, over a base of 1/4: (1 - 0.5 + (1 + 2 * 0.5) / 4) / (1 + 2).
    assert lm.distribution([[]])[0].tolist() == pytest.approx([1 / 3, 1 / 6, 1 / 6, 1 / 3, 0])
    assert lm.vocabulary == (0, 1, 2, END, UNKNOWN)


def test_an_empty_model_predicts_the_end():
    lm = InfiniteMarkovModel()
    assert lm.predict("anything") == [(END, pytest.approx(0.5))]
    assert lm.generate("anything") == ""
    assert lm.log_prob("") == pytest.approx(math.log(0.5))


def test_log_prob_is_the_chain_of_the_distribution(book):
    tokens = ["the", "value", "of", "the", "object", "is", "not", "the", "same", "value"]
    rows = book.distribution([tokens[:n] for n in range(len(tokens) + 1)])
    chain = [
        math.log(row[book.vocabulary.index(token)]) for row, token in zip(rows, [*tokens, END], strict=True)
    ]
    cursor = book.cursor()
    assert [cursor.push(token) for token in [*tokens, END]] == pytest.approx(chain, abs=1e-4)
    assert [each.log_prob for each in book.explain(tokens)] == pytest.approx(chain, abs=1e-4)
    assert book.log_prob(tokens) == pytest.approx(sum(chain), abs=1e-3)
    assert book.perplexity([tokens, tokens]) == pytest.approx(math.exp(-np.mean(chain)), rel=1e-4)


@pytest.mark.parametrize("k", [1, 10, 300, 10**9])
def test_top_k_is_exact(book, k):
    contexts = ["", "zzz", "the", *(line.split()[:5] for line in BOOK[::150]), " ".join(BOOK[7:12])]
    for context, row in zip(contexts, book.distribution(contexts).numpy(), strict=True):
        best = book.predict(context, k)
        assert [each.probability for each in best] == pytest.approx(np.sort(row[:-1])[::-1][:k], rel=1e-4)
        assert [row[book.vocabulary.index(token)] for token, _ in best] == pytest.approx(
            [p for _, p in best], rel=1e-4
        )


@given(st.lists(st.lists(st.integers(0, 11), max_size=30), max_size=5), st.integers(0, 16))
def test_top_k_is_exact_for_integer_ids(messages, k):
    lm = InfiniteMarkovModel(14)
    lm.learn_many(messages)
    expected = np.sort(lm.distribution([[1, 2]])[0].numpy()[:-1])[::-1][:k]
    assert [each.probability for each in lm.predict([1, 2], k)] == pytest.approx(expected, rel=1e-4)


@pytest.mark.cuda
def test_a_gpu_gives_the_same_rows(book):
    assert book.distribution(BOOK[:9], "cuda").cpu().numpy() == pytest.approx(
        book.distribution(BOOK[:9]), abs=1e-6
    )


def test_a_new_word_is_charged_for_its_spelling(book):
    unknown = math.log(book.distribution(["the"])[0, -1])
    plausible, garbled = (book.explain(f"the {word}")[1].log_prob for word in ("restaring", "qzxjkwvqz"))
    assert garbled < plausible < unknown


def test_a_small_model_does_not_score_new_text_better():
    small, large = InfiniteMarkovModel(), InfiniteMarkovModel()
    small.learn_many(BOOK[:10])
    large.learn_many(BOOK[:-100])
    assert (
        InfiniteMarkovModel().perplexity(BOOK[-100:])
        > small.perplexity(BOOK[-100:])
        > large.perplexity(BOOK[-100:])
    )


def test_scoring_while_learning_is_learning(new):
    scored, learned, written = new(), new(), new()
    perplexity = scored.perplexity(TEA, learn=True)
    learned.learn_many(TEA)
    scores = []
    for line in TEA:
        writer = written.writer()
        scores += [writer.push(token) for token in [*line.split(), END]]
    assert saved_bytes(scored) == saved_bytes(learned) == saved_bytes(written)
    assert perplexity == pytest.approx(math.exp(-np.mean(scores)))


def test_orders_follow_how_much_context_matters(new):
    lm = new()
    lm.learn_many(["x one two yes", "y one two no"] * 200)
    explained = lm.explain("x one two yes")
    assert [sum(each.orders) for each in explained] == pytest.approx([1] * 5)
    assert explained[3].order >= 4
    assert explained[3].probability > 0.9
    assert explained[0].order <= 2


def test_phrases_are_the_sure_units(new):
    lm, random = new(stop_prior=(1, 1)), np.random.default_rng(0)
    lm.learn_many(
        f"w{random.integers(99)} w{random.integers(99)} new york w{random.integers(99)}" for _ in range(300)
    )
    lm.resample(20)
    phrases = lm.phrases(500)
    assert phrases[0].tokens[-2:] == ("new", "york")
    assert phrases[0].text.endswith("new york")
    assert [phrase.probability for phrase in phrases] == sorted(
        (p.probability for p in phrases), reverse=True
    )
    assert max(Counter(phrase.tokens for phrase in phrases).values()) == 1
    assert lm.phrases(3) == phrases[:3]


def test_a_cursor_survives_its_words_changing_number(new):
    lm = new()
    lm.learn("secret plan", id="s")
    cursor = lm.cursor("secret")
    twin = cursor.copy()
    twin.push("plan")
    assert cursor.predict(3) == lm.predict("secret", 3)
    lm.forget(id="s")
    lm.learn_many(["other words", "secret door"] * 3)
    assert cursor.predict(3) == lm.predict("secret", 3)
    assert twin.predict(3) == lm.predict("secret plan", 3)


def test_a_cursor_reads_a_long_text(book):
    tokens, cursor = " ".join(BOOK).split()[:17_000], book.cursor()
    assert sum(map(cursor.push, [*tokens, END])) == pytest.approx(book.log_prob(tokens))


@pytest.mark.parametrize("tokens", ["words", "whitespace", "chars", "bytes"])
def test_odd_text_is_reproduced(new, tokens):
    for text in ODD_TEXTS:
        lm = new(tokens)
        lm.learn_many([text] * 20)
        generated = reloaded(lm).generate(b"" if tokens == "bytes" else "", temperature=0)
        generated = generated.decode(errors="surrogatepass") if tokens == "bytes" else generated
        assert "".join(generated.split()) == "".join(text.split())


class Syllables:
    def encode(self, text):
        return text.split("-") if text else []

    def decode(self, tokens):
        return "-".join(tokens)


def test_a_tokenizer_of_the_users(new, tmp_path):
    lm = new(Syllables())
    lm.learn_many(["ba-na-ne"] * 9)
    lm.save(tmp_path / "model")
    assert (
        InfiniteMarkovModel.load(tmp_path / "model", tokens=Syllables()).generate("ba", temperature=0)
        == "-na-ne"
    )
    with pytest.raises(ModelFileError, match="tokens="):
        InfiniteMarkovModel.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda lm: lm.predict([1], k=-1), "k"),
        (lambda lm: lm.predict([9]), "context"),
        (lambda lm: lm.learn([0, -1]), "message"),
        (lambda lm: lm.learn([0, 2**70]), "message"),
        (lambda lm: lm.learn([0.5]), "message"),
        (lambda lm: lm.learn(np.zeros((2, 2), int)), "message"),
        (lambda lm: lm.learn("text"), "message"),
        (lambda lm: lm.learn([1], author=b"x"), "author"),
        (lambda lm: lm.cursor().push(UNKNOWN), "token"),
        (lambda lm: lm.perplexity([]), "messages"),
        (lambda lm: lm.distribution("text"), "contexts"),
        (lambda lm: lm.distribution([[1]], device="cuda:99"), "device"),
        (lambda lm: lm.generate(temperature=math.nan), "temperature"),
        (lambda lm: lm.generate(top_p=0), "top_p"),
        (lambda lm: lm.generate(top_k=0), "top_k"),
        (lambda lm: lm.generate_stream(max_tokens=-1), "max_tokens"),
        (lambda lm: lm.generate(stop="x"), "stop"),
        (lambda lm: InfiniteMarkovModel(fixed_order=True), "max_order"),
        (lambda lm: InfiniteMarkovModel(max_order=0), "max_order"),
        (lambda lm: InfiniteMarkovModel(stop_prior=(1, 0)), "stop_prior"),
        (lambda lm: InfiniteMarkovModel(stop_prior=3), "stop_prior"),
        (lambda lm: InfiniteMarkovModel(discount=1.0), "discount"),
        (lambda lm: InfiniteMarkovModel(strength=[]), "strength"),
    ],
)
def test_a_bad_argument_is_named(call, named):
    lm = InfiniteMarkovModel(4)
    lm.learn([1, 2])
    before = saved_bytes(lm)
    with pytest.raises((TypeError, ValueError), match=named):
        call(lm)
    assert saved_bytes(lm) == before
