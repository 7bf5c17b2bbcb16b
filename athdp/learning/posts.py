"""Learning posts: seat them, revisit them, take the running sweep further, keep to the window.

What a post replaces or pushes out of the window goes last, so a lack of memory loses nothing.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from athdp.forum.checked_post import Checked
from athdp.forum.forum import Forum
from athdp.kernels.banquet.schedule import Visits
from athdp.kernels.banquet.state import CURSOR
from athdp.learning.splits import review
from athdp.parallel.workers import sample_side_by_side
from athdp.style.classifier import Style
from athdp.style.features import features_of
from streams.base.admission import Call, Item, LocalAdmission
from streams.kernels.arrays import LONGEST_ARRAY, Array
from streams.kernels.batch import AT_SEPARATORS, SEPARATOR, batch_of_text
from streams.kernels.pool import pool_top
from streams.provenance.ledger import Entry, Ledger
from streams.runtime.interrupts import Uninterrupted
from streams.runtime.threads import side_by_side
from streams.text.vocabulary import spelled, words_of

STEPS_AT_ONCE = 1 << 17  # the most that is spent on revisits, or on a sweep, before the lock is free again
_OWN_REVISITS = 3  # the most passes over a new post after the one that seats it
_LARGEST_TABLE = 1 << 11
_BYTES_A_TOKEN = 16  # of the text whose style a window keeps
_SMALLEST_ROUND, _LARGEST_ROUND = 1 << 13, 1 << 23  # bytes of tokens
_POSTS_A_BATCH = 1 << 14


class _Copy(NamedTuple):
    post: Checked  # without its text, which is not kept
    features: Array | None


class Learning(LocalAdmission[Checked, _Copy]):
    """Changes a forum and its ledger together, so that they always hold the same posts.

    It has no state of its own. Callers hold the model's lock.
    """

    def __init__(self, forum: Forum, ledger: Ledger) -> None:
        super().__init__(ledger, forum.settings.window)
        self._forum, self._settings, self._longest = forum, forum.settings, self.window or LONGEST_ARRAY

    def batches(self, items: Iterator[Item[Checked]], workers: int) -> Iterator[list[Item[Checked]]]:
        return batches(items)

    def portions(self, items: Iterable[Item[Checked]], workers: int) -> Iterator[list[Item[Checked]]]:
        if workers == 1:
            return ([item] for item in items)
        return rounds(items, lambda: int(self._forum.status.tokens))

    def learn_round(self, posts: Sequence[Checked], call: Call | None = None) -> list[str]:
        """Learn posts that have ids together, and return the ids of those that were no replays.

        Style takes one of the workers, and the topics the rest.
        """
        fresh, seen = [], set()
        for post in posts:
            if post.id in seen or not self._replayed(post, call):
                fresh.append(post)
                seen.add(post.id)
        if not fresh:
            return []
        forum, workers = self._forum, self._settings.workers
        with Uninterrupted(), self._added(fresh, call) as (nodes, lengths):
            own, older = np.array(list(map(self._steps, lengths))).T
            visits = _interleaved(nodes, own, forum.next_in_sweep(int(older.sum()), _LARGEST_TABLE))
            if workers > 1 and any(map(self._style_for, fresh)):
                styles = partial(self._learn_styles, fresh, nodes.tolist(), pool_top(forum.banquet.nodes))
                side_by_side(
                    operator.call, [partial(sample_side_by_side, forum, visits, workers - 1), styles]
                )
            else:
                sample_side_by_side(forum, visits, workers)
        if forum.status.shards == 1:  # a shard cannot tell which of the others' tokens are recent
            with Uninterrupted():
                review(forum, self.ledger, len(fresh))
        return [str(post.id) for post in fresh]

    def forget(self, ids: Iterable[str]) -> None:
        with Uninterrupted():
            self._remove(ids)

    def _learn(self, portion: list[Item[Checked]], ids: list[str], call: Call) -> None:
        posts = [
            post if given else post._replace(id=id) for (post, given, _), id in zip(portion, ids, strict=True)
        ]
        if call.workers > 1:
            self.learn_round(posts, call)
        elif not self._replayed(post := posts[0], call):
            forum, style = self._forum, self._style_for(post)
            with Uninterrupted():
                with self._added(posts, call) as (nodes, (length,)):
                    node = int(nodes[0])
                    if style:
                        style.counts.add(node, self._features(post), post.author)
                    own, older = self._steps(length)
                    forum.revisit(node, own, _LARGEST_TABLE)
                    forum.sweep(older, _LARGEST_TABLE)
                review(forum, self.ledger, 1)
                if style:
                    style.train(pool_top(forum.banquet.nodes))

    def _remove(self, ids: Iterable[str]) -> None:
        for entry in map(self.ledger.pop, ids):
            self._forum.remove(entry.place, entry.author)

    @contextmanager
    def _added(self, posts: Sequence[Checked], call: Call | None) -> Iterator[tuple[Array, list[int]]]:
        """The posts' nodes and lengths. After the block they enter the ledger, or if it fails, go again."""
        forum, (packed, ids, authors, places, _, times) = self._forum, zip(*posts, strict=True)
        nodes, entered = forum.add(batch_of_text(packed), authors, places, self._longest), 0
        try:
            forum.times[nodes], lengths = times, forum.banquet.nodes.cells["length"][nodes].tolist()
            yield nodes, lengths
            for id, node, length, author in zip(ids, nodes.tolist(), lengths, authors, strict=True):
                size = max(1, length)  # or a window would hold any number of empty posts
                self._remove(self._make_way(id, size, call))
                self.ledger.add(id, node, size, author)
                entered += 1
        except BaseException:
            for node, author in zip(nodes.tolist()[entered:], authors[entered:], strict=True):
                forum.remove(node, author)
            raise

    def _steps(self, length: int) -> tuple[int, int]:
        """The Gibbs steps that a new post of this length earns: for itself, and for the running sweep."""
        steps, revisits = length + 1, self._settings.revisits
        own = min(steps * min(revisits, _OWN_REVISITS), STEPS_AT_ONCE)
        return steps + own, min(steps * revisits, STEPS_AT_ONCE)

    def _replayed(self, post: Checked, call: Call | None) -> bool:
        """Whether the post is held as it is. Then only its time is taken."""
        if not self._is_replay(post, id := str(post.id), post.author):
            return False
        times, node = self._forum.times, self.ledger.entries[id].place
        if times[node].hex() != post.time.hex():  # unlike the numbers, these are equal for two NaNs
            if call:
                self._keep([id], call)
            times[node] = post.time
        return True

    def _holds(self, entry: Entry, message: Checked) -> bool:
        forum, style = self._forum, self._style_for(message)
        words = words_of(forum.lexicon, batch_of_text([message.packed]))[-self._longest :]
        if not forum.holds(entry.place, words, message.place):
            return False
        return not style or np.array_equal(style.counts.features_of(entry.place), self._features(message))

    def _copy(self, id: str, entry: Entry) -> _Copy:
        forum, node = self._forum, entry.place
        packed = AT_SEPARATORS + spelled(forum.lexicon, forum.words_in(node), SEPARATOR)
        place = forum.places.place(int(forum.banquet.nodes.cells["parent"][node]))
        style = self._style_for(post := Checked(packed, id, entry.author, place, b"", forum.times[node]))
        return _Copy(post, style.counts.features_of(node).copy() if style else None)

    def _put_back(self, id: str, entry: Entry, copy: _Copy) -> None:
        with self._added([copy.post], None) as (nodes, (length,)):
            if self._forum.style and copy.features is not None:
                self._forum.style.counts.add(int(nodes[0]), copy.features, entry.author)
            self._forum.revisit(int(nodes[0]), self._steps(length)[0], _LARGEST_TABLE)

    def _learn_styles(self, posts: Sequence[Checked], nodes: list[int], top: int) -> None:
        for post, node in zip(posts, nodes, strict=True):
            if style := self._style_for(post):
                style.counts.add(node, self._features(post), post.author)
                style.train(top)

    def _style_for(self, post: Checked) -> Style | None:
        return None if post.author is None else self._forum.style

    def _features(self, post: Checked) -> Array:
        return features_of(post.text[-_BYTES_A_TOKEN * (self.window or 0) :], *post.place)


def batches(items: Iterator[Item[Checked]], shards: int = 1) -> Iterator[list[Item[Checked]]]:
    return iter(lambda: list(islice(items, shards * _POSTS_A_BATCH)), [])


def rounds(
    items: Iterable[Item[Checked]], tokens_held: Callable[[], int], shards: int = 1
) -> Iterator[list[Item[Checked]]]:
    """The posts to learn at once. At some eight bytes a token, each round adds an eighth to the model."""
    together: list[Item[Checked]] = []
    for item in items:
        if not together:
            room = min(max(tokens_held(), _SMALLEST_ROUND), shards * _LARGEST_ROUND)
        together.append(item)
        if (room := room - len(item[0].packed)) <= 0:
            yield together
            together = []
    if together:
        yield together


def _interleaved(posts: Array, steps: Array, sweep: Visits) -> Visits:
    """Visits of so many steps to new posts, each followed by its share of the sweep."""
    cursors = np.zeros(len(posts), CURSOR)
    cursors["post"] = posts
    turns = [(np.cumsum(part) - part) / max(1, part.sum()) for part in (steps, sweep.steps)]
    both = sweep._replace(
        cursors=np.concatenate([cursors, sweep.cursors]).view(CURSOR), steps=np.append(steps, sweep.steps)
    )
    return both.subset(np.argsort(np.concatenate(turns), kind="stable"))
