import json
import random
import signal
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from streaming.helpers import Recorder, app, append, command, wait_until
from streams.cli.sources import HowToRead, read_posts


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(line, stdin=None):
    result = CliRunner().invoke(app, [*line.split(), "-m", "model", "--json"], stdin, catch_exceptions=False)
    return json.loads(result.stdout)


def said(line):
    return CliRunner().invoke(app, [*line.split(), "-m", "model"], catch_exceptions=False).stdout.strip()


def write_posts(name, texts):
    """`texts` maps ids to texts."""
    lines = (json.dumps({"id": id, "author": "ann", "text": text}) + "\n" for id, text in texts.items())
    Path(name).write_text("".join(lines))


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


def test_learn_accounts_for_every_message():
    texts = {id: f"word{id}" for id in range(6)}
    write_posts("a.jsonl", texts)
    assert said("learn a.jsonl") == "Learned 6 messages. model holds 6 messages and 12 tokens."
    assert said("forget --id 0") == "Forgot 1 message."
    write_posts("b.jsonl", texts := texts | {2: "edited"})
    assert said("learn b.jsonl") == (
        "Learned 1 message, which replaced an earlier wording. Passed over 4 known messages. "
        "Held back 1 forgotten message. model holds 5 messages and 10 tokens."
    )
    write_posts("b.jsonl", texts := texts | {3: "changed", 4: "altered", 6: "new"})
    assert said("learn b.jsonl").startswith("Learned 3 messages, of which 2 replaced an earlier wording.")
    append("b.jsonl", '{"id": 5, "deleted": true}\n{"id": 77, "deleted": true}\n{oops\n')
    assert said("learn b.jsonl --skip-bad") == (
        "Found nothing new to learn. Passed over 6 known messages. "
        "Held back 1 forgotten message. Forgot 1 message. "
        "Could not match 1 delete to a message. Skipped 1 bad record. model holds 5 messages and 10 tokens."
    )
    write_posts("c.jsonl", texts | {1: "reworded"})
    tally = invoke("learn c.jsonl")
    assert [tally[name] for name in ("learned", "replaced", "known", "suppressed")] == [1, 1, 4, 2]


@pytest.mark.parametrize("options", ["a.jsonl", "b.jsonl", "b.jsonl --name shop"])
def test_an_id_that_is_forgotten_before_it_comes_is_never_learned(options):
    write_posts("a.jsonl", {1: "tea"})
    invoke("learn a.jsonl")
    assert said("forget --id 900") == (
        "model holds no message with the id '900'. If one comes, it will be held back."
    )
    assert said("forget --author bob") == "model holds no message by 'bob'."
    append(options.split()[0], '{"id": 900, "text": "swordfish"}\n{"id": 901, "text": "milk"}\n')
    assert [invoke(f"learn {options}")["suppressed"] for _ in range(2)] == [1, 1]
    assert Recorder.load("model").texts == ["tea", "milk"]


def test_read_posts_passes_over_deletes():
    append("a.jsonl", '{"t": "tea"}\n{"id": 1, "deleted": true}\n')
    assert [post.text for post in read_posts(["a.jsonl"], HowToRead(fields=["text=t"]))] == ["tea"]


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


def test_learn_says_what_it_took_and_what_had_no_text():
    for name in "a.csv", "b.csv":
        Path(name).write_text(f"Author,Content\nann,{name}\nbot,b\nbo,\n")
    result = CliRunner().invoke(app, ["learn", "a.csv", "b.csv", "--skip", "author=bot", "-m", "model"])
    assert result.stderr == "Reading a.csv as csv: text from Content, author from Author.\n"
    assert result.stdout.startswith("Learned 2 messages. Passed over 2 records without text.")
