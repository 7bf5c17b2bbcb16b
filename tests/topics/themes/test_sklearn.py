import pickle

import numpy as np
import pytest

from athdp import Simulation

pytest.importorskip("sklearn")
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from athdp.sklearn import ThemeTransformer

FORUM = Simulation()
TEXTS = np.array([post.text for post in FORUM.posts(600)])
PURE = [" ".join(words) for words in FORUM.topics]


def test_it_works_in_a_pipeline_that_is_cloned_and_pickled():
    subject_of = {word: subject for subject, words in enumerate(FORUM.topics) for word in words}
    labels = [np.bincount([subject_of[word] for word in text.split()]).argmax() for text in TEXTS]
    pipeline = clone(make_pipeline(ThemeTransformer(8, stop_words=["bread"]), LogisticRegression()))
    pipeline = pickle.loads(pickle.dumps(pipeline.fit(TEXTS[:400], labels[:400])))
    assert pipeline.score(TEXTS[400:], labels[400:]) > 0.85
    assert pipeline[:-1].get_feature_names_out().tolist() == [f"theme{n}" for n in range(8)]
    assert not pipeline[0].transform(["bread", None, np.nan]).any()


def test_columns_keep_their_meaning_as_it_learns_more():
    transformer = ThemeTransformer(8).partial_fit(TEXTS[:300])
    columns = transformer.transform(PURE).argmax(1).tolist()
    transformer.partial_fit(TEXTS[300:]).partial_fit([PURE[3]] * 200)  # which is now the heaviest
    assert transformer.transform(PURE).argmax(1).tolist() == columns
    assert len(set(columns)) == 8


def test_columns_that_a_small_first_batch_left_empty_are_filled_later():
    transformer = ThemeTransformer(8).partial_fit([""]).partial_fit(PURE[:2])
    first = transformer.transform(PURE[:2])
    assert (first.shape, first[:, 2:].any()) == ((2, 8), False)
    later = transformer.partial_fit(TEXTS).transform(PURE).argmax(1).tolist()
    assert (later[:2], len(set(later))) == (first.argmax(1).tolist(), 8)


def test_misuse_is_explained():
    with pytest.raises(NotFittedError):
        ThemeTransformer().transform(PURE)
    with pytest.raises(ValueError, match="one column"):
        ThemeTransformer().fit(TEXTS[:, None])
    with pytest.raises(TypeError, match="put it in a list"):
        ThemeTransformer().fit("rye")
