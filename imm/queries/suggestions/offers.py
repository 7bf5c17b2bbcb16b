"""Taking the best words that an asker may be offered."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from imm.kernels.blend import CANDIDATE
from imm.queries.blocking import Blocked
from imm.queries.predictor import LocalPredictor, Predictor
from imm.queries.suggestions.privacy import Privacy
from imm.results import Prediction
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD

Ranking = Callable[[int], Array]
"""Gives so many best words, as CANDIDATE records."""

_MANY = 64  # words
_SPARE = 2  # words that are ranked beyond those wanted, as some may be withheld


class Offers:
    """One asker's view of a predictor, for one hold of the model's lock."""

    def __init__(self, predictor: Predictor, privacy: Privacy | None, blocked: Blocked | None) -> None:
        self.predictor, self.privacy, self.blocked = predictor, privacy, blocked
        self.withheld = 0.0  # the mass of the words that `best` has last passed over

    def predict(
        self, words: Array, position: int, k: int, tokens: Callable[[], list[Any]]
    ) -> list[Prediction]:
        """`tokens` gives those of the context."""
        predictor, blocked = self.predictor, self.blocked
        if not k:
            return []
        if not (self.privacy or blocked):
            return predictor.predictions(predictor.best(words, position, k))
        before = tokens() if blocked else []

        def is_wanted(word: int) -> bool:
            if not blocked or word == END_WORD:
                return True
            return not blocked.ends(before, predictor.memory.tokens(np.array([word], np.int32))[0])

        best = self.best(self.ranking(words, position), words, position, k, is_wanted)
        return predictor.predictions(np.array(best, CANDIDATE))

    def ranking(self, words: Array, position: int) -> Ranking:
        """Of the whole vocabulary. A long one passes over the private words, which may be nearly all."""
        predictor, privacy = self.predictor, self.privacy

        def best(count: int) -> Array:
            is_open = privacy.open_words() if privacy and count > _MANY else None
            if is_open is None or not isinstance(predictor, LocalPredictor):
                return predictor.best(words, position, count)
            among = np.ones(np.count_nonzero(is_open), CANDIDATE)
            among["word"] = np.flatnonzero(is_open)
            return predictor.best_among(words, position, count, among)[0]

        return best

    def best(
        self, ranking: Ranking, words: Array, position: int, k: int, is_wanted: Callable[[int], bool]
    ) -> list[tuple[int, float]]:
        """The first `k` words of a ranking that may be offered at a position, with their masses."""
        self.withheld, privacy = 0.0, self.privacy
        allowed = self._allowed(ranking, words, position, k + _SPARE, is_wanted)
        best = list(islice(allowed, k))

        def ranked(count: int) -> list[int]:
            best.extend(islice(allowed, max(count - len(best), 0)))
            return [word for word, _ in best[:count]]

        if privacy and best and (passed := privacy.intruders(words, position, ranked)):
            ranked(passed + k)
            self.withheld += sum(mass for _, mass in best[:passed])
            del best[:passed]
        return best[:k]

    def blocks(self, before: str, text: str) -> bool:
        """Whether a blocked phrase ends in a text that is to follow another."""
        return bool(self.blocked and self.blocked.is_in(before, text))

    def allows(self, words: Array, position: int) -> bool:
        return not self.privacy or self.privacy.allows(words, position)

    def _allowed(
        self, ranking: Ranking, words: Array, position: int, count: int, is_wanted: Callable[[int], bool]
    ) -> Iterator[tuple[int, float]]:
        done, privacy = set[int](), self.privacy
        while True:
            records = ranking(min(count, 2**31))
            ranked, suspects = records.tolist(), set(privacy.suspects(records["word"]) if privacy else ())
            for at, (word, mass) in enumerate(ranked):
                if word in done:
                    continue
                done.add(word)
                words[position] = word
                if (at not in suspects or self.allows(words, position)) and is_wanted(word):
                    yield word, mass
                else:
                    self.withheld += mass
            if len(ranked) < count:
                return
            count *= 4
