"""The classes of words that the network predicts, and each word's count in its class.

Common words take turns to win a class of their own. All others share one by their *ending*: their last two
letters, and whether they are capitalised. Classes come in groups, which for endings go by the last letter.
A word's count is its number of customers in the tree's root, which grows with the variety of its contexts.
"""

from typing import NamedTuple

import numpy as np

from imm.kernels.experts.layers import LAYER_OUTPUTS
from streams.kernels.arrays import Array, record, with_length, zeros
from streams.kernels.batch import END_WORD
from streams.kernels.index import combine
from streams.kernels.jit.decorators import kernel, subroutine
from streams.kernels.jit.intrinsics import bit_length
from streams.kernels.lexicon import Lexicon, letter, word_count

GROUP = LAYER_OUTPUTS  # classes in a group, and also the number of groups
CLASSES = GROUP * GROUP
OWN = 20 * GROUP  # so many classes can have an owner
ENDINGS = CLASSES - OWN
_TIERS = 32
_IS_CAPITAL = np.array([chr(code).isupper() for code in range(0x800)])

MEMBER = record(count=np.int32, word_class=np.int16, ending=np.int16, next=np.int32, previous=np.int32)


class WordClasses(NamedTuple):
    members: Array  # for each word
    owners: Array  # of each of the first classes, or 0
    counts: Array  # of each group, and then of each class
    inverses: Array  # 1 over that count, or 0
    tiers: (
        Array  # for each class and number of bits: the first of a linked list of its words with such a count
    )


def new_word_classes() -> WordClasses:
    counts, inverses = (zeros(GROUP + CLASSES, kind) for kind in (np.int64, np.float32))
    return WordClasses(
        zeros(0, MEMBER), zeros(OWN, np.int32), counts, inverses, zeros(CLASSES * _TIERS, np.int32)
    )


def with_room(classes: WordClasses, word_limit: int) -> WordClasses:
    return classes._replace(members=with_length(classes.members, word_limit))


@subroutine
def ending_of(lexicon: Lexicon, word: int) -> int:
    """An integer id has no spelling, and goes by its number. All numerals share one class."""
    if word == END_WORD or not word_count(lexicon):
        return OWN + word % ENDINGS
    offset, first = int(lexicon.words.cells[word].length), letter(lexicon, word, 0)
    if ord("0") <= first <= ord("9"):
        return OWN
    code = (
        (first & 0x1F) << 6 | letter(lexicon, word, 1) & 0x3F
        if first >> 5 == 0b110
        else first * (first < 0x80)
    )
    key, group, letters = int(_IS_CAPITAL[code]), 0, 0
    while offset and letters < 2:
        offset -= 1
        key = combine(key, letter(lexicon, word, offset))
        if letter(lexicon, word, offset) & 0xC0 != 0x80:  # the first byte of a letter in UTF-8
            group, letters = group if letters else key, letters + 1
    return OWN + group % (ENDINGS // GROUP) * GROUP + combine(key, 0) % GROUP


@kernel
def is_owner(classes: WordClasses, word: int) -> bool:
    word_class = classes.members[word].word_class
    return bool(word_class < OWN and classes.owners[word_class] == word)


@kernel
def tier_of(word_class: int, count: int) -> int:
    """Its place in `tiers`, or 0 for a count of 0."""
    return (_TIERS * word_class + bit_length(count)) * int(count > 0)


@kernel
def _add(classes: WordClasses, word_class: int, count: int) -> None:
    for at in (word_class // GROUP, GROUP + word_class):
        classes.counts[at] += count
        classes.inverses[at] = 1 / classes.counts[at] if classes.counts[at] else 0


@kernel
def move(classes: WordClasses, word: int, word_class: int, count: int) -> None:
    """Give a word this class and this count."""
    members, member = classes.members, classes.members[word]
    _add(classes, member.word_class, -member.count)
    _add(classes, word_class, count)
    old, new = tier_of(member.word_class, member.count), tier_of(word_class, count)
    member.word_class, member.count = word_class, count
    if old and old != new:
        members[member.next].previous = member.previous
        if member.previous:
            members[member.previous].next = member.next
        else:
            classes.tiers[old] = member.next
    if new and old != new:
        member.previous, member.next = 0, classes.tiers[new]
        members[member.next].previous = classes.tiers[new] = word
