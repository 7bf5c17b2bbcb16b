import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from imm import InfiniteMarkovModel
from imm.cli import app, main
from language.corpora import TEA
from streams import Checkpoint, Post

ROOT = Path(__file__).parents[2]


def imm(*arguments, input=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def records(*arguments, input=None):
    return [json.loads(line) for line in imm(*arguments, "--json", input=input).splitlines()]


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


@pytest.fixture
def ended(monkeypatch, capsys, tmp_path):
    """Run a command through `main`, in a scratch folder. Return its status and its standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["imm", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, capsys.readouterr().err

    return run


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "tea.txt"
    path.write_text("\n".join([*TEA, "[bold]\x1bc"] * 9) + "\n")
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
        assert "[bold]\\x1bc" in shown
        assert "\x1b" not in shown
    assert "tokens" in imm("info", "-m", model)


def test_export_never_overwrites_the_model(model):
    imm("export", "-m", model, "--arpa", "--order", 3)
    assert "\\3-grams:" in model.with_suffix(".arpa").read_text()
    imm("export", "-m", model, model.with_name("named"), "--order", 3)
    assert model.with_name("named").read_text() == model.with_suffix(".arpa").read_text()
    with pytest.raises(ValueError, match="the model itself"):
        imm("export", "-m", model, "--arpa", model)


def test_a_pipe_in_and_a_clear_error_out(tmp_path):
    learned = python("-m", "imm", "learn", "-", "-m", tmp_path / "model", "--plain", input="\n".join(TEA))
    assert "4 messages" in learned.stdout
    (tmp_path / "model").write_bytes((tmp_path / "model").read_bytes()[:-9])
    refused = python("-m", "imm", "predict", "-m", tmp_path / "model")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "truncated" in refused.stderr


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("predict - -m MODEL", "line 2 of standard input is not UTF-8"),
        ("learn TEXT -m new --max-memory 0", "--max-memory takes a size"),
        (f"learn TEXT -m new --max-memory {'9' * 400}", "--max-memory takes a size"),
        ("learn TEXT -m loop", "symbolic links"),
        ("export -m MODEL loop", "symbolic links"),
        ("export -m .", "is a folder"),
        ("serve -m . --read-only --port 0", "is a folder"),
        ("serve -m new --host \udcff --token secret", "--host takes"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_mistake_gets_one_line(ended, model, text, monkeypatch, line, named):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"the\n\xff\n")))
    os.symlink("loop", "loop")
    status, errors = ended(*({"MODEL": model, "TEXT": text}.get(word, word) for word in line.split()))
    assert status == 1
    assert errors.splitlines()[-1].startswith("error: ")
    assert named in errors.splitlines()[-1]
    assert os.listdir() == ["loop"]


@pytest.mark.parametrize("kind", ["ValueError", "TypeError"])
def test_our_own_fault_keeps_its_traceback(model, kind):
    program = f"""
import imm.cli
def fail(*_, **__): raise {kind}("ours")
imm.InfiniteMarkovModel.predict = fail
imm.cli.main()
"""
    done = python("-c", program, "predict", "-m", model)
    assert done.returncode == 1
    assert "Traceback" in done.stderr
    assert done.stderr.endswith(f"{kind}: ours\n")


def test_a_character_that_the_terminal_lacks_is_escaped(model):
    line = "-m", "imm", "generate", "-m", model, "日", "--max-tokens", 0
    assert python(*line, env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout == "\\u65e5\n"


@pytest.mark.parametrize(
    "line", ["predict", "complete", "generate", "eval TEXT", "info", "export", "learn TEXT", "forget --id 1"]
)
def test_each_command_warns_once_of_a_missing_journal(ended, text, line):
    with Checkpoint("original", InfiniteMarkovModel()) as checkpoint:
        checkpoint.learn(Post("only in the journal"))
        shutil.copy("original", "copy")
    status, errors = ended(*(text if word == "TEXT" else word for word in line.split()), "-m", "copy")
    assert (status, errors.count("warning: the journal of copy is missing")) == (0, 1)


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


def test_output_in_a_windows_code_page_and_a_device_without_data(ended, monkeypatch):
    (lm := InfiniteMarkovModel()).learn("tea 茶")
    lm.save("model")
    status, error = ended("generate", "-m", "model", "--device", "meta")
    assert (status, "holds no data" in error) == (1, True)
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert ended("predict", "tea", "-m", "model")[0] == 0
    assert all(part in output.buffer.getvalue() for part in (b"\\u8336", b"###", b"<end>"))


@pytest.mark.parametrize("package", ["imm", "athdp"])
def test_help_loads_no_model(package):
    done = python("-X", "importtime", "-c", f"import {package}.cli; {package}.cli.main()", "learn", "--help")
    assert "--skip-bad" in done.stdout
    assert "numpy" not in done.stderr
