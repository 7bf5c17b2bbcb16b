"""Reading what has been typed, and writing a suggestion in the same manner."""

import unicodedata

import regex

from imm.queries.suggestions.folding import APOSTROPHES
from streams.text import words

_LOOK_BACK = 60  # characters that show whether caps lock is on
_APOSTROPHE = regex.compile(f"(?<=\\w)[{APOSTROPHES}]")
_CASED_WORD = regex.compile(r"\p{L}+")
# What may be put before any word: a part that ends in a hyphen or a slash, or is elided before a vowel.
_JOINED = regex.compile(rf"(?i).*\w(?:[-/](?=\w)|[{APOSTROPHES}](?=[aeiouyhàâèéêëìíîïòóôùúûœ]))")


def unfinished(typed: str, kind: str) -> str:
    """The ending that may be the beginning of one token. Even "10:" and "example." may."""
    chunk = words.last_chunk(typed)
    return words.split(chunk + "0")[-1][:-1] if chunk and kind == "words" else chunk


def ends_in_letter(word: str) -> bool:
    return unicodedata.category(word[-1])[0] in "LM"


def ends_in_mark(word: str) -> bool:
    return unicodedata.category(word[-1])[0] in "PS" and word[-1] != "_"


def last_part(word: str) -> str:
    """Such as "éc" of "l'éc", or nothing."""
    return word[head.end() :] if (head := _JOINED.match(word)) else ""


def is_shouted(before: str, prefix: str) -> bool:
    """Whether all that was typed last is in capitals. One abbreviation does not show that."""
    if prefix != prefix.upper() or (before[-8:] + prefix) != (before[-8:] + prefix).upper():
        return False
    last = _CASED_WORD.findall(before[-_LOOK_BACK:])[-2:]
    return "".join(last).isupper() and sum(map(len, [*last, prefix])) > 3 + 2 * (len(last) < 2)


def in_typed_case(word: str, prefix: str, shouts: bool) -> str:
    """A typed capital is kept, and a word's own capitals are offered."""
    if shouts:
        return word.upper()
    if word.startswith(prefix):
        return word
    if len(prefix) > 1 and prefix.isupper():
        return word.upper()
    if not (prefix[0].isupper() and word.islower()):
        return word
    return (prefix[0] if prefix[0] + word[0] == "İi" else word[0].upper()) + word[1:]


def in_typed_form(text: str, typed: str) -> str:
    """With the apostrophe that was typed last, and composed unless the typed text is not."""
    ending = typed[-_LOOK_BACK:]
    if text.isascii() and ("'" not in text or ending.isascii()):
        return text
    if apostrophes := _APOSTROPHE.findall(ending):
        text = _APOSTROPHE.sub(apostrophes[-1], text)
    return unicodedata.normalize("NFC" if unicodedata.is_normalized("NFC", ending) else "NFD", text)
