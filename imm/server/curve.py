"""The perplexity of what has arrived, in a fixed amount of memory."""

import math
import threading

_MOST_POINTS = 128
_FIRST_STEP, _LONGEST_STEP = 16, 65_536  # tokens a point


class Curve:
    """Owns a bounded list of spans of tokens, each a point of the curve. Any thread may add to it or read it.

    When the list is full, its spans merge in pairs. Once they have reached `_LONGEST_STEP`, the oldest goes.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spans: list[tuple[int, float]] = []  # tokens, and their surprise in nats
        self._step, self._dropped = _FIRST_STEP, 0

    def add(self, tokens: int, perplexity: float) -> None:
        span = tokens, tokens * math.log(perplexity)
        with self._lock:
            spans = self._spans
            if spans and spans[-1][0] < self._step:
                spans[-1] = _merged(spans[-1], span)
                return
            if len(spans) == _MOST_POINTS and self._step < _LONGEST_STEP:
                spans[:] = map(_merged, spans[::2], spans[1::2])
                self._step *= 2
            elif len(spans) == _MOST_POINTS:
                self._dropped += spans.pop(0)[0]
            spans.append(span)

    def points(self) -> list[dict[str, float]]:
        with self._lock:
            points, seen = [], self._dropped
            for tokens, surprise in self._spans:
                seen += tokens
                points.append({"tokens": seen, "perplexity": math.exp(surprise / tokens)})
            return points


def _merged(first: tuple[int, float], second: tuple[int, float]) -> tuple[int, float]:
    return first[0] + second[0], first[1] + second[1]
