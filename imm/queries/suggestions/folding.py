"""Comparing what is typed with known words, whatever their normal form, accents, case and apostrophes."""

import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np

from imm.kernels.blend import CANDIDATE
from imm.kernels.query.prefixes import Folded, list_fitting, list_slips, take_initials
from imm.memory import Memory
from streams.kernels.arrays import Array, with_length, zeros
from streams.kernels.batch import SEPARATOR
from streams.kernels.jit.decorators import direct
from streams.text.tokenizers import to_utf8

APOSTROPHES = "'’ʼ‘´′"
_SHORTEST_SLIP = 3  # letters; with fewer, any word is a slip away
_FOLDED_BELOW = 0x10000
_PLAIN_APOSTROPHES = dict.fromkeys(map(ord, APOSTROPHES), "'")
# Marks that people leave out: accents, Hebrew and Arabic vowel points, and variation selectors.
_OPTIONAL = range(0x300, 0x370), range(0x5B0, 0x5BE), range(0x64B, 0x653), range(0xFE00, 0xFE10)
_STROKED = dict(zip("ıøđłħæœ", [*"iodlh", "ae", "oe"], strict=True))
_TWO_KEY_VOWELS = {"ᅪ": "ᅩᅡ", "ᅫ": "ᅩᅢ", "ᅬ": "ᅩᅵ", "ᅯ": "ᅮᅥ", "ᅰ": "ᅮᅦ", "ᅱ": "ᅮᅵ", "ᅴ": "ᅳᅵ"}
_list_fitting, _list_slips, _take_initials = direct(list_fitting), direct(list_slips), direct(take_initials)


def _keys_of_final(point: int) -> str:
    """While Korean is typed, a syllable's last consonant may yet become the first of the next."""
    names = unicodedata.name(chr(point)).removeprefix("HANGUL JONGSEONG ").split("-")
    return "".join(unicodedata.lookup(f"HANGUL CHOSEONG {name}") for name in names)


_LETTERS = {
    **{point: "" for points in _OPTIONAL for point in points},
    **{point: _keys_of_final(point) for point in range(0x11A8, 0x11C3)},
    **{ord(letter): keys for letter, keys in (_STROKED | _TWO_KEY_VOWELS).items()},
}


def fold(text: str) -> str:
    """It works a code point at a time, so the fold of a word's beginning begins the fold of the word.

    >>> fold("L'École") == fold("l'ecole")
    True
    """
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKD", text.translate(_PLAIN_APOSTROPHES)).casefold().translate(_LETTERS)


def plain(text: str) -> str:
    """The text without the differences that a reader does not see."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_PLAIN_APOSTROPHES))


def caseless(text: str) -> str:
    """The same for all spellings that differ only in case, Turkish ones too."""
    return plain(text).upper().replace("İ", "I")


def _points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32).copy()


@cache
def _table() -> tuple[Array, Array]:
    """`fold` for the kernels. A NUL parts the code points, and itself folds to nothing."""
    points = _points(fold("\0" + "\0".join(map(chr, range(1, _FOLDED_BELOW))) + "\0"))
    ends = np.flatnonzero(points == 0)
    return np.append(0, ends - np.arange(len(ends))), points[points != 0]


def _typed(text: str) -> Array:
    """The text as the kernels would fold it."""
    if not text.isascii():
        text = "".join(fold(each) if ord(each) < _FOLDED_BELOW else each for each in text)
    return _points((text.lower() if text.isascii() else text).replace("\0", ""))


class FoldedWords:
    """Finds a memory's words by their folded beginnings. It takes no room until it is asked."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._version = memory, -1
        self._keys, self._initials = zeros(0, np.int32), zeros(0, np.uint32)

    def beginning(self, text: str, other: float) -> Array:
        """The words that begin with the text, as CANDIDATE records of 1, or if only folded, of `other`."""
        return self._listed(_list_fitting, to_utf8(text), _typed(text), other, 1)

    def mistyped(self, text: str, other: float) -> Array:
        """The same for those that would but for one slip, times the chance of that."""
        return self._listed(_list_slips, to_utf8(text), _typed(text), other, _SHORTEST_SLIP)

    def like(self, text: str) -> Array:
        """The words that fold just as the text does."""
        ended = np.append(_typed(text), np.int32(0))
        return self._listed(_list_fitting, SEPARATOR, ended, 1.0, 2)["word"]

    def _listed(
        self, kernel: Callable[..., int], text: bytes, typed: Array, other: float, least: int
    ) -> Array:
        folded, own = self._caught_up(), np.empty(len(typed) + 1, np.int32)
        fitting = np.empty(len(folded.keys), CANDIDATE)
        if len(typed) < least:
            return fitting[:0]
        return fitting[: kernel(self._memory.lexicon, folded, text, typed, other, own, fitting)]

    def _caught_up(self) -> Folded:
        memory = self._memory
        if self._version != memory.version:
            self._keys = with_length(self._keys, memory.word_limit())
            self._initials = with_length(self._initials, memory.word_limit())
            self._folded = Folded(*_table(), self._keys, self._initials)
            _take_initials(memory.lexicon, self._folded, np.empty(4, np.int32))
            self._version = memory.version
        return self._folded
