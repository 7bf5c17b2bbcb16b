"""Taking markup out of a message. Where none is declared, only what cannot well be anything else goes."""

import re
from collections.abc import Callable
from functools import partial

from streams.formats.cleanup.markup import html_text, unescaped, unquoted_markdown

_COLOUR = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\([AB0])")
_ENTITY = re.compile(r"&(?:[a-zA-Z][a-zA-Z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")
# A program that escapes a text leaves none of these, and an entity alone in quotes is being spoken of.
_UNESCAPED = re.compile(rf'[<`]|(?!{_ENTITY.pattern})&|"&\w+;"')
_CODE = r"(?P<code>```(?s:.*?)(?:```|\Z)|`[^`\n]++`|\[code\](?s:.*?)(?:\[/code\]|\Z)|^(?:[ ]{4}|\t).*)"
_BLOCKS = "p|div|h[1-6]|[ou]l|li|t[rdh]|table|tbody|thead|pre|blockquote|details|summary|list"
_INLINE = "a|b|i|u|s|em|strong|span|font|code|kbd|su[bp]|small|big|del|ins|mark|strike|center"
_BBCODE = re.compile(
    rf"""{_CODE} | \[(?P<slash>/)?(?P<tag>{_BLOCKS}|{_INLINE}|url|email|img|color|size|spoiler)
    (?:[=: ][^\[\]\n]{{0,300}}+)?\]""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_TAG = re.compile(
    rf"{_CODE}|<(?P<slash>/)?(?P<tag>{_BLOCKS}|{_INLINE})(?:\s[^<>]*+)?>", re.IGNORECASE | re.MULTILINE
)
_IS_BLOCK = re.compile(_BLOCKS).fullmatch
_PAGE = re.compile(
    rf"\s*+<(?:!doctype|html|body|{_BLOCKS})[\s>](?s:.*)</\w+>\s*+\Z|(?s:.*)<br ?/?>\s?<br", re.I
)
_SIGN_OF_HTML = re.compile(
    rf"""(?<!["'])
    (?:<a[ ]href= | <(?!code)({_INLINE})(?:\s[^<>]*+)?>[^<]++</\1> | (?<=\S)<(?:p|br[ ]?/?)>)""",
    re.IGNORECASE | re.VERBOSE,
)
_SIGN_OF_CODE = re.compile(
    rf"`|[;{{]$|<(?!(?:{_BLOCKS}|{_INLINE}|[bh]r|img)[\s/>])[a-z]", re.I | re.MULTILINE
)


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def without_entities(text: str) -> str:
    """Only whole ones, so that the `&copy=1` of an address stays."""
    return _ENTITY.sub(lambda entity: unescaped(entity[0]), text) if "&" in text else text


def _without_pairs(tags: re.Pattern[str], text: str) -> str:
    """Without the tags that are closed somewhere, outside code. So `a[i]` and `List<b>` stay."""
    closed = {found["tag"].lower() for found in tags.finditer(text) if found["slash"]}

    def replacement(found: re.Match[str]) -> str:
        tag = (found["tag"] or "").lower()
        return found[0] if tag not in closed else " " if _IS_BLOCK(tag) else ""

    return tags.sub(replacement, text).strip() if closed else text


def without_bbcode(text: str) -> str:
    """Also without the words of others that it quotes."""
    if "[/" not in text:
        return text
    text = _without_pairs(_BBCODE, unquoted_markdown(text) if "[/quote]" in text.lower() else text)
    return text.replace("[code]", "").replace("[/code]", "") if "[/code]" in text else text


def forum_text(markdown: str) -> str:
    """A forum's Markdown, without its quotes and the BBCode and HTML that it may hold."""
    text = unquoted_markdown(markdown)
    return _without_pairs(_TAG, _without_pairs(_BBCODE, text)) if "[/" in text or "</" in text else text


def without_evident_markup(text: str) -> str:
    if "<" in text and (
        _PAGE.match(text) or (_SIGN_OF_HTML.search(text) and not _SIGN_OF_CODE.search(_ENTITY.sub("", text)))
    ):
        return html_text(text, {})
    if "&" in text and not _UNESCAPED.search(text):
        text = without_entities(text)
    return without_bbcode(text)


MARKUP: dict[str, Callable[[str], str]] = {
    "auto": without_evident_markup,
    "html": partial(html_text, left_out={}),
    "entities": without_entities,
    "bbcode": without_bbcode,
    "none": str,
}


def cleaner(chosen: str | None, usual: str = "none") -> Callable[[str], str]:
    """For the caller's choice of markup, or else the source's. Colours stay only if the caller says none."""
    clean = MARKUP[chosen or usual]
    if chosen == "none":
        return clean
    return without_colours if clean is str else lambda text: clean(without_colours(text))
