"""Made-up messages for the benchmarks of feeds and servers, and the `imm` command that they run."""

import sys
from pathlib import Path

import numpy as np

IMM = Path(sys.executable).with_name("imm")
TOKENS_A_MESSAGE = 25  # its end included
_LETTERS = str.maketrans("0123456789", "bcdfghjklm")
_WORDS = np.array([f"a{rank}".translate(_LETTERS) for rank in range(30_000)], dtype=object)


def messages(count, first=0):
    """Words of Zipf's law, and in each message one word that no other message has."""
    random = np.random.default_rng(first)
    ranks = (len(_WORDS) ** random.random((count, TOKENS_A_MESSAGE - 2))).astype(int)
    return [
        " ".join([*words, f"u{number}".translate(_LETTERS)])
        for number, words in enumerate(_WORDS[ranks].tolist(), first)
    ]
