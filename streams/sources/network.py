"""Feeds at a URL: reconnection, back-off and resumption. An address may hold a token, so none is quoted."""

import hashlib
import random
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from streams.errors import InputError, SourceError
from streams.events import Event, Fragment
from streams.formats.base import TOO_LONG
from streams.formats.jsonl import JsonLines, load_json
from streams.formats.mapping import Mapper
from streams.formats.presets import presets
from streams.formats.text import Lines
from streams.runtime.extras import extra
from streams.runtime.log import log
from streams.sources.chunk import Chunk
from streams.sources.options import ReadOptions

if TYPE_CHECKING:
    from streams.sources.transports import Message

URL = re.compile(r"(?:https?|wss?)://", re.IGNORECASE)
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 60.0  # seconds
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


def require_live_extra() -> None:
    with extra("live"):
        import streams.sources.transports  # noqa: F401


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
        self._mapper = options.reading.mapper()
        self._format = options.reading.format
        if self._format is None and self._url.path.startswith("/api/v1/streaming"):
            self._format = "mastodon"
            self._mapper = Mapper(presets()["mastodon"], options.reading.fields)
        self._count = 0

    def chunks(self) -> Iterator[Chunk]:
        from streams.sources import transports

        connect = transports.websocket if self._url.scheme.startswith("ws") else transports.server_sent
        options, wait = self._options, _FIRST_WAIT
        while not options.closed.is_set():
            reason, before = "the server closed the connection", dict(self._position)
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
            except transports.Refused as error:
                if not (isinstance(error, transports.BadRequest) and self._position):
                    raise SourceError(f"{self._host}: {error}") from None
                reason = self._give_up_position("the server cannot resume from so far back")
            except transports.Overlong:
                options.refuse(self._host, TOO_LONG)
                reason = self._give_up_position("a message was too long")
            except transports.Dropped as error:
                if not options.follow and (not self._count or wait >= _LONGEST_WAIT):
                    raise SourceError(f"{self._host}: {error}; --follow keeps trying") from None
                reason = str(error)
            if not options.closed.is_set():
                log.warning("%s: %s; connecting again in %.2g s", self._host, reason, wait)
            options.closed.wait(wait * random.SystemRandom().uniform(0.8, 1.2))
            wait = min(2 * wait, _LONGEST_WAIT)

    def _give_up_position(self, cause: str) -> str:
        self._position, self._mapper.cursor = {}, None
        return f"{cause}, so what it sent meanwhile is missed"

    def _address(self) -> str:
        if "cursor" not in self._position:
            return self._url.geturl()
        query = [pair for pair in self._query if pair[0] != "cursor"] + [("cursor", self._position["cursor"])]
        return self._url._replace(query=urlencode(query)).geturl()

    def _headers(self) -> dict[str, str]:
        headers = {"Authorization": f"Bearer {self._options.token}"} if self._options.token else {}
        return headers | ({"Last-Event-ID": str(self._position["id"])} if "id" in self._position else {})

    def _chunk(self, message: "Message") -> Chunk | None:
        self._count += 1
        try:
            event = self._event(message)
        except InputError as error:
            event = None
            self._options.refuse(f"{self._host}, message {self._count}", error)
        if message.id and message.id.isascii() and message.id.isprintable():  # it goes into a header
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
        is_text = self._format in ("text", "paragraphs") or not (is_object or self._format)
        return (Lines() if is_text else JsonLines(self._mapper)).event(data)
