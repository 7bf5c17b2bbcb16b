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
from athdp.learning.jobs import next_in_sweep, with_new_posts
from athdp.parallel.threads import work_side_by_side
from athdp.settings import Settings
from athdp.style.evidence import Style
from athdp.style.marks import marks_of
from streams.base.ledger import Entry, Ledger
from streams.kernels.arrays import LONGEST_ARRAY, Array
from streams.kernels.batch import batch_of_text
from streams.kernels.pool import pool_top
from streams.runtime.interrupts import Uninterrupted
from streams.runtime.threads import side_by_side
from streams.text.vocabulary import words_of

STEPS_AT_ONCE = 1 << 17  # the most that is spent on revisits, or on a sweep, before the lock is free again
_OWN_REVISITS = 4
_LARGEST_TABLE = 1 << 11
_BYTES_A_TOKEN = 16  # of the text whose style a window keeps
_SMALLEST_ROUND, _LARGEST_ROUND = 1 << 13, 1 << 23  # bytes of tokens


class Learning:
    def __init__(self, forum: Forum, ledger: Ledger, settings: Settings) -> None:
        self._forum, self._ledger, self._settings = forum, ledger, settings
        self._longest = settings.window or LONGEST_ARRAY

    def learn(self, post: Checked) -> str:
        """Return the post's id."""
        if self._is_replay(post):
            return str(post.id)
        forum = self._forum
        with Uninterrupted():
            with self._added([post]) as (nodes, (length,)):
                node = int(nodes[0])
                if style := self._style_for(post):
                    style.add(node, self._marks(post), post.author)
                own, older = self._steps(length)
                forum.revisit(node, own, _LARGEST_TABLE)
                forum.sweep(older, _LARGEST_TABLE)
            id = self._record(post, node, length)
            if style:
                style.practise(pool_top(forum.banquet.nodes))
        return id

    def learn_round(self, posts: Sequence[Checked]) -> list[str]:
        """Learn posts together, on all the workers. Style takes one thread, and the topics the rest."""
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
                jobs = with_new_posts(
                    next_in_sweep(forum.banquet, int(older.sum()), _LARGEST_TABLE), nodes, own
                )
                if workers > 1 and any(map(self._style_for, fresh)):
                    styles = partial(self._learn_styles, fresh, nodes.tolist(), pool_top(forum.banquet.nodes))
                    side_by_side(call, [partial(work_side_by_side, forum, jobs, workers - 1), styles])
                else:
                    work_side_by_side(forum, jobs, workers)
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
        """For a new post itself, and for the running sweep."""
        steps, revisits = length + 1, self._settings.revisits
        return steps + min(steps * min(revisits, _OWN_REVISITS), STEPS_AT_ONCE), min(
            steps * revisits, STEPS_AT_ONCE
        )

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
        if style and not style.holds(old.place, self._marks(post)):
            return False
        forum.times[old.place] = post.time
        return True

    def _learn_styles(self, posts: Sequence[Checked], nodes: list[int], top: int) -> None:
        for post, node in zip(posts, nodes, strict=True):
            if style := self._style_for(post):
                style.add(node, self._marks(post), post.author)
                style.practise(top)

    def _style_for(self, post: Checked) -> Style | None:
        return None if post.author is None else self._forum.style

    def _marks(self, post: Checked) -> Array:
        return marks_of(post.text[-_BYTES_A_TOKEN * (self._settings.window or 0) :], post.place)


def round_from(posts: Sequence[Checked], start: int, tokens_held: int, shards: int = 1) -> Sequence[Checked]:
    """The next posts to learn together: at some eight bytes a token, an eighth of what is held."""
    stop, room = start, min(max(tokens_held, _SMALLEST_ROUND), shards * _LARGEST_ROUND)
    while stop < len(posts) and room > 0:
        stop, room = stop + 1, room - len(posts[stop].packed)
    return posts[start:stop]
