"""Numbers for the words of an open vocabulary. A word keeps its number while a learned token uses it."""

from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array, Record
from streams.kernels.batch import FIRST_WORD, UNKNOWN_WORD, Batch
from streams.kernels.errors import SizeLimitReached
from streams.kernels.index import (
    Index,
    combine,
    first_match,
    index_with_room,
    insert,
    new_index,
    next_match,
    prefetch_key,
    remove,
    value_at,
)
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.jit.intrinsics import eight_bytes, prefetch
from streams.kernels.pool import (
    Pool,
    allocate,
    new_pool,
    pool_with_room,
    pooled_record,
    release,
    size_class_for,
)

# `head` repeats the first eight bytes, so that most words are recognised without a visit to `letters`.
WORD = pooled_record(key=np.int32, length=np.int32, head=np.uint64, block=np.int32, uses=np.int32)
LETTERS = pooled_record(eight=np.uint64)
MOST_WORDS = 2**26 - 1


class Lexicon(NamedTuple):
    words: Pool  # a WORD for each number
    letters: Pool  # the spellings, eight bytes a cell
    numbers: Index  # from a spelling's hash to its number


def new_lexicon() -> Lexicon:
    return Lexicon(new_pool(WORD, reserved=FIRST_WORD), new_pool(LETTERS), new_index())


def lexicon_with_room(lexicon: Lexicon, words: int, text_bytes: int) -> Lexicon:
    """A lexicon in which so many new words, of this total length, are sure to fit."""
    if word_count(lexicon) + words > MOST_WORDS:
        raise SizeLimitReached(f"a vocabulary holds at most {MOST_WORDS:,} words; use window= to bound it")
    return Lexicon(
        pool_with_room(lexicon.words, words),
        pool_with_room(lexicon.letters, letter_cells_needed(words, text_bytes)),
        index_with_room(lexicon.numbers, words),
    )


@kernel
def letter_cells_needed(words: int, text_bytes: int) -> int:
    return words + text_bytes // 4


@kernel
def word_count(lexicon: Lexicon) -> int:
    return int(lexicon.numbers.entries[0])


@kernel
def letter(lexicon: Lexicon, word: int, offset: int) -> int:
    """One byte of a word's spelling."""
    eight = lexicon.letters.cells[lexicon.words.cells[word].block + (offset >> 3)].eight
    return int(np.int64(eight >> np.uint64(8 * (offset & 7)) & np.uint64(0xFF)))


@kernel
def _piece(text: bytes, start: int, stop: int) -> np.uint64:
    """Up to eight bytes from `start`, with zeros from `stop` on."""
    return eight_bytes(text, start) & ~np.uint64(0) >> np.uint64(8 * max(0, 8 - (stop - start)))


@kernel
def _key(text: bytes, token: Record) -> int:
    mixed = _piece(text, token.start, token.stop)
    for start in range(token.start + 8, token.stop, 8):
        mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
        mixed += _piece(text, start, token.stop)
    return combine(mixed >> np.uint64(32), mixed & np.uint64(0xFFFFFFFF))


@kernel
def _spells(lexicon: Lexicon, word: Record, text: bytes, token: Record) -> bool:
    if word.length != token.stop - token.start or word.head != _piece(text, token.start, token.stop):
        return False
    for cell in range(1, (word.length + 7) >> 3):
        if lexicon.letters.cells[word.block + cell].eight != _piece(text, token.start + 8 * cell, token.stop):
            return False
    return True


@kernel
def find_word(lexicon: Lexicon, text: bytes, token: Record) -> int:
    """The token's word, or UNKNOWN_WORD."""
    if not token.stop:
        return int(token.start)
    key = _key(text, token)
    slot = first_match(lexicon.numbers, key)
    while value_at(lexicon.numbers, slot):
        word = value_at(lexicon.numbers, slot)
        if _spells(lexicon, lexicon.words.cells[word], text, token):
            return word
        slot = next_match(lexicon.numbers, key, slot)
    return UNKNOWN_WORD


@subroutine
def prefetch_words(lexicon: Lexicon, batch: Batch, first: int, stop: int) -> None:
    """Prefetch what `find_word` will read for these tokens. In a large model it is seldom still cached."""
    tokens = batch.tokens[first:stop]
    if len(tokens) and tokens[0].stop:
        for token in tokens:
            prefetch_key(lexicon.numbers, _key(batch.text, token))
        for token in tokens:
            slot = first_match(lexicon.numbers, _key(batch.text, token))
            prefetch(lexicon.words.cells, value_at(lexicon.numbers, slot))


@subroutine
def write_word(lexicon: Lexicon, number: int, text: bytes, token: Record) -> None:
    """Give an allocated number its spelling."""
    word = lexicon.words.cells[number]
    word.key = _key(text, token)
    word.length = token.stop - token.start
    word.head = _piece(text, token.start, token.stop)
    word.uses = 0
    cells = (word.length + 7) >> 3
    word.block = allocate(lexicon.letters, size_class_for(cells))
    for cell in range(cells):
        lexicon.letters.cells[word.block + cell].eight = _piece(text, token.start + 8 * cell, token.stop)
    insert(lexicon.numbers, word.key, number)


@kernel
def use_word(lexicon: Lexicon, text: bytes, token: Record) -> int:
    """The token's word, added if it is new, with one more use counted."""
    if not token.stop:
        return int(token.start)
    word = find_word(lexicon, text, token)
    if word == UNKNOWN_WORD:
        word = allocate(lexicon.words, 0)
        write_word(lexicon, word, text, token)
    lexicon.words.cells[word].uses += 1
    return word


@kernel
def drop_use(lexicon: Lexicon, number: int) -> bool:
    """Count one use less. After the last one the word is erased, and the result is True."""
    if number < FIRST_WORD or not word_count(lexicon):  # UNKNOWN_WORD, END_WORD and integer ids have no count
        return False
    word = lexicon.words.cells[number]
    word.uses -= 1
    if word.uses:
        return False
    cells = (word.length + 7) >> 3
    for cell in range(cells):
        lexicon.letters.cells[word.block + cell].eight = 0
    release(lexicon.letters, word.block, size_class_for(cells))
    remove(lexicon.numbers, word.key, number)
    word.length = word.head = 0
    release(lexicon.words, number, 0)
    return True


@entry
def find_words(lexicon: Lexicon, batch: Batch, words: Array) -> None:
    """Write the word of each of the batch's tokens to `words`."""
    for token in range(len(batch.tokens)):
        words[token] = find_word(lexicon, batch.text, batch.tokens[token])


@entry
def write_words(lexicon: Lexicon, batch: Batch, numbers: Array) -> bool:
    """Spell each number as the batch's token in the same place. False if a token is repeated."""
    for token in range(len(batch.tokens)):
        if find_word(lexicon, batch.text, batch.tokens[token]) != UNKNOWN_WORD:
            return False
        write_word(lexicon, numbers[token], batch.text, batch.tokens[token])
    return True


@entry
def append_words(lexicon: Lexicon, batch: Batch) -> None:
    """Give the batch's tokens the next numbers, even those that are repeated. None may be empty."""
    for token in batch.tokens:
        write_word(lexicon, allocate(lexicon.words, 0), batch.text, token)


@entry
def spell_words(lexicon: Lexicon, words: Array, separator: int, text: Array) -> int:
    """Write the words with a separator byte after each. Return the length, even if `text` is too short."""
    length = 0
    for word in words:
        size = lexicon.words.cells[word].length
        if length + size < len(text):
            for offset in range(size):
                text[length + offset] = letter(lexicon, word, offset)
            text[length + size] = separator
        length += size + 1
    return length
