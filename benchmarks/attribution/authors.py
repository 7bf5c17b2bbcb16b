"""Attribution beside a linear SVM, and the language model guided by ATHDP."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.svm import LinearSVC

from athdp import ATHDP
from benchmarks.common import cpu_seconds, print_table, rows_of
from benchmarks.support.forums import FORUMS, forum_parser
from imm import InfiniteMarkovModel
from streams import Post, read

HELD_OUT = 50  # posts, to fit the guidance on


def posts_of(data: Path, name: str, part: str, limit: int | None) -> list[Post]:
    events = read(data / "forum" / name / f"{part}.jsonl.xz")
    return [event for event in events if isinstance(event, Post)][:limit]


def svm_guesses(train: Sequence[Post], test: Sequence[Post]) -> list[str]:
    """TF-IDF of word 1-2-grams, character 2-4-grams and the section."""
    grams = partial(TfidfVectorizer, preprocessor=lambda post: post.text, sublinear_tf=True, min_df=2)
    parts = {
        "words": grams(ngram_range=(1, 2)),
        "characters": grams(analyzer="char", ngram_range=(2, 4)),
        "section": TfidfVectorizer(analyzer=lambda post: [post.section]),
    }
    features = FeatureUnion(list(parts.items()), transformer_weights={"section": 0.3})
    svm = make_pipeline(features, LinearSVC(random_state=0))
    return list(svm.fit(train, [post.author for post in train]).predict(test))


def learned(posts: Sequence[Post], style: bool = True) -> ATHDP:
    model = ATHDP(style=style)
    model.learn_many(posts)
    return model


def judged(train: Sequence[Post], test: Sequence[Post]) -> list[str]:
    """Accuracy, the expected calibration error in ten bins, and the SVM's accuracy."""
    authors = np.array([post.author for post in test])
    guesses, chances = map(
        np.array, zip(*(best for (best,) in learned(train).attribute(test, 1)), strict=True)
    )
    gaps = np.bincount((10 * chances).astype(int).clip(max=9), (guesses == authors) - chances)
    theirs = np.mean(svm_guesses(train, test) == authors)
    return [f"{np.mean(guesses == authors):.1%}", f"{np.abs(gaps).sum() / len(test):.3f}", f"{theirs:.1%}"]


def strangers(train: Sequence[Post], test: Sequence[Post]) -> list[str]:
    """Every fifth author is left out of training, and `attribute` is told to expect a fifth of strangers."""
    unseen = set(sorted({str(post.author) for post in train})[::5])
    model = learned([post for post in train if post.author not in unseen])
    results = model.attribute(test, len(model.authors()) + 1, strangers=0.2)
    truth = np.array([post.author in unseen for post in test])
    said = np.array([result[0].author is None for result in results])
    area = roc_auc_score(truth, [dict(result)[None] for result in results])
    return [f"{area:.2f}", f"{said[truth].mean():.0%}", f"{said[~truth].mean():.0%}"]


def accuracy(train: list[Post], test: list[Post]) -> dict[str, str]:
    in_time = sorted(train + test, key=lambda post: post.time)
    names = [
        *("named right", "calibration error", "named right by the SVM"),
        *("latest tenth: named right", "latest tenth: calibration error", "latest tenth: the SVM"),
        *("strangers: area under the ROC curve", "strangers found", "known authors taken for strangers"),
    ]
    latest = judged(in_time[: len(train)], in_time[len(train) :])
    return dict(zip(names, judged(train, test) + latest + strangers(train, test), strict=True))


def speed(train: list[Post], test: list[Post]) -> dict[str, str]:
    models: list[ATHDP] = []
    plain = cpu_seconds(partial(learned, train, style=False))
    learning = cpu_seconds(lambda: models.append(learned(train)))
    attributing = cpu_seconds(partial(models[0].attribute, test))
    svm = cpu_seconds(partial(svm_guesses, train, test))
    return {
        "learning, `style=False`": f"{plain:.2f} s",
        "learning": f"{learning:.2f} s, {learning / plain:.2f} times that",
        "attributing": f"{attributing:.2f} s",
        "the SVM": f"{svm:.1f} s",
        "learning and attributing, over the SVM": f"{(learning + attributing) / svm:.2f}",
        "memory": f"{models[0].stats().bytes / 1e6:.0f} MB",
    }


def together(train: list[Post], test: list[Post]) -> dict[str, str]:
    """The leaning is fitted on posts held out of training, which both models then learn too."""
    held_out = train[:: max(2, len(train) // HELD_OUT)]
    ids, test = {post.id for post in held_out}, test[::5]  # guided scoring is slow
    rest = [post for post in train if post.id not in ids]
    lm, topics = InfiniteMarkovModel(), learned(rest, style=False)
    lm.learn_many(Post(post.text, post.id) for post in rest)  # unsigned, so that only ATHDP knows the authors
    signed = InfiniteMarkovModel()
    signed.learn_many(rest)
    lm.join(topics, held_out)
    signed.join(topics, held_out)
    for model in topics, signed:
        model.learn_many(held_out)
    lm.learn_many(Post(post.text, post.id) for post in held_out)
    alone, by_topics, by_both = (
        lm.perplexity(test),
        *(m.perplexity(test, guided=True) for m in (lm, signed)),
    )
    return {
        "the adaptive model alone": f"{alone:.1f}",
        "guided by ATHDP": f"{by_topics:.1f} ({by_topics / alone - 1:+.1%})",
        "and by the author's own words": f"{by_both:.1f} ({by_both / alone - 1:+.1%})",
    }


def large(posts: list[Post]) -> str:
    models: list[ATHDP] = []
    train, test = [post for number, post in enumerate(posts) if number % 100], posts[::100]
    plain = cpu_seconds(partial(learned, train, style=False))
    learning = cpu_seconds(lambda: models.append(learned(train)))
    attributing = cpu_seconds(partial(models[0].attribute, test))
    stats = models[0].stats()
    return (
        f"commits-large, {stats.authors:,} authors: learning takes {learning:.0f} s, {learning / plain:.2f} "
        f"times as long as with `style=False`, and {stats.bytes / 1e6:,.0f} MB. "
        f"Attributing takes {1000 * attributing / len(test):.1f} ms a post.\n"
    )


def main() -> None:
    parts = {"accuracy": accuracy, "speed": speed, "together": together}
    parser = forum_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*parts, "large"], default=[*parts, "large"])
    parser.add_argument("--limit", type=int, help="of the posts read from each file, for a trial")
    arguments = parser.parse_args()
    posts = partial(posts_of, arguments.data, limit=arguments.limit)
    forums = [(posts(name, "train"), posts(name, "test")) for name in FORUMS]
    learned(forums[0][0][:200]).attribute(forums[0][1][:1])  # compiling is not timed
    for part in arguments.only:
        if part == "large":
            print(large(posts("commits-large", "train")), flush=True)
            continue
        columns = [parts[part](*forum) for forum in forums]
        print_table([part, *FORUMS], rows_of(columns))


if __name__ == "__main__":
    main()
