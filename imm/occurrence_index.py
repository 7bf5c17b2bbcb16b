"""The one index of the history, for search and generation. It is made for the first query that needs it."""

from array import array
from bisect import bisect
from itertools import takewhile

import numpy as np

from imm.kernels.query.occurrences import CHAIN, Occurrences, chain_positions
from imm.kernels.tree.layout import LEAD
from streams.kernels.arrays import Array, bytes_held, with_length, zeros
from streams.kernels.batch import FIRST_WORD
from streams.kernels.jit.decorators import direct
from streams.provenance.ledger import Ledger

_TOKENS_A_CHAIN = 10  # at first
_SLACK = 256  # tokens, so that a tiny model's index is not made anew for every message
_BYTES_AN_ID = 12  # the ledger owns the string
_chain_positions = direct(chain_positions)


class OccurrenceIndex:
    """Knows the history below `top`. Its owner reports changes there, and drops it if messages move."""

    def __init__(self, history: Array, tokens: int, closed_size: int) -> None:
        """`tokens` is how many the history holds."""
        chains = zeros((tokens + _SLACK) // _TOKENS_A_CHAIN, CHAIN)
        self.occurrences = Occurrences(history, chains, with_length(zeros(1, np.int32), 5 * tokens // 3))
        self.uses = zeros(closed_size and FIRST_WORD + closed_size, np.int32)  # of ids; a lexicon has its own
        self.top, self._first_tokens, self._erased = LEAD, tokens, 0
        self._late: list[int] = []
        self._places, self._ids = array("i"), list[str]()

    def bytes_held(self) -> int:
        return bytes_held((*self.occurrences[1:], self.uses)) + _BYTES_AN_ID * len(self._ids)

    def suits(self, tokens: int) -> bool:
        """False once the chains have grown long, or hold much that is forgotten."""
        return tokens <= 2 * self._first_tokens + _SLACK and self._erased <= tokens // 4 + _SLACK

    def note_token(self, position: int) -> None:
        """Call it when an open message has got one more token."""
        if position < self.top:
            self._late.append(position)

    def note_erasure(self, history: Array, start: int, stop: int) -> None:
        """Call it before the tokens between these positions are erased."""
        if start < self.top:
            self._erased += stop - start
            self._count_uses(history, start, min(stop, self.top), -1)
            late = [position for position in self._late if start <= position < stop]
            for position in late:  # these had not been counted
                self._late.remove(position)
                self._count_uses(history, position, position + 1, 1)

    def catch_up(self, history: Array, top: int) -> None:
        """If this fails, the index must be dropped."""
        if history is not self.occurrences.history:
            self.occurrences = self.occurrences._replace(history=history)
        while self._late:
            self._add(position := self._late.pop(), position + 1)
        if top > self.top:
            self._add(self.top, top)
            self.top = top

    def id_at(self, position: int, ledger: Ledger) -> str:
        """The message that holds the token at this position. The ledger has them in the history's order."""
        entries, last = ledger.entries, self._places[-1] if self._places else 0
        if position > last:
            new = list(takewhile(lambda id: entries[id].place > last, reversed(entries)))[::-1]
            places = array("i", [entries[id].place for id in new])
            self._ids[len(self._places) :] = new
            self._places += places
        return self._ids[bisect(self._places, position) - 1]

    def _add(self, start: int, stop: int) -> None:
        self._count_uses(self.occurrences.history, start, stop, 1)
        while (start := _chain_positions(self.occurrences, start, stop)) < stop:
            cells = self.occurrences.cells
            self.occurrences = self.occurrences._replace(cells=with_length(cells, len(cells) + _SLACK))

    def _count_uses(self, history: Array, start: int, stop: int, change: int) -> None:
        if len(self.uses):
            np.add.at(self.uses, np.maximum(history[start:stop], 0), np.int32(change))
