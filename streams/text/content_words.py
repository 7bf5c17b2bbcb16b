"""The words that say what a text is about: lower-cased, without punctuation, numbers or stop words."""

import re
import unicodedata

import regex

# Scripts without spaces between words are indexed by overlapping pairs of characters, as search engines do.
_UNSPACED = r"\p{Han}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_KATAKANA = r"\p{Katakana}ー"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}{_KATAKANA}\p{{Hiragana}}]]"
_WORD = regex.compile(rf"(?V1){_LETTER}++(?:['\u200c\u200d]{_LETTER}++)*+|[{_KATAKANA}]++|[{_UNSPACED}]++")
_ASCII_WORD = re.compile(r"[a-z0-9]++(?:'[a-z0-9]++)*+")  # twice as fast as `regex`
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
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


def content_words(text: str) -> list[str]:
    """Stop words are English. Japanese hiragana, which mostly spells grammar, is dropped as well."""
    if text.isascii():
        words = _ASCII_WORD.findall(_LINK.sub(" ", text.lower()))
    else:
        text = _LINK.sub(" ", unicodedata.normalize("NFKC", text).lower().replace("’", "'"))
        words = [word for run in _WORD.findall(text) for word in _pieces(run)]
    if "'" in text:
        words = [word.removesuffix("'s") for word in words]
    return [
        word
        for word in words
        if word not in STOP_WORDS
        and len(word) <= _LONGEST_WORD
        and (len(word) > 1 and not word.isdigit() if word.isascii() else _HAS_LETTER.search(word))
    ]


def _pieces(run: str) -> list[str]:
    if not _IS_UNSPACED.match(run):
        return [run]
    characters = _CHARACTER.findall(run)
    return ["".join(characters[i : i + 2]) for i in range(max(1, len(characters) - 1))]
