"""Splitting text of any script into words and punctuation, and spacing those whose gaps are unknown."""

import re
from collections.abc import Iterator, Sequence

import regex

from streams.kernels.batch import GAP

# Scripts that are written without spaces give a token a character.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"


def _token_pattern(letter: str, other: str) -> str:
    """A token, behind the white space before it."""
    return rf"""(?x) [\s\x1c-\x1f]*+ (?:
      [A-Za-z][A-Za-z ]*(?<![ ])(?=[ ]|[,.][ ])         # a whole run of plain words, which are most
    | https?://[!\#-;=?-~]*[A-Za-z0-9/=_\-]
    | (?:[A-Za-z]\.){{2,}}+(?!\w)                       # e.g. U.S.
    | [@\#]?{letter}++ (?: (?:['’\-.@&/] | (?<=\d)[,:](?=\d)) {letter}++ )*+   # don't, e-mail, 1,000.5
    | \.{{2,}} | -{{2,}}
    | {other}
    )"""


# A flag among many is matched apart, as \X would count them all. Nor may \X run on into white space.
_CHARACTER = r"\p{RI}{2}(?=\p{RI})|\p{GCB=Prepend}++(?=\s)|\X"
_TOKEN = regex.compile(_token_pattern(rf"[\w--[{UNSPACED}]]", _CHARACTER), regex.V1)
_ASCII_TOKEN = re.compile(_token_pattern(r"\w", "."), re.ASCII)  # twice as fast
_NO_SPACE_BEFORE = regex.compile(r"[\p{Pe}\p{Pf}.,;:!?%…।॥،؛؟]+")
_NO_SPACE_AFTER = regex.compile(r"[\p{Ps}\p{Pi}\p{Sc}¿¡]")
_WIDE_MARK = regex.compile(r"[\u3000-\u303f\uff01-\uff0f\uff1a-\uff20]")
_UNSPACED_LETTER = regex.compile(f"[{UNSPACED}]")
_APOSTROPHE = regex.compile(r"(?<=\w)'(?=\w)")


def marked(text: str) -> str:
    """The text with GAP before the white space, or the lack of it, that parts its tokens."""
    body = text.rstrip()
    tokens = (_ASCII_TOKEN if body.isascii() else _TOKEN).findall(body)
    return f"{GAP}{GAP.join(tokens)}{GAP}{text[len(body) :]}"


def split(text: str) -> list[str]:
    return marked(text).split()


def last_chunk(text: str) -> str:
    """What follows the last white space."""
    return "" if not text or text[-1].isspace() else text[-1000:].rsplit(None, 1)[-1]


def unfinished(text: str) -> str:
    """The end of a text that more letters would add to: "don'" is, and "stop," is not."""
    longer = split(last_chunk(text) + "x")[-1][:-1]
    return "" if longer.endswith(".") else longer


def usual_gaps(prompt: str, tokens: Sequence[str]) -> Iterator[str]:
    """The white space that people would put before each of the tokens, after `prompt`."""
    is_open = {quote: _is_open(quote, prompt) for quote in "\"'" if quote in tokens or prompt.endswith(quote)}
    last = prompt[-1:]
    for token in tokens:
        yield " " * _needs_space(last, token, is_open)
        if token in is_open:
            is_open[token] = not is_open[token]
        last = token[-1]


def join(prompt: str, tokens: Sequence[str]) -> str:
    """The text that puts `tokens` after `prompt`, with the usual gaps."""
    return "".join(map(str.__add__, usual_gaps(prompt, tokens), tokens))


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
