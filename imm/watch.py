"""Finding the surprising lines of a log, by scoring each line before it is learned.

Much of a log is blanks that are filled differently each time. A word with a digit is taken for a blank
from the start. Other blanks, such as a user's name, are learned: a line is learned as it is, and again
with a blank for each word that was new in its place, so P(blank | context) is the rate of novelty there.
"""

import math
from collections import deque
from itertools import islice
from typing import NamedTuple

import regex

from imm.model import InfiniteMarkovModel
from imm.queries.cursor import Cursor
from imm.results import END, Token
from streams import checks

BLANK = "<>"  # no word can spell it
_WORD = regex.compile(r"""[^\s"'`=,;|()\[\]{}<>\x00-\x1f]+""")
_VARYING = regex.compile(
    r"""(?x) .*\d.* | [a-fA-F-]{6,}
    | Mon|Tue|Wed|Thu|Fri|Sat|Sun | Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec | AM|PM"""
)
_MOST_WORDS = 200  # of a line
_LONGEST_WORD = 200  # characters that count; the window bounds the number of words, but not their size
_NEW_HERE = math.log(0.01)  # a word less likely than this is new in its place
_OPEN_PLACE = math.log(0.1)  # where a blank is likelier than this, any word may fill it
_MOST_SURPRISE = 12.0  # nats, of one word; beyond it lies only the cost of a new word's spelling
_ORDINARY = 0.9  # the share of recent lines that the threshold takes for normal
_LEAST_ORDINARY = 5.0  # nats, so that a very regular log does not make every variation an alert
_RECENT_LINES = 500
_LINES_BETWEEN_ADJUSTMENTS = 20


class Verdict(NamedTuple):
    """`line[start:end]` is the most surprising word. It is empty, and at the end, if the line stops short."""

    alert: bool
    surprise: float  # nats
    threshold: float
    start: int
    end: int


class Watcher:
    """Alerts on a line whose surprise is `margin` nats above that of nine in ten recent lines.

    It raises no alert in the first `warmup` lines, and remembers the latest `window` tokens.

    >>> watcher = Watcher(warmup=100)
    >>> any(watcher.see(f"request {number} served").alert for number in range(300))
    False
    >>> watcher.see("disk on fire").alert
    True
    """

    def __init__(self, warmup: int = 200, window: int = 1_000_000, margin: float = 4.0) -> None:
        self._warmup = checks.integer("warmup", warmup)
        self._margin = checks.number("margin", margin, 0)
        self._model = InfiniteMarkovModel("whitespace", window=window)
        self._recent: deque[float] = deque(maxlen=_RECENT_LINES)
        self._threshold = math.inf
        self._lines = 0

    def see(self, line: str) -> Verdict:
        """Judge a line, and then learn it."""
        matches = list(islice(_WORD.finditer(line), _MOST_WORDS))
        words = [BLANK if _VARYING.fullmatch(match[0]) else match[0][:_LONGEST_WORD] for match in matches]
        surprises, pattern = self._read(words)
        new = sum(word != kept for word, kept in zip(words, pattern, strict=True))
        # The pattern goes first, or the model learns that a blank comes only after a line with a new word.
        if 0 < new <= len(pattern) - pattern.count(BLANK):  # a line of mostly new words is no pattern
            self._model.learn(pattern)
        self._model.learn(words)

        worst = surprises.index(max(surprises))
        start, end = matches[worst].span() if worst < len(matches) else (len(line), len(line))
        surprise = sum(sorted(surprises)[-2:])  # a word out of place shows twice: there, and just after
        alert = self._lines >= self._warmup and surprise > self._threshold
        verdict = Verdict(alert, surprise, self._threshold, start, end)
        self._adjust(surprise)
        return verdict

    def _read(self, words: list[str]) -> tuple[list[float], list[str]]:
        """The surprise at each word and at the end, and the words with a blank for each new one."""
        cursor, surprises, pattern = self._model.cursor(), [], []
        for word in words:
            log_probability, moved = _step(cursor, word)
            is_new = log_probability < _NEW_HERE
            if is_new and (as_blank := _step(cursor, BLANK))[0] > _OPEN_PLACE:
                log_probability, moved = as_blank
            cursor = moved
            surprises.append(min(-log_probability, _MOST_SURPRISE))
            pattern.append(BLANK if is_new else word)
        return [*surprises, -cursor.push(END)], pattern

    def _adjust(self, surprise: float) -> None:
        self._recent.append(surprise)
        if self._lines % _LINES_BETWEEN_ADJUSTMENTS == 0:
            ordinary = sorted(self._recent)[int(_ORDINARY * len(self._recent))]
            self._threshold = max(_LEAST_ORDINARY, ordinary) + self._margin
        self._lines += 1


def _step(cursor: Cursor, token: Token) -> tuple[float, Cursor]:
    moved = cursor.copy()
    return moved.push(token), moved
