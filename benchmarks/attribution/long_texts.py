"""Long texts by authors of unequal output, beside the standard methods of stylometry."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import LinearSVC

from benchmarks.common import print_table, rows_of
from benchmarks.support.attribution import accuracy_of, answered_none, judged, learned, posts_in
from benchmarks.support.forums import forum_parser
from streams import Post


def z_scores(train: Sequence[Post], test: Sequence[Post], words: int) -> tuple[np.ndarray, np.ndarray]:
    """The standardised frequencies of the commonest words and marks."""
    rates = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", max_features=words, norm="l1", use_idf=False)
    known = rates.fit_transform([post.text for post in train]).toarray()
    scaler = StandardScaler().fit(known)
    return scaler.transform(known), scaler.transform(rates.transform([post.text for post in test]).toarray())


def long_texts(train: list[Post], test: list[Post], news: list[Post]) -> dict[str, str]:
    model, authors = learned(train), [post.author for post in train]
    known, asked = z_scores(train, test, 500)
    by_svm = LinearSVC(class_weight="balanced", random_state=0).fit(known, authors).predict(asked)
    known, asked = z_scores(train, test, 2000)
    means = NearestCentroid().fit(known, authors)
    by_delta = means.classes_[(asked @ normalize(means.centroids_).T).argmax(1)]
    return judged(model, test) | {
        "named right by an SVM on 500 words": accuracy_of(by_svm, test),
        "named right by Cosine Delta on 2,000 words": accuracy_of(by_delta, test),
        "news answered with `None`": answered_none(model, news),
    }


def main() -> None:
    data = forum_parser(__doc__).parse_args().data
    posts = (posts_in(data, name) for name in ("novels/train", "novels/test", "labelled/agnews"))
    print_table(["", "novels"], rows_of([long_texts(*posts)]))


if __name__ == "__main__":
    main()
