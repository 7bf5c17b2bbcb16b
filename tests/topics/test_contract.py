from support.contracts import Contract, Subject
from support.lifecycle import Lifecycle

from athdp import ATHDP
from streams import Post
from topics.recount import check_counts


class Topics(Subject):
    model_class = ATHDP
    settings = (
        {},
        {"window": 30},
        {"author_weight": 1, "documents": "threads", "concentration": 5},
        {"author_weight": 0.3, "concentration": 50, "word_smoothing": 0.01, "window": 10},
    )

    def distributions(self, model, posts):
        return model.word_distribution(posts).numpy()

    def ask_everything(self, model, posts):
        return (
            [(*topic, topic.is_filler) for topic in model.topics()],
            [(*theme, vars(theme)) for theme in model.themes(2)],
            model.themes().assign(posts),
            model.subjects(0),
            [model.section_topics(path) for path in [*model.sections(), "nowhere"]],
            [model.author_topics(name) for name in [*model.authors(), "nobody"]],
            model.infer(posts).tolist(),
            model.word_distribution(posts).tolist(),
            model.perplexity([*posts, Post("tea milk")]),
            model.attribute(posts),
            model.attribute(posts, rule="topics"),
            model.attribute(posts, rule="paper"),
            [model.clues(post) for post in posts],
            [model.similar_authors(name) for name in model.authors()],
        )

    def check_counts(self, model):
        check_counts(model)


class TestContract(Contract):
    subject = Topics()


class Machine(Lifecycle):
    subject = Topics()


TestLifecycle = Machine.TestCase
