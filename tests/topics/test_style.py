"""Attribution by style, on authors who say the same things in different manners."""

import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.contracts import WORDS, reloaded, saved_bytes

from athdp import ATHDP, Simulation
from athdp.cli import main
from athdp.kernels.style.evidence import T_SCORE, USED
from athdp.kernels.style.features import KIND_BITS, KINDS, WORD
from athdp.kernels.style.newton import add_outer_products, solve
from athdp.style import classifier, feature_counts
from athdp.style.evidence import Candidates, held_passage, known_authors, new_passages
from athdp.style.features import features_of, passage_features, passage_starts, passages_of
from streams import Post

MANNERS = {
    "shouter": lambda words: " ".join(words).upper() + "!!",
    "lister": lambda words: "\n".join(f"* {word}" for word in words),
    "drifter": lambda words: "well... " + "... ".join(words),
    "formal": lambda words: f"Moreover, {', '.join(words)}.",
}


def posts_in(manners, count, seed):
    random = np.random.default_rng(seed)
    names = [str(name) for name in random.choice(list(manners), count)]
    return [
        Post(manners[name](random.choice(WORDS, random.integers(3, 9))), f"{seed}:{number}", name)
        for number, name in enumerate(names)
    ]


def learned(posts, **settings):
    model = ATHDP(revisits=0, **settings)
    model.learn_many(posts)
    return model


def evidence_on(style, passages):
    return Candidates(style.counts, list(known_authors(style.counts).values())).evidence(passages)


def prose(author, words, seed):
    """Authors share their words, and differ a little in how often they use each."""
    rates = np.random.default_rng(author).gamma(12, size=600) / np.arange(1, 601)
    return " ".join(f"w{n}" for n in np.random.default_rng(seed).choice(600, words, p=rates / rates.sum()))


@pytest.fixture(scope="module")
def novelists():
    """Each has written one text, the first of them twelve times as long as the last."""
    return learned([Post(prose(n, words, n), str(n), str(n)) for n, words in enumerate([24000, 8000, 2000])])


@pytest.fixture(scope="module")
def model():
    return learned(posts_in(MANNERS, 400, 0))


def test_manner_tells_authors_apart_where_topics_cannot(model):
    posts = posts_in(MANNERS, 80, 1)

    def accuracy(rule):
        results = model.attribute(posts, 1, rule=rule)
        return np.mean([best.author == post.author for (best,), post in zip(results, posts, strict=True)])

    assert accuracy(None) == 1
    assert accuracy("topics") < 0.8


def test_a_stranger_is_none_of_them(model):
    stranger = posts_in({"new": lambda words: "<" + "|".join(word.title() for word in words) + ">"}, 20, 2)
    assert all(best.author is None for (best,) in model.attribute(stranger, 1, strangers=0.3))
    assert all(dict(result)[None] == 0 for result in model.attribute(stranger, 9, strangers=0))


def test_text_from_elsewhere_is_none_of_them_without_being_told(novelists):
    text = "Der schnelle braune Fuchs springt heute wieder über den faulen Hund des alten Nachbarn."
    assert novelists.attribute([text])[0][0].author is None
    assert dict(novelists.attribute([text], 9, strangers=0)[0])[None] == 0


def test_the_quiet_author_of_one_long_text_is_not_taken_for_the_prolific_one(novelists):
    for author in range(3):
        results = novelists.attribute([prose(author, 3000, 10 * author + seed + 5) for seed in range(5)], 1)
        assert [best.author for (best,) in results].count(str(author)) >= 4


def test_all_of_a_long_text_counts(novelists):
    ending = prose(0, 2500, 7)
    assert len(ending) > 8192
    (alone,), (whole,) = novelists.attribute([ending, f"{prose(1, 12000, 8)} {ending}"], 1)
    assert (alone.author, whole.author) == ("0", "1")
    assert novelists.clues(prose(1, 1000, 9))
    assert reloaded(novelists).attribute([ending]) == novelists.attribute([ending])


def test_a_practice_passage_is_weighed_as_if_its_post_were_forgotten():
    posts = [Post(prose(n % 2, 500, n), str(n), str(n % 2)) for n in range(20)]
    model = learned(posts)
    style = model._forum.style
    held = evidence_on(style, [held_passage(style.counts, style.counts.posts()[0], 0.5, False)])
    model.forget(id="0")
    passages = new_passages(posts[0].text.encode(), (), None)
    assert len(passages) == 2
    for found, wanted in zip(held, evidence_on(style, passages[1:]), strict=True):
        assert found == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("rule", ["style", "topics", "paper"])
def test_one_post_together_is_that_post_alone(model, rule):
    (alone,) = model.attribute(["well... tea"], 9, rule=rule)
    assert dict(model.attribute(["well... tea"], 9, together=True, rule=rule)) == pytest.approx(dict(alone))
    assert ATHDP().attribute(["tea", "milk"], together=True, rule=rule) == [(None, 1.0)]


def test_posts_together_say_more_than_each_and_outvote_an_odd_one(novelists):
    posts = [prose(1, 150, seed) for seed in range(20, 40)]
    each = [dict(result)["1"] for result in novelists.attribute(posts, 9)]
    together = novelists.attribute([*posts, prose(0, 5000, 9)], 9, together=True, strangers=0)
    assert together[0].author == "1"
    assert together[0].probability > np.mean(each)
    assert dict(together)[None] == 0


def test_a_second_account_is_found_by_style():
    model = learned(posts_in(MANNERS | {"sock": MANNERS["drifter"]}, 300, 0))
    twin, *others = model.similar_authors("sock", rule="style")
    assert twin.author == "drifter"
    assert twin.similarity > 0.5 > sum(other.similarity for other in others)
    assert {other.author for other in others} == {"shouter", "lister", "formal"}
    assert model.similar_authors("nobody", rule="style") == []


def test_the_commands_pool_posts_and_compare_styles(model, tmp_path, monkeypatch, capsys):
    def athdp(line):
        monkeypatch.setattr(sys, "argv", ["athdp", *line.split(), "-m", "model", "--json"])
        with pytest.raises(SystemExit, match="0"):
            main()
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    monkeypatch.chdir(tmp_path)
    model.save("model")
    Path("account.txt").write_text("well... tea... milk\nwell... pot... tea\n")
    (answer,) = athdp("attribute account.txt --together --why")
    assert (answer["posts"], answer["authors"][0]["author"]) == (2, "drifter")
    assert answer["clues"][0]["word"] == "well"
    wanted = model.similar_authors("formal", rule="style")
    assert athdp("similar formal --style") == [found._asdict() for found in wanted]


def test_a_model_with_little_practice_is_modest(model):
    posts = posts_in(MANNERS, 20, 1)
    novice, master = (
        np.mean([best.probability for (best,) in each.attribute(posts, 1, strangers=0)])
        for each in (learned(posts_in(MANNERS, 8, 0)), model)
    )
    assert novice < 0.8 < 0.9 < master


def test_practice_weighs_a_bounded_number_of_authors(monkeypatch):
    fields = []

    def candidates(counts, authors):
        fields.append(len(authors))
        return Candidates(counts, authors)

    monkeypatch.setattr(classifier, "Candidates", candidates)
    model = learned([Post(f"tea name{n // 2}", author=str(n // 2)) for n in range(800)])
    assert max(fields) == 128
    assert model.attribute(["tea name7"], 1, strangers=0)[0][0].author == "7"


def test_a_file_of_format_1_still_attributes_and_goes_on_learning():
    model = ATHDP.load(Path(__file__).parents[1] / "saved_models" / "format1" / "style.athdp")
    questions = ["Warm the pot, then", "the comet hid"]
    assert [best.author for (best,) in model.attribute(questions, 1)] == ["ann", "bo"]
    assert reloaded(model).attribute(questions) == model.attribute(questions)
    model.learn_many(posts_in(MANNERS, 100, 0))
    assert model.attribute(["TEA MILK!!"])[0][0].author == "shouter"


def test_threads_and_sections_are_evidence():
    places = {"ann": ("a/x", "t"), "bo": ("a/x", "u"), "cy": ("b", None)}
    model = learned([Post("tea", None, name, *place) for _ in range(40) for name, place in places.items()])
    unsigned = [Post("tea", None, None, *place) for place in places.values()]
    assert [best.author for (best,) in model.attribute(unsigned, 1)] == list(places)


def test_probabilities_are_calibrated():
    posts = list(Simulation().posts(2600))
    model, test = learned(posts[:2000]), posts[2000:]
    best = [result[0] for result in model.attribute(test, 1, strangers=0)]
    right = np.mean([guess.author == post.author for guess, post in zip(best, test, strict=True)])
    assert np.mean([guess.probability for guess in best]) == pytest.approx(right, abs=0.08)


def test_clues_name_the_telling_word():
    manners = {"ann": lambda words: " ".join([*words, "verily"][::-1]), "bo": " ".join}
    model = learned(posts_in(manners, 200, 0))
    assert model.clues("verily tea milk pot")[0].word == "verily"
    assert "verily" not in dict(model.clues("verily tea milk pot", author="bo"))
    assert model.clues("") == ATHDP().clues("tea") == []


def test_similar_authors_share_topics():
    themes = {"ann": "rook pawn bishop", "bo": "pawn bishop rook rook", "cy": "rye flour oven"}
    model = ATHDP()
    model.learn_many([Post(f"{text} " * 4, author=name) for _ in range(30) for name, text in themes.items()])
    (first, near), (second, far) = model.similar_authors("ann")
    assert (first, second) == ("bo", "cy")
    assert 0 <= far < 0.5 < near <= 1
    assert model.similar_authors("nobody") == []


@pytest.mark.kernels
def test_the_evidence_after_forgetting_equals_a_recount_of_what_is_left():
    posts = posts_in(MANNERS, 24, 3)
    model = learned(posts)
    model.forget(author="lister")
    model.forget(id=posts[0].id)
    style, query = model._forum.style, features_of(posts[0].text.encode(), (), None)
    uses = Counter(
        (feature, post.author)
        for post in posts
        if post.id in model
        for feature in features_of(post.text.encode(), (), None).tolist()
    )
    words = query[query & KIND_BITS == WORD].tolist()
    counts = np.array([[uses[word, name] for word in words] for name in model.authors()])
    sizes = np.array([60 + sum(n for (_, by), n in uses.items() if by == name) for name in model.authors()])
    inputs = evidence_on(style, new_passages(posts[0].text.encode(), (), None)).inputs[0]
    assert inputs[:, USED + WORD] == pytest.approx((counts > 0).sum(1) / np.sqrt(1 + len(words)))
    counts = counts[:, counts.any(0)]
    excess = counts / counts.sum(0) / (sizes / sizes.sum())[:, None] - 1
    t_scores = excess.sum(1) / np.sqrt(1 + np.square(excess).sum(1))
    assert inputs[:, T_SCORE + WORD] == pytest.approx(t_scores, abs=1e-4)
    assert reloaded(model).attribute(posts) == model.attribute(posts)
    for post in posts:
        model.forget(id=post.id)
    assert style.counts.tree.census[0].nodes == 1
    assert style.counts.authors == style.counts.passages == style.counts.features == 0


def test_an_edit_of_manner_alone_replaces_the_post():
    model = learned([Post("tea milk", "1", "ann")])
    before = saved_bytes(model)
    model.learn(Post("Tea, milk!", "1", "ann"))
    assert saved_bytes(model) != before


def test_without_style_nothing_but_tokens_is_kept():
    posts = posts_in(MANNERS, 20, 0)
    plain = learned(posts, style=False)
    assert saved_bytes(plain) == saved_bytes(
        learned([replace(p, text=p.text + "?") for p in posts], style=False)
    )
    assert plain.topics() == learned(posts).topics()
    assert plain.attribute(posts) == plain.attribute(posts, rule="topics")
    for call in lambda: plain.clues("tea"), lambda: plain.attribute(["tea"], rule="style"):
        with pytest.raises(ValueError, match="style=True"):
            call()


def test_a_lack_of_memory_leaves_no_trace(monkeypatch):
    def full(*arguments):
        raise MemoryError

    posts = posts_in(MANNERS, 20, 0)
    model = learned(posts)
    before = model.attribute(posts)
    monkeypatch.setattr(feature_counts, "tree_with_room", full)
    with pytest.raises(MemoryError):
        model.learn(Post(" ".join(map(str, range(2000))), "long", "newcomer"))
    assert "long" not in model
    assert model.attribute(posts) == before


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda model: model.attribute(["tea"], strangers=2), "strangers"),
        (lambda model: model.clues("tea", author="nobody"), "author"),
        (lambda model: model.similar_authors("formal", k=-1), "k must"),
        (lambda model: model.similar_authors("formal", rule="paper"), "rule"),
        (lambda model: model.attribute([], together=True), "at least one post"),
        (lambda model: model.attribute(["tea"], together="yes"), "together"),
        (lambda model: ATHDP(style=False).similar_authors("ann", rule="style"), "style=True"),
        (lambda model: ATHDP(style="yes"), "style"),
    ],
)
def test_a_bad_argument_is_named(model, call, named):
    with pytest.raises((TypeError, ValueError), match=named):
        call(model)


@pytest.mark.kernels
@given(st.binary(max_size=40) | st.text(" \n.aB", max_size=40).map(str.encode))
def test_features_are_distinct_and_of_known_kinds(text):
    features = passage_features(text, ("a", "b"), "t")
    assert len(set(features.tolist())) == len(features)
    assert (features & KIND_BITS < KINDS).all()


@given(st.binary(max_size=12), st.integers(0, 500))
def test_passages_hold_all_of_a_text_and_can_be_told_apart(piece, repeats):
    passages = passages_of(piece * repeats)
    assert b"".join(passages) == piece * repeats
    assert max(map(len, passages)) < 1400
    assert len(passage_starts(features_of(piece * repeats, ("a", "b"), "t"))) == len(passages)


@pytest.mark.kernels
def test_the_newton_step_agrees_with_numpy():
    vectors, matrix, vector = np.random.default_rng(0).normal(size=(9, 5)), np.zeros((5, 5)), np.arange(5.0)
    expected = np.linalg.solve(vectors.T @ vectors, vector)
    add_outer_products(matrix, vectors)
    assert solve(matrix, vector)
    assert vector == pytest.approx(expected)
    assert not solve(-np.eye(2), np.ones(2))
