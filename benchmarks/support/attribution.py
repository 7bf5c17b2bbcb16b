"""What the attribution benchmarks share: their posts, their model and their measures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from athdp import ATHDP
from streams import Post, read


def posts_in(data: Path, name: str, limit: int | None = None) -> list[Post]:
    return [event for event in read(data / f"{name}.jsonl.xz") if isinstance(event, Post)][:limit]


def learned(posts: Sequence[Post], style: bool = True) -> ATHDP:
    model = ATHDP(style=style)
    model.learn_many(posts)
    return model


def first_answers(
    model: ATHDP, posts: Sequence[Post], strangers: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest author of each post, who may be None, and the probability."""
    authors, chances = zip(*(best for (best,) in model.attribute(posts, 1, strangers=strangers)), strict=True)
    return np.array(authors, object), np.array(chances)


def accuracy_of(guesses: Sequence[object] | np.ndarray, posts: Sequence[Post]) -> str:
    return f"{np.mean([guess == post.author for guess, post in zip(guesses, posts, strict=True)]):.1%}"


def judged(model: ATHDP, test: Sequence[Post]) -> dict[str, str]:
    """The expected calibration error is in ten bins. None counts as a wrong answer."""
    guesses, chances = first_answers(model, test)
    right = guesses == [post.author for post in test]
    gaps = np.bincount((10 * chances).astype(int).clip(max=9), right - chances)
    return {
        "named right": accuracy_of(guesses, test),
        "named right with `strangers=0`": accuracy_of(first_answers(model, test, 0)[0], test),
        "expected calibration error": f"{np.abs(gaps).sum() / len(test):.3f}",
    }


def answered_none(model: ATHDP, posts: Sequence[Post], strangers: float | None = None) -> str:
    return f"{np.mean([author is None for author in first_answers(model, posts, strangers)[0]]):.0%}"
