"""The classifier of authors by style, and its practice on the posts that it holds."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from athdp.style.evidence import Candidates, Passage, held_passage
from athdp.style.feature_counts import FeatureCounts
from athdp.style.regression import author_derivatives, author_logits, author_regression, softmax
from athdp.style.strangers import novelty_of, stranger_derivatives, stranger_inputs, stranger_regression
from streams.kernels.arrays import Array

_MINIBATCH = 64  # passages
_STRANGER_EVERY = 4  # passages of a minibatch
_LONGEST_PAUSE = 512  # new passages between two minibatches
_LONGEST_MEMORY = 64  # minibatches
_DRAWS, _LARGEST_FIELD = 1024, 128  # nodes, and the authors among them who are a minibatch's candidates
_FEW_AUTHORS = 8
_NOVELTY_DECAY = 0.8  # faster than the regressions', because the rate falls as the counts grow


class Style:
    """Owns the feature counts of the posts that have an author, and the regressions that weigh them.

    Removing a post takes its features out exactly. The regressions keep what they have learned from it, but
    none of their weights belongs to an author or a word. Practice draws on no random state of the model.
    """

    def __init__(self, author_numbers: Mapping[str | None, int]) -> None:
        self.counts = FeatureCounts(author_numbers)
        self.authors, self.stranger = author_regression(), stranger_regression()
        self.novelty = np.zeros(2)  # a decaying sum of `novelty_of` the known authors' passages
        self.minibatches = self.practised = 0  # the minibatches drawn, and the passages practised on
        self.waiting = 0  # passages learned since the last minibatch

    def train(self, nodes: int) -> None:
        """Call this after each new post. Now and then it practises on held posts, among so many `nodes`."""
        counts, post = self.counts, self.counts.newest
        # Among few authors, the weights of their sizes may say nothing true about a newcomer's.
        anew = counts.authors <= _FEW_AUTHORS and counts.output_by["posts"][post.author] == 1
        with suppress(MemoryError):  # the post is learned by now, and a minibatch can be missed
            self.practise(counts.passages if anew else post.passages, nodes)

    def practise(self, new_passages: int, nodes: int) -> None:
        """Run the minibatches that so many more passages earn."""
        counts = self.counts
        pause = min(8 + math.isqrt(counts.passages), _LONGEST_PAUSE)
        due, self.waiting = divmod(self.waiting + new_passages, pause)
        # The weights remember the time in which the counts have doubled.
        decay = 1 - 1 / min(1 + counts.passages / 2 / pause, _LONGEST_MEMORY)
        for _ in range(min(due, _LONGEST_MEMORY) if counts.authors > 1 else 0):
            self.minibatches += 1
            random = np.random.default_rng(self.minibatches)
            posts, field, offsets = self._field(random.integers(nodes, size=_DRAWS).tolist(), nodes)
            passages = [
                held_passage(counts, post, random.random(), as_stranger=not number % _STRANGER_EVERY)
                for number, post in enumerate(posts[:_MINIBATCH], 1)
                if counts.output_by["passages"][counts.author_of(post)] > 1
            ]
            if len(field) > 1 and passages:
                self._practise_on(passages, Candidates(counts, field), offsets, decay)

    def bytes_held(self) -> int:
        return self.counts.bytes_held() + self.authors.curvature.nbytes

    def _field(self, draws: list[int], nodes: int) -> tuple[list[int], list[int], Array]:
        """The posts among the first draws, their authors, and the log of how many authors each stands for.

        These make a sampled softmax, whose cost does not grow with the number of authors.
        """
        counts, posts, field, drawn = self.counts, [], {}, 0
        for node in draws:
            drawn += 1
            if node in counts:
                posts.append(node)
                field[counts.author_of(node)] = True
                if len(posts) >= _MINIBATCH and len(field) >= min(_LARGEST_FIELD, counts.authors):
                    break
        missed = (1 - counts.output_by["posts"][list(field)] / nodes) ** drawn
        return posts, list(field), -np.log1p(-missed) * (len(field) < counts.authors)

    def _practise_on(
        self, passages: list[Passage], candidates: Candidates, offsets: Array, decay: float
    ) -> None:
        """Guess each passage's author without its own counts, and take a Newton step.

        Where all of the author's counts are hidden, the right answer is "a stranger".
        """
        of_authors, of_strangers, novelty = [], [], _NOVELTY_DECAY * self.novelty
        for some in candidates.batches(len(passages)):
            evidence = candidates.evidence(passages[some])
            writers = candidates.positions[[passage.author for passage in passages[some]]]
            is_rival = writers[:, None] != np.arange(len(offsets))
            logits = author_logits(evidence, self.authors.values) + offsets * is_rival
            hidden, inputs = evidence.is_hidden[~is_rival], stranger_inputs(evidence, logits)
            known = np.flatnonzero(~hidden)
            of_authors.append(author_derivatives(evidence, softmax(logits), known, writers[known]))
            of_strangers.append(
                stranger_derivatives(inputs, self.stranger.values, 1 / _STRANGER_EVERY, hidden)
            )
            novelty += novelty_of(evidence)[known].sum(0)
        self.authors.newton_step(of_authors, decay)
        self.stranger.newton_step(of_strangers, decay)
        self.novelty, self.practised = novelty, self.practised + len(passages)
