"""The language model's corpora, and the command line that names them."""

import argparse
import lzma
from collections.abc import Callable, Iterable
from pathlib import Path

CORPORA = ("wikitext2", "eltec")


def corpus_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds text/ and bytes/")
    parser.add_argument("--split", default="test", choices=["valid", "test"], help="the part to score")
    return parser


def run_parts(description: str | None, **parts: Callable[[argparse.Namespace], None]) -> None:
    """Run the parts of a script that `--only` names, on the corpora that `--corpora` does."""
    parser = corpus_parser(description)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    options = parser.parse_args()
    for part in options.only:
        parts[part](options)


def lines_of(data: Path, corpus: str, split: str) -> list[str]:
    """`<unk>` is an ordinary word in these corpora, and `lmplz` refuses it, so it is renamed for all."""
    text = lzma.decompress((data / "text" / corpus / f"{split}.txt.xz").read_bytes()).decode()
    return text.replace("<unk>", "<rare>").rstrip("\n").split("\n")


def byte_files(data: Path) -> dict[str, bytes]:
    return {path.stem: lzma.decompress(path.read_bytes()) for path in sorted(data.glob("bytes/*.xz"))}


def word_count(lines: Iterable[str]) -> int:
    return sum(len(line.split()) for line in lines)
