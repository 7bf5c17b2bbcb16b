"""Batched predictions in torch, in chunks of posts of about the same length.

Columns are topic slots here, with the spare one for "a new topic". The chunks do not depend on the number of
workers that share them, so neither do the results.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from athdp.dense.counts import DenseCounts
from athdp.forum.checked_post import Checked
from athdp.forum.forum import Forum
from athdp.forum.names import Place
from athdp.kernels.banquet.state import AUTHORS, POST, THREAD, WORDS
from streams.kernels.arrays import Array
from streams.kernels.batch import SEPARATOR, UNKNOWN_WORD, batch_of_text
from streams.runtime import devices
from streams.runtime.spans import ranges
from streams.runtime.threads import side_by_side
from streams.text.vocabulary import live_words, spelled, words_of

_MOST_TOKENS = 1 << 12  # of a longer post, so many evenly spaced tokens stand for all
NOBODY = -1  # the number of an unknown or absent author
_ITERATIONS = 5  # more fit the given tokens better, and further ones worse

Result = TypeVar("Result")


class Chunk(NamedTuple):
    """Some posts of about the same length."""

    posts: Array  # their positions among all
    counts: Tensor  # [post, token, topic]: n_kw + beta
    weights: Tensor  # [post, token]: how many tokens each stands for; 0 pads
    prior: Tensor  # [post, topic]: the customers that the post's place is worth


class Words(NamedTuple):
    """Some of each post's words, one post after another."""

    numbers: Array
    bounds: Array

    def offsets(self) -> Array:
        return np.asarray(np.arange(len(self.numbers)) - np.repeat(self.bounds[:-1], np.diff(self.bounds)))

    def where(self, kept: Array) -> "Words":
        positions = np.flatnonzero(kept)
        return Words(self.numbers[positions], np.searchsorted(positions, self.bounds))


class Inference:
    """One query about posts that are not learned. It reads the forum, which must not change meanwhile."""

    def __init__(self, dense: DenseCounts, posts: Sequence[Checked]) -> None:
        self.forum = forum = dense.forum
        self.dense, self.posts, self.width = dense, posts, int(forum.status.width)
        self._workers = forum.settings.workers if devices.is_host(dense.device) else 1
        self._batch = batch_of_text([post.packed for post in posts])
        self.words = Words(words_of(forum.lexicon, self._batch), self._batch.bounds)
        self._priors: list[float] = forum.banquet.priors["value"].tolist()
        self._topic_tokens = dense.send(forum.banquet.topic_tokens[: self.width])
        self.word_scale = 1 / (self._topic_tokens + max(1, int(forum.status.words)) * self._priors[WORDS])
        self._authors = self.author_numbers([post.author for post in posts])
        self._posts_are_documents = bool(forum.status.posts_are_documents)

    def infer(self) -> Tensor:
        columns = self.dense.send(self.forum.heaviest_first(self.forum.banquet.topic_tokens), np.int64)
        return self._by_post(lambda mixtures: normalised(mixtures[:, columns].clamp(min=1e-30)), len(columns))

    def word_distribution(self) -> Tensor:
        words, unknown = live_words(self.forum.lexicon), _unknown_share(self.forum)
        weights = self._by_post(lambda mixtures: mixtures * self.word_scale * (1 - unknown), self.width)
        result = torch.full((len(self.posts), len(words) + 1), unknown, device=self.dense.device)

        def fill(part: slice) -> None:
            result[:, :-1][:, part] = weights @ self._word_counts(words[part]).T

        side_by_side(fill, self.dense.parts(len(words), max(self.width, len(self.posts))), self._workers)
        return result

    def completion(self) -> tuple[float, int]:
        """The log-probability of the odd tokens given the even ones, and their number."""
        is_odd, is_new = self.words.offsets() % 2 == 1, self.words.numbers == UNKNOWN_WORD
        held, unknown = self.words.where(is_odd & ~is_new), _unknown_share(self.forum)

        def score(chunk: Chunk) -> Tensor:
            starts = held.bounds[chunk.posts]
            weights = self._mixtures(chunk) * self.word_scale * (1 - unknown)
            lengths = held.bounds[chunk.posts + 1] - starts
            words, owners = held.numbers[ranges(starts, lengths)], np.repeat(np.arange(len(starts)), lengths)
            total: Tensor = weights.new_zeros((), dtype=torch.float64)
            for part in self.dense.parts(len(words), self.width):
                counts = self._word_counts(words[part]).mul_(weights[self.dense.send(owners[part], np.int64)])
                total += counts.sum(1).double().log().sum()
            return total

        total = float(sum(self.in_chunks(score, self.words.where(~is_odd), self.width)))
        if new := self._batch.tokens[is_odd & is_new].tolist():
            spellings = [self._batch.text[start:stop] for start, stop in new]
            total += len(new) * math.log(unknown) + _spelling_log_probability(self.forum, spellings)
        return total, int(is_odd.sum())

    def in_chunks(self, function: Callable[[Chunk], Result], given: Words, columns: int) -> list[Result]:
        """Call a function on the known words of the posts, leaving it room for so many numbers a token."""
        known = given.where(given.numbers != UNKNOWN_WORD)
        totals = np.diff(known.bounds)
        strides = 1 + totals // _MOST_TOKENS
        lengths = -(-totals // strides)
        order, chunks = np.argsort(-lengths, kind="stable"), []
        numbers = np.append(known.numbers, UNKNOWN_WORD)  # the last one pads
        while len(order):
            count = max(1, self.dense.most_numbers // (max(1, lengths[order[0]]) * columns))
            chunks.append(order[:count])
            order = order[count:]

        places = {place: self._nearest(place) for place in {post.place for post in self.posts}}
        nearest = np.array([places[post.place] for post in self.posts])

        def call(posts: Array) -> Result:
            offsets, length = np.arange(max(1, lengths[posts[0]])), lengths[posts, None]
            is_real = offsets < length
            words = numbers[np.where(is_real, known.bounds[posts, None] + offsets * strides[posts, None], -1)]
            counts = self._word_counts(words.ravel()).view(*words.shape, self.width)
            weights = self.dense.send(is_real * (totals[posts, None] / np.maximum(length, 1)))
            nodes, strengths = nearest[posts].T
            prior = self.dense.priors(nodes.astype(np.int64)).mul_(self.dense.send(strengths[:, None]))
            return function(Chunk(posts, counts, weights, prior))

        return side_by_side(call, chunks, self._workers)

    def author_numbers(self, names: Sequence[str | None]) -> Array:
        known = self.forum.authors.numbers
        return np.array([NOBODY if name is None else known.get(name, NOBODY) for name in names], np.int32)

    def author_likelihoods(self, numbers: Array) -> Tensor:
        """vartheta_ka, a row for each author. `NOBODY` is as likely in every topic."""
        authors, gamma = len(self.forum.authors.numbers), self._priors[AUTHORS]
        vartheta = (self._author_counts(numbers) + gamma) / (self._topic_tokens + max(1, authors) * gamma)
        return vartheta.masked_fill_(self.dense.send(numbers[:, None] == NOBODY, bool), 1 / (authors + 1))

    def _by_post(self, function: Callable[[Tensor], Tensor], columns: int) -> Tensor:
        result = torch.empty(len(self.posts), columns, device=self.dense.device)

        def fill(chunk: Chunk) -> None:
            result[self.dense.send(chunk.posts, np.int64)] = function(self._mixtures(chunk))

        self.in_chunks(fill, self.words, self.width)
        return result

    def _mixtures(self, chunk: Chunk) -> Tensor:
        """The topic of a further token of each post. EM shares the given tokens out among the topics.

        So far as the author is not part of the likelihood, the prior leans to the author's interests instead.
        """
        posts, counts, weights, prior = chunk
        author_weight = float(self.forum.status.author_weight)
        authors = self._authors[posts]
        tilt = self.author_likelihoods(authors) ** author_weight if author_weight else 1.0
        leaning = self._interests(authors) ** ((1 - author_weight) / 2)
        prior = prior.sum(1, keepdim=True) * normalised(prior * leaning)
        customers, scale = prior, tilt * self.word_scale
        for _ in range(_ITERATIONS):
            mixture = normalised(customers * scale)
            probabilities = torch.bmm(mixture.unsqueeze(1), counts.transpose(1, 2))
            customers = prior + mixture * torch.bmm(weights.unsqueeze(1) / probabilities, counts).squeeze(1)
        return normalised(customers * tilt)

    def _interests(self, authors: Array) -> Tensor:
        """In proportion to p(k | a) / p(k), after two imagined tokens a topic that follow p(k)."""
        rarity = self._topic_tokens.sum() / self._topic_tokens.clamp(min=1)
        return self._author_counts(authors) * rarity + 2 * self.width

    def _author_counts(self, numbers: Array) -> Tensor:
        counts = self.dense.rows("authors", np.maximum(numbers, 0), 0)
        return counts.mul_(self.dense.send(numbers[:, None] != NOBODY))

    def _word_counts(self, words: Array) -> Tensor:
        return self.dense.rows("words", words, self._priors[WORDS])

    def _nearest(self, place: Place) -> tuple[int, float]:
        """The deepest restaurant that a place has, and how many customers its Q is worth to a post there.

        Two tokens pass a new restaurant at separate tables with chance alpha / (1 + alpha). A chain of new
        ones is taken as the single restaurant that they would pass as often.
        """
        node, missing = self.forum.places.find(place)
        kinds = [kind for kind, _ in missing]
        if self._posts_are_documents or place.thread is None:
            kinds.append(POST)
        if not kinds:
            return node, int(self.forum.banquet.nodes.cells[node].customers) + self._priors[THREAD]
        apart = math.prod(self._priors[kind] / (1 + self._priors[kind]) for kind in kinds)
        return node, max(apart / (1 - apart), 1e-6)


def normalised(weights: Tensor) -> Tensor:
    return weights / weights.sum(1, keepdim=True)


def _unknown_share(forum: Forum) -> float:
    """The chance that a token is a new word: Good and Turing's share of words seen once, kept off 0 and 1.

    Without this charge, and that for its spelling, an empty model would rate any text as certain.
    """
    uses, tokens = forum.lexicon.words.cells["uses"], forum.banquet.topic_tokens.sum()
    return (int(np.count_nonzero(uses == 1)) + 1) / (int(tokens + forum.status.words) + 1)


def _spelling_log_probability(forum: Forum, words: Sequence[bytes]) -> float:
    """The log-probability of spelling these words, each byte and end as likely as in known words."""
    known = spelled(forum.lexicon, live_words(forum.lexicon), SEPARATOR)
    counts = 1 + np.bincount(np.frombuffer(known, np.uint8), minlength=256)
    return float(np.log(counts / counts.sum())[np.frombuffer(SEPARATOR.join([*words, b""]), np.uint8)].sum())
