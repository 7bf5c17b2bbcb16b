"""The held messages that a phrase of word numbers comes from."""

from collections.abc import Iterator

import numpy as np

from imm.kernels.experts.recent_text import RECENT
from imm.queries.search import Search
from streams.kernels.arrays import Array

_FEW = 4  # occurrences, which mostly settle a question


class Sources(Search):
    """A phrase has two words or more here. It may begin with the marker of a message's start."""

    def ends(self, phrase: Array, most: int) -> list[int]:
        """The position of the last word of each of the newest occurrences."""
        return [start + len(phrase) - 1 for start in self._starts(phrase, most)]

    def id_at(self, position: int) -> str:
        return self._id_at(position)

    def author_of(self, id: str) -> str | None:
        return self._ledger.entries[id].author

    @property
    def recent(self) -> int:
        """The position where the text begins that the mixture leans on."""
        return max(self._memory.top - RECENT, 0)

    def recent_uses(self, word: int) -> Array:
        return self.recent + np.flatnonzero(self._memory.history[self.recent : self._memory.top] == word)

    def holders(self, phrase: Array, least: int = 1) -> Iterator[str]:
        """The ids of the messages that hold it, newest first; none if it occurs fewer than `least` times."""
        entries, done, most, place = self._ledger.entries, 0, max(least, _FEW), self._memory.top
        while len(ends := self.ends(phrase, most)) >= least:
            for end in ends[done:]:
                if end < place:
                    place = entries[id := self._id_at(end)].place
                    yield id
            if len(ends) < most:
                return
            done, most = most, 8 * most

    def longest_ending(self, words: Array) -> Array:
        """The longest ending that occurs, or only the last word."""
        length = 1
        while length < len(words) and self._starts(words[-length - 1 :], 1):
            length += 1
        return words[-length:]
