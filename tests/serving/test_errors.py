"""A client's mistake is a 400, and ours is a 500."""

import json

import pytest
from pydantic import ValidationError

from imm.server import schemas
from imm.server.openai.request import CompletionRequest
from serving.served import LINES, eventually, serving

BODIES = {
    "/predict": schemas.Predict,
    "/complete": schemas.Complete,
    "/score": schemas.Score,
    "/generate": schemas.Generate,
    "/learn": schemas.Learn,
    "/forget": schemas.Forget,
    "/forget_many": schemas.ForgetMany,
    "/search": schemas.Search,
    "/longest_match": schemas.LongestMatch,
    "/copied": schemas.Copied,
    "/text": schemas.Held,
    "/v1/completions": CompletionRequest,
}
NUMBERS = [-1, 0, 1, 3, 255, 256, 2**31, 2**63, 2**64, -(2**64), 10**400, 1e-320, 1e-7, 0.5, 1e308]
TEXTS = ["", " ", "\0", "\ud800", "a\udcff", "\ufffd", "See you", "auto:²", "auto:" + "9" * 30, "a#b"]
SINGLE = [None, True, {}, {"include_usage": []}, [], *NUMBERS, *TEXTS]
ODD_VALUES = [*SINGLE, *([value] for value in SINGLE), *([[number]] for number in NUMBERS)]


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("error", [ValueError("a secret"), TypeError("a secret"), KeyError("a secret")])
def test_our_fault_is_a_500_whose_traceback_is_logged(empty_server, monkeypatch, caplog, error):
    monkeypatch.setattr(empty_server.lm, "predict", failing(error))
    response = empty_server.send_json("/predict", {})
    assert (response.status_code, response.json()["error"]["type"]) == (500, "server_error")
    assert "secret" not in response.text
    assert [record.exc_info[1] for record in caplog.records] == [error]
    assert empty_server.call("/score", text="a")["tokens"]


@pytest.mark.parametrize("path", ["/generate", "/v1/completions"])
def test_our_fault_ends_a_stream_with_an_error(empty_server, monkeypatch, caplog, path):
    def pieces(*_, **__):
        yield "one"
        raise ValueError("a secret")

    monkeypatch.setattr(empty_server.lm, "generate_stream", pieces)
    first, last, _ = empty_server.send_json(path, {"stream": True}).text.split("\n\n")
    assert '"text":"one"' in first
    assert json.loads(last.removeprefix("data: "))["error"]["type"] == "server_error"
    assert "ValueError: a secret" in caplog.text


def test_our_fault_in_following_a_source_is_logged_with_its_traceback(empty_server, monkeypatch, caplog):
    monkeypatch.setattr(empty_server.lm, "learn_many", failing(TypeError("ours")))
    tallies = []
    empty_server.live.follow(["one line"], tallies.append)
    eventually(lambda: tallies)
    assert (empty_server.get("/health").status_code, tallies[0].learned) == (503, 0)
    assert "Traceback" in caplog.text


def worth_sending(schema, bodies):
    """Those that reach the model, and one for each way in which the schema refuses the others."""
    refused = {}
    for body in bodies:
        try:
            schema.model_validate(body)
            yield body
        except ValidationError as error:
            refused[tuple((each["loc"], each["msg"]) for each in error.errors())] = body
    yield from refused.values()


@pytest.mark.parametrize("tokens", ["words", "chars", "bytes", 4])
def test_no_odd_value_is_taken_for_our_fault(tmp_path, tokens):
    with serving(tmp_path, [[1, 2, 3]] if tokens == 4 else LINES, tokens=tokens) as server:
        text = [1] if tokens == 4 else "See"
        usual = {"text": text, "typed": "See", "max_tokens": 3, "logprobs": 2, "echo": True}
        faults = []
        for path, schema in BODIES.items():
            base = {name: value for name, value in usual.items() if name in schema.model_fields}
            bodies = ({**base, name: value} for name in schema.model_fields for value in ODD_VALUES)
            for body in worth_sending(schema, bodies):
                response = server.send_json(path, body)
                if response.status_code not in (200, 400) or "server_error" in response.text:
                    faults.append((path, body))
        assert not faults
