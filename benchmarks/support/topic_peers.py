"""tomotopy and gensim, each on one core."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import tomotopy
from gensim.models import AuthorTopicModel, HdpModel

from benchmarks.common import cpu_seconds
from benchmarks.support.forums import Corpus

SWEEPS = 100
TOMOTOPY = {
    "tomotopy HDP, defaults": lambda: tomotopy.HDPModel(seed=1),
    "tomotopy HDP, `initial_k=50`": lambda: tomotopy.HDPModel(initial_k=50, seed=1),
    "tomotopy HDP, `initial_k=200`": lambda: tomotopy.HDPModel(initial_k=200, seed=1),
    "tomotopy LDA, 200 topics": lambda: tomotopy.LDAModel(k=200, seed=1),
}


class Fit(NamedTuple):
    perplexity: float
    npmi: float
    topics: int
    seconds: float


def fit_tomotopy(corpus: Corpus, name: str) -> tuple[Fit, Any]:
    model = TOMOTOPY[name]()

    def train() -> None:
        for words in filter(None, corpus.documents):
            model.add_doc(words)
        model.train(SWEEPS, workers=1)

    taken, use = cpu_seconds(train), np.array(model.get_count_by_topics(), float)
    live = np.flatnonzero(use)
    phi = np.array([model.get_topic_word_dist(topic) for topic in live], float).T
    return _measured(corpus, phi[np.argsort(list(model.used_vocabs))], use[live], taken), model


def tomotopy_topics(model: Any) -> int:
    return int(np.count_nonzero(model.get_count_by_topics()))


def tomotopy_infer_seconds(corpus: Corpus, model: Any) -> float:
    return cpu_seconds(
        lambda: model.infer([model.make_doc(d) for d in corpus.test_documents if d], workers=1)
    )


def fit_gensim_hdp(corpus: Corpus) -> Fit:
    bags, made = _bags(corpus), []
    taken = cpu_seconds(lambda: made.append(HdpModel(bags, dict(enumerate(corpus.words)), random_state=1)))
    return _measured(corpus, made[0].get_topics().T, made[0].m_lambda.sum(1), taken)


def fit_gensim_authors(corpus: Corpus) -> Fit:
    bags, posts_by, made = _bags(corpus), {}, []
    for number, post in enumerate(corpus.train):
        posts_by.setdefault(post.author, []).append(number)
    options = {"num_topics": 50, "id2word": dict(enumerate(corpus.words)), "passes": 5, "eval_every": 0}
    with warnings.catch_warnings(action="ignore"):
        taken = cpu_seconds(
            lambda: made.append(AuthorTopicModel(bags, author2doc=posts_by, random_state=1, **options))
        )
    model = made[0]
    priors = model.state.gamma[[model.author2id[post.author] for post in corpus.test]]
    fits = [
        _measured(corpus, model.get_topics().T, model.state.sstats.sum(1), taken, p) for p in (None, priors)
    ]
    return min(fits)


def _bags(corpus: Corpus) -> list[list[tuple[int, int]]]:
    counted = (
        np.unique([corpus.columns[word] for word in words], return_counts=True) for words in corpus.documents
    )
    return [list(zip(words.tolist(), counts.tolist(), strict=True)) for words, counts in counted]


def _measured(corpus: Corpus, phi: np.ndarray, use: np.ndarray, taken: float, priors: Any = None) -> Fit:
    tops = [[corpus.words[word] for word in column] for column in np.argsort(-phi, axis=0)[:10].T]
    perplexity = corpus.completion(phi, use + 1e-9 if priors is None else priors)
    return Fit(perplexity, corpus.npmi(tops, use), len(use), taken)
