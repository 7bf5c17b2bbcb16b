"""The author's own words in a mail: without quotes, the lines that introduce them, history and signature.

Introductions and headers are known by their shape, in any language: an address, a date, a time, a colon.
A few words serve where the shape alone says too little. Only the start of a line is searched, and only a
few lines ahead, so the time is linear.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from streams.formats.cleanup.markup import Line, Role, html_lines

_HTML_ROLES = {
    "head": Role.HIDDEN,
    "pre": Role.CODE,
    "code": Role.CODE,
    "blockquote": Role.QUOTE,
    "div.gmail_quote": Role.WRAPPER,
    ".moz-cite-prefix": Role.INTRODUCTION,  # people also type their answers into it
    **dict.fromkeys((".gmail_signature", ".gmail_signature_prefix", ".moz-signature"), Role.HIDDEN),
    **dict.fromkeys((".yahoo_quoted", ".protonmail_quote", ".moz-forward-container"), Role.QUOTE),
    **dict.fromkeys(("#mail-editor-reference-message-container", "#olk_src_body_section"), Role.QUOTE),
    **dict.fromkeys(("#divrplyfwdmsg", "#appendonsend", "#stopspelling"), Role.HISTORY),
}
_SEARCHED = 400  # characters of a line
_HEADER_LINES = 12
_SIGNATURE = "-- "

_ADDRESS = re.compile(r"[<\[(] ?[^\s<>\[(@]++(?:@| at )[^\s<>@.]++\.\w")
_DATE = re.compile(
    r"(?<!\d)(?:\d{1,4}([-/.])\d\d?\1\d{2,4}|\d\d?\D{1,20}(?:19|20)\d\d|(?:19|20)\d\d\D{1,8}\d\d?)(?!\d)"
)
_TIME = re.compile(r"(?<![\d.])\d\d?[:.h]\d\d(?![\d.])")
_WROTE = re.compile(
    r"\b(?:wrote|writes|said|schrieb|a écrit|escribió|escreveu|ha scritto|schreef|skrev|kirjoitti|pisze"
    r"|napisał|napsal|írta|yazdı|писал|написал|пишет)(?:\(\w\)|[aа])?(?!\w)|写道|寫道|작성"
)
_FORWARDED = re.compile(
    r"original|forward|ursprüng|ursprung|weitergeleitet|origine|transféré|réexpédié|reenviado|inoltrato"
    r"|encaminhad|oorspronkelijk|doorgestuurd|vidarebefordrat|исходное|пересы?ла|原始|转发|転送",
    re.IGNORECASE,
)
_MESSAGE = re.compile(
    r"mess|mensa|mail|nachricht|bericht|meddel|\bby\b|сообщение|邮件|メッセージ", re.IGNORECASE
)
_RULER = re.compile(r"[-_=]{2,}+(?:.*[-_=]{2})?")
_END_OF_FORWARD = re.compile(r"-+ ?End (?:of )?forwarded message ?-+", re.IGNORECASE)
_FIELD = re.compile(r"\*?([^\W\d][\w -]{0,24}?)\s?\*?[:：](?!//)")
_SENDER = re.compile(r"from|von|de|da|van|från|fra|od|от|lähettäjä|[发寄]件[人者]|差出人|보낸 사람")
_SUBJECT = re.compile(
    r"sent|subject|betreff|objet|asunto|assunto|oggetto|onderwerp|[äe]mne|temat|тема|aihe|主[题旨]|件名|제목"
)
_ESCAPED_FROM = re.compile(r"^>(?=From )", re.MULTILINE)
_QUOTED_RUN = re.compile(r"^(?:>.*+\n?)++", re.MULTILINE)


def unescaped(mail: str) -> str:
    """Undo mbox's ">From ", unless the line is beside other quoted lines, or introduced as a quote."""

    def restored(run: re.Match[str]) -> str:
        plain, escapes = _ESCAPED_FROM.subn("", run[0])
        if escapes <= run[0].count("\n>"):
            return run[0]
        before = mail[max(run.start() - _SEARCHED, 0) : run.start()].rstrip().rpartition("\n")[2]
        return run[0] if _introduces(before) else plain

    return _QUOTED_RUN.sub(restored, mail) if "\n>From " in mail else mail


def own_html(markup: str) -> str:
    lines = list(html_lines(markup, _HTML_ROLES))
    if any(role is Role.CODE and (_introduces(text) or _is_title(text)) for text, role in lines):
        # The <pre> holds a plain mail, not code.
        lines = [Line(text, Role.TEXT if role is Role.CODE else role) for text, role in lines]
    return _own(
        [Line(text, Role.QUOTE if role is Role.TEXT and text[0] == ">" else role) for text, role in lines]
    )


def own_plain(text: str, flowed: bool, delsp: bool) -> str:
    lines = _plain_lines(text.split("\n"), flowed)
    return _own(list(_unflowed(lines, delsp) if flowed else lines))


def _plain_lines(lines: list[str], flowed: bool) -> Iterator[Line]:
    """A line that begins with ">" is quoted, except between fences and at Python's prompt."""
    fences = [at for at, line in enumerate(lines) if line.startswith("```")]
    code = {at for pair in zip(fences[::2], fences[1::2], strict=False) for at in range(*pair)}
    is_reply = any(map(_introduces, lines))
    marks = (">", " >") if is_reply and not flowed else ">"
    quoted = [at for at, line in enumerate(lines) if line.startswith(marks) and at not in code]
    if not is_reply and all(lines[at].startswith(">>> ") for at in quoted):
        quoted = []
    roles = dict.fromkeys(code, Role.CODE) | dict.fromkeys(quoted, Role.QUOTE)
    return (Line(line, roles.get(at, Role.TEXT)) for at, line in enumerate(lines))


def _unflowed(lines: Iterable[Line], delsp: bool) -> Iterator[Line]:
    """RFC 3676: a line that ends with a space goes on in the next, and a first space is padding."""
    for role, run in groupby(lines, lambda line: line.role):
        parts: list[str] = []
        for line in run:
            if (text := line.text.removeprefix(" ")) == _SIGNATURE and parts:
                yield Line("".join(parts), role)
                parts = []
            flows = text.endswith(" ") and text != _SIGNATURE
            parts.append(text[:-1] if flows and delsp else text)
            if not flows:
                yield Line("".join(parts), role)
                parts = []
        if parts:
            yield Line("".join(parts), role)


def _own(lines: list[Line]) -> str:
    places = [at for at, line in enumerate(lines) if line.text.strip() or line.role is Role.QUOTE]
    filled = [Line(lines[at].text.strip()[:_SEARCHED], lines[at].role) for at in places]
    last_quote = max((at for at in places if lines[at].role is Role.QUOTE), default=-1)
    resume = max((at for at in places if _END_OF_FORWARD.match(lines[at].text)), default=-1)
    own: list[str] = []
    previous = skipped = -1
    for number, (at, line) in enumerate(zip(places, filled, strict=True)):
        if at <= skipped or line.role is Role.QUOTE:
            continue
        if line.text == "--" and lines[at].text.startswith(_SIGNATURE):
            break
        ahead = filled[number : number + _HEADER_LINES]
        is_history = line.role is not Role.CODE and _begins_history(ahead)
        if not is_history and (length := _introduction(ahead, places[number : number + 3])):
            skipped = places[number + length - 1]
            # Without quote marks after it, all the rest is quoted, unless the answer has yet to begin.
            is_marked = any(later.role is Role.QUOTE for later in ahead[length : length + 1])
            is_history = not is_marked and (bool(own) or at > last_quote)
        if is_history:
            skipped = resume if resume > at else len(lines)
        elif at > skipped:
            is_apart = any(line == Line("") for line in lines[previous + 1 : at])
            own.append("\n" * is_apart + lines[at].text.rstrip())
            previous = at
    return "\n".join(own).strip()


def _introduction(lines: list[Line], places: list[int]) -> int:
    """How many of the first lines say who is quoted next, as in "On Monday, Ann wrote:"."""
    first = lines[0].text
    for length in range(1, len(places) + 1):
        last = lines[length - 1]
        if last.role in (Role.QUOTE, Role.CODE) or places[length - 1] != places[0] + length - 1:
            break
        if not last.text.endswith((":", "：")) and not _is_title(last.text):
            if first.endswith((".", "!", "?", "。")) and not first.endswith(("M.", "m.")):
                break
            continue
        text, rest = (" ".join(line.text for line in lines[start:length]) for start in (0, 1))
        # A line is the start of a wrapped introduction only if it has a part that the rest lacks.
        adds = any(sign.search(text) and not sign.search(rest) for sign in (_DATE, _ADDRESS))
        if rest and not adds and not _WROTE.match(rest):
            break
        if any(line.role is Role.QUOTE for line in lines[length : length + 1]):
            return length * (last.role is Role.INTRODUCTION or _introduces(text) or _is_title(text))
        return length * all(sign.search(text) for sign in (_ADDRESS, _DATE, _WROTE))
    return 0


def _introduces(text: str) -> bool:
    if not (text := text.rstrip()[-_SEARCHED:]).endswith((":", "：")):
        return False
    without_verb, verbs = _WROTE.subn("", text)
    is_name = sum(word.islower() for word in without_verb.split()) <= 1
    signs = sum(bool(sign.search(text)) for sign in (_ADDRESS, _DATE, _TIME, _WROTE))
    return signs >= 2 or (is_name and bool(verbs or _ADDRESS.search(text)))


def _is_title(text: str) -> bool:
    """Such as "-----Original Message-----" or "Begin forwarded message:"."""
    if len(text) > _SEARCHED:
        return False
    is_short = text.endswith((":", "：")) and len(text.split()) <= 5
    return bool((is_short or _RULER.fullmatch(text)) and _FORWARDED.search(text) and _MESSAGE.search(text))


def _begins_history(lines: list[Line]) -> bool:
    """Whether an earlier mail begins here without quote marks: under a title, or with its header."""
    first, is_title = lines[0].text, _is_title(lines[0].text)
    is_ruled = is_title or bool(_RULER.fullmatch(first))
    if is_title and first[0] in "-_=":
        return not any(line.role is Role.QUOTE for line in lines[1:2])
    fields: list[tuple[str, str]] = []
    for text, _ in lines[is_ruled:]:
        if field := _FIELD.match(text):
            fields.append((field[1].casefold(), text))
        elif not fields or not ("@" in text or ";" in text):  # a list of recipients may be wrapped
            break
    if len(fields) < 3 - is_ruled:
        return False
    senders = fields if is_ruled else fields[:1]
    is_named = any(_SENDER.fullmatch(name) for name, _ in senders)
    has_address = any(_ADDRESS.search(text) or (is_named and "@" in text) for _, text in senders)
    has_subject = any(_SUBJECT.fullmatch(name) for name, _ in fields)
    has_date = any(_DATE.search(text) for _, text in fields)
    return (is_named and has_subject) or (has_address and (has_subject or has_date))
