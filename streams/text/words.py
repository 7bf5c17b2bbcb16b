"""Splitting text of any script into words and punctuation, and spacing them again as people write."""

import re
from collections.abc import Sequence

import regex

# Scripts that are written without spaces give a token a character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"


def _token_pattern(letter: str, other: str) -> str:
    return rf"""(?x)
    [A-Za-z][A-Za-z ]*(?=[ ]|[,.][ ])                   # a whole run of plain words, which are most
    | https?://[!\#-;=?-~]*[A-Za-z0-9/=_\-]
    | (?:[A-Za-z]\.){{2,}}+(?!\w)                       # e.g. U.S.
    | [@\#]?{letter}++ (?: (?:['’\-.@&/] | (?<=\d)[,:](?=\d)) {letter}++ )*+   # don't, e-mail, 1,000.5
    | \.{{2,}} | -{{2,}}
    | (?![\s\x1c-\x1f]) (?:{other})
    """


# A flag among many is matched apart, as \X would count them all.
_TOKEN = regex.compile(_token_pattern(rf"[\w--[{_UNSPACED}]]", r"\p{RI}{2}(?=\p{RI})|\X"), regex.V1)
_ASCII_TOKEN = re.compile(_token_pattern(r"\w", "."), re.ASCII)  # twice as fast
_NO_SPACE_BEFORE = regex.compile(r"[\p{Pe}\p{Pf}.,;:!?%…।॥،؛؟]+")
_NO_SPACE_AFTER = regex.compile(r"[\p{Ps}\p{Pi}\p{Sc}¿¡]")
_WIDE_MARK = regex.compile(r"[\u3000-\u303f\uff01-\uff0f\uff1a-\uff20]")
_UNSPACED_LETTER = regex.compile(f"[{_UNSPACED}]")
_APOSTROPHE = regex.compile(r"(?<=\w)'(?=\w)")


def spaced(text: str) -> str:
    """The text's tokens, with white space between them."""
    return " ".join((_ASCII_TOKEN if text.isascii() else _TOKEN).findall(text))


def split(text: str) -> list[str]:
    return spaced(text).split()


def join(prompt: str, tokens: Sequence[str]) -> str:
    """The text that puts `tokens` after `prompt`."""
    is_open = {quote: _is_open(quote, prompt) for quote in "\"'" if quote in tokens or prompt.endswith(quote)}
    last, pieces = prompt[-1:], []
    for token in tokens:
        if _needs_space(last, token, is_open):
            pieces.append(" ")
        pieces.append(token)
        if token in is_open:
            is_open[token] = not is_open[token]
        last = token[-1]
    return "".join(pieces)


def _is_open(quote: str, text: str) -> bool:
    return (_APOSTROPHE.sub("", text) if quote == "'" else text).count(quote) % 2 == 1


def _needs_space(last: str, token: str, is_open: dict[str, bool]) -> bool:
    if last.isascii() and last.isalnum() and token[0].isalnum():
        return True
    if not last or last.isspace() or is_open.get(last) or is_open.get(token):
        return False
    if _UNSPACED_LETTER.match(last) and _UNSPACED_LETTER.match(token):
        return False
    if _WIDE_MARK.match(last) or _WIDE_MARK.match(token):
        return False
    return not (_NO_SPACE_AFTER.match(last) or _NO_SPACE_BEFORE.fullmatch(token))
