"""Every question that a forum can answer, for `ATHDP` and for a shard alike."""

from typing import TYPE_CHECKING, Any

import numpy as np

from athdp.forum.checked_post import Checked
from athdp.forum.forum import Forum
from athdp.forum.names import Place
from athdp.kernels.banquet.state import SECTION
from athdp.kernels.queries import count_topics_below
from athdp.queries.authorship import Authorship
from athdp.queries.topics import Summary, author_counts
from athdp.results import Stats, Topic
from athdp.settings import PRIOR_NAMES
from streams import checks
from streams.base.perplexity import perplexity
from streams.kernels.arrays import Array
from streams.provenance.ledger import Ledger
from streams.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

    from athdp.dense.counts import DenseCounts
    from athdp.dense.inference import Inference


class Answers:
    """Reads a forum and its ledger, and never writes to them.

    It owns what is worth keeping between queries: the topics' top words, and the counts on each torch
    device. Each is checked against the forum before use, so learning need not tell
    it of changes. Callers hold the model's lock and check posts and paths; other arguments are checked here.
    The methods that `ATHDP` has too are documented there.
    """

    def __init__(self, forum: Forum, ledger: Ledger, words_are_ids: bool) -> None:
        self._forum, self._ledger, self._words_are_ids = forum, ledger, words_are_ids
        self._latest_summary = Summary(forum, ledger, words_are_ids)
        self.authorship = Authorship(forum, self.counts_on)
        self._devices: dict[torch.device, DenseCounts] = {}

    def vocabulary(self) -> Vocabulary:
        return self.summary().vocabulary

    def topics(self, words: int) -> list[Topic]:
        return self.topics_by(self._forum.banquet.topic_tokens, words)

    def topics_by(self, counts: Array, words: int) -> list[Topic]:
        """The topics, weighted by these counts of tokens by slot."""
        return self.summary().topics_by(counts, checks.integer("words", words))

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

    def summary(self) -> Summary:
        if self._latest_summary.version != self._forum.version:
            self._latest_summary = Summary(self._forum, self._ledger, self._words_are_ids)
        return self._latest_summary


def completion_perplexity(log_probability: float, tokens: int) -> float:
    """From the result of `Inference.completion`."""
    return perplexity(log_probability, tokens, "posts holds no post of two tokens or more")
