"""The words that name a topic, a theme or a new subject."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from athdp.themes.corpus import Corpus
from athdp.themes.tally import Tally, ranked, tally
from streams.kernels.arrays import Array
from streams.text.content_words import characters, is_pair

TERMS_A_LABEL = 4
_MOST_LOG_LIFT, _ENOUGH_USES = 2, 8
_USUALLY, _NOT_BY_CHANCE = 0.6, 0.05  # shares of a word's uses, and of its neighbour's, that are side by side
_TOO_COMMON = 0.02  # a word with this share of the tokens stands beside anything
_FEWEST_USES = 3  # of a phrase
_MOST_NEIGHBOURS = 2  # that are joined to a word on each side


class Term(NamedTuple):
    text: Any  # a word, a phrase or an integer id
    word: int  # the token that it grew from


def telling_words(counts: Tally, groups: int) -> Iterator[Array]:
    """For each row of counts by word, its cells by their term of KL(p(word | group) || p(word)).

    So a word must be common in the group, and more so than elsewhere. The ratio is capped, or rare words
    would crowd out those that hold a small topic together. A word with too few uses to judge gets the cap.
    """
    rows, words, tokens = counts
    uses = np.bincount(words, tokens)[words]
    lift = np.log(tokens * float(tokens.sum()) / (np.bincount(rows, tokens)[rows] * uses))
    lift[(lift > _MOST_LOG_LIFT) | (uses < _ENOUGH_USES)] = _MOST_LOG_LIFT
    return ranked(rows, tokens * (lift + 1e-9), groups)  # with one group, the commonest is first


class Wording:
    """Spells ranked words for a reader, by what stands beside them in the text.

    Chinese, Thai and the like come as overlapping pairs of characters. A pair that mostly straddles two words
    is passed over, and one that is part of a longer word is completed. `corpus` is called only when needed.
    """

    def __init__(self, vocabulary: Sequence[Any], corpus: Callable[[], Corpus]) -> None:
        self._vocabulary, self._get_corpus = vocabulary, corpus

    def terms(self, words: Iterable[int], most: int) -> list[Term]:
        """The first terms that these words give."""
        return list(islice(self._terms(words, phrases=False), min(most, len(self._vocabulary))))

    def label(self, words: Iterable[int]) -> str:
        """The first terms, where "york" may give "new york", and "cards" does not follow "card"."""
        chosen: list[str] = []
        for text in (str(term.text) for term in self._terms(words, phrases=True)):
            if not any(_are_akin(text, other) for other in chosen):
                chosen.append(text)
            if len(chosen) == TERMS_A_LABEL:
                break
        return ", ".join(chosen)

    def _terms(self, words: Iterable[int], phrases: bool) -> Iterator[Term]:
        said: set[int] = set()
        for word in map(int, words):
            text = self._vocabulary[word]
            overlaps = isinstance(text, str) and is_pair(text)
            if word in said or (overlaps and self._is_half[word]):
                continue
            said.add(word)
            for side in (0, 1) if overlaps or (phrases and isinstance(text, str)) else ():
                end = word
                for _ in range(_MOST_NEIGHBOURS):
                    inner, end = end, int(self._neighbours[side, end])
                    if end < 0 or end in said or overlaps != self._overlap(*(end, inner)[:: 1 - 2 * side]):
                        break
                    said.add(end)
                    piece = characters(self._vocabulary[end])[side] if overlaps else self._vocabulary[end]
                    text = ("" if overlaps else " ").join((text, piece) if side else (piece, text))
            yield Term(text, word)

    def _overlap(self, left: Any, right: Any) -> Any:
        first, second = self._characters
        return (second[left] == first[right]) & (first[right] > 0)

    @cached_property
    def _characters(self) -> Array:
        """[first or second, word]: the number of each character of a pair, and 0 for any other word."""
        numbers: dict[str, int] = {}
        found = np.zeros((2, len(self._vocabulary)), np.int64)
        for word, text in enumerate(self._vocabulary):
            if isinstance(text, str) and is_pair(text):
                found[:, word] = [numbers.setdefault(each, len(numbers) + 1) for each in characters(text)]
        return found

    @cached_property
    def _text(self) -> tuple[Array, Array, Array]:
        """The tokens' words, whether the next token is of the same post, and each word's uses."""
        corpus = self._get_corpus()
        uses = np.bincount(corpus.words, minlength=len(self._vocabulary))
        return corpus.words, np.diff(corpus.posts) == 0, uses

    @cached_property
    def _neighbours(self) -> Array:
        """[before or after, word]: the word that usually stands there, or -1."""
        words, goes_on, uses = self._text
        pairs = tally(words[:-1][goes_on], words[1:][goes_on])
        left, right, together = (part[pairs.counts >= _FEWEST_USES] for part in pairs)
        found = np.full((2, len(uses)), -1)
        for side, (own, other) in enumerate([(right, left), (left, right)]):
            enough = np.maximum(_USUALLY * uses[own], _NOT_BY_CHANCE * uses[other])
            joined = (together >= enough) & (
                (uses[other] < _TOO_COMMON * len(words)) | self._overlap(left, right)
            )
            found[side, own[joined]] = other[joined]
        return found

    @cached_property
    def _is_half(self) -> Array:
        """For each pair, whether it mostly overlaps one whose characters hold together better."""
        (words, goes_on, uses), (first, second) = self._text, self._characters
        cohesion = uses**2 / np.maximum(
            np.bincount(first, uses)[first] * np.bincount(second, uses)[second], 1
        )
        gain = np.diff(cohesion[words]) * (goes_on & self._overlap(words[:-1], words[1:]))
        loses = np.append(gain > 0, False) | np.append(False, gain < 0)
        return np.asarray(2 * np.bincount(words, loses, len(uses)) > uses)


def _are_akin(one: str, other: str) -> bool:
    """Whether one is the other with an ending of a letter or two."""
    stem, longer = sorted((one, other), key=len)
    return (
        len(stem) > 3
        and longer.startswith(stem)
        and longer[len(stem) :].isalpha()
        and len(longer) <= len(stem) + 2
    )
