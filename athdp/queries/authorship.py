"""Who wrote a post, judged by its style, and which of its words say so."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import regex

from athdp.forum.checked_post import Checked
from athdp.results import Attribution, Clue
from athdp.style.classifier import Style
from athdp.style.evidence import Candidates
from athdp.style.features import features_of
from athdp.style.regression import Scores, stranger_chances
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.runtime.threads import side_by_side

_WORD = regex.compile(r"(\w+)")


def likeliest_authors(
    style: Style, candidates: Candidates, posts: Sequence[Checked], k: int, strangers: float, workers: int
) -> list[list[Attribution]]:
    if not candidates.names:
        return [[Attribution(None, 1.0)][:k] for _ in posts]
    names = [*candidates.names, None]

    def guess(some: slice) -> list[list[Attribution]]:
        evidence = candidates.evidence_on_new([features_of(post.text, *post.place) for post in posts[some]])
        scores = Scores(evidence, style.authors.average)
        stranger = stranger_chances(scores.stranger_inputs(), style.stranger.average, strangers)[:, None]
        chances = np.hstack([scores.chances * (1 - stranger), stranger])
        best = np.argsort(-chances, kind="stable")[:, :k]
        return [
            [Attribution(names[row], chance) for row, chance in zip(*guesses, strict=True)]
            for guesses in zip(best.tolist(), np.take_along_axis(chances, best, 1).tolist(), strict=True)
        ]

    return list(chain.from_iterable(side_by_side(guess, candidates.batches(len(posts)), workers)))


def clues(style: Style, candidates: Candidates, post: Checked, author: str | None) -> list[Clue]:
    """Each word in turn is replaced by a blank of its length, which leaves the layout as it is."""
    names, text = candidates.names, post.text.decode(errors="replace")
    if author is not None and author not in names:
        raise BadValue(f"author must be one of the model's, not {author!r}")
    if len(names) < 2:
        return []
    pieces = _WORD.split(text)  # every other one is a word
    words = list(dict.fromkeys(pieces[1::2]))

    def features(without: str) -> Array:
        blank = b"_" * len(without.encode())
        rest = b"".join(blank if piece == without else piece.encode() for piece in pieces)
        return features_of(rest, *post.place)

    blanked = ["", *words]
    batches = (list(map(features, blanked[some])) for some in candidates.batches(len(blanked)))
    evidence = map(candidates.evidence_on_new, batches)
    logits = np.concatenate([Scores(some, style.authors.average).logits for some in evidence])
    column = int(logits[0].argmax()) if author is None else names.index(author)
    log_odds = logits[:, column] - np.logaddexp.reduce(np.delete(logits, column, axis=1), axis=1)
    found = map(Clue, words, (log_odds[0] - log_odds[1:]).tolist())
    return sorted((clue for clue in found if clue.weight > 0), key=lambda clue: -clue.weight)
