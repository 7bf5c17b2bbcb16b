"""`imm serve` as a child process, and an HTTP client that costs far less than the server that it loads."""

import json
import re
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

from benchmarks.support.zipf_text import IMM

_LENGTH = re.compile(rb"content-length: (\d+)")


@contextmanager
def serve(path, *options):
    """The process, and its port on loopback."""
    line = [IMM, "serve", "-m", path, "--port", "0", "--json", *options]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        try:
            yield process, urlsplit(json.loads(process.stdout.readline())["url"]).port
        finally:
            process.terminate()


def request(path, **body):
    """A POST, or without a body, a GET."""
    if not body:
        return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    text = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    return f"{head}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()


class Connection(socket.socket):
    def __init__(self, port):
        super().__init__()
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.settimeout(30)
        self.connect(("127.0.0.1", port))

    def answer(self):
        """Whether the request succeeded, and the body."""
        data = b""
        while b"\r\n\r\n" not in data:
            data += self._more()
        head, _, body = data.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        while len(body) < int(length[1]) if length else not body.endswith(b"0\r\n\r\n"):
            body += self._more()
        return head.startswith(b"HTTP/1.1 200") and bool(length or b"[DONE]" in body), body

    def ask(self, data):
        self.sendall(data)
        succeeded, body = self.answer()
        if not succeeded:
            raise RuntimeError(body)
        return body

    def _more(self):
        if not (data := self.recv(1 << 16)):
            raise ConnectionError("the server hung up")
        return data


def load(port, requests, clients=8):
    """Send them all, each client's next as soon as its last is answered. Return how many failed."""
    connections = [Connection(port) for _ in range(min(clients, len(requests)))]
    failed = 0
    for number in range(len(requests) + len(connections)):
        connection = connections[number % len(connections)]
        if number >= len(connections):
            failed += not connection.answer()[0]
        if number < len(requests):
            connection.sendall(requests[number])
        else:
            connection.close()
    return failed
