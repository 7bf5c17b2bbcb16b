"""Every kind of call, made once on a small forum, so that its kernels are compiled before anyone waits."""

import pickle
from collections.abc import Callable

from athdp import ATHDP, Simulation, Watcher
from athdp.report import Report


def _rehearse() -> None:
    forum, model = Simulation(), ATHDP()
    model.learn_many(forum.posts(300))
    (post,) = forum.posts(1)
    Watcher(model).see(post)
    model.learn(post)
    model.forget(id=post.id)
    model = pickle.loads(pickle.dumps(model))
    Report(model).tables()
    model.clues(post)
    model.section_topics(post.section)
    for rule in "style", "topics", "paper":
        model.attribute([post], rule=rule)
    model.similar_authors(model.authors()[0])
    model.perplexity([post])
    model.resample(device="cpu")
    model.workers = 2
    model.learn_many(forum.posts(3000))  # enough for threads
    model.resample()


def stages() -> list[list[Callable[[], object]]]:
    return [[_rehearse]]
