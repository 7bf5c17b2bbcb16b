"""What a server says about a feed, and whether asking again can help. None of it is a post."""

import re
from contextlib import suppress
from typing import Any

from streams.errors import BadValue
from streams.formats.fields.values import spelling
from streams.formats.jsonl import load_json

_TRY_AGAIN = (408, 425, 429)
_LONGEST_NOTICE = 4096  # characters
_ONLY_IN_ERRORS = {"error", "error_description", "status", "code"}
# Servers that give no status, as older ones of Mastodon, have only their words to go by.
_FOR_GOOD = re.compile(
    r"access.token|unauthori[sz]ed|not.authori[sz]ed|forbidden|(?:unknown|no).stream", re.I
)
_FOR_NOW = re.compile(r"slow|\brate|again|too.many", re.IGNORECASE)
# A close code for a policy, and those that applications use for HTTP's 400 to 404.
_REFUSING_CODES = (1008, 3000, 3003, 4001, 4003, 4004, *range(4400, 4405))


class Dropped(Exception):
    """A connection failed, and another may do better, after `wait` seconds if the server has said so."""

    def __init__(self, reason: str, wait: float = 0.0) -> None:
        super().__init__(reason)
        self.wait = wait


class Refused(Exception):
    """The server will not serve this request, however often it is made."""


class BadRequest(Refused):
    """Which is also the answer to a cursor that is outside the server's history."""


class Overlong(Dropped):
    """A message passed the limit, and the connection was given up rather than read on."""


def of_status(status: int, words: str, wait: float = 0.0) -> Dropped | Refused:
    reason = f"the server answered with status {status}" + f": {words}" * bool(words)
    if status >= 500 or status in _TRY_AGAIN:
        return Dropped(reason, wait)
    hints = {
        401: " (it needs a valid token: set STREAMGRAM_TOKEN)",
        403: " (it may want a token or a --header)",
    }
    return (BadRequest if status == 400 else Refused)(reason + hints.get(status, ""))


def of_close(code: int, words: str) -> Dropped | Refused:
    is_final = (code in _REFUSING_CODES or _FOR_GOOD.search(words)) and not _FOR_NOW.search(words)
    reason = f"the server closed the connection with code {code}" + f": {words}" * bool(words)
    return Refused(reason) if is_final else Dropped(reason)


def notice_in(data: str, event: str) -> str | None:
    """The server's words, if this message is an error or tells of a gap. A refusal is raised."""
    frame: dict[str, Any] = {}
    if len(data) < _LONGEST_NOTICE and ('"error"' in data or "#info" in data or event == "error"):
        with suppress(BadValue):
            frame = value if isinstance(value := load_json(data), dict) else {}
    if isinstance(info := frame.get("payload"), dict) and spelling(info.get("$type")).endswith("#info"):
        return f"the server says {_words(info)}"
    is_error = frame.get("error") and (frame.get("$type") == "error" or frame.keys() <= _ONLY_IN_ERRORS)
    if not (is_error or event == "error"):
        return None
    words, status = _words(frame) or data.strip(), frame.get("status", frame.get("code"))
    if isinstance(status, int) and 400 <= status < 500 and status not in _TRY_AGAIN:
        raise Refused(str(of_status(status, words)))
    if frame.get("error") == "FutureCursor":
        raise BadRequest(f"the server says {words}")
    if status is None and _FOR_GOOD.search(words):
        raise Refused(f"the server says {words}")
    return f"the server says {words}"


def _words(frame: dict[str, Any]) -> str:
    parts = (frame.get(name) for name in ("name", "error", "error_description", "message"))
    return ": ".join(spelling(part) for part in parts if part)
