"""Feeds at a URL: reconnection, back-off and resumption. An address may hold a token, so none is quoted."""

import hashlib
import random
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from streams.errors import BadType, BadValue, InputError, SourceError
from streams.events import Event, Fragment
from streams.formats.base import TOO_LONG
from streams.formats.cleanup.cleaning import cleaner
from streams.formats.jsonl import JsonLines, load_json
from streams.formats.text import Lines
from streams.runtime.extras import extra
from streams.runtime.log import log
from streams.sources.chunk import Chunk
from streams.sources.network.notices import BadRequest, Dropped, Overlong, Refused, notice_in
from streams.sources.options import ReadOptions

if TYPE_CHECKING:
    from streams.sources.network.transports import Message

URL = re.compile(r"(?:https?|wss?)://", re.IGNORECASE)
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 60.0  # seconds
_LONGEST_ASKED = 86_400.0  # seconds that a server may ask us to wait
_LONGEST_SHOWN = 300  # characters of what a server says
_HEADER_NAME, _CONTROL = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII), re.compile(r"[\x00-\x1f\x7f]")
_VARYING_PARAMETER = re.compile("cursor|token|key|secret|auth|pass|sig", re.IGNORECASE)
_HEARTBEATS = ("ping", "heartbeat", "keepalive", "keep-alive")


def host_of(url: str) -> str:
    """Also check the address, so that a bad one is refused before any connection."""
    try:
        parts = urlsplit(url.encode().decode())
        if (parts.hostname or "").encode("idna").decode("idna") and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise SourceError("a source's address is not a valid URL")


def check_credentials(token: str | None, headers: Mapping[str, str]) -> None:
    if not isinstance(headers, Mapping) or not all(
        isinstance(it, str) for it in (*headers, *headers.values())
    ):
        raise BadType('headers must be a dictionary of strings, such as {"User-Agent": "my-bot/1.0"}')
    if not all(map(_HEADER_NAME.fullmatch, headers)):
        raise BadValue("the name of a header must be one word, as in User-Agent")
    if not all(value.isascii() and value.isprintable() for value in (token or "", *headers.values())):
        raise BadValue("the token and the headers must be printable ASCII")


def _user_agent() -> str:
    with suppress(metadata.PackageNotFoundError):  # it runs from a clone
        return f"streamgram/{metadata.version('streamgram')} (feed reader)"
    return "streamgram (feed reader)"


def require_live_extra() -> None:
    with extra("live"):
        import streams.sources.network.transports  # noqa: F401


class Subscription:
    """A position is the last event id of Server-Sent Events, and the last cursor of a preset."""

    def __init__(self, url: str, options: ReadOptions) -> None:
        self._url, self._options = urlsplit(url), options
        self._query = parse_qsl(self._url.query, keep_blank_values=True)
        stable = [pair for pair in self._query if not _VARYING_PARAMETER.search(pair[0])]
        digest = hashlib.sha256(repr((self._url.path, stable)).encode()).hexdigest()
        self._host = host_of(url)
        self._name = f"{self._host}/{digest[:8]}"
        saved = options.positions.get(self._name)
        self._position: dict[str, Any] = dict(saved) if isinstance(saved, dict) else {}
        reading = options.reading.defaulting_to("mastodon" * self._url.path.startswith("/api/v1/streaming"))
        self._mapper, self._format = reading.mapper(self._host), reading.format
        self._json = JsonLines(self._mapper)
        self._text = (
            reading.format_for(self._host) if reading.has_pattern else Lines(cleaner(reading.wishes.markup))
        )
        self._count, self._retry = 0, 0.0

    def chunks(self) -> Iterator[Chunk]:
        from streams.sources.network import transports

        connect = transports.websocket if self._url.scheme.startswith("ws") else transports.server_sent
        options, wait = self._options, _FIRST_WAIT
        while not options.closed.is_set():
            reason, before = "the server closed the connection", dict(self._position)
            asked = 0.0
            try:
                for message in connect(self._address(), self._headers(), options.closed):
                    if chunk := self._chunk(message):
                        yield chunk
                    if not before or self._position != before:  # a mere replay is no sign of health
                        wait = _FIRST_WAIT
                if not options.follow:
                    return
            except EOFError:
                return
            except Refused as error:
                if not (isinstance(error, BadRequest) and self._position):
                    raise SourceError(f"{self._host}: {self._shown(error)}") from None
                reason = self._give_up_position(f"{self._shown(error)}; it cannot resume where it was left")
            except Overlong:
                options.refuse(self._host, TOO_LONG)
                reason = self._give_up_position("a message was too long")
            except Dropped as error:
                if not options.follow and (not (self._count or error.wait) or wait >= _LONGEST_WAIT):
                    raise SourceError(f"{self._host}: {self._shown(error)}; --follow keeps trying") from None
                reason, asked = self._shown(error), error.wait
            pause = max(
                wait * random.SystemRandom().uniform(0.8, 1.2), min(max(asked, self._retry), _LONGEST_ASKED)
            )
            if not options.closed.is_set():
                log.warning("%s: %s; connecting again in %g s", self._host, reason, round(pause, 1))
            options.closed.wait(pause)
            wait = min(2 * wait, _LONGEST_WAIT)

    def _shown(self, words: object) -> str:
        """On one line, and without the secrets that a server may quote."""
        shown, options = " ".join(str(words).split()), self._options
        secrets = [
            value for name, value in self._query if name != "cursor" and _VARYING_PARAMETER.search(name)
        ]
        for secret in filter(None, [options.token, self._url.password, *options.headers.values(), *secrets]):
            shown = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "...", shown)
        return shown[:_LONGEST_SHOWN]

    def _give_up_position(self, cause: str) -> str:
        self._position, self._mapper.cursor = {}, None
        return f"{cause}, so what it sent meanwhile is missed"

    def _address(self) -> str:
        if "cursor" not in self._position:
            return self._url.geturl()
        query = [pair for pair in self._query if pair[0] != "cursor"] + [("cursor", self._position["cursor"])]
        return self._url._replace(query=urlencode(query)).geturl()

    def _headers(self) -> dict[str, str]:
        headers, token = {"User-Agent": _user_agent()}, self._options.token
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        headers |= {name.title(): value.strip() for name, value in self._options.headers.items()}
        return headers | ({"Last-Event-ID": str(self._position["id"])} if "id" in self._position else {})

    def _chunk(self, message: "Message") -> Chunk | None:
        if message.retry is not None:
            self._retry = min(max(message.retry, 0), 1000 * _LONGEST_ASKED) / 1000
        if notice := notice_in(message.data, message.event):
            log.warning("%s: %s", self._host, self._shown(notice))
            return None
        self._count += 1
        try:
            event = self._event(message)
        except InputError as error:
            event = None
            self._options.refuse(f"{self._host}, message {self._count}", error)
        if message.id and not _CONTROL.search(message.id):  # it goes into a header
            self._position["id"] = message.id.strip()
        if isinstance(self._mapper.cursor, int):
            self._position["cursor"] = self._mapper.cursor
        return Chunk([event], self._name, dict(self._position)) if event else None

    def _event(self, message: "Message") -> Event | None:
        data = message.data
        if not data.strip() or message.event in _HEARTBEATS:
            return Fragment(data) if data and self._format == "tokens" else None
        if self._format == "tokens":
            return Fragment(data)
        is_object = data.lstrip().startswith("{")
        if message.event and self._format == "mastodon":
            return self._mapper.event({"event": message.event, "payload": data})
        if message.event == "delete":
            return self._mapper.event((load_json(data) if is_object else {"id": data}) | {"deleted": True})
        is_text = self._format in ("text", "paragraphs", "sentences") or not (is_object or self._format)
        format = self._text if is_text or self._options.reading.has_pattern else self._json
        if event := format.event(data):
            self._options.announce(self._host, format.description())
        return event
