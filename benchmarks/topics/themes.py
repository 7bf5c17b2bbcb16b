"""Themes beside tomotopy's LDA and scikit-learn's NMF, against the labels of news articles."""

import json
import lzma
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tomotopy
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from athdp import ATHDP
from benchmarks.common import print_table
from benchmarks.support.forums import forum_parser
from streams.text.content_words import content_words

SETS, SEEDS, SWEEPS = ("agnews", "gnad"), range(3), 300
Result = tuple[list[int], float]  # each text's main theme, and the CPU seconds of fitting


def athdp(texts: list[str], count: int, seed: int) -> Result:
    start, model = time.process_time(), ATHDP(style=False, seed=seed)
    model.learn_many(texts)
    themes = model.themes(count)
    taken = time.process_time() - start
    return [-1 if theme is None else theme for theme, _ in themes.assign(texts)], taken


def lda(texts: list[str], count: int, seed: int, **options: int) -> Result:
    """Only the sweeps are timed."""
    model = tomotopy.LDAModel(k=count, seed=seed, **options)
    for text in texts:
        model.add_doc(content_words(text))
    start = time.process_time()
    model.train(SWEEPS, workers=1)
    taken = time.process_time() - start
    return [int(np.argmax(document.get_topic_dist())) for document in model.docs], taken


def nmf(texts: list[str], count: int, seed: int) -> Result:
    start = time.process_time()
    rows = TfidfVectorizer(analyzer=content_words, min_df=2, max_df=0.5, sublinear_tf=True).fit_transform(
        texts
    )
    weights = NMF(count, random_state=seed, max_iter=500).fit_transform(rows)
    return weights.argmax(1).tolist(), time.process_time() - start


METHODS = {
    f"tomotopy LDA, {SWEEPS} sweeps": lda,
    "the same without the 100 commonest words": partial(lda, rm_top=100, min_df=2),
    "scikit-learn NMF on TF-IDF": nmf,
    "**ATHDP, one pass and `themes`**": athdp,
}


def measured(method: Callable[..., Result], rows: list[dict[str, str]]) -> tuple[float, float, float]:
    """NMI, the adjusted Rand index between seeds, and seconds. Each seed also orders the rows anew."""
    labels, found, times = [row["label"] for row in rows], [], []
    for seed in SEEDS:
        order = random.Random(seed).sample(range(len(rows)), len(rows))
        themes, taken = method([rows[at]["text"] for at in order], len(set(labels)), seed)
        found.append(np.array(themes)[np.argsort(order)])
        times.append(taken)
    scores = [normalized_mutual_info_score(labels, themes) for themes in found]
    agreements = [adjusted_rand_score(found[seed - 1], found[seed]) for seed in SEEDS]
    return float(np.mean(scores)), float(np.mean(agreements)), float(np.median(times))


def main(data: Path) -> None:
    athdp(["warm up", "the kernels"] * 200, 2, 0)
    results = []
    for name in SETS:
        with lzma.open(data / "labelled" / f"{name}.jsonl.xz", "rt", encoding="utf-8", newline="\n") as file:
            rows = list(map(json.loads, file))
        results.append([measured(method, rows) for method in METHODS.values()])
    by_method = list(zip(METHODS, *results, strict=True))
    quality = [[name, *(f"{nmi:.3f} / {ari:.2f}" for nmi, ari, _ in fits)] for name, *fits in by_method]
    print_table(["NMI / agreement of seeds", *SETS], quality)
    speed = [[name, *(f"{taken:.2f}" for _, _, taken in fits)] for name, *fits in by_method]
    ratios = [f"{fits[0][2] / fits[-1][2]:.1f}" for fits in results]
    print_table(["seconds", *SETS], [*speed, ["LDA's time over ATHDP's", *ratios]])


if __name__ == "__main__":
    main(forum_parser(__doc__).parse_args().data)
