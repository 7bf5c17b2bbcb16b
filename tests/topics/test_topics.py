"""What the model finds in a simulated forum, and what it says of posts that it has not learned."""

import copy
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from athdp import ATHDP, UNKNOWN, Simulation
from athdp.dense.counts import HostCounts
from streams import Post

FORUM = Simulation(seed=1)
TRAIN, TEST = list(FORUM.posts(800)), list(FORUM.posts(60))


def learned(posts, **settings):
    model = ATHDP(**settings)
    model.learn_many(posts)
    return model


@pytest.fixture(scope="module")
def model():
    return learned(TRAIN)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("is_sorted", "least"), [(False, 8), (True, 7)])
def test_the_eight_planted_topics_are_found_in_one_pass(is_sorted, least, seed):
    theme_of = {word: theme for theme, words in enumerate(FORUM.topics) for word in words}

    def main_theme(post):
        return np.bincount([theme_of[word] for word in post.text.split()]).argmax()

    topics = learned(sorted(TRAIN, key=main_theme) if is_sorted else TRAIN, seed=seed).topics()[:8]
    themes = {frozenset(theme_of[word] for word in topic.words) for topic in topics}
    assert sum(len(mixed) == 1 for mixed in themes) >= least
    assert sum(topic.weight for topic in topics) > 0.9


def test_a_section_has_the_topics_of_the_posts_in_and_under_it(model):
    assert model.sections() == sorted(FORUM.sections)
    assert "chess" in model.section_topics("indoors/chess")[0].words
    assert model.section_topics("/indoors//chess/") == model.section_topics(["indoors", "chess"])
    assert model.section_topics("") == model.topics()
    words = [word for post in TRAIN if post.section.startswith("home") for word in post.text.split()]
    coffee = next(topic for topic in model.section_topics("home") if "coffee" in topic.words)
    assert coffee.weight == pytest.approx(np.isin(words, FORUM.topics[1]).mean(), abs=0.02)
    assert model.section_topics("indoors/nowhere") == model.author_topics("nobody") == []


def test_authors_and_their_topics():
    model = learned(
        [Post("tea milk " * 9, author="ann"), Post("rook pawn " * 5, author="bo"), Post("tea")] * 9
    )
    tea, chess = model.topics(words=2)[:2]
    assert (set(tea.words), tea.authors[0], chess.authors[0]) == ({"tea", "milk"}, "ann", "bo")
    assert [model.author_topics(name)[0].id for name in ("ann", "bo", None)] == [tea.id, chess.id, tea.id]
    assert model.authors() == ["ann", "bo"]


def test_topic_ids_last_and_are_never_reused(model):
    model, themes = copy.deepcopy(model), len(FORUM.topics)
    before = {topic.id: set(topic.words[:3]) for topic in model.topics()[:themes]}
    model.resample(5)
    assert all(before[topic.id] <= set(topic.words) for topic in model.topics()[:themes])
    for author in model.authors():
        model.forget(author=author)
    model.learn_many(TRAIN[:50])
    assert min(topic.id for topic in model.topics()) > max(before)


def test_infer_follows_the_order_of_topics_and_is_smoothed(model):
    mixtures = model.infer(["rook pawn gambit", "rook", "", "the of and", "zebra"])
    assert mixtures.shape == (5, len(model.topics()))
    assert "chess" in model.topics()[mixtures[0].argmax()].words
    assert 0.3 < mixtures[1].max() < 0.9
    assert (mixtures > 0).all()
    assert torch.allclose(mixtures[2], mixtures[3])
    assert torch.allclose(mixtures[2], mixtures[4])
    assert model.infer([]).shape == (0, len(model.topics()))


def test_the_text_the_section_the_thread_and_the_author_each_inform_a_prediction(model):
    def chance(word, post):
        return model.word_distribution([post])[0, model.vocabulary.index(word)]

    assert chance("chess", Post("pawn")) > 2 * chance("chess", Post(""))
    assert chance("chess", Post("", section="indoors/chess")) > 2 * chance("chess", Post(""))
    chess = next(topic for topic in model.topics() if "chess" in topic.words)
    assert chance("chess", Post("", author=chess.authors[0])) > 1.1 * chance("chess", Post(""))
    assert model.perplexity(TRAIN) < model.perplexity([replace(post, thread=None) for post in TRAIN])


def test_perplexity_is_the_odd_words_under_the_distribution_given_the_even_ones(model):
    rows = model.word_distribution([replace(post, text=" ".join(post.text.split()[::2])) for post in TEST])
    logs = [
        math.log(row[model.vocabulary.index(word)])
        for row, post in zip(rows, TEST, strict=True)
        for word in post.text.split()[1::2]
    ]
    assert model.perplexity(TEST) == pytest.approx(math.exp(-np.mean(logs)), rel=1e-4)


def test_the_papers_predictions_worked_out():
    model = learned([Post("x", author="ann")], tokens="whitespace", author_weight=1, concentration=2)
    model.learn(Post("", author="bo"))
    # One topic, with one customer at the root: Q = 1/3, and 2/3 for a new topic. With gamma = 0.1,
    # vartheta is 1.1/1.2 for ann and 0.1/1.2 for bo, and 1/2 in a new topic. The only word has phi = 1.
    ann, bo = 1 / 3 * 1.1 / 1.2 + 1 / 3, 1 / 3 * 0.1 / 1.2 + 1 / 3
    (first, second), *_ = model.attribute(["x x"], rule="paper")
    assert (first.author, second.author) == ("ann", "bo")
    assert first.probability == pytest.approx(ann**2 / (ann**2 + bo**2))


def test_a_small_model_does_not_rate_new_text_better(model):
    assert model.perplexity(TEST) < learned(TRAIN[:3]).perplexity(TEST) < ATHDP().perplexity(TEST)
    assert model.vocabulary[-1] is UNKNOWN


@pytest.mark.parametrize("rule", ["style", "topics", "paper"])
def test_attribution_beats_chance_and_ignores_the_named_author(model, rule):
    results = model.attribute(TEST, k=99, rule=rule)
    assert results == model.attribute([replace(post, author="sim01") for post in TEST], k=99, rule=rule)
    assert [sum(chance for _, chance in result) for result in results] == pytest.approx([1] * len(TEST))
    right = [result[0].author == post.author for result, post in zip(results, TEST, strict=True)]
    assert np.mean(right) > 3 / len(FORUM.authors)
    assert ATHDP().attribute(["tea"], rule=rule) == [[(None, 1.0)]]


def test_chunks_do_not_change_the_answers(model, monkeypatch):
    whole = model.infer(TEST), model.word_distribution(TEST), model.perplexity(TEST)
    monkeypatch.setattr(HostCounts, "most_numbers", 50)
    assert torch.allclose(model.infer(TEST), whole[0], atol=1e-5)
    assert torch.allclose(model.word_distribution(TEST), whole[1], atol=1e-5)
    assert model.perplexity(TEST) == pytest.approx(whole[2], rel=1e-4)


def test_a_very_long_post_is_inferred_from_a_sample(model):
    mixture = model.infer(["chess " * 30_000 + "boat " * 10_000])[0]
    assert mixture.topk(2).values.tolist() == pytest.approx([0.75, 0.25], abs=0.01)


@pytest.mark.cuda
def test_a_gpu_agrees_with_the_cpu(model):
    for query in model.infer, model.word_distribution:
        assert torch.allclose(query(TEST, device="cuda").cpu(), query(TEST), atol=1e-4)
    assert model.perplexity(TEST, device="cuda") == pytest.approx(model.perplexity(TEST), rel=1e-3)
    assert model.attribute(TEST, device="cuda")[0][0].author == model.attribute(TEST)[0][0].author
