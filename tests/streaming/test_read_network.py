import json
import sys
import threading
import time
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from websockets.sync.server import serve

from streaming.helpers import Recorder, feeding, wait_until
from streams import Delete, Post, SourceError, feed, read
from streams.sources.network import subscription, transports


@pytest.fixture(autouse=True)
def quick_and_direct(monkeypatch):
    monkeypatch.setattr(subscription, "_FIRST_WAIT", 0.01)
    monkeypatch.setenv("no_proxy", "*")


@contextmanager
def running(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"127.0.0.1:{server.socket.getsockname()[1]}"
    finally:
        server.shutdown()
        server.socket.close()


@contextmanager
def event_server(*answers):
    """Gives each connection the next body or status, with any headers, and then says not to come back."""
    waiting, requests = list(answers), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.headers)
            answer = waiting.pop(0) if waiting else 204
            answer, headers = answer if isinstance(answer, tuple) else (answer, {})
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Content-Type", "text/event-stream")
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if isinstance(answer, int) else answer.encode())

        def log_message(self, *_):
            pass

    with running(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as host:
        yield f"http://{host}", requests


def test_server_sent_events_resume_after_a_drop_and_pass_a_bad_record():
    first = ':thump\n\nid: 1\ndata: {"id": 1,\ndata: "text": "a"}\n\nid: 2\ndata: {oops\n\nid: 3\ndata: cut'
    with event_server(first, 503, "event: delete\ndata: 1\n\ndata: plain\n\n") as (url, requests):
        reader = read(url, follow=True)
        assert list(reader) == [Post("a", "1"), Delete("1"), Post("plain")]
    assert reader.bad == 1
    assert [headers["Last-Event-ID"] for headers in requests] == [None, "2", "2", "2"]


def test_mastodon_is_known_by_its_address():
    status = json.dumps({"id": "9", "content": "<p>hi</p>", "account": {"acct": "ann"}})
    body = f"event: update\ndata: {status}\n\nevent: filters_changed\ndata: undefined\n\n"
    with event_server(body + "event: delete\ndata: 9\n\n") as (url, requests):
        reader = read(f"{url}/api/v1/streaming/public", token="sesame")
        assert list(reader) == [Post("hi", "9", "ann", thread="9"), Delete("9")]
    assert (reader.bad, requests[0]["Authorization"]) == (0, "Bearer sesame")


def test_a_token_is_in_no_message_and_no_file(tmp_path, caplog):
    with event_server("id: 1\ndata: a\n\ndata: {bad\n\n", 500, 401) as (url, _):
        reader = read(f"{url}/sesame?access_token=sesame", follow=True, token="sesame")
        with pytest.raises(SourceError, match="401") as error:
            feed(reader, Recorder(), checkpoint=tmp_path / "model", scope=True)
    assert Recorder.load(tmp_path / "model").texts == ["a"]
    assert "500" in caplog.text
    written = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert "sesame" not in f"{error.value} {caplog.text} {written}"


def test_an_overlong_event_is_refused_and_the_feed_goes_on(monkeypatch):
    monkeypatch.setattr(transports, "LONGEST_RECORD", 1000)
    with event_server("data: " + "x" * 5000, "data: fine\n\n") as (url, _):
        reader = read(url, follow=True)
        assert (list(reader), reader.bad) == ([Post("fine")], 1)


def test_a_websocket_resumes_at_its_cursor_after_a_drop_and_a_restart(tmp_path):
    paths = []

    def jetstream(connection):
        paths.append(connection.request.path)
        number = len(paths)
        commit = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": number}
        event = {"did": "did:a", "time_us": 100 + number, "kind": "commit"}
        connection.send(json.dumps(event | {"commit": commit | {"record": {"text": f"post {number}"}}}))
        if number == 1:
            connection.close(1011)
        for _ in connection:
            pass

    with running(serve(jetstream, "127.0.0.1", 0)) as host:
        for count in 2, 3:
            model = Recorder()
            with feeding(read(f"ws://{host}/subscribe?a=b", follow=True), model, checkpoint=tmp_path / "m"):
                wait_until(lambda model=model, count=count: model.stats().messages == count)
    assert model.texts == ["post 1", "post 2", "post 3"]
    assert paths == ["/subscribe?a=b", "/subscribe?a=b&cursor=101", "/subscribe?a=b&cursor=102"]


def test_a_missing_extra_is_answered_with_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "streams.sources.network.transports", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[live\]"'):
        read("ws://127.0.0.1:1/")


def test_a_position_that_the_server_refuses_is_given_up_with_a_warning(caplog):
    with event_server("id: 1\ndata: a\n\n", 400, "data: b\n\n") as (url, requests):
        assert list(read(url, follow=True)) == [Post("a"), Post("b")]
    assert [headers["Last-Event-ID"] for headers in requests] == [None, "1", None, None]
    assert "missed" in caplog.text


@pytest.mark.parametrize(
    "url", ["http://[", "ws://127.0.0.1:abc/", "ws://127.0.0.1:99999/", "http:///a", "ws://127.0.0.1/\udc80"]
)
def test_a_bad_address_is_refused_before_any_connection(url):
    with pytest.raises(SourceError, match="not a valid URL"):
        read(url)


def test_requests_name_us_and_carry_the_callers_headers():
    with event_server() as (url, requests):
        list(read(url))
        list(read(url, headers={"user-agent": "mine", "X-Key": "k"}))
    assert requests[0]["User-Agent"].startswith("streamgram")
    assert (requests[1].get_all("User-Agent"), requests[1]["X-Key"]) == (["mine"], "k")
    with pytest.raises(ValueError, match="printable"):
        read(url, headers={"X-Key": "a\r\nb"})


def test_headers_do_not_follow_a_redirect_to_another_host():
    with event_server() as (other, requests):
        moved = 302, {"Location": other.replace("127.0.0.1", "localhost")}
        with event_server(moved) as (url, _):
            list(read(url, headers={"X-Key": "k"}))
    assert requests[0]["X-Key"] is None


@pytest.mark.parametrize(
    "answer",
    [
        lambda: (429, {"Retry-After": "90"}),
        lambda: (503, {"Retry-After": formatdate(time.time() + 91, usegmt=True)}),
        lambda: "retry: 90000\n\n",
    ],
)
def test_the_server_says_how_long_to_wait(answer, monkeypatch):
    with event_server(answer()) as (url, _):
        reader, pauses = read(url, follow=isinstance(answer(), str)), []
        monkeypatch.setattr(reader.options.closed, "wait", pauses.append)
        assert list(reader) == []
    assert pauses == [pytest.approx(90, abs=5)]


def test_a_byte_order_mark_loses_no_event_and_any_id_resumes():
    with event_server("\ufeffdata: a\nid: å€\n\n") as (url, requests):
        assert list(read(url, follow=True)) == [Post("a")]
    assert requests[1]["Last-Event-ID"].encode("latin-1").decode() == "å€"


@pytest.mark.parametrize(
    ("notice", "shown"),
    [
        ("event: error\ndata: overloaded, sesame", "overloaded, ..."),
        (
            'data: {"$type": "error", "error": "ConsumerTooSlow", "message": "behind"}',
            "ConsumerTooSlow: behind",
        ),
        (
            'data: {"$type": "message", "payload": {"$type": "a#info", "name": "OutdatedCursor"}}',
            "OutdatedCursor",
        ),
    ],
)
def test_a_servers_notice_is_shown_and_not_learned(notice, shown, caplog):
    with event_server(notice + '\n\ndata: {"error": "none", "text": "a"}\n\n') as (url, _):
        assert list(read(url, token="sesame")) == [Post("a")]
    assert shown in caplog.text


@pytest.mark.parametrize(
    ("refuse", "shown"),
    [
        (
            lambda connection: connection.send('{"error": "Unknown channel", "status": 400}'),
            "Unknown channel",
        ),
        (lambda connection: connection.send('{"error": "Missing access token"}'), "access token"),
        (lambda connection: connection.send('{"$type": "error", "error": "FutureCursor"}'), "FutureCursor"),
        (lambda connection: connection.close(1008, "banned"), "1008: banned"),
    ],
)
def test_a_refusal_for_good_stops_a_followed_feed(refuse, shown):
    with running(serve(refuse, "127.0.0.1", 0)) as host, pytest.raises(SourceError, match=shown):
        list(read(f"ws://{host}", follow=True))


def test_a_websockets_reason_for_closing_is_shown(caplog):
    def leave(connection):
        connection.send(connection.request.headers["User-Agent"][:10])
        connection.close(1001, "restarting")

    with running(serve(leave, "127.0.0.1", 0)) as host:
        assert list(read(f"ws://{host}")) == [Post("streamgram")]
    assert "restarting" in caplog.text


@pytest.mark.parametrize("scheme", ["http", "ws"])
def test_a_proxy_that_cannot_be_used_is_named(scheme, monkeypatch):
    with event_server() as (url, _):
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        for name in "all_proxy", "http_proxy", "https_proxy":
            monkeypatch.setenv(name, url.replace("http", "socks5h"))
        monkeypatch.setitem(sys.modules, "socksio", None)
        with pytest.raises(SourceError, match="SOCKS needs"):
            list(read(url.replace("http", scheme), follow=True))
