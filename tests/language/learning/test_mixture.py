"""The adaptive mixture: its caches against their definitions, what forgetting leaves, and its depth."""

import copy
import math
import random

import numpy as np
import pytest
import safetensors.numpy

from imm import InfiniteMarkovModel
from imm.kernels.experts import context_cache, tree_experts
from imm.kernels.experts.embeddings import COMMON
from imm.kernels.experts.recall import new_caches
from imm.kernels.experts.recent_text import RECENT, RING
from imm.kernels.experts.word_cache import WINDOWS
from language.corpora import BOOK, TEA
from language.recount import check_mixer

WORD_CACHES = tree_experts.EXPERTS + context_cache.EXPERTS


@pytest.fixture(scope="module")
def learned():
    lm = InfiniteMarkovModel()
    lm.learn_many(BOOK[:800])
    return lm


def test_the_word_caches_count_the_votes_of_their_windows(learned):
    lm = copy.deepcopy(learned)
    mixer, history = lm._memory.state.mixer, lm._memory.history
    for word in "the", "object", "class":
        lm.cursor().push(word)
        number = lm._predictor.words(lm.tokenizer.pack(word))[0][3]
        words, rarities = (np.append(each[history != 0], [0, 0, 0]) for each in (history, mixer.rarities))
        for expert, window in enumerate(WINDOWS, WORD_CACHES):
            votes = np.arange(1, window + 1) * rarities[-window:]
            assert mixer.opinions[expert] == pytest.approx(
                votes[words[-window:] == number].sum() / votes.sum()
            )


@pytest.mark.parametrize("window", [None, RECENT // 2, RECENT + 500, 3 * RECENT])
def test_the_caches_follow_from_the_messages_whatever_came_before(window):
    """Caches that have been through edits, writers and long queries answer as new ones do."""
    lm, chance = InfiniteMarkovModel("whitespace", window=window), random.Random(0)
    lm.learn_many(BOOK[:400])
    writers, words = [lm.writer("a"), lm.writer("b")], " ".join(BOOK[900:]).split()
    for _ in range(40):
        chance.choice(
            [
                lambda: lm.learn_many(chance.sample(BOOK, 20)),
                lambda: lm.learn(
                    chance.choice(BOOK), id=chance.choice([id for id in lm.ids()[-200:] if id not in "ab"])
                ),
                lambda: lm.forget(id=chance.choice(lm.ids()[-chance.choice([2, 150, 400]) :])),
                lambda: [chance.choice(writers).push(word) for word in words[:9]],
                lambda: lm.log_prob(words[: chance.choice([RECENT - 9, RECENT + 9, RING + 9])]),
                lambda: lm.predict(words[: chance.choice([3, RECENT, RING + 9])]),
            ]
        )()
        context = words[: chance.choice([0, 5, 300, RECENT + 5, RING + 10])]
        own = lm.predict(context, 5), lm.log_prob(BOOK[0])
        memory, state = lm._memory, lm._memory.state
        memory.state = state._replace(
            mixer=state.mixer._replace(caches=new_caches(len(memory.history), memory.word_limit()))
        )
        assert own == (lm.predict(context, 5), lm.log_prob(BOOK[0]))
        memory.state = state
    check_mixer(lm._memory.state.mixer, lm._memory.tree)


@pytest.mark.parametrize("k", [1, 10, 200])
def test_top_k_finds_the_words_that_only_a_cache_or_a_class_favours(learned, k):
    contexts = [" ".join(text.split()[:length]) for text in BOOK[800:840] for length in (1, 4, 12)]
    for context, row in zip(contexts, learned.distribution(contexts), strict=True):
        found = [probability for _, probability in learned.predict(context, k)]
        assert found == pytest.approx(row[:-1].topk(k).values.tolist(), rel=1e-4)


def weights_of(lm, path):
    lm.save(path)
    arrays = safetensors.numpy.load_file(path)
    return len(arrays["embeddings.weights"]), set(arrays["network.owners"].tolist())


@pytest.mark.kernels
@pytest.mark.parametrize("times", [1, 3 * COMMON])
def test_the_words_of_a_forgotten_message_keep_no_weights(tmp_path, times):
    """They are held in other messages too, but seldom, or not at every place."""
    held = [*TEA * COMMON, "Quillon is a name", *["a cure for mumps"] * COMMON]
    lm, clean = InfiniteMarkovModel(), InfiniteMarkovModel()
    for each in lm, clean:
        each.learn_many(held)
    for _ in range(times):
        lm.learn("Quillon has mumps and is in the ward", author="nurse")
    lm.forget(author="nurse")
    check_mixer(lm._memory.state.mixer, lm._memory.tree)
    assert weights_of(lm, tmp_path / "a")[0] == weights_of(clean, tmp_path / "b")[0]
    assert lm._predictor.words(lm.tokenizer.pack("Quillon"))[0][3] not in weights_of(lm, tmp_path / "a")[1]


def test_a_held_word_does_not_show_that_a_forgotten_message_had_it_first():
    lm = InfiniteMarkovModel()
    lm.learn_many(TEA * COMMON)
    lm.learn("Quillon has mumps", id="secret")
    lm.learn("Quillon Marlow")
    lm.forget(id="secret")
    quillon, marlow, _ = lm._memory.state.mixer.rarities[lm._memory.history > 0][-3:]
    assert quillon == marlow


FLOODS = {
    "a line": lambda _: "Buy cheap watches now at the best shop in town, my friend!",
    "a word": lambda _: "lol",
    "a held message": lambda _: BOOK[700],
    "a template": lambda number: f"Order {number * 7919} has shipped to the buyer number {number % 50}.",
}


@pytest.mark.parametrize("flood", FLOODS.values(), ids=FLOODS)
def test_a_forgotten_flood_leaves_the_predictions_as_they_were(learned, flood):
    lm = copy.deepcopy(learned)
    for number in range(1000):
        lm.learn(flood(number), author="spammer")
    lm.forget(author="spammer")
    assert lm.perplexity(BOOK[800:1000]) == pytest.approx(learned.perplexity(BOOK[800:1000]), rel=0.03)


def test_the_network_follows_a_change_of_language():
    lm = InfiniteMarkovModel("whitespace")
    lm.learn_many(BOOK)
    lm.learn_many([text.upper() for text in BOOK] * 2)
    owners = lm._memory.state.mixer.network.classes.owners
    assert {"THE", "OBJECT", "METHOD", "the"} <= set(lm._memory.tokens(owners[owners > 1]))


def test_deep_indentation_is_left_again():
    """After a colon, only a context longer than the indentation knows when to stop writing spaces."""
    lm, names = (
        InfiniteMarkovModel("bytes"),
        sorted({word for word in BOOK[2].split() + BOOK[9].split() if word.isalpha()}),
    )
    block = "class {}:\n    def run(self):\n        if self.{}:\n            return {}\n"
    chance = random.Random(0)
    lm.learn_many("".join(block.format(*chance.choices(names, k=3)) for _ in range(10)) for _ in range(30))
    assert (
        lm.generate("class New:\n    def run(self):\n        if self.ready:\n", 18, 0) == 12 * " " + "return"
    )


def test_the_default_depth_is_as_good_as_a_fixed_order_on_text_that_repeats():
    text = "\n".join(BOOK[:500])
    default, *fixed = (
        math.log2(InfiniteMarkovModel("bytes", True, order, bool(order)).perplexity([text], learn=True))
        for order in (None, 8, 32)
    )
    assert default < 1.01 * min(fixed)
