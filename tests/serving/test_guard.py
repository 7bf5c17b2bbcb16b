import socket

import pytest
from typer.testing import CliRunner

from imm.cli import app
from imm.server.guard import check_exposure
from serving.served import LINES, serving


@pytest.fixture(scope="module")
def read_only_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served"), read_only=True) as server:
        yield server


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://example.com"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"host": "example.com", "origin": "http://example.com"},
        {"host": "localhost.example.com"},
        {"host": "localhost:80@example.com"},
    ],
)
def test_another_origin_can_neither_read_nor_teach(server, headers):
    for response in (
        server.get("/stats", headers=headers),
        server.options("/learn", headers=headers),
        server.send_json("/predict", {}, **headers),
        server.send_json("/learn", {"text": "a"}, **headers),
    ):
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers
    assert server.stats()["messages"] == len(LINES)


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "[::1]:8000", "127.0.0.1"])
def test_its_own_origin_may(server, host):
    assert server.send_json("/predict", {}, host=host, origin=f"http://{host}").status_code == 200


def test_a_form_cannot_teach(server):
    response = server.post("/learn", content='{"text": "a"}', headers={"content-type": "text/plain"})
    assert response.status_code == 415


def test_a_token_guards_all_that_tells_of_the_model(tmp_path):
    with serving(tmp_path, token="secret") as server:
        paths = server.get("/openapi.json").json()["paths"]
        for wrong in b"", b"Bearer", b"Bearer secre", b"Basic secret", b"Bearer \xe5":
            answers = {
                path: server.request(method, path, headers={"authorization": wrong}).status_code
                for path, (method,) in paths.items()
            }
            assert answers == {**dict.fromkeys(paths, 401), "/health": 200}
        right = {"authorization": "Bearer secret"}
        assert server.send_json("/predict", {}, host="models.example", **right).status_code == 200
        assert server.send_json("/predict", {}, origin="https://example.com", **right).status_code == 403


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "example.com"])
def test_other_addresses_need_a_token(tmp_path, monkeypatch, host):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it tried to listen"))
    line = ["serve", "-m", str(tmp_path / "a.imm"), "--host", host]
    assert "needs a token" in str(CliRunner().invoke(app, line, env={"IMM_SERVE_TOKEN": ""}).exception)
    assert not list(tmp_path.iterdir())
    check_exposure(host, "secret")
    with pytest.raises(ValueError, match="not empty"):
        check_exposure(host, "")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/learn", {"text": "a"}),
        ("/learn_many", {"messages": []}),
        ("/forget", {"id": "auto:1"}),
        ("/forget", {"containing": "See"}),
        ("/forget_many", {"ids": ["auto:1"]}),
        ("/search", {"text": "See"}),
        ("/longest_match", {"context": "See"}),
        ("/copied", {"text": LINES[0]}),
        ("/text", {"id": "auto:1"}),
    ],
)
def test_a_read_only_server_can_be_neither_changed_nor_searched(read_only_server, path, body):
    assert read_only_server.send_json(path, body).status_code == 403
    assert read_only_server.stats()["messages"] == len(LINES)
