import math

import pytest
from support.contracts import ODD_TEXTS

from imm import InfiniteMarkovModel
from imm.storage.arpa import escaped
from language.corpora import BOOK, TEA

kenlm = pytest.importorskip("kenlm")


def exported(lm, folder, order):
    lm.export_arpa(folder / "model.arpa", order)
    return kenlm.Model(str(folder / "model.arpa"))


def total_after(model, lm, context):
    state, after = kenlm.State(), kenlm.State()
    model.BeginSentenceWrite(state)
    for word in context:
        model.BaseScore(state, escaped(word), after)
        state, after = after, state
    return sum(
        10 ** model.BaseScore(state, word, after)
        for word in [*map(escaped, lm.vocabulary[:-2]), "</s>", "<unk>"]
    )


@pytest.mark.parametrize("order", [2, 3, 5, 6])
def test_kenlm_loads_it_and_it_is_normalised(book, tmp_path, order):
    model = exported(book, tmp_path, order)
    assert model.order == order
    for context in [], ["zzz"], *(line.split()[:6] for line in BOOK[::200]):
        assert total_after(model, book, context) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "tolerance"), [({"max_order": 3, "fixed_order": True}, 1e-4), ({}, 0.02)]
)
def test_kenlm_scores_as_the_tree_does(tmp_path, settings, tolerance):
    lm = InfiniteMarkovModel("whitespace", adaptive=False, **settings)
    lm.learn_many(BOOK)
    lines = [
        [word for word in line.split()[::-1] + line.split()[:4] if escaped(word) == word]
        for line in BOOK[::9]
    ]
    model = exported(lm, tmp_path, 5)
    scores = sum(model.score(" ".join(line)) for line in lines) * math.log(10)
    perplexity = math.exp(-scores / sum(len(line) + 1 for line in lines))
    assert perplexity == pytest.approx(lm.perplexity(lines), rel=tolerance)


@pytest.mark.parametrize("messages", [[], TEA, [*ODD_TEXTS, "<UNK> 50% %20"]], ids=["empty", "tiny", "odd"])
@pytest.mark.parametrize(
    "settings", [{}, {"tokens": "whitespace"}, {"tokens": "chars"}, {"tokens": "bytes"}, {"window": 5}]
)
def test_any_model_exports(tmp_path, settings, messages):
    lm = InfiniteMarkovModel(**settings)
    lm.learn_many(messages)
    model = exported(lm, tmp_path, 4)
    assert all(escaped(token) in model for token in lm.vocabulary[:-2])
    assert total_after(model, lm, lm.vocabulary[:-2][:2]) == pytest.approx(1, abs=1e-4)
    assert (tmp_path / "model.arpa").stat().st_mode & 0o777 == 0o600
