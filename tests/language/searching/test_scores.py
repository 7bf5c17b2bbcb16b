import math
import warnings

import numpy as np
import pytest

from imm import InfiniteMarkovModel, Score
from imm.kernels.query.score import lay_out_messages, probabilities_at
from imm.queries.scoring import tree_scores
from language.corpora import BOOK, TEA

HELD_OUT = [*BOOK[5::97], *(" ".join(line.split()[::-1]) + " zzz" for line in BOOK[::190]), ""]


def assert_walks_as_one_token_does(lm, messages):
    memory, batch = lm._memory, lm.tokenizer.batch([lm.tokenizer.pack(each) for each in messages])
    words, expected = np.zeros(4 * len(messages) + len(batch.tokens), np.int32), np.empty(9999)
    lay_out_messages(memory.state._replace(mixer=None), batch, words, expected)
    positions = np.flatnonzero(words >= 0)
    probabilities_at(memory.tree, memory.closed_size, words, positions, expected)
    assert (tree_scores(memory.state, batch)[0] == np.log(expected[: len(positions)])).all()


@pytest.mark.parametrize(
    ("settings", "lines"),
    [
        pytest.param({"window": 50}, 5, marks=pytest.mark.kernels),
        ({}, 40),
        ({"max_order": 1}, 40),
        ({"max_order": 3, "fixed_order": True}, 40),
        ({"tokens": "bytes", "window": 900}, 40),
    ],
)
def test_tokens_that_walk_together_get_their_own_probabilities(settings, lines):
    lm, texts = InfiniteMarkovModel(adaptive=False, **settings), [line[:80] for line in BOOK[:lines]]
    assert_walks_as_one_token_does(lm, TEA[:1])
    lm.learn_many([*texts, *texts[-2:], "a " * 9])
    assert_walks_as_one_token_does(lm, [*texts[-8:], TEA[0], "", "a " * 12, texts[-1][20:]])


def test_a_hash_that_matches_by_chance_changes_no_score():
    lm = InfiniteMarkovModel("whitespace", adaptive=False)
    lm.learn_many(BOOK[:300])
    # Each entry that has a free slot behind it moves there, and another entry's value takes its place.
    for slots in lm._memory.tree.children.slots, lm._memory.tree.ranks.slots:
        planted = np.flatnonzero((slots["value"][:-1] != 0) & (slots["value"][1:] == 0))
        slots[planted + 1] = slots[planted]
        slots["value"][planted] = np.roll(slots["value"][planted], 1)
    assert_walks_as_one_token_does(lm, BOOK[:60])


def test_a_score_is_the_trees_with_an_even_choice_under_its_root():
    words = InfiniteMarkovModel(adaptive=False, max_order=1, discount=0.5, strength=1)
    words.learn("a b a")
    new = (1 + 0.5 * 3) / (1 + 4) / 2049  # three tables, of a, b and the end; four customers
    each = [math.log(own / (1 + 4) + new) for own in (1.5, 0, 0.5)]
    assert words.score_many(["a zzz"]) == [pytest.approx(Score(sum(each), 3, 1, math.exp(-sum(each) / 3)))]
    assert words.score_many(["a zzz", ""], end=False) == [
        pytest.approx(Score(sum(each[:2]), 2, 1, math.exp(-sum(each[:2]) / 2))),
        Score(0, 0, 0, 1),
    ]


@pytest.mark.parametrize(
    ("tokens", "price"), [pytest.param("words", 2048, marks=pytest.mark.kernels), ("bytes", 256)]
)
@pytest.mark.parametrize("turn", ["ha ", "ha ha ho ", "the tea is in the pot "])
def test_a_loop_costs_dear_even_if_the_model_has_learned_it(tokens, price, turn):
    lm = InfiniteMarkovModel(tokens, adaptive=False, max_order=9)
    lm.learn(turn * 9)
    twice, long, longer = lm.score_many([turn * 2, turn * 10, turn * 11], end=False)
    assert twice.perplexity < 20
    assert long.log_prob - longer.log_prob == pytest.approx((longer.tokens - long.tokens) * math.log(price))


def test_scores_depend_neither_on_the_batch_nor_on_the_latest_text(book):
    scores = book.score_many(iter(HELD_OUT))
    assert scores == [score for line in HELD_OUT for score in book.score_many([line])]
    assert book.score_many([]) == []


def test_repeats_earn_nothing_and_an_unknown_word_has_one_price(book):
    good = "The return value is a list of strings."
    url = "https://example.org/" + "x7Qz" * 50
    sentence, spam, foreign, short, long = book.score_many(
        [good, "value " * 200, "Tämä lause on suomea eikä englantia", f"{good} qq", f"{good} {url}"]
    )
    assert sentence.perplexity < long.perplexity < 1000 < min(spam.perplexity, foreign.perplexity)
    assert short == long
    assert (sentence.unknown, long.unknown, foreign.unknown) == (0, 1, 5)


def test_an_id_that_was_never_seen_is_unknown():
    lm = InfiniteMarkovModel(9, adaptive=False)
    assert lm.score_many([[1]])[0].unknown == 1
    lm.learn([1, 2])
    assert lm.score_many([[1, 7, 8]]) == [
        pytest.approx(Score(lm.log_prob([1, 7, 8]), 4, 2, lm.perplexity([[1, 7, 8]])))
    ]


@pytest.mark.parametrize(
    "ask",
    [
        InfiniteMarkovModel.log_prob,
        InfiniteMarkovModel.count,
        InfiniteMarkovModel.find,
        lambda lm, tokens: [lm.cursor().push(token) for token in tokens],
    ],
)
def test_texts_that_are_passed_as_tokens_get_a_warning(ask):
    lm = InfiniteMarkovModel(adaptive=False)
    lm.learn_many([*TEA, ["New York", "tea"]])
    with pytest.warns(UserWarning, match="several tokens") as caught:
        ask(lm, TEA[:2])
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        ask(lm, ["New York", "walrus"])
