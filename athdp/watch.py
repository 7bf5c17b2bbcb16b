"""Announcing a new or surging subject once, at the post that makes it clear."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from athdp.defaults import THRESHOLD
from athdp.model import ATHDP
from athdp.queries.subjects import SPANS
from athdp.results import LearnedPost, Subject
from streams import Post, checks
from streams.errors import BadType

if TYPE_CHECKING:
    from streams.feeding.intake import Tally

_OLD_POSTS = 0.3  # a subject is no news if this share of its posts were in one that was announced,
_OLD_WORDS, _FIRST_WORDS = 2, 6  # and so many of its first words named that one


class Alert(NamedTuple):
    kind: Literal["new", "surging"]
    surprise: float  # nats
    words: tuple[Any, ...]  # the most surprising first
    authors: tuple[str, ...]  # who wrote most of the posts first
    posts: tuple[LearnedPost, ...]  # oldest first; those that the watcher has seen have their text


class Watcher:
    """Has a model learn posts, and announces each subject whose surprise reaches `threshold` nats.

    What is bursting in the model already counts as announced. It keeps the text of the latest posts.

    >>> from athdp import Simulation
    >>> model = ATHDP()
    >>> model.learn_many(Simulation().posts(300))
    >>> watcher = Watcher(model)
    >>> [alert.words[0] for alert in map(watcher.see, ["kiln glaze clay potter wheel"] * 10) if alert]
    ['kiln']
    """

    def __init__(self, model: ATHDP, threshold: float = THRESHOLD) -> None:
        if not isinstance(model, ATHDP):
            raise BadType(f"model must be an ATHDP, not {type(model).__name__}")
        self.model, self._threshold = model, checks.number("threshold", threshold, 0)
        self._written: OrderedDict[str, Post] = OrderedDict()
        self._announced: dict[str, frozenset[Any]] = {}  # by post: the words of its subject
        self._catch_up()

    def see(self, post: Post | str) -> Alert | None:
        """Learn a post, and return the subject that it has made clear, if any."""
        id = self.model.learn(post)
        return self._after(replace(post, id=id) if isinstance(post, Post) else Post(post, id))

    def follow(self, events: Any, announce: Callable[[Alert], object], **options: Any) -> "Tally":
        """`streams.feed` these events to the model, with its options, and call `announce` with each alert."""
        from streams import feed

        is_first = True

        def one_by_one(posts: list[Post]) -> Iterator[list[Post]]:
            nonlocal is_first
            if is_first:  # an empty model may just have taken on its checkpoint
                is_first = False
                self._catch_up()
            for post in posts:
                yield [post]
                if alert := self._after(post):
                    announce(alert)

        return feed(events, self.model, portions=one_by_one, **options)

    def _catch_up(self) -> None:
        for subject in self.model.subjects(self._threshold):
            self._is_news(subject)

    def _is_news(self, subject: Subject) -> bool:
        """Afterwards it is not."""
        first = subject.words[:_FIRST_WORDS]
        earlier = (self._announced.get(id, frozenset()) for id in subject.posts)
        same = [words for words in earlier if len(words.intersection(first)) >= _OLD_WORDS]
        is_news = len(same) < _OLD_POSTS * len(subject.posts)
        self._announced |= dict.fromkeys(subject.posts, frozenset(subject.words) if is_news else same[-1])
        return is_news

    def _after(self, post: Post) -> Alert | None:
        self._written[str(post.id)] = post
        if len(self._written) > max(SPANS):
            self._announced.pop(self._written.popitem(last=False)[0], None)
        with self.model.reading():
            for subject in self.model.subjects(self._threshold, newest=True):
                if self._is_news(subject):
                    posts = self.model.posts(
                        filter(None, map(self._written.get, subject.posts)), subject.posts
                    )
                    return Alert(*subject[:4], tuple(posts))
        return None
