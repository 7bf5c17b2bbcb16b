"""The classifier of authors by style, and its online training."""

import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import compress

import numpy as np

from athdp.kernels.style.feature_counts import QUERY
from athdp.style.evidence import Candidates
from athdp.style.feature_counts import FeatureCounts
from athdp.style.regression import Scores, author_regression, stranger_derivatives, stranger_regression

_MINIBATCH = 20  # posts
_STRANGER_EVERY = 6  # posts of a minibatch
_LONGEST_PAUSE = 512  # new posts between two minibatches


class Style:
    """Owns the feature counts of the posts that have an author, and the regressions that weigh them.

    Removing a post takes its features out exactly. The regressions keep what they have learned from it, but
    none of their weights belongs to an author or a word. Training draws on no random state of the model.
    """

    def __init__(self, author_numbers: Mapping[str | None, int]) -> None:
        self.counts = FeatureCounts(author_numbers)
        self.authors, self.stranger = author_regression(), stranger_regression()
        self.posts_seen = self.pause = 0  # `pause` counts down the new posts to the next minibatch
        self._candidates = Candidates(self.counts)

    def train(self, nodes: int) -> None:
        """Call this after each new post. Now and then it trains on held posts, among so many `nodes`."""
        self.posts_seen, self.pause = self.posts_seen + 1, max(self.pause - 1, 0)
        if self.pause:
            return
        self.pause = min(8 + math.isqrt(self.posts_seen), _LONGEST_PAUSE)
        self._candidates = self._candidates.refreshed()
        if len(self._candidates.names) > 1:
            with suppress(MemoryError):  # the post is learned by now, and a minibatch can be missed
                draws = np.random.default_rng(self.posts_seen).integers(nodes, size=16 * _MINIBATCH).tolist()
                self._train_on([node for node in dict.fromkeys(draws) if node in self.counts][:_MINIBATCH])

    def bytes_held(self) -> int:
        return self.counts.bytes_held() + self.authors.curvature.nbytes

    def _train_on(self, posts: list[int]) -> None:
        """Guess each post's author without the post's own counts (leave-one-out), and take a Newton step.

        For some posts all of the author's counts are hidden, and the right answer is "a stranger".
        """
        words, queries = list(map(self.counts.words_of, posts)), np.zeros(len(posts), QUERY)
        queries["own"] = [own[1] for own in words]
        queries["hidden"][_STRANGER_EVERY - 1 :: _STRANGER_EVERY] = True
        usable = self.counts.posts_by[queries["own"]] > 1
        words, queries = list(compress(words, usable)), queries[usable]
        candidates, of_authors, of_strangers = self._candidates, [], []
        for some in candidates.batches(len(queries)):
            scores = Scores(candidates.evidence(words[some], queries[some]), self.authors.values)
            hidden, writers = queries["hidden"][some], candidates.positions[queries["own"][some]]
            of_strangers.append(
                stranger_derivatives(scores, self.stranger.values, 1 / _STRANGER_EVERY, hidden)
            )
            of_authors.append(scores.derivatives(np.flatnonzero(~hidden), writers[~hidden]))
        self.authors.newton_step(of_authors)
        self.stranger.newton_step(of_strangers)
