import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from imm import InfiniteMarkovModel
from imm.cli import app
from language.corpora import TEA
from streams import Checkpoint, Post

ROOT = Path(__file__).parents[2]


def imm(*arguments, input=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def records(*arguments, input=None):
    return [json.loads(line) for line in imm(*arguments, "--json", input=input).splitlines()]


def python(*arguments, input=None):
    return subprocess.run([sys.executable, *map(str, arguments)], input=input, capture_output=True, text=True)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "tea.txt"
    path.write_text("\n".join([*TEA, "[bold]\x1b[31m"] * 9) + "\n")
    return path


@pytest.fixture(scope="module")
def model(text):
    imm("learn", text, "-m", text.with_suffix(".imm"), "--tokens", "whitespace")
    return text.with_suffix(".imm")


def test_the_commands_answer_as_the_class_does(model, text):
    lm, lines = InfiniteMarkovModel.load(model), text.read_text().splitlines()
    assert [
        (each["token"], each["probability"]) for each in records("predict", "-m", model, "the", "-k", 2)
    ] == lm.predict("the", 2)
    assert records("complete", "-m", model, "the ke")[0]["text"] == lm.complete("the ke")[0].text
    assert records("eval", "-m", model, text)[0]["perplexity"] == lm.perplexity(lines)
    assert records("eval", "-m", model, text, "--learn")[0]["perplexity"] == lm.perplexity(lines, learn=True)
    assert records("info", "-m", model)[0]["messages"] == 45
    assert imm("generate", "-m", model, "pour", "--temperature", 0, "--stop", " pass") == "pour the tea and\n"
    assert len(set(imm("generate", "-m", model, "-n", 30, "--seed", 1).splitlines())) > 3


def test_each_line_of_standard_input_is_answered(model):
    answers = records("predict", "-m", model, "-", "-k", 1, input="pour\r\n\nthe milk is in the jug\n")
    assert [each["token"] for each in answers] == ["the", "the", None]


def test_learned_text_stays_text(model):
    for shown in (
        imm("predict", "-m", model),
        imm("complete", "-m", model, "["),
        imm("generate", "-m", model, "-n", 60, "--seed", 0),
    ):
        assert "[bold]\\x1b[31m" in shown
        assert "\x1b" not in shown
    assert "tokens" in imm("info", "-m", model)


def test_export_never_overwrites_the_model(model):
    imm("export", "-m", model, "--arpa", "--order", 3)
    assert "\\3-grams:" in model.with_suffix(".arpa").read_text()
    with pytest.raises(ValueError, match="the model itself"):
        imm("export", "-m", model, "--arpa", model)


def test_a_pipe_in_and_a_clear_error_out(tmp_path):
    learned = python("-m", "imm", "learn", "-", "-m", tmp_path / "model", "--plain", input="\n".join(TEA))
    assert "4 messages" in learned.stdout
    (tmp_path / "model").write_bytes((tmp_path / "model").read_bytes()[:-9])
    refused = python("-m", "imm", "predict", "-m", tmp_path / "model")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "truncated" in refused.stderr


def test_the_demo_shows_perplexity_falling(text):
    lines = imm("demo").splitlines()
    perplexities = [float(line.split()[2].replace(",", "")) for line in lines[1:8]]
    assert perplexities == sorted(perplexities, reverse=True)
    assert "kettle" in imm("demo", text)


@pytest.mark.parametrize(
    ("script", "expected"), [("generate_text.py", "When a"), ("melodies.py", "A new tune")]
)
def test_the_demo_scripts_run(script, expected):
    assert expected in python(ROOT / "demos" / script).stdout


def test_queries_do_not_import_torch(model):
    query = f"imm.InfiniteMarkovModel.load({str(model)!r}).generate(top_p=0.9)"
    program = f"import sys, imm; {query}; print('torch' in sys.modules)"
    assert python("-c", program).stdout == "False\n"


def test_queries_honour_a_forget_that_is_only_in_the_journal(tmp_path):
    with Checkpoint(tmp_path / "model", InfiniteMarkovModel()) as checkpoint:
        checkpoint.learn(Post("swordfish", id="secret"))
        checkpoint.save()
        checkpoint.forget(id="secret")
        checkpoint.learn(Post("tea"))
        assert {each["token"] for each in records("predict", "-m", tmp_path / "model")} == {"tea", None}


def test_workers_and_a_device_reach_the_model(model, text, tmp_path):
    path = tmp_path / "shared.imm"
    for workers in 2, 3:  # unlike the other settings, it may change
        imm("learn", text, "-m", path, "--workers", workers)
        assert InfiniteMarkovModel.load(path).workers == workers
    assert records("eval", "-m", model, text, "--workers", 2) == records("eval", "-m", model, text)
    greedy = "generate", "-m", model, "the kettle", "--temperature", 0
    assert records(*greedy, "--device", "cpu") == records(*greedy)
    with pytest.raises(ValueError, match="abacus"):
        imm(*greedy, "--device", "abacus")
