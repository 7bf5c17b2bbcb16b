"""Who may ask. A model repeats what it has learned, so reading it is guarded like teaching it."""

import hmac
import ipaddress
import re
from collections.abc import Collection
from functools import lru_cache

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from imm.server.replies import refusal
from streams.errors import BadValue

_HOST = re.compile(rb"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


def is_loopback(host: str) -> bool:
    """No name is looked up, since whoever owns a name can point it anywhere."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise BadValue(
            f"--host {host!r} is not a loopback address, so it needs a token: set IMM_SERVE_TOKEN or --token"
        )
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise BadValue("the token must be printable ASCII without spaces, and not empty")


@lru_cache(maxsize=16)
def _names_loopback(host_header: bytes) -> bool:
    match = _HOST.fullmatch(host_header)
    return match is not None and is_loopback((match[1] or match[2]).decode())


class Guard:
    """Middleware. `open_paths` tell nothing of the model: they need no token, and any site may link them."""

    def __init__(self, app: ASGIApp, token: str | None, open_paths: Collection[str]) -> None:
        self._app, self._open_paths = app, open_paths
        self._token = None if token is None else token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        objection = self._objection(scope) if scope["type"] == "http" else None
        await (objection or self._app)(scope, receive, send_with_headers)

    def _objection(self, scope: Scope) -> Response | None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        host, origin = headers.get(b"host", b"").lower(), headers.get(b"origin")
        # A site that points its own name at this machine passes for the same origin, but has no token.
        if self._token is None and not _names_loopback(host):
            return refusal(403, "without a token, the Host must be localhost or a loopback address")
        if scope["path"] in self._open_paths:
            return None
        is_foreign = origin is not None and origin.lower() not in (b"http://" + host, b"https://" + host)
        if is_foreign or headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            return refusal(403, "pages of another origin may not use this server")
        if self._token is not None:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self._token):
                advice = "send this server's token as Authorization: Bearer TOKEN"
                return refusal(401, advice, {"www-authenticate": "Bearer"})
        return None
