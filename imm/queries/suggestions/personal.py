"""The predictor that has an author's and a thread's own words among its experts."""

import math

import numpy as np

from imm.kernels.blend import CANDIDATE, EXPERT, FOLLOWER, NO_VOICES, Blend, Voices
from imm.kernels.query.voices import blend_voices
from imm.kernels.state import State
from imm.kernels.tree.layout import LEAD
from imm.queries.predictor import LocalPredictor
from imm.queries.suggestions.authorship import Authorship, Writings
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, Batch
from streams.kernels.jit.decorators import direct
from streams.text.tokenizers import Packed

# The odds and the doubt of the experts that see 0 to 3 words of context. See `kernels/query/voices.py`.
_AUTHOR = (0.02, 250.0), (0.15, 12.0), (0.1, 2.5), (0.15, 2.0)
_THREAD = (0.04, 85.0), (0.1, 5.0), (0.2, 4.0), (0.15, 2.0)
_LETTERS_A_WORD = 4
_POWERS = 0.5, 0.4  # of a word's lifts for the author and in the thread
_blend_voices = direct(blend_voices)


class PersonalPredictor(LocalPredictor):
    """The distributions of `local`, for one author in one thread. It follows the model as that changes."""

    def __init__(
        self, local: LocalPredictor, authorship: Authorship, author: str | None, thread: str | None
    ) -> None:
        self.memory, self.tokenizer, self.kernels = local.memory, local.tokenizer, local.kernels
        self._authorship, self._author, self._thread = authorship, author, thread

    @property
    def blend(self) -> Blend:
        voices = self._authorship.remembered(("voices", self._author, self._thread), self._voices)
        return self.memory.blend._replace(voices=voices)

    def further_masses(self, words: Array, position: int) -> tuple[Array, Array, float]:
        """The words that the further experts speak for, their masses, and the total with the model's 1."""
        _blend_voices(blend := self.blend, words, position)
        listed = blend.loose_words[: blend.summary[0].loose]
        return listed, blend.by_word["loose"][listed], float(blend.summary[0].total)

    def scores(self, messages: list[Packed], state: State | None = None) -> Array:
        scores, done = super().scores(messages, state), 0
        for packed in messages:
            words, end = self.words(packed)
            words[end] = END_WORD
            for position in range(LEAD, end + 1):
                scores[done], done = self._mixed(scores[done], words, position), done + 1
        return scores

    def step(self, words: Array, position: int, token: Batch) -> float:
        return self._mixed(super().step(words, position, token), words, position)

    def factors(self) -> Array:
        """They favour the words that the author and the thread use more than others do."""
        return self._authorship.remembered(("factors", self._author, self._thread), self._factors)

    def _writings(self) -> tuple[Writings, Writings]:
        return self._authorship.writings(self._author), self._authorship.writings(thread=self._thread)

    def _factors(self) -> Array:
        powers = zip(self._writings(), _POWERS, strict=True)
        lifts = [self._authorship.lifts(each) ** power for each, power in powers if len(each.text)]
        return np.prod(lifts, axis=0, dtype=np.float64) if lifts else super().factors()

    def _mixed(self, score: float, words: Array, position: int) -> float:
        """A word's log-probability, from the one that the model alone gives it."""
        _blend_voices(blend := self.blend, words, position)
        own = blend.by_word[words[position]].loose
        return float(np.logaddexp(score, math.log(own)) if own else score) - math.log(blend.summary[0].total)

    def _voices(self) -> Voices:
        own, thread = self._writings()
        if not len(text := np.append(own.text, thread.text)):
            return NO_VOICES
        step = _LETTERS_A_WORD if self.tokenizer.name in ("chars", "bytes") else 1
        spans = (0, len(own.text), _AUTHOR), (len(own.text), len(text), _THREAD)
        experts = [
            (start, stop, step * length, *weights[length])
            for start, stop, weights in spans
            for length in range(1, len(weights))
        ]
        unigrams = np.append(_unigrams(own, *_AUTHOR[0]), _unigrams(thread, *_THREAD[0]))
        return Voices(
            text, unigrams.view(CANDIDATE), np.array(experts, EXPERT), np.empty(len(text), FOLLOWER)
        )


def _unigrams(writings: Writings, odds: float, doubt: float) -> Array:
    words, counts = writings.latest
    unigrams = np.empty(len(words), CANDIDATE)
    unigrams["word"], unigrams["mass"] = words, counts * (odds / (counts.sum() + doubt))
    return unigrams
