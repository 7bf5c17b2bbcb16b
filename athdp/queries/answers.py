"""Every question that a forum can answer, for `ATHDP` and for a shard alike."""

from typing import TYPE_CHECKING, Any

import numpy as np

from athdp.forum.checked_post import Checked
from athdp.forum.forum import Forum
from athdp.forum.names import Place
from athdp.kernels.banquet.state import SECTION
from athdp.kernels.queries import count_topics_below
from athdp.queries.authorship import clues, likeliest_authors
from athdp.queries.topics import Summary, author_counts, similar_authors
from athdp.results import Attribution, Clue, Similarity, Stats, Topic
from athdp.settings import PRIOR_NAMES
from athdp.style.classifier import Style
from athdp.style.evidence import Candidates
from streams import checks
from streams.base.perplexity import perplexity
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.provenance.ledger import Ledger
from streams.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

    from athdp.dense.counts import DenseCounts
    from athdp.dense.inference import Inference


class Answers:
    """Reads a forum and its ledger, and never writes to them.

    It owns what is worth keeping between queries: the topics' top words, the candidates for attribution, and
    the counts on each torch device. Each is checked against the forum before use, so learning need not tell
    it of changes. Callers hold the model's lock and check posts and paths; other arguments are checked here.
    The methods that `ATHDP` has too are documented there.
    """

    def __init__(self, forum: Forum, ledger: Ledger, words_are_ids: bool) -> None:
        self._forum, self._ledger, self._words_are_ids = forum, ledger, words_are_ids
        self._latest_summary = Summary(forum, words_are_ids)
        self._candidates: Candidates | None = None
        self._devices: dict[torch.device, DenseCounts] = {}

    def vocabulary(self) -> Vocabulary:
        return self._summary().vocabulary

    def topics(self, words: int) -> list[Topic]:
        return self.topics_by(self._forum.banquet.topic_tokens, words)

    def topics_by(self, counts: Array, words: int) -> list[Topic]:
        """The topics, weighted by these counts of tokens by slot."""
        return self._summary().topics_by(counts, checks.integer("words", words))

    def section_counts(self, section: tuple[str, ...]) -> Array:
        """The tokens in and under a section, by slot."""
        node, missing = self._forum.places.find(Place(section))
        counts = np.zeros(self._forum.status.width)
        if not missing:
            count_topics_below(self._forum.banquet, node, counts)
        return counts

    def author_topics(self, name: str | None, words: int) -> list[Topic]:
        name, words = checks.label("name", name), checks.integer("words", words)
        is_known = name in self._forum.authors.numbers
        return self.topics_by(author_counts(self._forum, [name])[0], words) if is_known else []

    def similar_authors(self, name: str, k: int) -> list[Similarity]:
        return similar_authors(self._forum, checks.label("name", name))[: checks.integer("k", k)]

    def sections(self) -> list[str]:
        places = self._forum.places
        paths = [places.path(node) for node, name in places.names.items() if name.kind == SECTION]
        return ["", *sorted(paths, key=lambda path: path.split("/"))]

    def authors(self) -> list[str]:
        return self._forum.authors.named()

    def priors(self) -> dict[str, float]:
        return dict(zip(PRIOR_NAMES, self._forum.banquet.priors["value"].tolist(), strict=False))

    def stats(self) -> Stats:
        forum, status = self._forum, self._forum.status
        return Stats(
            messages=int(status.posts),
            tokens=int(status.tokens),
            nodes=1 + len(forum.places.names) + int(status.posts),
            bytes=forum.bytes_held() + self._ledger.bytes_held(),
            words=int(status.words),
            authors=len(forum.authors.numbers) - (None in forum.authors.numbers),
            topics=int(np.count_nonzero(forum.banquet.topic_ids)),
        )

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
            self.counts_on(device)
        if rule == "style" or (rule is None and forum.style):
            return likeliest_authors(*self._style('rule="style"'), posts, k, share, forum.settings.workers)
        from athdp.dense.attribution import attribute

        return attribute(self.inference(posts, device), k, rule or "topics", share)

    def clues(self, post: Checked, author: str | None, k: int) -> list[Clue]:
        author, k = checks.label("author", author), checks.integer("k", k)
        return clues(*self._style("clues"), post, author)[:k]

    def inference(self, posts: list[Checked], device: Any = None) -> "Inference":
        from athdp.dense.inference import Inference

        return Inference(self.counts_on(device), posts)

    def counts_on(self, device: Any) -> "DenseCounts":
        """The first call imports torch, which takes seconds."""
        from athdp.dense.counts import counts_on
        from streams.runtime.devices import torch_device

        if (device := torch_device(device)) not in self._devices:
            self._devices[device] = counts_on(self._forum, device)
        return self._devices[device]

    def _summary(self) -> Summary:
        if self._latest_summary.version != self._forum.version:
            self._latest_summary = Summary(self._forum, self._words_are_ids)
        return self._latest_summary

    def _style(self, wanted_by: str) -> tuple[Style, Candidates]:
        if (style := self._forum.style) is None:
            raise BadValue(f"{wanted_by} needs a model made with style=True")
        self._candidates = self._candidates.refreshed() if self._candidates else Candidates(style.counts)
        return style, self._candidates


def completion_perplexity(log_probability: float, tokens: int) -> float:
    """From the result of `Inference.completion`."""
    return perplexity(log_probability, tokens, "posts holds no post of two tokens or more")
