"""The public class: it checks arguments, takes the lock, and speaks text."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from athdp.forum.checked_post import Checked, all_checked, checked, checked_batches, section_path
from athdp.forum.forum import Forum
from athdp.kernels.banquet.state import SECTION
from athdp.learning.posts import Learning, round_from
from athdp.learning.sweeps import sweep_some
from athdp.queries.originals import checked_originals
from athdp.queries.posts import LearnedPost, learned_posts
from athdp.queries.topics import Summary
from athdp.results import Attribution, Clue, Similarity, Stats, Topic
from athdp.settings import PRIOR_NAMES, Settings
from athdp.storage.forum import export_forum, restore_forum
from athdp.style.evidence import Style
from athdp.style.questions import clues, likeliest_authors
from streams import Post, checks
from streams.base.model import StreamModel
from streams.base.perplexity import perplexity
from streams.errors import BadValue
from streams.runtime.interrupts import Uninterrupted
from streams.storage.modelfile import Contents, require
from streams.text.tokenizers import Message, make_tokenizer
from streams.text.vocabulary import Vocabulary, live_words, spellings

if TYPE_CHECKING:
    import torch

    from athdp.dense.counts import Rows
    from athdp.dense.inference import Inference


class ATHDP(StreamModel):
    """A topic model of posts by authors in a tree of sections. It learns a post at a time, and can forget.

    Args:
        tokens: "content" (lower-cased words, without stop words), "words", "whitespace", the size of a
            vocabulary of integer ids, or an object with `encode` and `decode`.
        author_weight: from 0 to 1, how much a topic is defined by who writes about it. The paper has 1.
        documents: "posts" gives each post its own mix of topics, under its thread's. In the paper,
            "threads", a thread's posts share one.
        concentration: fix alpha at every level, or at some of "root", "section", "thread" and "post".
        word_smoothing, author_smoothing: fix beta and gamma. Priors that are not fixed follow the size of
            the vocabulary.
        revisits: how many older tokens `learn` moves for each new one.
        style: also learn how each author writes, for `attribute`. False is faster and smaller, and keeps
            nothing of a text but its tokens.
        window: keep the latest posts, up to this many tokens.
        workers: threads for `learn_many`, `resample` and batched queries. Several sample approximately.
        seed: with one worker, the same seed and posts give the same model. With more, so do the same calls.
    """

    kind = "ATHDP"

    def __init__(
        self,
        tokens: Any = "content",
        *,
        author_weight: float | None = None,
        documents: Literal["posts", "threads"] = "posts",
        concentration: float | Mapping[str, float] | None = None,
        word_smoothing: float | None = None,
        author_smoothing: float | None = None,
        revisits: int = 10,
        style: bool = True,
        window: int | None = None,
        workers: int = 1,
        seed: int = 0,
    ) -> None:
        super().__init__(make_tokenizer(tokens))
        self._settings = Settings(
            author_weight,
            documents,
            concentration,
            word_smoothing,
            author_smoothing,
            revisits,
            style,
            window,
            workers,
            seed,
        )
        self._hold(Forum(self._settings))

    def __repr__(self) -> str:
        stats = self.stats()
        return (
            f"<ATHDP: {stats.topics:,} topics from {stats.messages:,} posts by {stats.authors:,} authors, "
            f"{stats.tokens:,} tokens, {stats.bytes / 1e6:,.1f} MB>"
        )

    def _repr_html_(self) -> str:
        from athdp.notebook import topic_model_card

        return topic_model_card(self)

    # Learning

    def learn(self, post: Message) -> str:
        """Learn a `Post` or bare text, and return its id, new if it had none. A known id is replaced."""
        query = checked(self._tokenizer, post)
        with self._lock:
            return self._change().learn(query)

    def learn_many(self, posts: Iterable[Message]) -> None:
        """Learn posts in order, or with several workers, a round of them at a time.

        A list is checked whole first, and if learning it fails, its new posts are taken back. An iterator is
        learned as a series of such lists.
        """
        for batch in checked_batches(self._tokenizer, posts):
            self._learn_batch(batch)

    def resample(self, sweeps: int = 1, device: Any = None) -> None:
        """Gibbs sweeps: move every token, and a sample of the tables at every level.

        With a torch `device`, the topics of a block of tokens are drawn there at once, which is approximate.
        """
        sweeps, place = checks.integer("sweeps", sweeps), None if device is None else _torch_device(device)
        with self._lock:
            steps = sweeps * self._forum.steps_a_sweep()
        while steps > 0:
            with self._lock:
                self._change()
                steps -= sweep_some(self._forum, steps, self.workers, self._rows_on(place) if place else None)

    # What the model has found

    def topics(self, words: int = 10) -> list[Topic]:
        """The live topics, heaviest first, each with so many words. An id is never given to another topic."""
        with self._lock:
            return self._summary.topics(checks.integer("words", words))

    def section_topics(self, path: str, words: int = 10) -> list[Topic]:
        """The topics of the posts in and under a section, by their share there. Empty if it is unknown."""
        with self._lock:
            counts = self._summary.section_counts(section_path(path, "path"))
            return self._summary.topics_by(counts, checks.integer("words", words))

    def author_topics(self, name: str | None, words: int = 10) -> list[Topic]:
        """The topics of an author's posts, by their share of them. Empty for an unknown author."""
        with self._lock:
            return self._summary.author_topics(checks.label("name", name), checks.integer("words", words))

    def sections(self) -> list[str]:
        """The paths of the sections that hold posts, each before those under it. The root, "", is first."""
        with self._lock:
            branches = self._forum.branches
            paths = [
                branches.path(node) for node, branch in branches.of_node.items() if branch.kind == SECTION
            ]
        return ["", *sorted(paths, key=lambda path: path.split("/"))]

    def authors(self) -> list[str]:
        with self._lock:
            return self._forum.authors.named()

    def posts(self, originals: Iterable[Post | str] = ()) -> list[LearnedPost]:
        """The posts now held, in the order of learning, with the topic of each token.

        The model keeps tokens, not text. A post has a `text` if it is among `originals`, as it was learned.
        """
        written = checked_originals(self._tokenizer, originals)
        with self._lock:
            return learned_posts(self._forum, self._ledger, self._summary.vocabulary, written)

    @property
    def vocabulary(self) -> Vocabulary:
        """The known words, then UNKNOWN."""
        with self._lock:
            return self._summary.vocabulary

    @property
    def priors(self) -> dict[str, float]:
        """The concentrations and the smoothing that are now in force."""
        with self._lock:
            return dict(zip(PRIOR_NAMES, self._forum.banquet.priors["value"].tolist(), strict=False))

    def stats(self) -> Stats:
        with self._lock:
            forum, status = self._forum, self._forum.status
            return Stats(
                messages=int(status.posts),
                tokens=int(status.tokens),
                nodes=1 + len(forum.branches.of_node) + int(status.posts),
                bytes=forum.bytes_held() + self._ledger.bytes_held(),
                words=int(status.words),
                authors=len(forum.authors.numbers) - (None in forum.authors.numbers),
                topics=int(np.count_nonzero(forum.banquet.topic_ids)),
            )

    # Posts that are not learned

    def infer(self, posts: Iterable[Message], device: Any = None) -> "torch.Tensor":
        """Each post's mix of topics: a row for each post, and a column for each of `topics()`."""
        queries = list(all_checked(self._tokenizer, posts))
        with self._lock:
            return self._inference(queries, device).infer()

    def word_distribution(self, posts: Iterable[Message], device: Any = None) -> "torch.Tensor":
        """A further word of each post, given its text, author and place. `vocabulary` names the columns."""
        queries = list(all_checked(self._tokenizer, posts))
        with self._lock:
            return self._inference(queries, device).word_distribution()

    def perplexity(self, posts: Iterable[Message], device: Any = None) -> float:
        """Document completion: the perplexity of each post's odd tokens, given its even ones."""
        queries = list(all_checked(self._tokenizer, posts))
        with self._lock:
            return perplexity_of(*self._inference(queries, device).completion())

    def attribute(
        self,
        posts: Iterable[Message],
        k: int = 3,
        *,
        rule: Literal["style", "topics", "paper"] | None = None,
        strangers: float | None = None,
        device: Any = None,
    ) -> list[list[Attribution]]:
        """The `k` likeliest authors of each post. Its `author` is ignored. This is evidence, not proof.

        Args:
            rule: "style" reads how and where a post is written, and is the default unless `style=False`.
                "topics" and "paper" read its topics, in torch on `device`.
            strangers: the share of these posts that you expect from none of the known authors.
        """
        return self._attribute(list(all_checked(self._tokenizer, posts)), k, rule, strangers, device)

    def clues(self, post: Message, author: str | None = None, k: int = 5) -> list[Clue]:
        """The `k` words of a post that speak most for an author: by default, for the likeliest known one."""
        query, k = checked(self._tokenizer, post), checks.integer("k", k)
        author = checks.label("author", author)
        with self._lock:
            return clues(self._style("clues"), query, author)[:k]

    def similar_authors(self, name: str, k: int = 5) -> list[Similarity]:
        """The `k` authors whose mix of topics is most like this one's. Empty for an unknown author."""
        with self._lock:
            return self._summary.similar_authors(checks.label("name", name))[: checks.integer("k", k)]

    def _attribute(
        self, queries: list[Checked], k: int, rule: str | None, strangers: float | None, device: Any
    ) -> list[list[Attribution]]:
        if rule not in (None, "style", "topics", "paper"):
            raise BadValue(f"rule must be 'style', 'topics' or 'paper', not {rule!r}")
        k = checks.integer("k", k)
        share = None if strangers is None else checks.number("strangers", strangers, 0, 0.999)
        rule = rule or ("style" if self._settings.style else "topics")
        if device is not None:  # a wrong one is an error under any rule
            _torch_device(device)
        with self._lock:
            share = self._forum.authors.stranger_share() if share is None else share
            if rule == "style":
                return likeliest_authors(self._style('rule="style"'), queries, k, share, self.workers)
            from athdp.dense.attribution import attribute

            return attribute(self._inference(queries, device), k, rule, share)

    def _style(self, wanted_by: str) -> Style:
        if self._forum.style is None:
            raise BadValue(f"{wanted_by} needs a model made with style=True")
        return self._forum.style

    def _inference(self, posts: list[Checked], device: Any) -> "Inference":
        from athdp.dense.inference import Inference

        return Inference(self._rows_on(_torch_device(device)), posts, self.workers)

    def _rows_on(self, device: "torch.device") -> "Rows":
        from athdp.dense.counts import rows_on

        if device not in self._rows:
            self._rows[device] = rows_on(self._forum, device)
        return self._rows[device]

    def _learn_batch(self, posts: list[Checked]) -> None:
        known = {post.id for post in posts if post.id in self._ledger.entries}
        learned: list[str] = []
        try:
            start = 0
            while start < len(posts):
                with self._lock:
                    if self.workers == 1:
                        learned.append(self._change().learn(posts[start]))
                        start += 1
                    else:
                        together = round_from(posts, start, int(self._forum.status.tokens))
                        learned += self._change().learn_round(together)
                        start += len(together)
        except Exception:
            with self._lock:
                self._forget([id for id in dict.fromkeys(learned) if id not in known and id in self])
            raise

    def _forget(self, ids: list[str]) -> None:
        learning = self._change()
        with Uninterrupted():
            for id in ids:
                learning.forget(id)

    def _change(self) -> Learning:
        """Drop what was worked out from the forum, which is about to change."""
        self._summary = Summary(self._forum, words_are_ids=bool(self._tokenizer.size))
        self._forum.version += 1
        return Learning(self._forum, self._ledger, self._settings)

    def _hold(self, forum: Forum) -> None:
        self._forum = forum
        self._rows: dict[torch.device, Rows] = {}
        self._change()

    def _export(self) -> Contents:
        contents = export_forum(self._forum)
        contents.facts["settings"] = asdict(self._settings)
        return contents

    def _restore(self, contents: Contents) -> None:
        self._settings = Settings(**contents.facts["settings"])
        self._hold(restore_forum(contents, self._settings, self._ledger))
        if size := self._tokenizer.size:
            words = spellings(self._forum.lexicon, live_words(self._forum.lexicon))
            require(all(word == str(int(word) % size) for word in words), "an id in the vocabulary")


def perplexity_of(log_probability: float, tokens: int) -> float:
    return perplexity(log_probability, tokens, "posts holds no post of two tokens or more")


def _torch_device(device: Any) -> "torch.device":
    from streams.runtime.devices import torch_device  # importing torch takes seconds

    return torch_device(device)
