"""Attribution beside a linear SVM, and the language model guided by ATHDP."""

from collections.abc import Sequence
from functools import partial

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.svm import LinearSVC

from athdp import ATHDP
from benchmarks.common import cpu_seconds, print_table, rows_of
from benchmarks.support.attribution import accuracy_of, answered_none, judged, learned, posts_in
from benchmarks.support.forums import FORUMS, forum_parser
from imm import InfiniteMarkovModel
from streams import Post

HELD_OUT = 50  # posts, to fit the guidance on
GROWTH_POSTS = 20_000  # learned at a time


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


def accuracy(train: list[Post], test: list[Post], news: list[Post]) -> dict[str, str]:
    model, in_time = learned(train), sorted(train + test, key=lambda post: post.time)
    earlier, latest = in_time[: len(train)], in_time[len(train) :]
    return {
        **judged(model, test),
        "named right by the SVM": accuracy_of(svm_guesses(train, test), test),
        **{f"latest tenth: {name}": cell for name, cell in judged(learned(earlier), latest).items()},
        "latest tenth: named right by the SVM": accuracy_of(svm_guesses(earlier, latest), latest),
        "news answered with `None`": answered_none(model, news),
    }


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


def growth(posts: list[Post], rounds: int = 20) -> dict[str, list[str]]:
    """The same posts are learned again and again, each time by new authors who write two apiece."""
    rows: dict[str, list[str]] = {"authors": [], "learning": [], "learning, `style=False`": []}
    for name, model in zip(list(rows)[1:], (ATHDP(), ATHDP(style=False)), strict=True):
        for turn in range(rounds):
            signed = [Post(post.text, author=f"{turn}:{number // 2}") for number, post in enumerate(posts)]
            rows[name].append(f"{cpu_seconds(partial(model.learn_many, signed)):.1f} s")
    rows["authors"] = [f"{(turn + 1) * len(posts) // 2:,}" for turn in range(rounds)]
    return {name: [cells[0], cells[rounds // 2 - 1], cells[-1]] for name, cells in rows.items()}


def main() -> None:
    parts = ["accuracy", "speed", "together", "large", "growth"]
    parser = forum_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--limit", type=int, help="of the posts read from each file, for a trial")
    arguments = parser.parse_args()
    posts = partial(posts_in, arguments.data, limit=arguments.limit)
    forums = [(posts(f"forum/{name}/train"), posts(f"forum/{name}/test")) for name in FORUMS]
    learned(forums[0][0][:200]).attribute(forums[0][1][:1])  # compiling is not timed
    for part in arguments.only:
        if part == "large":
            print(large(posts("forum/commits-large/train")), flush=True)
        elif part == "growth":
            short = [Post(post.text[:80]) for post in posts("forum/commits-large/train")[:GROWTH_POSTS]]
            header, *rows = ([name, *cells] for name, cells in growth(short).items())
            print_table(header, rows)
        else:
            measure = {"speed": speed, "together": together}.get(part) or partial(
                accuracy, news=posts("labelled/agnews")
            )
            print_table([part, *FORUMS], rows_of([measure(*forum) for forum in forums]))


if __name__ == "__main__":
    main()
