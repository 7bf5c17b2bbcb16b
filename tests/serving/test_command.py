import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from imm import InfiniteMarkovModel
from imm.cli import app
from serving.served import command, eventually
from streams import Checkpoint, Post
from streams.storage.modelfile import read_model


def test_what_was_acknowledged_survives_a_kill(tmp_path):
    path, log = tmp_path / "new.imm", tmp_path / "chat.txt"
    log.write_text("a followed line\n")
    with command("-m", path, "--follow", log, "--window", 1000) as server:
        eventually(lambda: server.stats()["messages"] == 1)
        server.call("/learn", text="keep \ud83d this", id="kept")
        server.call("/forget", id=server.call("/learn", text="swordfish")["id"])
        before = server.call("/predict")
    assert read_model(path, InfiniteMarkovModel.kind).facts["ledger"]["id"] == []  # all is in the journal

    files = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with command("-m", path, "--read-only") as server:
        assert server.call("/predict") == before
        assert server.send_json("/learn", {"text": "a"}).status_code == 403
    assert files == {file: file.read_bytes() for file in tmp_path.iterdir()}

    with command("-m", path, "--follow", log) as server:
        assert server.call("/predict") == before
        with log.open("a") as file:
            file.write("and another\n")
        eventually(lambda: server.stats()["messages"] == 3)
        server.process.terminate()
        assert server.process.wait() == -signal.SIGTERM
    saved = InfiniteMarkovModel.load(path)
    assert (saved.stats().messages, "kept" in saved, saved.settings["window"]) == (3, True, 1000)
    assert not any(b"swordfish" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_reader_beside_a_writer_sees_each_change_once(tmp_path, monkeypatch):
    path = tmp_path / "a.imm"
    with Checkpoint(path, InfiniteMarkovModel()) as writer:
        writer.learn(Post("one"))
        assert InfiniteMarkovModel.load(path).stats().messages == 1
        # A save that lands between the reading of the journal and that of the file.
        monkeypatch.setattr(
            "streams.base.model.read_model", lambda *given: writer.save() or read_model(*given)
        )
        assert InfiniteMarkovModel.load(path).stats().messages == 1


def test_a_port_in_use_is_reported_before_a_model_is_made(server, tmp_path):
    line = ["serve", "-m", str(tmp_path / "a.imm"), "--port", str(server.base_url.port)]
    assert "another --port" in str(CliRunner().invoke(app, line).exception)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("missing", ["fastapi", "uvicorn"])
def test_without_the_extra_the_command_says_what_to_install(tmp_path, missing):
    program = f"import sys; sys.modules[{missing!r}] = None; from imm.cli import main; main()"
    line = [sys.executable, "-c", program, "serve", "-m", tmp_path / "a.imm"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, 'pip install ".[serve]"' in done.stderr) == (1, True)
