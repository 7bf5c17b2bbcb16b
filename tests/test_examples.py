"""Every `python` and `sh` block of the README and the manual runs, each page in a folder of its own.

A comment such as "# needs a cluster" or "# needs a live feed" leaves out a shell line, or as a block's first
line, the block. What "needs a GPU" runs where there is one. A `text` block right after a `python` block is
what that prints. Python blocks may take `posts`, and a topic `model` of them, for granted.
"""

import json
import re
import shlex
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent

import pytest
from support.example_files import learned, posts, write_files_for

import athdp.cli
import imm.cli
from streams import reading as reader

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
COMMANDS = {"imm": imm.cli.main, "athdp": athdp.cli.main}
PROGRAMS = {"cat", "curl", "echo", "tail", *COMMANDS}

BLOCK = re.compile(
    r"^ *```(python|sh|bash)\n(.*?)^ *```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)
BY_NAME = re.compile(r"pip install [\"']?streamgram(?![^\n]*@)")
NEEDS = re.compile(r"# *needs (.*)", re.IGNORECASE)
SERVER = re.compile(r"(?:localhost|127\.0\.0\.1):8000")
ELSEWHERE = re.compile(r"://|\bray\b|\bcluster\b|--shards|\bSharded|--host|\bcurl\b")


def is_left_out(line):
    if not (need := NEEDS.search(line)):
        return False
    import torch

    return not (need[1].strip() == "a GPU" and torch.cuda.is_available())


def assert_stays_here(code):
    """Only the page's own server may be spoken to."""
    rest = re.sub(rf"(?:curl (?:-\w+ )*)?(?:http://)?{SERVER.pattern}", "", re.sub(r"(^|\s)# .*", "", code))
    assert not ELSEWHERE.search(rest), f'this may reach another host, so say what it "# needs":\n{code}'


class Page:
    def __init__(self, monkeypatch, capsys, servers):
        self.monkeypatch, self.capsys, self.servers = monkeypatch, capsys, servers
        self.names, self.address = {"__name__": "__main__"}, None

    def python(self, code, printed):
        compile(code, "example", "exec")
        if is_left_out(code.partition("\n")[0]) or ("pyLDAvis" in code and not find_spec("pyLDAvis")):
            return
        code = self.prepared(code)
        if re.search(r"\bmodel\b(?!=)", code) and "model" not in self.names:
            self.names.update(posts=posts(), model=learned(athdp.ATHDP()))
        self.capsys.readouterr()
        exec(code, self.names)
        assert not printed or self.capsys.readouterr().out == printed

    def shell(self, block):
        assert not BY_NAME.search(block), (
            "streamgram is not on PyPI, so this would fetch a stranger's package"
        )
        lines = block.replace("\\\n", " ").splitlines()
        for line in [] if lines[0].startswith("#") and is_left_out(lines[0]) else lines:
            for command in [] if is_left_out(line) else re.sub(r"(^|\s)# .*", "", line).split("&&"):
                if command.strip():
                    self.command(re.sub(r" \[[A-Z.]+\]", "", command).strip())  # without optional arguments

    def command(self, command):
        words = shlex.split(command)
        if words[:2] == ["pip", "install"]:  # .ci/install does these
            named = re.findall(r"\[([\w,]+)\]", command)
            assert {name for names in named for name in names.split(",")} <= set(EXTRAS)
        elif words[0] in ("pytest", ".ci/run", ".ci/install"):  # which would run this test again
            pass
        elif words[:2] == ["imm", "serve"]:
            self.serve(shlex.split(self.prepared(command)))
        elif words[0] in COMMANDS and not {"|", "<", ">"} & set(words):
            self.monkeypatch.setattr(sys, "argv", shlex.split(self.prepared(command)))
            with pytest.raises(SystemExit) as end:
                COMMANDS[words[0]]()
            assert not end.value.code, f"{command}\n{self.capsys.readouterr().err}"
        else:
            programs = {word for before, word in zip(["|", *words], words, strict=False) if before == "|"}
            assert programs <= PROGRAMS, f'say what this "# needs": {command}'
            self.in_bash(self.prepared(command))

    def in_bash(self, command):
        python = shlex.quote(sys.executable)
        script = [f'{name}() {{ {python} -c "import {name}.cli as c; c.main()" "$@"; }}' for name in COMMANDS]
        script += ['curl() { command curl -sS --noproxy "*" --fail-with-body "$@"; }']
        script += [re.sub(r"tail -[Ff]", "cat", command)]
        line = ["bash", "-o", "pipefail", "-c", "\n".join(script)]
        done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"

    def serve(self, words):
        """On a free port, until the page ends or starts another server."""
        self.servers.close()
        for name in re.findall(r"\S+\.imm", " ".join(words)):
            Path(name).unlink(missing_ok=True)  # each line shows one way to begin
        line = [sys.executable, "-m", *words, "--port", "0", "--json"]
        process = self.servers.enter_context(subprocess.Popen(line, stdout=subprocess.PIPE))
        self.servers.callback(process.terminate)
        self.address = json.loads(process.stdout.readline())["url"].removeprefix("http://")

    def prepared(self, code):
        assert_stays_here(code)
        write_files_for(code)
        if SERVER.search(code) and not self.address:
            self.serve(["imm", "serve", "-m", "served.imm"])
        return SERVER.sub(self.address or "", code)


@pytest.fixture
def page(tmp_path, monkeypatch, capsys):
    pumped, look_up = reader.pumped, socket.getaddrinfo

    def until_idle(inlets, closed, stop):
        for chunk in pumped(inlets, closed, stop):
            yield chunk
            if not chunk.events:
                closed.set()

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1", f"an example tried to reach {host}"
        return look_up(host, *arguments, **options)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reader, "pumped", until_idle)  # following a file would never end
    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("no_proxy", "*")
    with ExitStack() as servers:
        yield Page(monkeypatch, capsys, servers)


@pytest.mark.parametrize(
    "path", [path for path in PAGES if BLOCK.search(path.read_text("utf-8"))], ids=lambda path: path.name
)
def test_the_examples_run(page, path):
    for language, code, printed in BLOCK.findall(path.read_text("utf-8")):
        if language == "python":
            page.python(dedent(code), printed)
        else:
            page.shell(dedent(code))
