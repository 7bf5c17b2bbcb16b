import pytest
from support.contracts import Contract, Subject, reloaded, some_posts
from support.lifecycle import Lifecycle

from imm import InfiniteMarkovModel
from language.recount import check_model


class LanguageModel(Subject):
    model_class = InfiniteMarkovModel
    settings = (
        {},
        {"adaptive": False, "window": 30},
        {"tokens": "bytes", "window": 150},
        {"window": 30},
        {"stop_prior": (1, 1)},
        {"adaptive": False, "max_order": 3, "fixed_order": True},
    )

    def distributions(self, model, posts):
        return model.distribution(posts).numpy()

    def ask_everything(self, model, posts):
        return [
            [(model.log_prob(post), model.predict(post), model.explain(post)) for post in posts],
            model.perplexity(posts),
            model.generate_many(posts, 10, seed=1),
            model.phrases(5),
            model.cursor(posts[0]).predict(3),
        ]

    def check_counts(self, model):
        check_model(model)


class TestContract(Contract):
    subject = LanguageModel()


class PlainModel(LanguageModel):
    def new(self, **settings):
        return InfiniteMarkovModel(adaptive=False, **settings)


class TestPlainContract(Contract):
    subject = PlainModel()


class LanguageModelLifecycle(Lifecycle):
    subject = LanguageModel()


TestLifecycle = LanguageModelLifecycle.TestCase


@pytest.mark.kernels
@pytest.mark.parametrize("settings", LanguageModel.settings[:3])
def test_a_tour_of_every_kernel(settings):
    subject, posts = LanguageModel(), some_posts(24)
    lm = subject.new(**settings)
    lm.learn_many(posts)
    with lm.writer() as writer:
        for token in [97] * 40 if settings.get("tokens") else ["tea"] * 40:
            writer.push(token)
    lm.learn_many(posts[:4])
    lm.resample()
    lm.forget(author="author1")
    assert subject.ask_everything(reloaded(lm), posts[:2]) == subject.ask_everything(lm, posts[:2])
    assert subject.distributions(lm, posts[:2]).sum() == pytest.approx(2)
    for options in {"temperature": 0.5}, {"top_k": 3}, {"top_p": 0.5, "temperature": 2}, {"max_copy": 3}:
        assert lm.generate("tea", 8, min_tokens=1, seed=0, **options)
    check_model(lm)
