"""No request waits for the whole of another, and none is worked on once its client has left."""

import gc
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from imm.server import limits
from serving.served import Client, eventually

LONG = "See you " * (limits.TEXT_LENGTH // 8)


def sent(server, path, body):
    """The open connection of a request whose answer is not read."""
    content = json.dumps(body)
    connection = socket.create_connection((server.base_url.host, server.base_url.port))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    connection.sendall(f"{head}\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode())
    return connection


def test_a_busy_model_does_not_stop_the_server(server):
    with ThreadPoolExecutor() as threads, Client(server.url) as other:
        with server.lm.reading():
            waiting = threads.submit(other.call, "/predict")
            assert [server.get("/health").json() for _ in range(20)] == [{"status": "ok"}] * 20
            assert not waiting.done()
        assert waiting.result()["predictions"]


@pytest.mark.parametrize(
    ("path", "body", "method"),
    [
        ("/score", {"text": LONG}, "explain_stream"),
        ("/generate", {"prompt": LONG}, "generate_stream"),
        ("/generate", {"prompt": LONG, "stream": True}, "generate_stream"),
        ("/v1/completions", {"prompt": LONG, "max_tokens": 1}, "generate_stream"),
    ],
    ids=["score", "generate", "stream", "completions"],
)
def test_endless_requests_let_short_ones_by_and_end_with_their_clients(
    server, monkeypatch, path, body, method
):
    real, running = getattr(server.lm, method), set()

    def endless(name):
        running.add(name)
        try:
            while True:
                yield ""
        finally:
            running.remove(name)

    def answer(*given, **options):
        return endless(object()) if LONG in (*given, *options.values()) else real(*given, **options)

    monkeypatch.setattr(server.lm, method, answer)
    with ExitStack() as clients:
        for _ in range(8):
            clients.enter_context(sent(server, path, body))
        eventually(lambda: len(running) == 8)
        assert server.call("/score", text="See you")["tokens"]
        assert server.call("/generate", prompt="See")["text"]
    eventually(lambda: gc.collect() >= 0 and not running)


def test_the_model_may_change_in_the_middle_of_a_long_score(empty_server):
    lm = empty_server.lm
    id = lm.learn("See you")
    before, stream = lm.explain(LONG), lm.explain_stream(LONG)
    first = next(stream)
    lm.forget(id)
    lm.learn("other words, which take the same numbers")
    explained = [first, *stream]
    assert [each.log_prob for each in explained] == [each.log_prob for each in before]
    assert explained[-2].orders == lm.explain(LONG)[-2].orders != before[-2].orders


def test_a_change_is_finished_though_its_client_has_left(empty_server, monkeypatch):
    server, begun, left = empty_server, threading.Event(), threading.Event()

    def slowly(*_):
        begun.set()
        left.wait()

    monkeypatch.setattr(server.live.curve, "add", slowly)
    with sent(server, "/learn_many", {"messages": [{"text": "a", "id": id} for id in range(500)]}):
        eventually(begun.is_set)
    for _ in range(20):  # time for the server to notice
        server.get("/health")
    left.set()
    eventually(lambda: server.lm.ids() == list(map(str, range(500))))
