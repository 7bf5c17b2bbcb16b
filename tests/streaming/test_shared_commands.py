import json
import random
import signal
import time

import pytest
from typer.testing import CliRunner

from streaming.helpers import Recorder, app, append, command, wait_until
from streams.cli.commands import read_posts


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(line, stdin=None):
    result = CliRunner().invoke(app, [*line.split(), "-m", "model", "--json"], stdin, catch_exceptions=False)
    return json.loads(result.stdout)


def on_disk(folder, text):
    try:
        return any(text.encode() in file.read_bytes() for file in folder.glob("*model*"))
    except FileNotFoundError:
        return False


def test_learn_continues_a_model_and_keeps_its_settings():
    assert invoke("learn - --window 50", "one\n")["messages"] == 1
    assert invoke("learn -", "")["messages"] == 1
    assert invoke("learn - --window 50 --field text=t", '{"t": "two"}\nbad\n')["bad"] == 1
    with pytest.raises(ValueError, match="window=50"):
        invoke("learn - --window 60", "three\n")
    assert Recorder.load("model").texts == ["one", "two"]


@pytest.mark.parametrize("line", ["learn missing.txt", "learn bad.csv", "forget --id 1"])
def test_a_failed_command_makes_no_model(tmp_path, line):
    append("bad.csv", "x,y\n")
    with pytest.raises((OSError, ValueError), match=r"No such file|no column"):
        invoke(line)
    assert not (tmp_path / "model").exists()


def test_sources_keep_their_ids_apart_unless_they_share_a_name():
    append("a.csv", "id,text\n1,tea\n2,pot\n")
    append("b.csv", "id,text\n1,milk\n")
    assert invoke("learn a.csv b.csv ./a.csv")["messages"] == 3
    with pytest.raises(ValueError, match=r"a\.csv#1, b\.csv#1"):
        invoke("forget --id 1")
    assert [invoke(f"forget --id {id}")["forgotten"] for id in ("b.csv#1", "2", "2")] == [1, 1, 0]
    append("c.csv", "id,text,deleted\n7,cup,\n")
    append("d.csv", "id,text,deleted\n7,,TRUE\n")
    assert invoke("learn c.csv d.csv --name shop")["forgotten"] == 1


def test_read_posts_passes_over_deletes():
    append("a.jsonl", '{"t": "tea"}\n{"id": 1, "deleted": true}\n')
    assert [post.text for post in read_posts(["a.jsonl"], fields=["text=t"])] == ["tea"]


def test_forget_reaches_a_running_writer_whose_input_survives_a_kill(tmp_path):
    with command("learn", "-", "-m", "model") as writer:
        writer.stdin.write(b'{"id": 1, "text": "tea", "author": "ann"}\n{"id": 2, "text": "milk"}\n')
        wait_until(lambda: on_disk(tmp_path, "milk"))
        assert invoke("forget --author ann") == {"forgotten": 1}
        assert not on_disk(tmp_path, '"ann"')
        writer.stdin.write(b'{"id": 1, "text": "tea"}\n{"id": 3, "text": "sugar"}\n')
        wait_until(lambda: on_disk(tmp_path, "sugar"))
    assert invoke("learn -", "")["messages"] == 2
    assert {"tea", "milk", "sugar"} & set(Recorder.load("model").vocabulary) == {"milk", "sugar"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops(tmp_path, number):
    with command("learn", "-", "-m", "model") as writer:
        writer.stdin.write(b"tea\n")
        wait_until(lambda: on_disk(tmp_path, "tea"))
        writer.send_signal(number)
        assert writer.wait() in (-number, 128 + number)
        assert b"Learned 1 message." in writer.stdout.read()
    assert Recorder.load("model").texts == ["tea"]


def test_kills_neither_lose_nor_double_a_line(tmp_path):
    draw, lines = random.Random(0), []
    append("a.log", "")
    for turn in range(3):
        with command("learn", "a.log", "--follow", "--every", 0.01, "-m", "model"):
            for number in range(draw.randrange(50, 100)):
                lines.append(f"turn{turn} line{number}")
                append("a.log", lines[-1] + "\n")
                wait_until(lambda turn=turn: on_disk(tmp_path, f"turn{turn}"))
                time.sleep(0.002)
    invoke("learn a.log")
    assert Recorder.load("model").texts == lines
