"""The questions about authors: their arguments, the choice of a rule, and answers by name."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from athdp.forum.checked_post import Checked
from athdp.forum.forum import Forum
from athdp.queries.topics import similar_authors
from athdp.results import Attribution, Clue, Similarity
from athdp.style.classifier import Style
from athdp.style.clues import word_weights
from athdp.style.evidence import Candidates, known_authors, new_passages
from athdp.style.regression import softmax
from athdp.style.verdict import chances_of, joint_log_ratios, second_account_chances
from streams import checks
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.runtime.threads import side_by_side

if TYPE_CHECKING:
    from athdp.dense.counts import DenseCounts

EVERYONE = 2**31 - 1  # a `k` that leaves no author out
_FEWEST_STRANGERS = {"style": 0.02, "topics": 0.01, "paper": 0.01}  # by rule, as a share of posts


class Authorship:
    """Answers questions about authors. It keeps the candidates between queries, and checks them first."""

    def __init__(self, forum: Forum, counts_on: Callable[[Any], "DenseCounts"]) -> None:
        self._forum, self._counts_on = forum, counts_on
        self._known: tuple[int, list[str], Candidates] | None = None  # with their version and names

    def attribute(
        self, posts: list[Checked], k: int, rule: str | None, strangers: float | None, device: Any = None
    ) -> list[list[Attribution]]:
        (rule, share), k = self._rule_and_share(rule, strangers), checks.integer("k", k)
        if device is not None:  # a wrong one is an error under any rule
            self._counts_on(device)
        if rule != "style":
            from athdp.dense.attribution import attribute
            from athdp.dense.inference import Inference

            return attribute(Inference(self._counts_on(device), posts), k, rule, share)
        style, names, candidates = self._style('rule="style"')
        if not names:
            return [[Attribution(None, 1.0)][:k] for _ in posts]
        columns = [*names, None]

        def guess(some: slice) -> list[list[Attribution]]:
            texts = [new_passages(post.text, *post.place) for post in posts[some]]
            return _likeliest(columns, chances_of(style, candidates, texts, share), k)

        batches = candidates.batches(len(posts))
        return list(chain.from_iterable(side_by_side(guess, batches, self._forum.settings.workers)))

    def as_one(
        self, each: list[list[Attribution]], k: int, rule: str | None, strangers: float | None
    ) -> list[Attribution]:
        """Pool the answers for several posts, each of which lists `EVERYONE`."""
        if not each:
            raise BadValue("together needs at least one post")
        names, posts = [name for name, _ in each[0]], self._forum.authors.posts
        chances = np.array([[answer[name] for name in names] for answer in map(dict, each)])
        # The prior is in every post's answer, and must count only once.
        prior = np.array([0.0 if name is None else posts[name] for name in names])
        share = self._rule_and_share(rule, strangers)[1] if prior.any() else 1.0
        prior = np.where(prior, (1 - share) * prior / max(prior.sum(), 1), share)
        with np.errstate(divide="ignore"):  # `strangers` may be 0
            logits = np.log(prior) + joint_log_ratios(chances, prior)
        return _likeliest(names, softmax(logits[None]), checks.integer("k", k))[0]

    def clues(self, post: Checked, author: str | None, k: int) -> list[Clue]:
        author, k = checks.label("author", author), checks.integer("k", k)
        style, names, candidates = self._style("clues")
        if author is not None and author not in names:
            raise BadValue(f"author must be one of the model's, not {author!r}")
        if len(names) < 2:
            return []
        column = None if author is None else names.index(author)
        weights = word_weights(style, candidates, column, post.text, *post.place)
        found = (Clue(word, weight) for word, weight in weights.items() if weight > 0)
        return sorted(found, key=lambda clue: -clue.weight)[:k]

    def similar_authors(self, name: str, k: int, rule: str) -> list[Similarity]:
        author, k = checks.label("name", name), checks.integer("k", k)
        if rule == "topics":
            return similar_authors(self._forum, author)[:k]
        if rule != "style":
            raise BadValue(f"rule must be 'topics' or 'style', not {rule!r}")
        style, names, candidates = self._style('rule="style"')
        if author is None or author not in names or len(names) < 2:
            return []
        chances = second_account_chances(style, candidates, names.index(author))
        ranked = _likeliest(names, chances[None], k + 1)[0]
        return [Similarity(str(other), chance) for other, chance in ranked if other != author][:k]

    def _rule_and_share(self, rule: str | None, strangers: float | None) -> tuple[str, float]:
        """By default the share of strangers is Good and Turing's: that of one-time and unnamed authors."""
        if rule not in (None, *_FEWEST_STRANGERS):
            raise BadValue(f"rule must be 'style', 'topics' or 'paper', not {rule!r}")
        style, posts = self._forum.style, self._forum.authors.posts
        rule = rule or ("style" if style else "topics")
        if strangers is not None:
            return rule, checks.number("strangers", strangers, 0, 0.999)
        if style and rule == "style":  # whoever wrote one book is no passer-by
            output = style.counts.output_by["passages"]
        else:
            output = np.array([count for name, count in posts.items() if name is not None])
        unnamed = posts.get(None, 0)
        share = (unnamed + np.count_nonzero(output == 1) + 1) / (unnamed + output.sum() + 2)
        return rule, max(float(share), _FEWEST_STRANGERS[rule])

    def _style(self, wanted_by: str) -> tuple[Style, list[str], Candidates]:
        if (style := self._forum.style) is None:
            raise BadValue(f"{wanted_by} needs a model made with style=True")
        if self._known is None or self._known[0] != style.counts.authors_version:
            known = known_authors(style.counts)
            self._known = (
                style.counts.authors_version,
                list(known),
                Candidates(style.counts, [*known.values()]),
            )
        return style, *self._known[1:]


def _likeliest(names: Sequence[str | None], chances: Array, k: int) -> list[list[Attribution]]:
    best = np.argsort(-chances, kind="stable")[:, :k]
    return [
        [Attribution(names[column], chance) for column, chance in zip(*guesses, strict=True)]
        for guesses in zip(best.tolist(), np.take_along_axis(chances, best, 1).tolist(), strict=True)
    ]
