"""The paper's experiment: its model against one HDP an author, and one an (author, section).

All three are this class with one alpha at every level. A test post is scored whole, unfitted.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from athdp import ATHDP
from benchmarks.common import print_table
from benchmarks.support.forums import FORUMS, Corpus, forum_parser
from streams import Post

ALPHAS = (0.1, 1, 10, 100)
SWEEPS = 100
BASELINES: dict[str, Callable[[Post], str]] = {
    "an HDP an author": lambda post: "",
    "an HDP an (author, section)": lambda post: post.section,
}


class Result(NamedTuple):
    perplexity: float
    mean_perplexity: float  # of the posts, as the paper reports it
    accuracy: float


def fitted(posts: Sequence[Post], alpha: float, author_weight: float) -> ATHDP:
    model = ATHDP(
        "whitespace",
        author_weight=author_weight,
        documents="threads",
        concentration=alpha,
        word_smoothing=0.05,
        author_smoothing=0.1,
        revisits=0,
        style=False,
    )
    model.learn_many(posts)
    model.resample(SWEEPS)
    return model


def log_probabilities(model: ATHDP, posts: Sequence[Post], corpus: Corpus) -> np.ndarray:
    """Of each post's words. The mass for unknown ones is spread over the rest of the corpus's vocabulary."""
    rows = model.word_distribution([replace(post, text="") for post in posts]).double().numpy()
    rows[:, -1] /= max(1, len(corpus.words) - model.stats().words)
    columns = {word: column for column, word in enumerate(model.vocabulary)}
    words = ([columns.get(word, -1) for word in post.text.split()] for post in posts)
    return np.array([np.log(row[used]).sum() for row, used in zip(rows, words, strict=True)])


def result(posts: Sequence[Post], logs: np.ndarray, named: Sequence[str | None]) -> Result:
    lengths = np.array([len(post.text.split()) for post in posts])
    right = [author == post.author for author, post in zip(named, posts, strict=True)]
    return Result(np.exp(-logs.sum() / lengths.sum()), np.exp(-logs / lengths).mean(), 100 * np.mean(right))


def whole_model(corpus: Corpus, posts: Sequence[Post], alpha: float) -> Result:
    model = fitted(corpus.train, alpha, author_weight=1)
    named = [best.author for (best,) in model.attribute(posts, k=1, rule="paper")]
    return result(posts, log_probabilities(model, posts, corpus), named)


def baseline(corpus: Corpus, posts: Sequence[Post], alpha: float, scope: Callable[[Post], str]) -> Result:
    def flat(post: Post) -> Post:
        return replace(post, section="", thread=f"{post.section}\n{post.thread}")

    authors = sorted({str(post.author) for post in corpus.train})
    groups: dict[tuple[int, str], list[Post]] = {}
    for post in corpus.train:
        groups.setdefault((authors.index(str(post.author)), scope(post)), []).append(flat(post))
    # Where an author has written nothing, the empty HDP makes every word as likely.
    uniform = [-len(post.text.split()) * np.log(len(corpus.words)) for post in posts]
    logs = np.tile(uniform, (len(authors), 1))
    for (author, part), train in groups.items():
        if asked := [number for number, post in enumerate(posts) if scope(post) == part]:
            model = fitted(train, alpha, author_weight=0)
            logs[author, asked] = log_probabilities(model, [flat(posts[number]) for number in asked], corpus)
    own = logs[[authors.index(str(post.author)) for post in posts], np.arange(len(posts))]
    return result(posts, own, [authors[best] for best in logs.argmax(0)])


def main(data: Path) -> None:
    corpora = [Corpus(data, name) for name in FORUMS]
    figure, rows = Figure(figsize=(4 * len(corpora), 6), layout="constrained"), []
    axes = figure.subplots(2, len(corpora), sharex=True, squeeze=False)
    for (column, corpus), name in product(enumerate(corpora), ["ATHDP", *BASELINES]):
        posts = [post for post in corpus.test if post.text]
        results = [
            baseline(corpus, posts, alpha, BASELINES[name])
            if name in BASELINES
            else whole_model(corpus, posts, alpha)
            for alpha in ALPHAS
        ]
        rows.append([corpus.name, name, *("{:,.0f} / {:,.0f} / {:.1f}".format(*r) for r in results)])
        axes[0, column].semilogx(ALPHAS, [r.perplexity for r in results], "o-", label=name)
        axes[1, column].semilogx(ALPHAS, [r.accuracy for r in results], "o-")
        axes[0, column].set(title=corpus.name, ylabel="perplexity")
        axes[1, column].set(xlabel="alpha", ylabel="authors named right, %")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=80)
    print_table(["forum", "model", *(f"alpha = {alpha}" for alpha in ALPHAS)], rows)


if __name__ == "__main__":
    main(forum_parser(__doc__).parse_args().data)
