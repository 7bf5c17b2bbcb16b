import math
from collections import defaultdict
from itertools import product

import pytest
from support.contracts import ODD_TEXTS

from imm import InfiniteMarkovModel
from imm.storage.arpa import escaped
from language.corpora import BOOK, TEA

kenlm = pytest.importorskip("kenlm")


def exported(lm, folder, *options):
    lm.export_arpa(folder / "model.arpa", *options)
    return kenlm.Model(str(folder / "model.arpa"))


def total_after(model, lm, context):
    state, after = kenlm.State(), kenlm.State()
    model.BeginSentenceWrite(state)
    for word in context:
        model.BaseScore(state, escaped(word), after)
        state, after = after, state
    words = [word for word in map(escaped, lm.vocabulary[:-2]) if word in model]
    return sum(10 ** model.BaseScore(state, word, after) for word in [*words, "</s>", "<unk>"])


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


def listed(path):
    lines = path.read_text("utf-8").split("\n")
    return {tuple(line.split("\t")[1].split(" ")) for line in lines if "\t" in line}


@pytest.mark.parametrize(("min_count", "min_authors"), [(2, 1), (1, 2), (4, 3)])
def test_pruning_leaves_out_just_the_rare_n_grams(tmp_path, min_count, min_authors):
    lm, authors = InfiniteMarkovModel("whitespace", adaptive=False), defaultdict(list)
    for number, line in enumerate(BOOK[:400]):
        lm.learn(line, author=(author := [None, "ann", "bo", "cy"][number // 9 % 4]))
        words = ["<s>", *map(escaped, line.split()), "</s>"]
        for n, start in product(range(1, 5), range(len(words))):
            authors[tuple(words[start : start + n])] += [author] * (start + n <= len(words))
    lm.export_arpa(tmp_path / "whole.arpa", 4)
    model = exported(lm, tmp_path, 4, min_count, min_authors)
    common = {gram for gram, who in authors.items() if len(who) >= min_count and len(set(who)) >= min_authors}
    assert listed(tmp_path / "model.arpa") == listed(tmp_path / "whole.arpa") & {*common, ("<unk>",)}
    for context in [], ["zzz"], *(line.split()[:3] for line in BOOK[:400:80]):
        assert total_after(model, lm, context) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("tokens", ["words", "bytes"])
@pytest.mark.parametrize("messages", [[], TEA], ids=["empty", "tiny"])
def test_a_model_can_be_pruned_to_nothing(tmp_path, tokens, messages):
    lm = InfiniteMarkovModel(tokens, adaptive=False)
    lm.learn_many(messages)
    assert total_after(exported(lm, tmp_path, 3, 99), lm, []) == pytest.approx(1, abs=1e-4)
    with pytest.raises(ValueError, match="min_authors is 2"):
        exported(lm, tmp_path, 3, 1, 2)
