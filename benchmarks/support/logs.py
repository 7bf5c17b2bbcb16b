"""Real logs for the `imm watch` benchmark: this machine's own, and those of programs that it runs."""

import glob
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MOST_LINES = 6000


def _lines(text):
    return [line for line in text.replace("\r", "\n").split("\n") if line.strip()][:MOST_LINES]


def _file(path):
    return lambda: _lines(Path(path).read_text(errors="replace"))


def _stderr(*command):
    return _lines(subprocess.run(command, capture_output=True, text=True, check=True).stderr)


def python_imports():
    return _stderr(sys.executable, "-v", "-c", "import numpy, rich.console, asyncio, unittest")


def system_calls():
    return _stderr("strace", "-tt", sys.executable, "-c", "import numpy, rich.console, asyncio, unittest")


def postgres():
    """A server in a scratch folder that logs its connections and statements under pgbench."""
    programs = Path(
        [*glob.glob("/usr/lib/postgresql/*/bin/pgbench"), shutil.which("pgbench") or "pgbench"][0]
    )
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run(
                [programs.with_name(program), *arguments],
                cwd=folder,
                user=user,
                check=True,
                capture_output=True,
            )

        settings = "-c listen_addresses= -c log_statement=all -c log_connections=on -c log_disconnections=on"
        run("initdb", "--no-sync", "data")
        run("pg_ctl", "-D", "data", "-l", "log", "-o", f"-k {folder} -c fsync=off {settings}", "start")
        try:
            run("pgbench", "-h", folder, "-i", "postgres")
            mix = ["-b", "tpcb-like@3", "-b", "simple-update@2", "-b", "select-only@5"]
            run("pgbench", "-h", folder, "--random-seed=1", "-C", "-c", "3", "-t", "200", *mix, "postgres")
        finally:
            run("pg_ctl", "-D", "data", "stop")
        return _file(Path(folder, "log"))()


TUNING = {
    "dpkg": _file("/var/log/dpkg.log"),
    "apt": _file("/var/log/apt/term.log"),
    "python -v": python_imports,
}
HELD_OUT = {"PostgreSQL": postgres, "strace": system_calls}
