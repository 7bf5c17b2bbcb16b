"""A lexicon's words as Python strings, and in a model file."""

import warnings
from itertools import compress
from typing import Any

import numpy as np

from streams.kernels.arrays import Array
from streams.kernels.batch import AT_SEPARATORS, FIRST_WORD, SEPARATOR, UNKNOWN_WORD, Batch, batch_of_text
from streams.kernels.jit.decorators import direct
from streams.kernels.lexicon import (
    MOST_WORDS,
    WORD,
    Lexicon,
    find_words,
    lexicon_with_room,
    new_lexicon,
    spell_words,
    write_words,
)
from streams.kernels.pool import new_pool, pool_top, release
from streams.storage.modelfile import Contents, require
from streams.text.tokenizers import Message, Tokenizer, from_utf8, text_of

_find_words, _spell_words = direct(find_words), direct(spell_words)


class Vocabulary(tuple[Any, ...]):
    """The names of a distribution's columns, with quick `in` and `index`."""

    def _columns(self) -> dict[Any, int]:
        if not vars(self):
            self._column_of = {token: column for column, token in enumerate(self)}
        return self._column_of

    def __contains__(self, token: object) -> bool:
        return token in self._columns()

    def index(self, token: Any, *limits: Any) -> int:
        column = None if limits else self._columns().get(token)
        return super().index(token, *limits) if column is None else column


def live_words(lexicon: Lexicon) -> Array:
    """The numbers in use, in rising order."""
    return np.flatnonzero(lexicon.words.cells["length"]).astype(np.int32)


def words_of(lexicon: Lexicon, batch: Batch, before: int = 0, after: int = 0) -> Array:
    """The number of each token in the batch, UNKNOWN_WORD for a new one. Nothing is added.

    `before` and `after` leave so many unset cells around them.
    """
    words = np.empty(before + len(batch.tokens) + after, np.int32)
    _find_words(lexicon, batch, words[before:])
    return words


def warn_of_untokenized(tokenizer: Tokenizer, lexicon: Lexicon, message: Message, argument: str) -> None:
    """Warn a public method's caller of texts that were passed as tokens. A learned token is never one."""
    if tokenizer.size or text_of(message):
        return
    packed = tokenizer.pack(message, argument)
    is_new = words_of(lexicon, tokenizer.batch([packed])) == UNKNOWN_WORD
    new = compress(tokenizer.tokens(packed), is_new) if is_new.any() else ()
    if any(len(tokenizer.encode(token)) > 1 for token in new):
        advice = "Split it with tokenizer.encode, pass it as a string, or give several to score_many"
        warnings.warn(
            f"{argument}: a text of several tokens is taken for one unknown token. {advice}.", None, 3
        )


def spelled(lexicon: Lexicon, words: Array, separator: bytes) -> bytes:
    """The UTF-8 of word numbers, with one separator byte between them. Markers are empty."""
    words, text = np.ascontiguousarray(words, np.int32), np.empty(16 * len(words), np.uint8)
    while (length := _spell_words(lexicon, words, separator[0], text)) > len(text):
        text = np.empty(length, np.uint8)
    return text[:length].tobytes()[:-1]


def spellings(lexicon: Lexicon, words: Array) -> list[str]:
    # One decoding serves all the words, unless some hold a space.
    quick = from_utf8(spelled(lexicon, words, b" ")).split(" ")
    if len(quick) == len(words):
        return quick
    return [from_utf8(word) for word in spelled(lexicon, words, SEPARATOR).split(SEPARATOR)[: len(words)]]


def export_lexicon(lexicon: Lexicon, name: str) -> dict[str, Array]:
    """Arrays for a model file. Free numbers keep their order, so learning goes on as it would have."""
    cells, live = lexicon.words.cells, live_words(lexicon)
    free, links, word = [], cells["next_free"], lexicon.words.free[0]
    while word:
        free.append(word)
        word = links[word]
    return {
        f"{name}.text": np.frombuffer(spelled(lexicon, live, SEPARATOR), np.uint8),
        f"{name}.uses": cells["uses"][FIRST_WORD : pool_top(lexicon.words)],
        f"{name}.free": np.array(free, np.int32),
    }


def restore_lexicon(contents: Contents, name: str) -> Lexicon:
    text = contents.array(f"{name}.text", np.uint8).tobytes()
    uses = contents.array(f"{name}.uses", np.int32)
    free = contents.array(f"{name}.free", np.int32)
    live = (np.flatnonzero(uses > 0) + FIRST_WORD).astype(np.int32)
    spelling = text.split(SEPARATOR) if text else []
    require(len(uses) <= MOST_WORDS and len(spelling) == len(live), "the vocabulary's size")
    require(all(spelling) and all(map(_is_utf8, spelling)), "the vocabulary's spelling")
    require(np.array_equal(np.sort(free), np.flatnonzero(uses <= 0) + FIRST_WORD), "the free word numbers")

    lexicon = lexicon_with_room(new_lexicon(), len(live), len(text))
    lexicon = lexicon._replace(words=new_pool(WORD, reserved=FIRST_WORD + len(uses)))
    require(write_words(lexicon, batch_of_text([AT_SEPARATORS + text]), live), "a repeated word")
    lexicon.words.cells["uses"][FIRST_WORD:] = uses
    for word in free[::-1]:
        release(lexicon.words, word, 0)
    return lexicon


def _is_utf8(data: bytes) -> bool:
    try:
        from_utf8(data)
    except UnicodeDecodeError:
        return False
    return True
