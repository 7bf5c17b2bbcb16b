"""The marks of the posts held: owning the tree's memory, and adding and removing posts."""

import numpy as np

from athdp.kernels.style.habits import seat_marks, unseat_marks
from imm.kernels.tree.hyperparameters import BUCKET, DEPTHS, PRIOR
from imm.kernels.tree.layout import new_tree, tree_with_room
from streams.kernels.arrays import Array, bytes_held, with_length, zeros
from streams.kernels.jit.decorators import direct
from streams.kernels.pool import allocate, new_pool, pool_with_room, pooled_record, release, size_class_for
from streams.kernels.random import random_state

_USE = pooled_record(mark=np.int32, author=np.int32)
_ROOM = 1024  # marks
_BYTES_A_POST = 180  # its entry in `spans`, on 64-bit CPython


class Habits:
    def __init__(self) -> None:
        self.spans: dict[int, tuple[int, int]] = {}  # for a post's node, the start and the number of its uses
        self._uses = new_pool(_USE)
        words = self._uses.cells.view(np.int32)
        self.tree = new_tree(words, zeros(DEPTHS, PRIOR), zeros(1, BUCKET), 1, random_state(0))
        self._seat, self._unseat = direct(seat_marks), direct(unseat_marks)

    def add(self, post: int, marks: Array, author: int) -> None:
        """`author` is a word number. If memory runs out, `remove` clears what was added."""
        size_class = size_class_for(len(marks))
        uses = pool_with_room(self._uses, 1 << size_class)
        if uses.cells is not self._uses.cells:
            words = uses.cells.view(np.int32)
            self.tree = self.tree._replace(words=words, depths=with_length(self.tree.depths, len(words)))
            self._uses = uses
        start = allocate(uses, size_class)
        self.spans[post] = start, len(marks)
        words = self.words_of(post)
        words[::2], words[1::2] = marks, author
        position, stop = 2 * start + 1, 2 * start + len(words)
        while (position := self._seat(self.tree, position, stop)) < stop:
            dishes = int(self.tree.census[0].dishes_wanted) + 4 * _ROOM
            self.tree = tree_with_room(self.tree, _ROOM, dishes, _ROOM, _ROOM)

    def remove(self, post: int) -> None:
        if post in self.spans:
            start, count = self.spans.pop(post)
            self._unseat(self.tree, 2 * start + 1, 2 * (start + count))
            release(self._uses, start, size_class_for(count))

    def words_of(self, post: int) -> Array:
        """The post's stretch of the history: each mark, and then the author."""
        start, count = self.spans[post]
        return self.tree.words[2 * start : 2 * (start + count)]

    def bytes_held(self) -> int:
        return bytes_held(self.tree) + len(self.spans) * _BYTES_A_POST
