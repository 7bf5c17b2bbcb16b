"""The text in HTML, and a forum's Markdown without its quotes. Both take linear time on any input."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from streams.errors import BadValue


class Role(Enum):
    """What a line, or an element of HTML, is to the message."""

    TEXT = auto()
    CODE = auto()  # the author's, whatever it looks like
    HIDDEN = auto()
    QUOTE = auto()
    INTRODUCTION = auto()  # may say who is quoted next
    WRAPPER = auto()  # a quote, but if a quote is its child, the author may answer after that
    HISTORY = auto()  # it and all that follows are quoted


class Line(NamedTuple):
    text: str
    role: Role = Role.TEXT


_LONGEST_TAG = 20  # characters; it is copied once for each class
_SHOWN = (Role.TEXT, Role.CODE, Role.INTRODUCTION)
_BLOCK = re.compile(r"p|[bht]r|div|[oud]l|li|d[dt]|pre|blockquote|h\d|table|aside|section|summary|figcaption")
# Not html.parser, which one post can crash ("<![x") or hold for minutes (many unclosed tags).
_MARKUP = re.compile(
    r"""<!--.*?(?:-->|\Z)
    | <(?P<code>script|style|title)\b.*?(?:</(?P=code)\s*+>|\Z)
    | <(?P<slash>/)?[!?]?(?P<tag>[a-z\[][^\s<>/]*+) (?:=\s*+"[^"<]*+" | =\s*+'[^'<]*+' | [^<>])*+ >
    | (?P<text>.[^<]*+)""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""\s([\w-]++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+)""")
_WEBMAIL_PREFIX = re.compile(r"^(?:x_|ydp[0-9a-f]{8})+")  # Outlook and Yahoo rename what they quote
_SPACES = re.compile(r"[ \t\r\n\f]+")


def html_text(markup: str, left_out: Mapping[str, Role]) -> str:
    return "\n".join(line.text for line in html_lines(markup, left_out) if line.text)


def html_lines(markup: str, roles: Mapping[str, Role]) -> Iterator[Line]:
    """The lines that a browser shows, and an empty one for each quote.

    The keys of `roles` are selectors in lower case: `tag`, `.class`, `#id`, `tag.class` or `tag#id`.
    """
    for is_break, run in groupby(_pieces(markup, roles), lambda piece: piece is None):
        if is_break:
            continue
        pieces = [piece for piece in run if piece]
        role = next((piece.role for piece in pieces if piece.text.strip()), pieces[0].role)
        text = "".join(piece.text for piece in pieces)
        text = text.rstrip() if role is Role.CODE else _SPACES.sub(" ", text).strip()
        if text or role is Role.QUOTE:
            yield Line(text, role)


def _pieces(markup: str, roles: Mapping[str, Role]) -> Iterator[Line | None]:
    """Stretches of text, with None for a line break. An element ends at its own end tag, or never."""
    depths: Counter[str] = Counter()
    marked = [("", 0, Role.TEXT)]  # the open elements that have a role: tag, depth among its like, role
    for found in _MARKUP.finditer(markup):
        inner_tag, inner_depth, inner = marked[-1]
        if found["text"] and inner in _SHOWN:
            text = unescaped(found["text"])
            for number, part in enumerate(text.split("\n") if depths["pre"] else [_SPACES.sub(" ", text)]):
                yield from [None] * bool(number)
                yield Line(part, inner)
        if not (tag := (found["tag"] or "").lower()):
            continue
        if _BLOCK.fullmatch(tag):
            yield None
        elif tag in ("td", "th"):
            yield Line(" ")
        is_innermost = depths[inner_tag] == inner_depth
        if inner_tag == "head" and (tag == "body" or _BLOCK.fullmatch(tag)):  # its end tag is optional
            marked.pop()
        if found["slash"]:
            depths[tag] = max(depths[tag] - 1, 0)
            if tag == inner_tag and is_innermost:
                marked.pop()
            continue
        depths[tag] += 1
        role = (
            next((roles[key] for key in _selectors(tag, found[0]) if key in roles), None) if roles else None
        )
        if role is Role.QUOTE and inner is Role.WRAPPER and is_innermost:
            marked[-1] = (tag, depths[tag], role)
        elif role and marked[-1][2] in _SHOWN:
            if role is Role.HISTORY:
                return
            marked.append((tag, depths[tag], role))
            if role in (Role.QUOTE, Role.WRAPPER):
                yield from (None, Line("", Role.QUOTE), None)


def _selectors(tag: str, source: str) -> Iterator[str]:
    """Those that an element matches, its bare tag last."""
    for attribute, value in _ATTRIBUTE.findall(source.lower()):
        if sign := {"class": ".", "id": "#"}.get(attribute):
            for name in value.strip("\"'").split():
                selector = sign + _WEBMAIL_PREFIX.sub("", name)
                yield from (tag[:_LONGEST_TAG] + selector, selector)
    yield tag


def unescaped(text: str) -> str:
    try:
        return html.unescape(text)
    except ValueError:  # from int(), which limits its digits
        raise BadValue("its HTML has a character reference with too many digits") from None


_QUOTE_TAG = r"""
      (?P<opens>^[ ]{0,3}(?:\[quote(?:[= ][^\]\n]{0,300}+)?\] | <blockquote\b[^<>]*+>))
    | (?P<may_open>\[quote(?:=[^\]\n]{0,300}+\] | \](?![ ,.])))  # within a line, it may be a mere mention
    | (?P<closes>\[/quote\] | </blockquote>)"""
_CODE_OR_QUOTED_LINES = r"""
    | ^[ ]{0,3}(?P<fence>`{3,}+(?![^\n`]*+`) | ~{3,}+) (?s:.*?) (?:^[ ]{0,3}(?P=fence) | \Z)
    | ^\[code\] (?s:.*?) (?:\[/code\] | \Z)
    | (?:\A|(?<=\n\n)) (?:(?:[ ]{4}|\t).*+\n?)++
    | (?<!`)`++[^`\n]++`++
    | (?P<lines>^[ ]{0,3}(?:[-*+][ ]|\d{1,9}\.[ ])?>[ >]*+
        # As in CommonMark, a quoted paragraph runs on until a blank line or another kind of block.
        (?:.++ (?:\n(?![ \t]*+(?:$ | > | ``` | ~~~ | \[quote | (?:[-*+]|\#++|1\.)[ ])).++)*+)?)"""
_INSIDE_QUOTE, _OUTSIDE_QUOTE = (
    re.compile(pattern, re.IGNORECASE | re.MULTILINE | re.VERBOSE)
    for pattern in (_QUOTE_TAG, _QUOTE_TAG + _CODE_OR_QUOTED_LINES)
)


def unquoted_markdown(text: str) -> str:
    """Without `>` quotes and `[quote]` blocks. A block that is never closed runs to the end."""
    text = text.replace("\r\n", "\n")
    last_close = max((tag.start() for tag in _INSIDE_QUOTE.finditer(text) if tag["closes"]), default=0)
    own: list[str] = []
    start = at = depth = 0
    while found := (_INSIDE_QUOTE if depth else _OUTSIDE_QUOTE).search(text, at):
        kind, at = found.lastgroup, found.end()
        opens = kind == "opens" or (kind == "may_open" and at <= last_close)
        if opens or kind == "lines" or (kind == "closes" and depth):
            if not depth:
                own.append(text[start : found.start()])
            start, depth = at, depth + opens - (kind == "closes")
    if not own:
        return text
    return "\n\n".join(filter(None, map(str.strip, own if depth else [*own, text[start:]])))
