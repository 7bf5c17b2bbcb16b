"""Attribution by style, on authors who say the same things in different manners."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.contracts import WORDS, reloaded, saved_bytes

from athdp import ATHDP, Simulation
from athdp.kernels.style.feature_counts import BANDS, SHARE, USED
from athdp.kernels.style.features import KIND_BITS, KINDS
from athdp.kernels.style.newton import add_outer_products, solve
from athdp.style import feature_counts
from athdp.style.evidence import Candidates
from athdp.style.features import features_of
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
    sums = Candidates(style.counts).evidence_on_new([query]).sums.reshape(-1, 3, KINDS * BANDS).sum(2)
    for row, name in enumerate(model.authors()):
        own = np.array([uses[feature, name] for feature in query.tolist()])
        total = np.array([sum(uses[feature, other] for other in MANNERS) for feature in query.tolist()])
        assert sums[row, USED] == np.count_nonzero(own)
        assert sums[row, SHARE] == pytest.approx((own / np.maximum(total, 1)).sum(), rel=1e-5)
    assert reloaded(model).attribute(posts) == model.attribute(posts)
    for post in posts:
        model.forget(id=post.id)
    assert style.counts.tree.census[0].nodes == 1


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
        (lambda model: ATHDP(style="yes"), "style"),
    ],
)
def test_a_bad_argument_is_named(model, call, named):
    with pytest.raises((TypeError, ValueError), match=named):
        call(model)


@pytest.mark.kernels
@given(st.binary(max_size=40) | st.text(" \n.aB", max_size=40).map(str.encode))
def test_features_are_distinct_and_of_known_kinds(text):
    features = features_of(text, ("a", "b"), "t")
    assert len(set(features.tolist())) == len(features)
    assert (features & KIND_BITS < KINDS).all()


@pytest.mark.kernels
def test_the_newton_step_agrees_with_numpy():
    vectors, matrix, vector = np.random.default_rng(0).normal(size=(9, 5)), np.zeros((5, 5)), np.arange(5.0)
    expected = np.linalg.solve(vectors.T @ vectors, vector)
    add_outer_products(matrix, vectors)
    assert solve(matrix, vector)
    assert vector == pytest.approx(expected)
    assert not solve(-np.eye(2), np.ones(2))
