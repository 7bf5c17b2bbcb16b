"""How tokens and their gaps are spelled, for the kernels that read their own drafts and for people."""

from weakref import WeakKeyDictionary

import numpy as np

from imm.kernels.generate.brackets import UNKNOWN_BYTE
from imm.kernels.generate.draft import STYLE, Texts
from imm.kernels.spacing import UNKNOWN_GAP
from imm.memory import Memory
from streams.kernels.arrays import Array
from streams.kernels.batch import batch_of_tokens
from streams.kernels.lexicon import Lexicon, append_words, lexicon_with_room, new_lexicon
from streams.text.tokenizers import Tokenizer, to_utf8
from streams.text.vocabulary import spellings
from streams.text.words import usual_gaps

# A long enough context is two words, where a punctuation mark counts half, or as much in smaller tokens.
_STYLES = {
    "words": (6, 3, 4, 2, UNKNOWN_BYTE),
    "chars": (1, 1, 3, 2, 0),
    "bytes": (1, 1, 1, 2, 0),
    "strings": (6, 3, 4, 1, ord(" ")),
    "pieces": (4, 3, 4, 1, 0),
}
_MOST_SPELLED = 1 << 19  # ids
_known: WeakKeyDictionary[Tokenizer, tuple[Lexicon, Array]] = WeakKeyDictionary()


def texts_of(memory: Memory, tokenizer: Tokenizer) -> Texts:
    """It lasts until the model changes."""
    if tokenizer not in _known:
        _known[tokenizer] = _spelled_ids(tokenizer), np.array([_style(tokenizer)], STYLE)
    ids, style = _known[tokenizer]
    return Texts(ids if tokenizer.size else memory.lexicon, memory.spacing, memory.occurrences(), style)


def gaps_before(tokens: list[str], numbers: Array, lexicon: Lexicon, prompt: str = "") -> list[str]:
    """The gaps with these numbers, of which one more may follow the tokens. Unknown ones are the usual."""
    gaps = spellings(lexicon, numbers)
    if UNKNOWN_GAP in numbers[: len(tokens)]:
        for at, usual in enumerate(usual_gaps(prompt, tokens)):
            gaps[at] = usual if numbers[at] == UNKNOWN_GAP else gaps[at]
    return gaps


def _style(tokenizer: Tokenizer) -> tuple[int, ...]:
    if tokenizer.name == "integers":  # the smaller the alphabet, the less a token tells
        size = tokenizer.size or 0
        return (1 if size <= 8 else 3 if size <= 512 else 6), 0, 0, 1, 0
    return _STYLES.get(tokenizer.name, _STYLES["pieces" if tokenizer.size else "strings"])


def _spelled_ids(tokenizer: Tokenizer) -> Lexicon:
    """The spellings of a closed vocabulary of text, by word number."""
    size = tokenizer.size or 0
    if tokenizer.name == "integers" or not 0 < size <= _MOST_SPELLED:
        return new_lexicon()
    spelled = [_spelling(tokenizer, id) for id in range(size)]
    lexicon = lexicon_with_room(new_lexicon(), size, sum(map(len, spelled)))
    append_words(lexicon, batch_of_tokens(spelled))
    return lexicon


def _spelling(tokenizer: Tokenizer, id: int) -> bytes:
    try:
        spelling = tokenizer.continuation(b"", [id])
    except Exception:  # a tokenizer of the caller's may leave ids unused, and has errors of its own
        spelling = ""
    return (spelling if isinstance(spelling, bytes) else to_utf8(spelling)) or str(id).encode()
