"""Themes, filler, labels and stop words."""

import copy
import pickle
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from athdp import ATHDP, Simulation
from athdp.report import Report
from streams import Post
from streams.text.content_words import content_words
from topics.report.forums import learned

FORUM = Simulation(seed=2)
POSTS = list(FORUM.posts(600))
SUBJECT_OF = {word: subject for subject, words in enumerate(FORUM.topics) for word in words}
GRAMMAR = ["der", "die", "und", "das", "nicht", "mit", "auch", "ist", "von", "auf"]


@pytest.fixture(scope="module")
def model():
    return learned(POSTS, style=False)


def test_unasked_it_finds_the_eight_subjects(model):
    themes = model.themes()
    assert sorted(tuple({SUBJECT_OF[word] for word in theme.words[:5]}) for theme in themes) == [
        (subject,) for subject in range(8)
    ]
    posts = {post.id: post for post in POSTS}
    for theme in themes:
        assert {it.theme for it in themes.assign(posts[id] for id in theme.examples)} == {theme.id}
        assert set(theme.sections) <= set(model.sections())
        assert set(theme.authors) <= set(model.authors())


@pytest.mark.parametrize("count", [1, 3, 8, 20])
def test_there_are_as_many_as_asked_for_and_they_share_out_the_posts_and_topics(model, count):
    themes = model.themes(count)
    assert [id for id, _, _, _ in themes] == list(range(count))
    sizes = np.bincount([theme for theme, _ in themes.assign(POSTS)]) / len(POSTS)
    assert [theme.weight for theme in themes] == sorted(sizes, reverse=True)
    assert sorted(id for theme in themes for id in theme.topics) == sorted(t.id for t in model.topics())


def test_a_snapshot_stands_still_and_text_without_evidence_has_no_theme(model):
    model, texts = copy.deepcopy(model), ["rook pawn", "", "zebra", "the of"]
    themes = model.themes(4)
    rows = themes.transform(texts)
    assert rows.sum(1) == pytest.approx([1, 0, 0, 0])
    assert themes.assign(texts) == [(rows[0].argmax(), rows.max()), *[(None, 0)] * 3]
    model.learn_many(["zebra stripes"] * 50)
    model.forget(author=POSTS[0].author)
    assert np.array_equal(pickle.loads(pickle.dumps(themes)).transform(texts), rows)
    assert themes.transform([]).shape == (0, 4)


@pytest.mark.parametrize(
    ("posts", "count"), [([], 0), ([""], 0), (["rye"] * 60, 1), (["rye", "pawn"] * 30, 2)]
)
def test_posts_that_hardly_differ_give_fewer(posts, count):
    themes = learned(posts).themes(5)
    assert (len(themes), len(themes.assign(["rye"]))) == (count, 1)


def test_bad_arguments(model):
    for call in (lambda: model.themes(0), lambda: ATHDP("whitespace", stop_words=["a"])):
        with pytest.raises(ValueError, match=r"^(n|stop_words) "):
            call()
    for call in (
        lambda: model.themes(2).assign("rye"),
        lambda: ATHDP(stop_words="und"),
        lambda: model.themes(like=3),
    ):
        with pytest.raises(TypeError, match=r"^(posts|stop_words|like) "):
            call()


def with_grammar(posts):
    chance = random.Random(0)
    return learned(
        replace(post, text=" ".join([post.text, *chance.choices(GRAMMAR, k=20)])) for post in posts
    )


def test_another_languages_grammar_is_filler_and_names_nothing():
    subjects = {f"s{n}": " ".join(f"t{n}w{word}" for word in range(200)) for n in range(30)}
    model = with_grammar(Simulation(subjects).posts(600, length=20))
    filler = [topic for topic in model.topics(5) if topic.is_filler]
    assert {word for topic in filler for word in topic.words} <= set(GRAMMAR)
    assert sum(topic.weight for topic in filler) == pytest.approx(0.5, abs=0.1)
    themes, ids = model.themes(), {topic.id for topic in filler}
    assert not any(set(theme.words) & set(GRAMMAR) or set(theme.topics) & ids for theme in themes)
    assert themes.assign(["der die und"])[0].theme is None
    assert not ids & {row["topic"] for row in Report(model).tables()["posts"]}


def test_grammar_that_is_in_every_topic_names_nothing_either():
    model = with_grammar(POSTS)
    assert not any(set(it.words) & set(GRAMMAR) for it in [*model.themes(), *model.topics(5)[:8]])
    assert model.themes().assign(["der die und"])[0].theme is None


def test_a_few_large_subjects_are_not_filler():
    assert not any(topic.is_filler for topic in learned(["rye oven flour", "pawn rook gambit"] * 50).topics())


def test_labels_have_phrases_and_no_second_form_of_a_word():
    model = learned([*POSTS, *(f"New York {end}" for end in ["taxi", "taxis", "subway", "bagel"] * 10)])
    themes = model.themes(9)
    theme = themes[themes.assign(["york"])[0].theme]
    assert (theme.label, theme.words[:2]) == ("new york, taxi, subway, bagel", ("new", "york"))


def test_chinese_labels_are_whole_words():
    subjects = [
        "足球 比赛 教练 冠军 运动员 裁判",
        "银行 利率 股票 市场 投资者 贷款",
        "软件 网络 键盘 屏幕 计算机 芯片",
    ]
    chance, words = random.Random(0), " ".join(subjects).split()
    model = learned("".join(chance.choices(subject.split(), k=12)) for subject in subjects * 60)
    assert {frozenset(theme.words[:6]) for theme in model.themes(3)} == {
        frozenset(s.split()) for s in subjects
    }
    assert {word for topic in model.topics() for word in topic.words} <= set(words)


def test_stop_words_are_spelled_like_the_text_and_saved(tmp_path):
    ATHDP(stop_words={"Über", "l'arbre", "的", "我们"}).save(tmp_path / "model")
    model = ATHDP.load(tmp_path / "model")
    model.learn("The über ARBRE rye 我们的朋友")
    assert model.posts()[0].tokens == ("rye", "朋友")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("C++11, C# or .NET; ASP.NET at example.net, page#3", "c++ c# .net asp .net example net page"),
        ("L’arbre qu'il voit aujourd'hui, dell'arte, o'clock", "arbre il voit aujourd'hui arte o'clock"),
        ("İstanbul, IŞIK YANDI, ışık, Iran and Erdoğan", "istanbul ışık yandı ışık iran erdoğan"),
        ("用C++和.NET写", "用 c++ 和 .net 写"),
    ],
)
def test_words_with_signs_elisions_and_turkish_letters(text, words):
    assert content_words(text) == words.split()


def test_a_model_of_format_1_goes_on_splitting_text_as_it_began():
    model = copy.deepcopy(ATHDP.load(Path(__file__).parents[2] / "saved_models/format1/style.athdp"))
    model.learn(Post("l'arbre in C++ and .NET"))
    assert model.posts()[-1].tokens == ("l'arbre", "net")


def test_a_word_that_all_themes_use_alike_names_none_unless_there_is_no_other():
    themes = learned(["dem dem rye oven", "dem dem rook pawn"] * 8, style=False).themes(2)
    assert sorted(sorted(theme.words) for theme in themes) == [["oven", "rye"], ["pawn", "rook"]]
    alike = learned(["rye rye rye oven", "rye oven oven oven"] * 8, style=False).themes(2)
    assert [sorted(theme.words) for theme in alike] == [["oven", "rye"]] * 2
