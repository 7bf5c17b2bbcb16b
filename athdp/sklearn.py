"""Themes as features for scikit-learn. It needs the extra `sklearn`."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from athdp.defaults import MOST_THEMES
from athdp.model import ATHDP
from athdp.themes.themes import Themes
from streams import checks
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.runtime.extras import extra
from streams.text.tokenizers import Message

with extra("sklearn"):
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_is_fitted


class ThemeTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns texts or `Post`s into their probabilities of `n_themes` themes. Missing text gives zeros.

    `partial_fit` learns more posts and brings the themes up to date, and each keeps its column. Columns for
    which the posts so far have too few themes are zero. After fitting, `model_` is the `ATHDP`, and
    `themes_[i]` describes column i. The other arguments are `ATHDP`'s.

    >>> texts = ["rye flour oven", "pawn rook gambit"] * 10
    >>> ThemeTransformer(2).fit(texts).transform(["rye oven", ""]).sum(1).round().tolist()
    [1.0, 0.0]
    """

    model_: ATHDP
    themes_: Themes

    def __init__(
        self, n_themes: int = 10, *, tokens: Any = "content", stop_words: Iterable[str] = (), seed: int = 0
    ) -> None:
        self.n_themes, self.tokens, self.stop_words, self.seed = n_themes, tokens, stop_words, seed

    def fit(self, X: Iterable[Message], y: object = None) -> Self:
        model = ATHDP(self.tokens, stop_words=self.stop_words, style=False, seed=self.seed)
        return self._learn(X, model, checks.integer("n_themes", self.n_themes, 1, MOST_THEMES), None)

    def partial_fit(self, X: Iterable[Message], y: object = None) -> Self:
        if not hasattr(self, "model_"):
            return self.fit(X)
        if self.n_themes != self._width:
            raise BadValue("n_themes cannot change between calls of partial_fit: call fit")
        return self._learn(X, self.model_, self._width, self.themes_)

    def fit_transform(self, X: Iterable[Message], y: object = None) -> Array:
        posts = _posts(X)  # it may be an iterator
        return self.fit(posts).transform(posts)

    def transform(self, X: Iterable[Message]) -> Array:
        check_is_fitted(self)
        return np.pad(self.themes_.transform(_posts(X)), ((0, 0), (0, self._width - len(self.themes_))))

    def get_feature_names_out(self, input_features: object = None) -> Array:
        check_is_fitted(self)
        return np.array([f"theme{column}" for column in range(self._width)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _learn(self, X: Iterable[Message], model: ATHDP, width: int, like: Themes | None) -> Self:
        model.learn_many(_posts(X))
        self.model_, self.themes_, self._width = model, model.themes(width, like=like), width
        return self


def _posts(X: Any) -> list[Message]:
    if getattr(X, "ndim", 1) > 1:  # a data frame would give the names of its columns
        raise BadValue('X must be one column of texts, as in frame["text"], and not a table')
    posts = X.fillna("") if hasattr(X, "fillna") else checks.plural("X", X)
    return ["" if post is None or (isinstance(post, float) and np.isnan(post)) else post for post in posts]
