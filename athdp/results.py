"""What queries return."""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple


class Topic(NamedTuple):
    """`weight` is the topic's share of the tokens asked about: all, a section's or an author's."""

    id: int
    weight: float
    words: tuple[Any, ...]  # the commonest first
    authors: tuple[str, ...]  # who wrote most of it first


class LearnedPost(NamedTuple):
    id: str
    author: str | None
    section: str
    thread: str | None
    time: datetime | None  # in UTC
    tokens: tuple[Any, ...]
    token_topics: tuple[int, ...]  # the id of the topic that each token now has
    text: str | None  # None unless it was found among the originals

    @property
    def mix(self) -> dict[int, float]:
        """The share of the post's tokens by topic id, the largest first."""
        return {topic: count / len(self.tokens) for topic, count in Counter(self.token_topics).most_common()}


class Attribution(NamedTuple):
    author: str | None  # None: none of the known ones
    probability: float


class Clue(NamedTuple):
    word: str
    weight: float  # how far the author's log-odds fall without the word


class Similarity(NamedTuple):
    author: str
    similarity: float  # from 0 to 1


class Stats(NamedTuple):
    messages: int
    tokens: int
    nodes: int  # the root, sections, threads and posts
    bytes: int  # memory held, spare room and the learned text included
    words: int
    authors: int
    topics: int
