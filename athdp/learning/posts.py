"""Learning posts: seat them, revisit them, take the running sweep further, keep to the window.

What a post replaces or pushes out of the window goes last, so a lack of memory loses nothing.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import call

import numpy as np

from athdp.forum.checked_post import Checked
from athdp.forum.forum import Forum
from athdp.kernels.banquet.schedule import Visits
from athdp.kernels.banquet.state import CURSOR
from athdp.parallel.workers import sample_side_by_side
from athdp.style.classifier import Style
from athdp.style.features import features_of
from streams.kernels.arrays import LONGEST_ARRAY, Array
from streams.kernels.batch import batch_of_text
from streams.kernels.pool import pool_top
from streams.provenance.ledger import Entry, Ledger
from streams.runtime.interrupts import Uninterrupted
from streams.runtime.threads import side_by_side
from streams.text.vocabulary import words_of

STEPS_AT_ONCE = 1 << 17  # the most that is spent on revisits, or on a sweep, before the lock is free again
_OWN_REVISITS = 4  # the most passes over a new post after the one that seats it
_LARGEST_TABLE = 1 << 11
_BYTES_A_TOKEN = 16  # of the text whose style a window keeps
_SMALLEST_ROUND, _LARGEST_ROUND = 1 << 13, 1 << 23  # bytes of tokens


class Learning:
    """Changes a forum and its ledger together, so that they always hold the same posts.

    It has no state of its own. Callers hold the model's lock. If a call fails, its posts are removed again.
    """

    def __init__(self, forum: Forum, ledger: Ledger) -> None:
        self._forum, self._ledger, self._settings = forum, ledger, forum.settings
        self._longest = forum.settings.window or LONGEST_ARRAY

    def learn(self, post: Checked) -> str:
        """Return the post's id."""
        if self._is_replay(post):
            return str(post.id)
        forum = self._forum
        with Uninterrupted():
            with self._added([post]) as (nodes, (length,)):
                node = int(nodes[0])
                if style := self._style_for(post):
                    style.counts.add(node, self._features(post), post.author)
                own, older = self._steps(length)
                forum.revisit(node, own, _LARGEST_TABLE)
                forum.sweep(older, _LARGEST_TABLE)
            id = self._record(post, node, length)
            if style:
                style.train(pool_top(forum.banquet.nodes))
        return id

    def learn_round(self, posts: Sequence[Checked]) -> list[str]:
        """Learn posts together, on all the workers. Style takes one of them, and the topics the rest."""
        fresh, seen = [], set()
        for post in posts:
            if post.id in seen or not self._is_replay(post):
                fresh.append(post)
                seen.add(post.id)
        if not fresh:
            return []
        forum, workers = self._forum, self._settings.workers
        with Uninterrupted():
            with self._added(fresh) as (nodes, lengths):
                own, older = np.array(list(map(self._steps, lengths))).T
                visits = _interleaved(nodes, own, forum.next_in_sweep(int(older.sum()), _LARGEST_TABLE))
                if workers > 1 and any(map(self._style_for, fresh)):
                    styles = partial(self._learn_styles, fresh, nodes.tolist(), pool_top(forum.banquet.nodes))
                    side_by_side(call, [partial(sample_side_by_side, forum, visits, workers - 1), styles])
                else:
                    sample_side_by_side(forum, visits, workers)
            return list(map(self._record, fresh, nodes.tolist(), lengths))

    def forget(self, id: str) -> None:
        entry = self._ledger.pop(id)
        self._forum.remove(entry.place, entry.author)

    @contextmanager
    def _added(self, posts: Sequence[Checked]) -> Iterator[tuple[Array, list[int]]]:
        """The posts' nodes and lengths. They are removed again if what follows fails."""
        forum, (packed, _, authors, places, _, times) = self._forum, zip(*posts, strict=True)
        nodes = forum.add(batch_of_text(packed), authors, places, self._longest)
        try:
            forum.times[nodes] = times
            yield nodes, forum.banquet.nodes.cells["length"][nodes].tolist()
        except BaseException:
            for node, author in zip(nodes.tolist(), authors, strict=True):
                forum.remove(node, author)
            raise

    def _steps(self, length: int) -> tuple[int, int]:
        """The Gibbs steps that a new post of this length earns: for itself, and for the running sweep."""
        steps, revisits = length + 1, self._settings.revisits
        own = min(steps * min(revisits, _OWN_REVISITS), STEPS_AT_ONCE)
        return steps + own, min(steps * revisits, STEPS_AT_ONCE)

    def _record(self, post: Checked, node: int, length: int) -> str:
        ledger, window = self._ledger, self._settings.window
        id = ledger.new_id() if post.id is None else post.id
        if id in ledger.entries:
            self.forget(id)
        # An empty post counts as a token, or a window would hold any number of them.
        ledger.add(id, Entry(node, max(1, length), post.author))
        while window and ledger.tokens > window:
            self.forget(ledger.oldest())
        return id

    def _is_replay(self, post: Checked) -> bool:
        """Whether the post is held as it is. Then only its time is taken."""
        if post.id is None or post.id not in self._ledger.entries:
            return False
        forum, old, style = self._forum, self._ledger.entries[post.id], self._style_for(post)
        words = words_of(forum.lexicon, batch_of_text([post.packed]))[-self._longest :]
        if old.author != post.author or not forum.holds(old.place, words, post.place):
            return False
        if style and not np.array_equal(style.counts.features_of(old.place), self._features(post)):
            return False
        forum.times[old.place] = post.time
        return True

    def _learn_styles(self, posts: Sequence[Checked], nodes: list[int], top: int) -> None:
        for post, node in zip(posts, nodes, strict=True):
            if style := self._style_for(post):
                style.counts.add(node, self._features(post), post.author)
                style.train(top)

    def _style_for(self, post: Checked) -> Style | None:
        return None if post.author is None else self._forum.style

    def _features(self, post: Checked) -> Array:
        return features_of(post.text[-_BYTES_A_TOKEN * (self._settings.window or 0) :], *post.place)


def round_from(posts: Sequence[Checked], start: int, tokens_held: int, shards: int = 1) -> Sequence[Checked]:
    """The posts to learn at once, next. At some eight bytes a token, they add an eighth to the model."""
    stop, room = start, min(max(tokens_held, _SMALLEST_ROUND), shards * _LARGEST_ROUND)
    while stop < len(posts) and room > 0:
        stop, room = stop + 1, room - len(posts[stop].packed)
    return posts[start:stop]


def _interleaved(posts: Array, steps: Array, sweep: Visits) -> Visits:
    """Visits of so many steps to new posts, each followed by its share of the sweep."""
    cursors = np.zeros(len(posts), CURSOR)
    cursors["post"] = posts
    turns = [(np.cumsum(part) - part) / max(1, part.sum()) for part in (steps, sweep.steps)]
    both = sweep._replace(
        cursors=np.concatenate([cursors, sweep.cursors]).view(CURSOR), steps=np.append(steps, sweep.steps)
    )
    return both.subset(np.argsort(np.concatenate(turns), kind="stable"))
