"""The language model on one thread and on several."""

from functools import partial

from benchmarks.common import print_table, seconds
from benchmarks.support.corpora import CORPORA, corpus_parser, lines_of, word_count
from imm import InfiniteMarkovModel

SMALL = 2_500_000  # tokens; a corpus up to this size is learned three times, and swept


def measure(adaptive: bool, workers: int, train: list[str], test: list[str]) -> dict[str, float]:
    warm = InfiniteMarkovModel("whitespace", adaptive, workers=workers)  # loads the compiled code
    warm.learn_many(train[:1500])
    warm.perplexity(test[:9])

    words, times = word_count(train), []
    for _ in range(3 if words <= SMALL else 1):
        lm = InfiniteMarkovModel("whitespace", adaptive, workers=workers)
        times.append(seconds(partial(lm.learn_many, train)))
    figures = {"learn_many": words / min(times)}
    figures["perplexity"] = word_count(test) / seconds(lambda: lm.perplexity(test), 5)
    figures["one pass"] = lm.perplexity(test)
    if words <= SMALL:
        figures["resample"] = words / seconds(lm.resample)
        figures["a sweep"] = lm.perplexity(test)
    return figures


def cells(one: dict[str, float], several: dict[str, float]) -> list[str]:
    rates = [
        f"{one[name] / 1e3:,.0f} → {several[name] / 1e3:,.0f} ({several[name] / one[name]:.2f}×)"
        if name in one
        else ""
        for name in ("learn_many", "resample", "perplexity")
    ]
    qualities = [
        f"{one[name]:.1f} → {several[name]:.1f}" if name in one else "" for name in ("one pass", "a sweep")
    ]
    return rates + qualities


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    options, rows = parser.parse_args(), []
    for corpus in options.corpora:
        train, test = (lines_of(options.data, corpus, split) for split in ("train", options.split))
        for mode, adaptive in ("plain", False), ("adaptive", True):
            one, several = (measure(adaptive, workers, train, test) for workers in (1, options.workers))
            rows.append([f"{corpus}, {mode}", *cells(one, several)])
    header = "`learn_many`", "`resample`", "`perplexity`", "perplexity after one pass", "after a sweep"
    print_table([f"1 → {options.workers} workers", *header], rows)


if __name__ == "__main__":
    main()
