"""The words that say what a text is about: lower-cased, without punctuation, numbers or stop words."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import filterfalse

import regex

# Scripts without spaces between words are indexed by overlapping pairs of characters, as search engines do.
_UNSPACED = r"\p{Han}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_KATAKANA = r"\p{Katakana}ー"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}{_KATAKANA}\p{{Hiragana}}]]"
_SIGNS = r"(?:\+\+(?![+a-z])|#(?<=(?<![a-z0-9])[a-z]#)(?![#a-z]))?"  # of C++ and C#
_DOT_NET = r"\.(?:(?<![a-z0-9.]\.)|(?<=asp\.|ado\.)|(?<=vb\.))net(?![a-z])"  # but not example.net
_WORD = regex.compile(
    rf"(?V1){_LETTER}++(?:['\u200c\u200d]{_LETTER}++)*+{_SIGNS}|[{_KATAKANA}]++|[{_UNSPACED}]++|{_DOT_NET}"
)
_ASCII_WORD = re.compile(rf"[a-z0-9]++(?:'[a-z0-9]++)*+{_SIGNS}|{_DOT_NET}")  # twice as fast as `regex`
_BLANKS = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
# What French, Italian and Catalan join to a vowel.
_ELIDED = re.compile(r"^(?:[cdjlmnst]|\w*qu|un|(?:a|da|de|ne|su|que)ll|quest)'(?=[aeiouyhàâèéêëìíîïòóôùúûœ])")
_CAPITALS = regex.compile(r"\p{Lu}[\p{Lu} ]*+\p{L}*+")
_TURKISH = re.compile("[İıŞşĞğ]")
_HAS_LETTER = regex.compile(r"\p{L}")
_CHARACTER = regex.compile(r"\X")
_LINK = re.compile(r"https?://\S+")
_LONGEST_WORD = 40  # anything longer is a key, a hash or encoded data

_ENGLISH = """
    about above across after again against ago all almost along already also although always am among an and
    another any anybody anyone anything anyway are aren't around as at away be became because become been
    before behind being below between both but by can can't cannot could couldn't did didn't do does doesn't
    doing don't done down during each either else enough etc even ever every everyone everything few for from
    further get gets getting got had hadn't has hasn't have haven't having he he'd he'll her here hers herself
    him himself his how however i'd i'll i'm i've if in instead into is isn't it it'd it'll its itself just
    least less let like many may maybe me might mine more most much must my myself neither never no nobody
    none nor not nothing now of off often oh ok okay on once one only onto or other others otherwise our ours
    ourselves out over own per perhaps please quite rather really same several shall she she'd she'll should
    shouldn't since so some somebody someone something sometimes still such than that the their theirs them
    themselves then there therefore these they they'd they'll they're they've this those though through thus
    to too toward towards under unless until up upon us very via was wasn't we we'd we'll we're we've well
    were weren't what whatever when whenever where whereas whether which while who whoever whom whose why will
    with within without won't would wouldn't yes yet you you'd you'll you're you've your yours yourself
"""
STOP_WORDS = frozenset(_ENGLISH.split())


def content_words(text: str, stop_words: frozenset[str] = STOP_WORDS, is_format_1: bool = False) -> list[str]:
    """The built-in stop words are English. Japanese hiragana, which mostly spells grammar, is dropped too.

    A model of format 1 goes on splitting text as it began: with no signs, no elision and no Turkish letters.
    """
    if is_format_1:
        text = re.sub("[+#.]", " ", _LINK.sub(" ", unicodedata.normalize("NFKC", text).lower()))
    is_ascii = text.isascii()
    text = text.lower() if is_ascii else _lowered(unicodedata.normalize("NFKC", text)).replace("’", "'")
    text = _LINK.sub(" ", text) if "://" in text else text
    if not is_ascii:
        words = [word for run in _WORD.findall(text) for word in _pieces(run, stop_words)]
    elif "'" in text or "+" in text or "#" in text or ".net" in text:
        words = _ASCII_WORD.findall(text)
    else:  # the same words, three times as fast
        words = text.encode().translate(_BLANKS).decode().split()
    if "'" in text:
        words = [_bare(word, is_format_1) if "'" in word else word for word in words]
    return [
        word
        for word in filterfalse(stop_words.__contains__, words)
        if (
            1 < len(word) <= _LONGEST_WORD and not word.isdigit()
            if is_ascii or word.isascii()
            else len(word) <= _LONGEST_WORD and _HAS_LETTER.search(word)
        )
    ]


def with_stop_words(added: Iterable[str]) -> frozenset[str]:
    """The built-in stop words and these, which are spelled as a text's words would be."""
    return STOP_WORDS.union(*map(content_words, added))


def is_pair(word: str) -> bool:
    """Whether a word is two characters of a script without spaces, and so perhaps halves of two words."""
    return not word.isascii() and bool(_IS_UNSPACED.match(word)) and len(characters(word)) == 2


def characters(text: str) -> list[str]:
    return list(_CHARACTER.findall(text))


def _bare(word: str, is_format_1: bool) -> str:
    return (word if is_format_1 else _ELIDED.sub("", word)).removesuffix("'s")


def _lowered(text: str) -> str:
    """In Turkish a capital I stays dotless. It is read so only beside that language's own letters."""
    if _TURKISH.search(text):
        text = _CAPITALS.sub(
            lambda run: run[0].replace("I", "ı") if _TURKISH.search(run[0]) else run[0], text
        )
    return text.replace("İ", "i").lower()


def _pieces(run: str, stop_words: frozenset[str]) -> list[str]:
    if not _IS_UNSPACED.match(run):
        return [run]
    each = characters(run)
    pairs = (each[i : i + 2] for i in range(max(1, len(each) - 1)))
    return ["".join(pair) for pair in pairs if stop_words.isdisjoint(pair)]
