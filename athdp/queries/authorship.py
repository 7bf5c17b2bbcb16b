"""Who wrote a post, judged by its style, and which of its words say so."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import regex

from athdp.forum.checked_post import Checked
from athdp.forum.forum import Forum
from athdp.queries.topics import similar_authors
from athdp.results import Attribution, Clue, Similarity
from athdp.style.classifier import Style
from athdp.style.evidence import Candidates
from athdp.style.features import features_of
from athdp.style.regression import Scores, stranger_chances
from streams import checks
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.runtime.threads import side_by_side

if TYPE_CHECKING:
    from athdp.dense.counts import DenseCounts

_WORD = regex.compile(r"(\w+)")


class Authorship:
    """Answers questions about authors. It keeps the candidates between queries, and checks them first."""

    def __init__(self, forum: Forum, counts_on: Callable[[Any], "DenseCounts"]) -> None:
        self._forum, self._counts_on = forum, counts_on
        self._candidates: Candidates | None = None

    def attribute(
        self, posts: list[Checked], k: int, rule: str | None, strangers: float | None, device: Any = None
    ) -> list[list[Attribution]]:
        if rule not in (None, "style", "topics", "paper"):
            raise BadValue(f"rule must be 'style', 'topics' or 'paper', not {rule!r}")
        forum, k = self._forum, checks.integer("k", k)
        if strangers is None:
            share = forum.authors.stranger_share()
        else:
            share = checks.number("strangers", strangers, 0, 0.999)
        if device is not None:  # a wrong one is an error under any rule
            self._counts_on(device)
        if rule == "style" or (rule is None and forum.style):
            return likeliest_authors(*self._style('rule="style"'), posts, k, share, forum.settings.workers)
        from athdp.dense.attribution import attribute
        from athdp.dense.inference import Inference

        return attribute(Inference(self._counts_on(device), posts), k, rule or "topics", share)

    def clues(self, post: Checked, author: str | None, k: int) -> list[Clue]:
        author, k = checks.label("author", author), checks.integer("k", k)
        return clues(*self._style("clues"), post, author)[:k]

    def similar_authors(self, name: str, k: int) -> list[Similarity]:
        return similar_authors(self._forum, checks.label("name", name))[: checks.integer("k", k)]

    def _style(self, wanted_by: str) -> tuple[Style, Candidates]:
        if (style := self._forum.style) is None:
            raise BadValue(f"{wanted_by} needs a model made with style=True")
        self._candidates = self._candidates.refreshed() if self._candidates else Candidates(style.counts)
        return style, self._candidates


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
