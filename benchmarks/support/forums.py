"""The forum data sets, and the measures that every topic model is held to."""

import argparse
import json
import lzma
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from streams import Post

FORUMS = ("svn", "gotools", "gbadev")
PRIOR_STRENGTHS = (1, 3, 10, 30)
ITERATIONS = (5, 20)


def read_forum(data: Path, name: str, part: str) -> Iterator[Post]:
    """Posts whose text is the data set's own tokens, joined by spaces."""
    with lzma.open(data / "forum" / name / f"{part}.jsonl.xz", "rt", encoding="utf-8", newline="\n") as file:
        for record in map(json.loads, file):
            text = " ".join(record["tokens"]) if "tokens" in record else record["text"]
            yield Post(text, record["id"], record["author"], record["section"], record["thread"])


def forum_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds forum/")
    return parser


class Corpus:
    def __init__(self, data: Path, name: str) -> None:
        self.name = name
        self.train, test = (list(read_forum(data, name, part)) for part in ("train", "test"))
        self.documents = [post.text.split() for post in self.train]
        self.tokens = sum(map(len, self.documents))
        self._posts_with: dict[str, set[int]] = {}
        for number, words in enumerate(self.documents):
            for word in words:
                self._posts_with.setdefault(word, set()).add(number)
        self.words = sorted(self._posts_with)
        self.columns = {word: column for column, word in enumerate(self.words)}
        # Peers cannot score an unseen word, so no model is asked to.
        self.test_documents = [[word for word in post.text.split() if word in self.columns] for post in test]
        self.test = [
            Post(" ".join(words), post.id, post.author, post.section, post.thread)
            for post, words in zip(test, self.test_documents, strict=True)
        ]

    def completion(self, phi: np.ndarray, priors: np.ndarray) -> float:
        """A peer's perplexity at its best prior strength and EM length. `phi` is [word, topic].

        `priors` is the mean of the topic weights: one row for all test posts, or a row for each.
        """
        priors = np.broadcast_to(priors, (len(self.test), phi.shape[1]))
        totals, count = np.zeros((len(ITERATIONS), len(PRIOR_STRENGTHS))), 0
        for words, mean in zip(self.test_documents, priors, strict=True):
            rows = phi[[self.columns[word] for word in words]]
            given, held = rows[::2], rows[1::2]
            weights = prior = np.outer(PRIOR_STRENGTHS, mean / mean.sum())
            for iteration in range(1, max(ITERATIONS) + 1):
                weights = prior + weights * ((1 / (weights @ given.T)) @ given)
                if iteration in ITERATIONS:
                    mixtures = weights / weights.sum(1, keepdims=True)
                    totals[ITERATIONS.index(iteration)] += np.log(mixtures @ held.T).sum(1)
            count += len(held)
        return float(np.exp(-totals.max() / count))

    def npmi(self, topics: Sequence[Sequence[str]], weights: Sequence[float]) -> float:
        """Over each topic's pairs of top words, in train posts. A pair that never meets scores -1."""
        return float(np.average([self._coherence(words) for words in topics], weights=weights))

    def _coherence(self, words: Sequence[str]) -> float:
        posts, total, scores = [self._posts_with[word] for word in words], len(self.documents), []
        for i, first in enumerate(posts):
            for second in posts[:i]:
                both = len(first & second) / total
                apart = len(first) * len(second) / total**2
                scores.append(np.log(both / apart) / -np.log(both) if both else -1.0)
        missing = 45 - len(scores)  # a topic of fewer than ten words gains nothing by it
        return (sum(scores) - missing) / 45
