"""Who wrote a post, and which of its words say so."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import regex

from athdp.forum.checked_post import Checked
from athdp.results import Attribution, Clue
from athdp.style.evidence import Style
from athdp.style.marks import marks_of
from athdp.style.weights import stranger_chances
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.runtime.threads import side_by_side

_WORD = regex.compile(r"(\w+)")


def likeliest_authors(
    style: Style, posts: Sequence[Checked], k: int, strangers: float, workers: int
) -> list[list[Attribution]]:
    if not style.roster.names:
        return [[Attribution(None, 1.0)][:k] for _ in posts]
    names = [*style.roster.names, None]

    def guess(some: slice) -> list[list[Attribution]]:
        verdicts = style.verdicts([marks_of(post.text, post.place) for post in posts[some]])
        stranger = stranger_chances(verdicts.fits(), style.weights.stranger.average, strangers)[:, None]
        chances = np.hstack([verdicts.chances * (1 - stranger), stranger])
        best = np.argsort(-chances, kind="stable")[:, :k]
        return [
            [Attribution(names[row], chance) for row, chance in zip(*guesses, strict=True)]
            for guesses in zip(best.tolist(), np.take_along_axis(chances, best, 1).tolist(), strict=True)
        ]

    return list(chain.from_iterable(side_by_side(guess, style.portions(len(posts)), workers)))


def clues(style: Style, post: Checked, author: str | None) -> list[Clue]:
    """Each word in turn is replaced by a blank of its length, which leaves the layout as it is."""
    names, text = style.roster.names, post.text.decode(errors="replace")
    if author is not None and author not in names:
        raise BadValue(f"author must be one of the model's, not {author!r}")
    if len(names) < 2:
        return []
    pieces = _WORD.split(text)  # every other one is a word
    words = list(dict.fromkeys(pieces[1::2]))

    def marks(without: str) -> Array:
        mask = b"_" * len(without.encode())
        return marks_of(
            b"".join(mask if piece == without else piece.encode() for piece in pieces), post.place
        )

    blanked = ["", *words]
    parts = (style.verdicts(list(map(marks, blanked[some]))) for some in style.portions(len(blanked)))
    scores = np.concatenate([verdicts.scores for verdicts in parts])
    row = int(scores[0].argmax()) if author is None else names.index(author)
    log_odds = scores[:, row] - np.logaddexp.reduce(np.delete(scores, row, axis=1), axis=1)
    found = map(Clue, words, (log_odds[0] - log_odds[1:]).tolist())
    return sorted((clue for clue in found if clue.weight > 0), key=lambda clue: -clue.weight)
