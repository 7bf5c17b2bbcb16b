import json
import random
import string
import uuid

import pytest
import typer
from typer.testing import CliRunner

from imm.cli.watch import watch
from imm.watch import Watcher


def ordinary_lines(count, seed=0):
    draw = random.Random(seed)
    for number in range(count):
        name = "".join(draw.choices(string.ascii_lowercase, k=7))
        event = draw.choice(
            [
                f"session opened for user {name} from 10.0.0.{draw.randrange(255)}",
                f"request id={uuid.UUID(int=draw.getrandbits(128))} finished in {draw.random():.3f}s",
                f"queue holds {number} waiting jobs",
            ]
        )
        yield f"{('Jan', 'Feb')[number > 400]} 1 10:{number // 60:02}:{number % 60:02} app[{seed}]: {event}"


@pytest.fixture
def watcher():
    watcher = Watcher()
    assert not any(watcher.see(line).alert for line in ordinary_lines(600))
    return watcher


@pytest.mark.parametrize(
    ("event", "marked"),
    [
        ("segfault in worker", "segfault"),
        ("session denied for user ann from 10.0.0.1", "denied"),
        ("queue holds 5 jobs waiting", "jobs"),
        ("session opened for", ""),
    ],
)
def test_only_a_surprising_line_alerts_and_only_until_it_is_usual(watcher, event, marked):
    line = f"Mar 2 11:00:00 app[7]: {event}"
    verdict = watcher.see(line)
    assert (verdict.alert, line[verdict.start : verdict.end]) == (True, marked)
    assert not [watcher.see(line) for _ in range(10)][-1].alert


def test_the_threshold_rises_on_an_irregular_log(watcher):
    draw, before = random.Random(0), watcher.see("").threshold
    words = ["".join(draw.choices("ghijklmn", k=3)) for _ in range(60)]
    verdicts = [watcher.see(" ".join(draw.choices(words, k=6))) for _ in range(500)]
    assert verdicts[-1].threshold > before
    assert sum(verdict.alert for verdict in verdicts[-200:]) < 10


def test_the_command_marks_the_word_and_keeps_text_from_steering_the_terminal():
    app = typer.Typer()
    app.command()(watch)
    log = "\n".join([*ordinary_lines(300), "Jan 1 10:00:00 app[0]: panic [red]\x1bc"])
    assert CliRunner().invoke(app, [], log).stdout.endswith("app[0]: »panic« [red]\\x1bc\n")
    record = json.loads(CliRunner().invoke(app, ["--json"], log).stdout)
    assert (record["number"], record["token"]) == (301, "panic")
