"""Mailboxes in mbox form. Quoted lines and signatures are left out: they are not the author's message."""

import email
import email.policy
import email.utils
import re
from collections.abc import Iterable
from typing import Any

from streams.errors import BadValue
from streams.events import Post
from streams.formats.base import Format, cut
from streams.formats.values import html_text

ENVELOPE = re.compile(r"From \S[^\n]{0,300}\d:\d\d[^\n]{0,30}\d{4}")
_BEFORE_ENVELOPE = re.compile(rf"\n(?={ENVELOPE.pattern})")
_ESCAPED_FROM = re.compile(r"^>(?=>*From )", re.MULTILINE)
_QUOTED = re.compile(r"^>.*\n?", re.MULTILINE)
_MESSAGE_ID = re.compile(r"<([^<>\s]+)>")
_LONGEST_HEADER = 998  # characters that are interpreted; the time that takes grows with their square


class _ShortHeaders(email.policy.EmailPolicy):  # type: ignore[type-arg, unused-ignore]
    def header_fetch_parse(self, name: str, value: str) -> Any:
        is_raw = type(value) is str
        return super().header_fetch_parse(name, value[:_LONGEST_HEADER] if is_raw else value)


_POLICY: Any = _ShortHeaders()


class Mailbox(Format):
    def records(self, text: str, final: bool) -> Iterable[str]:
        return cut(text, _BEFORE_ENVELOPE, final)

    def event(self, record: str) -> Post | None:
        return self.parse(record)  # each mail names its own encoding

    def parse(self, record: str) -> Post | None:
        if record.isspace():
            return None
        if not record.lstrip().startswith("From "):
            raise BadValue('it does not begin with the "From " line of an mbox file')
        data = _ESCAPED_FROM.sub("", record.lstrip()).encode("utf-8", "surrogateescape")
        try:
            return _post(email.message_from_bytes(data, policy=_POLICY))
        except (LookupError, AttributeError, TypeError, RecursionError) as error:
            raise BadValue(f"the mail is malformed ({error})") from None


def _post(mail: "email.message.EmailMessage") -> Post | None:
    body = mail.get_body(("plain", "html"))
    if body is None:
        return None
    if not body.get_content_charset():
        body.set_param("charset", "utf-8")
    text = body.get_content().replace("\r\n", "\n")
    if body.get_content_subtype() == "html":
        text = html_text(text)
    headers = {name.lower(): str(value) for name, value in mail.raw_items()}

    def first_id(*names: str) -> str | None:
        found = _MESSAGE_ID.search(" ".join(headers.get(name, "") for name in names))
        return found.group(1) if found else None

    # Mailman's archives write "ann at example.org".
    address = email.utils.parseaddr(re.sub(r"^(\S+) at (?=\S+\.)", r"\1@", headers.get("from", "")))[1]
    return Post(
        _QUOTED.sub("", text.partition("\n-- \n")[0]).strip(),
        id=first_id("message-id"),
        author=address.lower() or None,
        section=first_id("list-id") or "",
        thread=first_id("references", "in-reply-to", "message-id"),
        time=getattr(mail["date"], "datetime", None),
    )
