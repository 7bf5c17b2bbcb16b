"""Mailboxes in mbox form. A mail's text is its author's own words, as `replies` finds them."""

import codecs
import email
import email.errors
import email.policy
import email.utils
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import webencodings

from streams.errors import BadValue
from streams.events import Post
from streams.formats.base import Format, cut
from streams.formats.cleanup import replies

ENVELOPE = re.compile(r"From \S[^\n]{0,300}\d:\d\d[^\n]{0,30}\d{4}")
_BEFORE_ENVELOPE = re.compile(rf"\n(?={ENVELOPE.pattern})")
_MESSAGE_ID = re.compile(r"<([^<>\s]+)>")
_BASE64_LINES = re.compile(r"(?:^[A-Za-z0-9+/]{60,}+\n)++", re.MULTILINE)
_LONGEST_ENCODED = 2**19  # characters that an overlong mail keeps of a part in base64, which may be its text
_DISCARDED = re.compile(r"(?:^|,)\s*(?:Spam|Trash|Bin)\s*(?:,|$)")  # among the labels of a Gmail export
_SUPERSETS = {"gbk": "gb18030", "shift_jis": "cp932", "big5": "big5hkscs"}  # what browsers decode them as
_LONGEST_HEADER = 998  # characters that are interpreted; the time that takes grows with their square
# What the email package lets escape when a mail is damaged.
_DAMAGE = (
    email.errors.MessageError,
    ValueError,
    LookupError,
    AttributeError,
    TypeError,
    OverflowError,
    RecursionError,
)


class _ShortHeaders(email.policy.EmailPolicy):  # type: ignore[type-arg, unused-ignore]
    def header_fetch_parse(self, name: str, value: str) -> Any:
        is_raw = type(value) is str
        return super().header_fetch_parse(name, value[:_LONGEST_HEADER] if is_raw else value)


_POLICY: Any = _ShortHeaders()


class Mailbox(Format):
    name = "mbox"

    def abridged(self, text: str) -> str:
        return _BASE64_LINES.sub(lambda run: run[0][: run[0].rfind("\n", 0, _LONGEST_ENCODED) + 1], text)

    def records(self, text: str, final: bool) -> Iterable[str]:
        return cut(text, _BEFORE_ENVELOPE, final)

    def event(self, record: str) -> Post | None:
        return self.parse(record)  # each mail names its own encoding

    def parse(self, record: str) -> Post | None:
        if record.isspace():
            return None
        if not record.lstrip().startswith("From "):
            raise BadValue('it does not begin with the "From " line of an mbox file')
        return _post(replies.unescaped(record.lstrip()))


@contextmanager
def _parsing() -> Iterator[None]:
    """Only for calls of the `email` package."""
    try:
        yield
    except _DAMAGE as error:
        raise BadValue(f"the mail is malformed ({error})") from None


def _codec(label: str) -> str:
    """For a charset as browsers understand it. One that says nothing, such as unknown-8bit, is UTF-8."""
    if encoding := webencodings.lookup(label):
        return str(_SUPERSETS.get(encoding.name, encoding.codec_info.name))
    try:
        return codecs.lookup(label).name
    except LookupError:
        return "utf-8"


def _post(source: str) -> Post | None:
    with _parsing():
        mail: Any = email.message_from_bytes(source.encode("utf-8", "surrogateescape"), policy=_POLICY)
        if (body := mail.get_body(("plain", "html"))) is None:
            return None
        text = body.get_payload(decode=True).decode(_codec(body.get_content_charset("")), "replace")
        subtype, date = body.get_content_subtype(), mail["date"]
        layout, delsp = body.get_param("format"), body.get_param("delsp")
    text = text.replace("\r\n", "\n")
    if subtype == "html":
        text = replies.own_html(text)
    else:
        text = replies.own_plain(text, str(layout).lower() == "flowed", str(delsp).lower() == "yes")
    headers = {name.lower(): str(value) for name, value in mail.raw_items()}
    if _DISCARDED.search(headers.get("x-gmail-labels", "")[:_LONGEST_HEADER]):
        return None

    def first_id(*names: str) -> str | None:
        found = _MESSAGE_ID.search(" ".join(headers.get(name, "") for name in names))
        return found.group(1) if found else None

    # Mailman's archives write "ann at example.org".
    sender = re.sub(r"^(\S+) at (?=\S+\.)", r"\1@", headers.get("from", "")[:_LONGEST_HEADER])
    with _parsing():
        address = email.utils.parseaddr(sender)[1]
    if "@" not in address and (bracketed := _MESSAGE_ID.search(sender)):  # after a name with a bare comma
        address = bracketed[1]
    return Post(
        text,
        id=first_id("message-id"),
        author=address.lower() or None,
        section=first_id("list-id") or "",
        thread=first_id("references", "in-reply-to", "message-id"),
        time=getattr(date, "datetime", None),
    )
