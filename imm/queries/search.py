"""Phrases in the held messages: how often they occur, where, and which parts of a text do."""

from bisect import bisect
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from imm.kernels.query.occurrences import count_phrase
from imm.kernels.tree.layout import CUT
from imm.memory import Memory
from imm.queries.spelling import gaps_before
from imm.results import Copy, Match
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD
from streams.kernels.jit.decorators import direct
from streams.provenance.ledger import Ledger
from streams.text.tokenizers import Message, Packed, Tokenizer
from streams.text.vocabulary import words_of

_NOWHERE = np.empty(0, np.int32)
_SCANNED_AT_ONCE = 1 << 16  # positions
_count_phrase = direct(count_phrase)


class Search:
    """The searches of one hold of the model's lock. A phrase is an array of word numbers."""

    def __init__(self, memory: Memory, ledger: Ledger, tokenizer: Tokenizer) -> None:
        self._memory, self._ledger, self._tokenizer = memory, ledger, tokenizer

    def count(self, packed: Packed) -> int:
        phrase = self._phrase(packed)
        if len(phrase) < 2:
            return self._uses(phrase[0]) if len(phrase) else 0
        return int(_count_phrase(self._memory.occurrences(), phrase, self._ledger.tokens, _NOWHERE))

    def find(self, packed: Packed, k: int) -> list[Match]:
        phrase = self._phrase(packed)
        return self._matches(self._starts(phrase, k), len(phrase))

    def ids(self, packed: Packed) -> list[str]:
        """Of the messages that hold the phrase, oldest first."""
        starts = self._starts(self._phrase(packed), self._ledger.tokens)
        return list(dict.fromkeys(map(self._id_at, reversed(starts))))

    def longest_match(self, packed: Packed) -> Match | None:
        words = self._phrase(packed)
        length = _longest(lambda length: self._occurs(words[-length:]), 0, len(words))
        return self._matches(self._starts(words[-length:], 1), length)[0] if length else None

    def copied(self, text: Message, packed: Packed, least: int) -> list[Copy]:
        words = self._phrase(packed)
        stretches = list(self._copied_stretches(words, least))
        ids = [self._id_at(self._starts(words[start:stop], 1)[0]) for start, stop in stretches]
        spans = self._tokenizer.locate(text, self._tokenizer.tokens(packed), stretches)
        return [Copy(*span, id) for span, id in zip(spans, ids, strict=True)]

    def text(self, id: str) -> tuple[Any, list[Any]]:
        """A held message, and its tokens."""
        memory, (place, size, _, _) = self._memory, self._ledger.entries[id]
        words = memory.history[place : place + size]
        tokens = memory.tokens(words[words != END_WORD])
        if not memory.keeps_gaps:
            return self._tokenizer.message(tokens), tokens
        numbers = memory.spacing.gaps[place : place + size].astype(np.int32)
        gaps = [*gaps_before(tokens, numbers, memory.spacing.lexicon), ""]
        gaps[0] *= bool(memory.history[place - 1] != CUT)
        return "".join(map(str.__add__, gaps, [*tokens, ""])), tokens

    def _phrase(self, packed: Packed) -> Array:
        return words_of(self._memory.lexicon, self._tokenizer.batch([packed]))

    def _uses(self, word: int) -> int:
        memory = self._memory
        return int(
            memory.indexed().uses[word] if memory.closed_size else memory.lexicon.words.cells[word].uses
        )

    def _occurs(self, phrase: Array) -> bool:
        return bool(self._uses(phrase[0]) if len(phrase) == 1 else self._starts(phrase, 1))

    def _starts(self, phrase: Array, most: int) -> list[int]:
        """The positions of the newest occurrences."""
        if not (most and len(phrase)):
            return []
        if len(phrase) == 1:
            return self._scan(phrase[0], min(most, self._uses(phrase[0])))
        starts = np.empty(min(most, self._ledger.tokens), np.int32)
        return list(starts[: _count_phrase(self._memory.occurrences(), phrase, most, starts)].tolist())

    def _scan(self, word: int, count: int) -> list[int]:
        """The index has only pairs, so the newest uses of a lone word are looked for in the history."""
        found: list[int] = []
        stop = self._memory.top
        while len(found) < count and stop:
            start = max(stop - _SCANNED_AT_ONCE, 0)
            found += (start + np.flatnonzero(self._memory.history[start:stop] == word))[::-1][:count].tolist()
            stop = start
        return found[:count]

    def _id_at(self, position: int) -> str:
        return self._memory.indexed().id_at(position, self._ledger)

    def _matches(self, starts: list[int], length: int) -> list[Match]:
        matches: list[Match] = []
        for id, own in groupby(starts, self._id_at):
            place, _, author, _ = self._ledger.entries[id]
            stretches = [(start - place, start - place + length) for start in own]
            matches += (
                Match(id, author, *span) for span in self._tokenizer.locate(*self.text(id), stretches)
            )
        return matches

    def _copied_stretches(self, words: Array, least: int) -> Iterator[tuple[int, int]]:
        """Each stretch of `least` or more words that occurs, and is not part of a longer one that does."""

        def ends_at(stop: int, length: int) -> bool:
            return self._occurs(words[stop - length : stop])

        def begins_at(start: int, length: int) -> bool:
            return self._occurs(words[start : start + length])

        stop = least
        while stop <= len(words):
            if ends_at(stop, least):
                start = stop - _longest(partial(ends_at, stop), least, stop)
                stop = start + _longest(partial(begins_at, start), stop - start, len(words) - start)
                yield start, stop
            stop += 1


def _longest(occurs: Callable[[int], bool], known: int, most: int) -> int:
    """The greatest length up to `most` that occurs, given that `known` does, by exponential search."""
    step = 1
    while known + step <= most and occurs(known + step):
        known, step = known + step, 2 * step
    untried = range(known + 1, min(known + step, most + 1))
    return known + bisect(untried, False, key=lambda length: not occurs(length))
