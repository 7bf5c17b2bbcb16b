"""KenLM: building its programs, and estimating, loading and scoring its models."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import kenlm

from benchmarks.support.corpora import word_count

_KENLM_HOME = Path.home() / ".cache/streamgram/kenlm"


def kenlm_programs() -> Path:
    """The folder of `lmplz` and `build_binary`, built from KenLM's source distribution on first use."""
    if not (_KENLM_HOME / "bin/build_binary").exists():
        with tempfile.TemporaryDirectory() as folder:
            download = ["download", "--no-deps", "--no-binary", "kenlm", "-d", folder, "kenlm==0.3.0"]
            subprocess.run([sys.executable, "-m", "pip", *download], check=True, stdout=sys.stderr)
            with tarfile.open(Path(folder, "kenlm-0.3.0.tar.gz")) as archive:
                archive.extractall(folder, filter="data")
            configure = ["-S", f"{folder}/kenlm-0.3.0", "-B", _KENLM_HOME, "-DCMAKE_BUILD_TYPE=Release"]
            for arguments in configure, ["--build", _KENLM_HOME, "-j2", "-t", "lmplz", "build_binary"]:
                subprocess.run(["cmake", *arguments], check=True, stdout=sys.stderr)
    return _KENLM_HOME / "bin"


def build_kenlm(text: Path) -> Path:
    """Estimate a 5-gram model of a text file. Return the binary model, with the ARPA file beside it."""
    programs, arpa, binary = kenlm_programs(), text.with_suffix(".arpa"), text.with_suffix(".kenlm")
    estimate = [programs / "lmplz", "-o", "5", "-S", "2G", "-T", text.parent, "--text", text, "--arpa", arpa]
    for command in estimate, [programs / "build_binary", arpa, binary]:
        subprocess.run(command, check=True, capture_output=True)
    return binary


def load_kenlm(path: Path) -> kenlm.Model:
    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    return kenlm.Model(str(path), config)


def kenlm_perplexity(model: kenlm.Model, lines: list[str]) -> float:
    return 10 ** (-sum(map(model.score, lines)) / (word_count(lines) + len(lines)))
