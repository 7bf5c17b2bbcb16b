import json
import resource
import shutil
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


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_on_a_full_disk_a_forget_takes_effect_and_is_saved_once_there_is_room(tmp_path):
    path, room = tmp_path / "a.imm", resource.getrlimit(resource.RLIMIT_FSIZE)
    with command("-m", path, "--every", 0.2, stderr=subprocess.PIPE) as server:
        id = server.call("/learn", text="swordfish")["id"]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, room[1]))  # no file can grow
        refused = server.send_json("/forget", {"id": id})
        assert refused.status_code == 507
        assert "forgotten, but that is not saved yet" in refused.json()["error"]["message"]
        assert not server.knows("swordfish")
        assert server.send_json("/learn", {"text": "tea"}).status_code == 507
        assert not server.knows("tea")
        eventually(lambda: server.get("/health").status_code == 503)
        assert id in InfiniteMarkovModel.load(path)

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, room)
        eventually(lambda: server.get("/health").status_code == 200)
    assert id not in InfiniteMarkovModel.load(path)
    assert not any(b"swordfish" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["the source ends", "the server stops"])
def test_what_became_of_a_followed_source_is_reported(tmp_path, ending):
    path, source = tmp_path / "a.imm", tmp_path / "posts.jsonl"
    arguments = ["-m", str(path), "--name", "chat"]
    posts = [{"id": number, "text": f"word{number}"} for number in range(5)]
    source.write_text("".join(json.dumps(post) + "\n" for post in posts))
    for line in ["learn", str(source), *arguments], ["forget", "-m", str(path), "--id", "1"]:
        CliRunner().invoke(app, line, catch_exceptions=False)
    source.write_text(source.read_text().replace("word3", "reworded") + '{"id": 5, "text": "latest"}\n')

    followed = "-" if ending == "the source ends" else source
    with command(*arguments, "--follow", followed, stdin=subprocess.PIPE) as server:
        if ending == "the source ends":
            with server.process.stdin as stdin:
                stdin.write(source.read_bytes())
        else:
            eventually(lambda: server.knows("latest"))
            server.process.terminate()
        tally = json.loads(server.process.stdout.readline())
        if ending == "the source ends":
            assert server.get("/health").status_code == 200
    expected = {"learned": 2, "replaced": 1, "known": 3, "suppressed": 1, "messages": 5}
    assert {name: tally[name] for name in expected} == expected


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


@pytest.mark.parametrize("options", [[], ["--read-only"]])
def test_a_missing_journal_is_warned_of_once(tmp_path, options):
    with Checkpoint(tmp_path / "original", InfiniteMarkovModel()):
        shutil.copy(tmp_path / "original", tmp_path / "copy")
    with command("-m", tmp_path / "copy", *options, stderr=subprocess.PIPE) as server:
        assert server.get("/health").status_code == 200
        server.process.terminate()
        assert server.process.stderr.read().count(b"warning: the journal of") == 1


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
