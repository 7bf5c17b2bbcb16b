"""What queries return."""

from collections import Counter
from datetime import datetime
from typing import Any, Literal, NamedTuple


# `Topic` and `Theme` unpack as four values. What more they have are attributes only, as in `os.stat_result`.
class _Topic(NamedTuple):
    id: int
    weight: float
    words: tuple[Any, ...]  # the most telling first
    authors: tuple[str, ...]  # who wrote most of it first


class Topic(_Topic):
    """`weight` is the topic's share of the tokens asked about: all, a section's or an author's."""

    is_filler: bool = False  # posts on any subject use it alike


class _Theme(NamedTuple):
    id: int
    weight: float
    words: tuple[Any, ...]  # the most telling first
    topics: tuple[int, ...]  # their ids, the one with most tokens in the theme first


class Theme(_Theme):
    """`weight` is the theme's share of the posts that have a theme."""

    label: str = ""  # its first words or phrases
    examples: tuple[str, ...] = ()  # the ids of typical posts
    sections: tuple[str, ...] = ()  # with most of its posts first
    authors: tuple[str, ...] = ()  # likewise


class Assignment(NamedTuple):
    theme: int | None  # None: the text has no evidence
    probability: float


class Subject(NamedTuple):
    kind: Literal["new", "surging"]  # new: its words were rare before
    surprise: float  # nats
    words: tuple[Any, ...]  # the most surprising first
    authors: tuple[str, ...]  # who wrote most of the posts first
    posts: tuple[str, ...]  # their ids, oldest first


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
