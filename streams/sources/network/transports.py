"""One connection to a feed, by Server-Sent Events or by WebSocket."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from threading import Event
from typing import Any, NamedTuple

import httpx
import httpx_sse
import websockets.exceptions
import websockets.sync.client

from streams.formats.base import LONGEST_RECORD
from streams.formats.fields import values
from streams.sources.network.notices import Dropped, Overlong, Refused, of_close, of_status

_CONNECT_SECONDS = 15.0
_SILENCE_SECONDS = 120.0  # with not even a heartbeat
_TICK_SECONDS = 0.2
_LONGEST_BODY = 4096  # bytes of a refusal that is worth showing
_BAD_PROXY = "the proxy that the environment names cannot be used ({}): unset it, or set no_proxy"


class Message(NamedTuple):
    data: str
    event: str = ""
    id: str = ""
    retry: int | None = None  # milliseconds to wait before any new connection


def _failure(status: int, headers: Any, body: bytes) -> Exception:
    asked, wait = next((value for name, value in headers if name.lower() == "retry-after"), ""), 0.0
    if asked.strip().isdecimal():
        wait = float(asked)
    elif isinstance(moment := values.time(asked), datetime):
        wait = max((moment - datetime.now(UTC)).total_seconds(), 0.0)
    words = body[:_LONGEST_BODY].decode(errors="replace").strip()
    return of_status(status, "" if words.startswith("<") else words, wait)


def server_sent(url: str, headers: dict[str, str], closed: Event) -> Iterator[Message]:
    def keep_secrets(request: httpx.Request) -> None:
        """httpx takes only the Authorization out of a request that is redirected to another host."""
        for name in headers if request.url.host != httpx.URL(url).host else ():
            if name.lower() not in ("user-agent", "last-event-id"):
                request.headers.pop(name, None)

    timeout = httpx.Timeout(_CONNECT_SECONDS, read=_SILENCE_SECONDS)
    try:
        client = httpx.Client(timeout=timeout, follow_redirects=True, event_hooks={"request": [keep_secrets]})
    except ImportError:
        raise Refused(_BAD_PROXY.format("SOCKS needs the package socksio")) from None
    except (ValueError, httpx.InvalidURL):
        raise Refused(_BAD_PROXY.format("its address is not valid")) from None
    # A compressed stream could unpack to more than the limit.
    sent: Any = {name: value.encode(errors="replace") for name, value in headers.items()}
    try:
        with (
            client,
            httpx_sse.connect_sse(client, "GET", url, headers=sent | {"Accept-Encoding": "identity"}) as sse,
        ):
            response = sse.response
            if response.status_code == httpx.codes.NO_CONTENT:  # the protocol's "do not come back"
                raise EOFError
            if response.status_code != httpx.codes.OK:
                body = b""
                with suppress(httpx.HTTPError):
                    body = next(response.iter_raw(), b"") if "content-length" in response.headers else b""
                raise _failure(response.status_code, response.headers.multi_items(), body)
            response.encoding = "utf-8-sig"  # as the protocol has it, whatever the server declares
            response.stream = _Limited(response.stream, closed)
            for event in sse.iter_sse():
                yield Message(
                    event.data, "" if event.event == "message" else event.event, event.id, event.retry
                )
    except httpx_sse.SSEError:
        raise Refused("it is not a stream of Server-Sent Events; download a file first") from None
    except httpx.InvalidURL:
        raise Refused("the address is not valid") from None
    except httpx.HTTPError as error:
        raise Dropped(type(error).__name__) from None


class _Limited(httpx.SyncByteStream):
    """A response body that ends at an event too long to hold, or when the reader is closed."""

    def __init__(self, body: object, closed: Event) -> None:
        assert isinstance(body, httpx.SyncByteStream)
        self._body, self._closed = body, closed

    def __iter__(self) -> Iterator[bytes]:
        length, last = 0, b""
        for block in self._body:
            ends_event = any(end in last + block for end in (b"\n\n", b"\r\r", b"\n\r\n"))
            length, last = (0 if ends_event else length) + len(block), (last + block)[-2:]
            if length > LONGEST_RECORD:
                raise Overlong("a message was too long")
            if self._closed.is_set():
                return
            yield block

    def close(self) -> None:
        self._body.close()


def websocket(url: str, headers: dict[str, str], closed: Event) -> Iterator[Message]:
    try:
        with websockets.sync.client.connect(
            url,
            additional_headers=headers,
            user_agent_header=None,
            max_size=LONGEST_RECORD,
            open_timeout=_CONNECT_SECONDS,
        ) as connection:
            while not closed.is_set():
                try:
                    data = connection.recv(_TICK_SECONDS)
                except TimeoutError:
                    continue
                yield Message(data if isinstance(data, str) else data.decode("utf-8", "surrogateescape"))
    except websockets.exceptions.ConnectionClosed as error:
        if error.sent and error.sent.code == websockets.CloseCode.MESSAGE_TOO_BIG:
            raise Overlong("a message was too long") from None
        failure = (
            of_close(error.rcvd.code, error.rcvd.reason) if error.rcvd else Dropped("the connection broke")
        )
        if isinstance(failure, Refused) or not isinstance(error, websockets.exceptions.ConnectionClosedOK):
            raise failure from None
        if error.rcvd and error.rcvd.reason:
            yield Message(f"goodbye: {error.rcvd.reason}", "error")
    except websockets.exceptions.InvalidStatus as error:
        response = error.response
        raise _failure(
            response.status_code, response.headers.raw_items(), bytes(response.body or b"")
        ) from None
    except ImportError:
        raise Refused(_BAD_PROXY.format("SOCKS needs the package python-socks")) from None
    except websockets.exceptions.InvalidProxy:
        raise Refused(_BAD_PROXY.format("its address is not valid")) from None
    except websockets.exceptions.InvalidURI:
        raise Refused("the address is not valid") from None
    except (websockets.exceptions.WebSocketException, OSError) as error:
        raise Dropped(type(error).__name__) from None
