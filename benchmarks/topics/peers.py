"""ATHDP beside tomotopy and gensim, on one core."""

from functools import partial
from pathlib import Path
from typing import Any

from athdp import ATHDP
from benchmarks.common import cpu_seconds, print_table
from benchmarks.support import topic_peers
from benchmarks.support.forums import FORUMS, Corpus, forum_parser
from benchmarks.support.topic_peers import Fit

TIMED_SWEEPS, REPEATS = 5, 3
SMALL, LARGE, LDA = list(topic_peers.TOMOTOPY)[1:]


def measured(corpus: Corpus, model: ATHDP, taken: float) -> Fit:
    topics = model.topics()
    npmi = corpus.npmi([topic.words for topic in topics], [topic.weight for topic in topics])
    return Fit(model.perplexity(corpus.test), npmi, len(topics), taken)


def accuracy(corpus: Corpus, model: ATHDP) -> str:
    guesses = zip(model.attribute(corpus.test, k=1), corpus.test, strict=True)
    return f"{sum(best.author == post.author for (best,), post in guesses) / len(corpus.test):.1%}"


def sweep_row(corpus: Corpus, ours: ATHDP, theirs: Any) -> list[str]:
    works = partial(ours.resample, TIMED_SWEEPS), partial(theirs.train, TIMED_SWEEPS, workers=1)
    times = [[cpu_seconds(work) for work in works] for _ in range(REPEATS)]
    our_rate, their_rate = (
        TIMED_SWEEPS * corpus.tokens / min(side) / 1e6 for side in zip(*times, strict=True)
    )
    return [
        corpus.name,
        f"{our_rate:.2f}M at {ours.stats().topics}",
        f"{their_rate:.2f}M at {topic_peers.tomotopy_topics(theirs)}",
        f"{our_rate / their_rate:.2f}",
    ]


def infer_row(corpus: Corpus, ours: ATHDP, theirs: dict[str, Any]) -> list[str]:
    tokens = sum(map(len, corpus.test_documents))
    our_rate = tokens / cpu_seconds(partial(ours.infer, corpus.test), REPEATS)
    rates = [
        tokens / topic_peers.tomotopy_infer_seconds(corpus, theirs[name]) for name in (SMALL, LARGE, LDA)
    ]
    return [
        corpus.name,
        *(f"{rate / 1e3:,.0f}k" for rate in (our_rate, *rates)),
        f"{our_rate / max(rates):.0f}",
    ]


def main(data: Path) -> None:
    corpora = [Corpus(data, name) for name in FORUMS]
    warm = ATHDP()  # neither compiling nor importing torch is timed
    warm.learn("warm up")
    warm.infer(["warm"])
    fits: dict[str, list[Fit]] = {}
    sweeps, infers, named = [], [], []
    for corpus in corpora:
        found = {"gensim HdpModel, one pass": topic_peers.fit_gensim_hdp(corpus)}
        found["gensim AuthorTopicModel, 50 topics"], theirs = topic_peers.fit_gensim_authors(corpus), {}
        for name in topic_peers.TOMOTOPY:
            found[name], theirs[name] = topic_peers.fit_tomotopy(corpus, name)
        ours = ATHDP("whitespace", style=False)
        taken = cpu_seconds(partial(ours.learn_many, corpus.train))
        found["**ATHDP, one pass**"] = measured(corpus, ours, taken)
        named.append(accuracy(corpus, ours))
        taken += cpu_seconds(partial(ours.resample, topic_peers.SWEEPS))
        found["**ATHDP, then `resample(100)`**"] = measured(corpus, ours, taken)
        for name, fit in found.items():
            fits.setdefault(name, []).append(fit)

        fewer = ATHDP("whitespace", style=False, concentration={"root": 1.5})
        fewer.learn_many(corpus.train)
        fewer.resample(topic_peers.SWEEPS)
        sweeps += [sweep_row(corpus, fewer, theirs[SMALL]), sweep_row(corpus, ours, theirs[LARGE])]
        infers.append(infer_row(corpus, ours, theirs))

    quality = [
        [name, *("{:,.0f} / {:.3f} / {} / {:.2f}".format(*fit) for fit in row)] for name, row in fits.items()
    ]
    print_table(["perplexity / NPMI / topics / seconds", *FORUMS], quality)
    print_table(["a sweep, tokens/s at so many topics", "ATHDP", "tomotopy HDP", "ratio"], sweeps)
    print_table(["`infer`, tokens/s", "ATHDP", SMALL, LARGE, LDA, "ratio to the fastest"], infers)
    print_table(["`attribute`", *FORUMS], [["authors named right after one pass", *named]])


if __name__ == "__main__":
    main(forum_parser(__doc__).parse_args().data)
