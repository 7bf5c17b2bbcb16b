"""The server's process: its socket, its start and its end."""

import gc
import socket
import sys
from collections.abc import Callable
from contextlib import closing

import uvicorn

from imm.server.app import create_app
from imm.server.guard import check_exposure
from imm.server.live import LiveModel
from streams.errors import BadValue
from streams.runtime.signals import Signals

_SWITCH_SECONDS = 0.0002  # each request waits for the GIL several times, by default for 5 ms
_PARTING_SECONDS = 5  # for requests under way


def listen(host: str, port: int, token: str | None) -> socket.socket:
    check_exposure(host, token)
    if not (host.isascii() and host.isprintable()):
        raise BadValue(f"--host takes an address or a name in ASCII, not {host!r}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise OSError(f"cannot listen there: {error.strerror}. Choose another --port or --host") from None
    # Connections inherit this. Without it, a body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(live: LiveModel, listener: socket.socket, token: str | None, begin: Callable[[], None]) -> None:
    """Warm up, call `begin`, and serve until Ctrl-C or SIGTERM. Then save."""
    config = uvicorn.Config(
        create_app(live, token),
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_PARTING_SECONDS,
    )
    live.warm_up()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.collect()
    gc.freeze()  # a full collection would stop all requests while it walked the compiler's objects
    signals = Signals()

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            self.should_exit |= bool(signals.received)  # it came before uvicorn set its own handlers
            begin()

    with signals.deferred(), closing(live):
        Server(config).run([listener])
