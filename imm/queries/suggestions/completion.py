"""Finishing a half-typed word, and the rest of a phrase where the model is sure of it.

The last word may be the beginning of a longer one, be mistyped, or be whole and have another after it. Each
reading is weighed by the probability of its words, and so they compete for the same places.
"""

from dataclasses import dataclass

import numpy as np

from imm.kernels.blend import CANDIDATE
from imm.kernels.tree.layout import LEAD
from imm.queries.drafting import Drafting
from imm.queries.predictor import LocalPredictor
from imm.queries.suggestions import keyboard
from imm.queries.suggestions.folding import FoldedWords, caseless, plain
from imm.queries.suggestions.offers import Offers, Ranking
from imm.queries.suggestions.spelling_out import spell_out
from imm.results import Completion
from streams.errors import BadType
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, UNKNOWN_WORD

_SURE = 0.8  # a phrase goes on while the probability of all its further tokens stays above this
_LONGEST_PHRASE = 8  # further tokens
_OTHER_FORM = 0.05  # the weight of a word that fits only when it is folded
_LITTLE = 1e-3  # if the words that fit have no more probability, the others are searched for a slip
_RESPELLED = 3  # the last tokens of a context


def complete(offers: Offers, folded: FoldedWords, typed: str, k: int, least: float) -> list[Completion]:
    kind = offers.predictor.tokenizer.name
    if kind == "integers":
        raise BadType("complete needs a model of text, not of integer ids")
    if not k:
        return []
    if kind in ("words", "whitespace"):
        return _Completer(offers, folded, typed, k, least).completions()
    return [each for each in spell_out(offers, typed, k) if each.probability >= least]


class _Place:
    """Where a token may come: after `before`, in place of the `prefix` that has been typed there."""

    def __init__(self, predictor: LocalPredictor, typed: str, prefix: str) -> None:
        self.before, self.prefix = typed[: len(typed) - len(prefix)], prefix
        self.shouts = keyboard.is_shouted(self.before, prefix)
        self.packed = predictor.tokenizer.pack(self.before, "typed")
        # Without the last spaces, the draft shows whether a token wants one before it.
        self.drafting = Drafting(predictor, self.before.rstrip(" "), self.packed, _LONGEST_PHRASE + 2)
        self.words, self.position = self.drafting.words, self.drafting.first


@dataclass(slots=True)
class _Choice:
    place: _Place
    word: int
    token: str  # as it would be shown
    mass: float


class _Completer:
    """One query of a model of whole words."""

    def __init__(self, offers: Offers, folded: FoldedWords, typed: str, k: int, least: float) -> None:
        assert isinstance(offers.predictor, LocalPredictor)
        self._predictor, self._memory = offers.predictor, offers.predictor.memory
        self._offers, self._folded, self._typed, self._k, self._least = offers, folded, typed, k, least
        self._is_open = offers.privacy.open_words() if offers.privacy else None

    def completions(self) -> list[Completion]:
        prefix = keyboard.unfinished(self._typed, self._predictor.tokenizer.name)
        choices, total = self._readings(prefix) if prefix else (self._next_words(self._place(""), 1.0), 1.0)
        if not choices and (part := keyboard.last_part(prefix)):
            choices, total = self._readings(part)
        choices.sort(key=lambda choice: -choice.mass)
        found: dict[str, Completion] = {}
        for choice in choices:
            if len(found) == self._k or (share := min(float(choice.mass / total), 1.0)) < self._least:
                break
            if completion := self._phrase(choice, share):
                found.setdefault(self._typed[: completion.start] + completion.text, completion)
        return sorted(found.values(), key=lambda completion: -completion.probability)

    def _place(self, prefix: str) -> _Place:
        """Its last words are respelled as the model knows them best."""
        place = _Place(self._predictor, self._typed, prefix)
        first = max(place.position - _RESPELLED, LEAD)
        words, ending = place.words[first : place.position], place.before[-100:]
        if place.shouts or not ending.isascii() or "'" in ending or not words.all():
            tokenizer = self._predictor.tokenizer
            tokens = tokenizer.tokens(tokenizer.pack(ending))
            for back, token in zip(range(len(words) - 1, -1, -1), reversed(tokens), strict=False):
                is_free = place.shouts or words[back] == UNKNOWN_WORD
                if is_free or "'" in token or not token.isascii():
                    words[back] = self._usual_spelling(token, is_free) or words[back]
        return place

    def _usual_spelling(self, token: str, is_free: bool) -> int:
        """Unless it `is_free`, only its apostrophes and its normal form may differ."""
        words = self._folded.like(token).astype(np.int32)
        words = words if self._is_open is None else words[self._is_open[words]]
        spellings = zip(words.tolist(), self._memory.tokens(words), strict=True)
        same = [word for word, spelling in spellings if is_free or plain(spelling) == plain(token)]
        return int(max(same, key=self._memory.lexicon.words.cells["uses"].__getitem__, default=UNKNOWN_WORD))

    def _readings(self, prefix: str) -> tuple[list[_Choice], float]:
        """The choices once a prefix is typed, and the mass of all of them."""
        place, folded = self._place(prefix), self._folded
        other = 1.0 if place.shouts else _OTHER_FORM
        choices, total = self._fitting(place, folded.beginning(prefix, other))
        if (
            total < _LITTLE
            and keyboard.ends_in_letter(prefix)
            and (choices or not keyboard.last_part(prefix))
        ):
            slips, more = self._fitting(place, folded.mistyped(prefix, other))
            choices, total = choices + slips, total + more
        # Spellings that differ only in case are one choice, in the likeliest of them.
        merged: dict[str, _Choice] = {}
        for choice in choices:
            first = merged.setdefault(caseless(choice.token), choice)
            first.mass += choice.mass * (first is not choice)
        whole = merged.get(key := caseless(prefix))
        if whole and plain(whole.token) == plain(prefix):
            del merged[key]
            if sum(choice.mass > whole.mass for choice in merged.values()) < self._k:
                after = self._place("")
                after.words[after.position - 1] = whole.word
                return [*merged.values(), *self._next_words(after, whole.mass)], total
        elif self._predictor.tokenizer.name == "words" and keyboard.ends_in_mark(prefix):
            after = self._place("")  # the last mark may be a token of its own
            mass = self._probability(after.words, place.position, after.position) if merged else 1.0
            if mass > _LITTLE * total:
                return [*merged.values(), *self._next_words(after, mass)], total + mass
        return list(merged.values()), total

    def _fitting(self, place: _Place, fitting: Array) -> tuple[list[_Choice], float]:
        """The best of these CANDIDATE records, and the mass of all that are not withheld."""
        if self._is_open is not None:
            fitting = fitting.compress(self._is_open[fitting["word"]])
        if not len(fitting):
            return [], 0.0
        if len(factors := self._predictor.factors()):
            fitting["mass"] *= factors[fitting["word"]]
        total = 0.0

        def ranking(count: int) -> Array:
            nonlocal total
            best, total = self._predictor.best_among(place.words, place.position, count, fitting)
            return best

        choices = self._choices(place, ranking, 2 * self._k + 1, 1.0)
        return choices, max(total - self._offers.withheld, sum(choice.mass for choice in choices))

    def _next_words(self, place: _Place, mass: float) -> list[_Choice]:
        return self._choices(place, self._offers.ranking(place.words, place.position), self._k + 1, mass)

    def _choices(self, place: _Place, ranking: Ranking, k: int, scale: float) -> list[_Choice]:
        offers = self._offers

        def is_wanted(word: int) -> bool:
            if word == END_WORD or not offers.blocked:
                return word != END_WORD
            (token,) = self._memory.tokens(np.array([word], np.int32))
            return not offers.blocks(place.before + " " * (not place.prefix), token)

        best = offers.best(ranking, place.words, place.position, k, is_wanted)
        tokens = self._memory.tokens(np.array([word for word, _ in best], np.int32))
        return [
            _Choice(place, word, keyboard.in_typed_case(token, place.prefix, place.shouts), scale * mass)
            for (word, mass), token in zip(best, tokens, strict=True)
        ]

    def _probability(self, words: Array, start: int, stop: int) -> float:
        probability = 1.0
        for position in range(start, stop):
            one = np.array([(words[position], 1.0)], CANDIDATE)
            probability *= self._predictor.best_among(words, position, 1, one)[1]
        return probability

    def _phrase(self, choice: _Choice, share: float) -> Completion | None:
        """The choice, and the words after it that the model is sure of."""
        place, typed = choice.place, self._typed
        place.words[place.position] = choice.word
        shares = self._sure_words(place, share)
        text, start, further = choice.token, len(place.before), []
        is_spaced = bool(place.prefix) or (typed.endswith(" ") and text[0].isalnum())
        if len(shares) > 1 or not is_spaced:
            place.drafting.read(stop := place.position + len(shares))
            first, *further = place.drafting.pieces(stop)
            if not is_spaced:
                gap, spaces = first[: len(first) - len(first.lstrip())], len(typed) - len(typed.rstrip(" "))
                if not spaces:
                    text = gap + text
                elif not gap and typed[-spaces - 1 : -spaces].strip():
                    start -= spaces
        while self._offers.blocked and self._offers.blocks(typed[:start], text + "".join(further)):
            if not further:
                return None
            further.pop()
        rest = "".join(further)
        text = keyboard.in_typed_form(text + (rest.upper() if place.shouts else rest), typed)
        return Completion(text, start, shares[len(further)])

    def _sure_words(self, place: _Place, share: float) -> list[float]:
        """Write them behind the choice. Return the probability of the phrase at each of its lengths."""
        words, start, privacy, shares = place.words, place.position, self._offers.privacy, [share]
        for position in range(start + 1, start + 1 + _LONGEST_PHRASE):
            ((words[position], mass),) = self._predictor.best(words, position, 1).tolist()
            if words[position] == END_WORD or shares[-1] * mass < max(_SURE * share, self._least):
                break
            if privacy and not (
                privacy.allows(words, position) and privacy.allows_phrase(words[start : position + 1])
            ):
                break
            shares.append(shares[-1] * mass)
        return shares
