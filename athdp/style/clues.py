"""Which words of a text speak for an author."""

from collections import defaultdict

import numpy as np
import regex

from athdp.style.classifier import Style
from athdp.style.evidence import Candidates, Passage
from athdp.style.features import passage_features, passages_of
from athdp.style.verdict import logits_in_text, spread_over
from streams.kernels.arrays import Array

_WORD = regex.compile(r"(\w+)")
_MOST_PASSAGES = 32  # of a longer text, so many stand for all


def word_weights(
    style: Style,
    candidates: Candidates,
    column: int | None,
    text: bytes,
    section: tuple[str, ...],
    thread: str | None,
) -> dict[str, float]:
    """How far the log-odds of a candidate, by default the likeliest, fall when each word is blanked.

    A blank has the length of its word, which leaves the layout as it is.
    """

    def logits(texts: list[bytes]) -> Array:
        versions = [Passage(passage_features(version, section, thread)) for version in texts]
        evidence = (candidates.evidence(versions[some]) for some in candidates.batches(len(versions)))
        return np.concatenate([logits_in_text(style, some, np.array([len(passages)])) for some in evidence])

    passages = passages_of(text)
    sample = spread_over(passages, _MOST_PASSAGES)
    whole = logits(sample).mean(0)
    without: dict[str, Array] = defaultdict(whole.copy)
    for passage in sample:
        pieces = _WORD.split(passage.decode(errors="replace"))  # every other one is a word
        words = list(dict.fromkeys(pieces[1::2]))
        before, *after = logits([_blanked(pieces, word) for word in ("", *words)])
        for word, row in zip(words, after, strict=True):
            without[word] += (row - before) / len(sample)
    rows, column = np.array([whole, *without.values()]), int(whole.argmax()) if column is None else column
    log_odds = rows[:, column] - np.logaddexp.reduce(np.delete(rows, column, axis=1), axis=1)
    return dict(zip(without, (log_odds[0] - log_odds[1:]).tolist(), strict=True))


def _blanked(pieces: list[str], word: str) -> bytes:
    blank = b"_" * len(word.encode())
    return b"".join(blank if piece == word else piece.encode() for piece in pieces)
