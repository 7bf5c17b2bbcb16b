"""The public class. It checks posts and takes the lock; `Learning` and `Answers` do the work."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from athdp.defaults import MOST_THEMES, THRESHOLD
from athdp.forum.checked_post import all_checked
from athdp.forum.forum import Forum
from athdp.learning.posts import Learning
from athdp.learning.sweeps import sweep_some
from athdp.queries.answers import Answers, completion_perplexity
from athdp.queries.front import AuthorQueries
from athdp.queries.originals import checked_originals
from athdp.queries.posts import learned_posts
from athdp.queries.subjects import current_subjects
from athdp.results import LearnedPost, Stats, Subject, Topic
from athdp.settings import Settings
from athdp.storage.forum import check_ids, export_forum, restore_forum
from athdp.themes.themes import Themes
from streams import Post, checks
from streams.base.notebook import ROWS, card
from streams.errors import BadType
from streams.storage.modelfile import Contents
from streams.text.tokenizers import Message, make_tokenizer
from streams.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch


class ATHDP(AuthorQueries):
    """A topic model of posts by authors in a tree of sections. It learns a post at a time, and can forget.

    It owns the posts' tokens, their seating and the counts. Any thread may call any method, and a query
    changes nothing.

    >>> from streams import Post
    >>> model = ATHDP()
    >>> model.learn(Post("Rye bread needs a hot oven.", id="p1", author="ann", section="kitchen/baking"))
    'p1'
    >>> model.sections()
    ['', 'kitchen', 'kitchen/baking']
    >>> round(sum(topic.weight for topic in model.topics()), 6)
    1.0
    >>> model.forget(author="ann"), model.topics()
    (1, [])

    Args:
        tokens: "content" (lower-cased words, without stop words), "words", "whitespace", the size of a
            vocabulary of integer ids, or an object with `encode` and `decode`.
        stop_words: more words for the "content" tokenizer to leave out.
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
        stop_words: Iterable[str] = (),
        author_weight: float | None = None,
        documents: Literal["posts", "threads"] = Settings.documents,
        concentration: float | Mapping[str, float] | None = None,
        word_smoothing: float | None = None,
        author_smoothing: float | None = None,
        revisits: int = Settings.revisits,
        style: bool = Settings.style,
        window: int | None = None,
        workers: int = Settings.workers,
        seed: int = Settings.seed,
    ) -> None:
        super().__init__(make_tokenizer(tokens))
        settings = Settings(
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
            stop_words,
        )
        self._hold(Forum(settings))

    def __repr__(self) -> str:
        stats = self.stats()
        return (
            f"<ATHDP: {stats.topics:,} topics from {stats.messages:,} posts by {stats.authors:,} authors, "
            f"{stats.tokens:,} tokens, {stats.bytes / 1e6:,.1f} MB>"
        )

    def _repr_html_(self) -> str:
        with self._lock:
            stats, topics, sections = self.stats(), self.topics(8), len(self.sections()) - 1
        topics = [topic for topic in topics if not topic.is_filler][:ROWS]
        sizes = {"topics": stats.topics, "posts": stats.messages, "authors": stats.authors}
        sizes |= {"sections": sections, "tokens": stats.tokens, "bytes": stats.bytes}
        rows = [
            (topic.weight, [topic.id, " ".join(map(str, topic.words)), ", ".join(topic.authors[:3])])
            for topic in topics
        ]
        return card(self.kind, sizes, self.settings, ["share", "topic", "words", "authors"], rows)

    # `TopicModel` has `learn` and `learn_many`, and `AuthorQueries` has `attribute`.

    def resample(self, sweeps: int = 1, device: Any = None) -> None:
        """Gibbs sweeps: move every token, and a sample of the tables at every level.

        With a torch `device`, the topics of many tokens are drawn there at once, which is approximate.
        """
        sweeps = checks.integer("sweeps", sweeps)
        with self._lock:
            steps = sweeps * self._forum.steps_per_sweep()
            if device is not None:  # a wrong one is an error even if there is nothing to do
                self._answers.counts_on(device)
        while steps > 0:
            with self._lock:
                dense = None if device is None else self._answers.counts_on(device)
                steps -= sweep_some(self._forum, steps, dense)

    # What the model has found

    def topics(self, words: int = 10) -> list[Topic]:
        """The live topics, heaviest first, each with so many words. An id is never given to another topic."""
        with self._lock:
            return self._answers.topics(words)

    def themes(self, n: int | None = None, words: int = 10, like: Themes | None = None) -> Themes:
        """The posts and their topics in `n` themes, by default a number that a person can read.

        There are fewer only if the posts do not differ in so many ways. With `like`, earlier themes are
        brought up to date: each keeps its id, whatever its weight now is.
        """
        n = None if n is None else checks.integer("n", n, 1, MOST_THEMES)
        words = checks.integer("words", words)
        if like is not None and not isinstance(like, Themes):
            raise BadType(f"like must be an earlier result of themes(), not {type(like).__name__}")
        with self._lock:
            held = self._answers.summary().holdings()
        return Themes(held, self._tokenizer, n, words, like)

    def subjects(self, threshold: float = THRESHOLD, newest: bool = False) -> list[Subject]:
        """What the latest posts talk about far more than those before, by `threshold` nats or more.

        With `newest`, only what the newest post is about. `athdp.Watcher` announces each subject once.
        """
        threshold, newest = checks.number("threshold", threshold, 0), checks.flag("newest", newest)
        with self._lock:
            return current_subjects(self._forum, self._ledger, threshold, newest, bool(self._tokenizer.size))

    def section_topics(self, path: str, words: int = 10) -> list[Topic]:
        """The topics of the posts in and under a section, by their share there. Empty if it is unknown."""
        with self._lock:
            counts = self._answers.section_counts(checks.section_path("path", path))
            return self._answers.topics_by(counts, words)

    def author_topics(self, name: str | None, words: int = 10) -> list[Topic]:
        """The topics of an author's posts, by their share of them. Empty for an unknown author."""
        with self._lock:
            return self._answers.author_topics(name, words)

    def sections(self) -> list[str]:
        """The paths of the sections that hold posts, each before those under it. The root, "", is first."""
        with self._lock:
            return self._answers.sections()

    def authors(self) -> list[str]:
        with self._lock:
            return self._answers.authors()

    def posts(
        self, originals: Iterable[Post | str] = (), ids: Iterable[str] | None = None
    ) -> list[LearnedPost]:
        """The posts now held, in the order of learning or of `ids`, with the topic of each token.

        The model keeps tokens, not text. A post has a `text` if it is among `originals`, as it was learned.
        """
        written = checked_originals(self._tokenizer, originals)
        wanted = None if ids is None else [str(checks.label("id", id)) for id in checks.plural("ids", ids)]
        with self._lock:
            held = self._ledger.entries
            entries = held if wanted is None else {id: held[id] for id in wanted if id in held}
            return learned_posts(self._forum, entries, self._answers.vocabulary(), written)

    @property
    def vocabulary(self) -> Vocabulary:
        """The known words, then UNKNOWN."""
        with self._lock:
            return self._answers.vocabulary()

    @property
    def priors(self) -> dict[str, float]:
        """The concentrations and the smoothing that are now in force."""
        with self._lock:
            return self._answers.priors()

    def stats(self) -> Stats:
        with self._lock:
            return self._answers.stats()

    # Posts that are not learned

    def infer(self, posts: Iterable[Message], device: Any = None) -> "torch.Tensor":
        """Each post's mix of topics: a row for each post, and a column for each of `topics()`."""
        queries = list(all_checked(self._tokenizer, posts))
        with self._lock:
            return self._answers.inference(queries, device).infer()

    def word_distribution(self, posts: Iterable[Message], device: Any = None) -> "torch.Tensor":
        """A further word of each post, given its text, author and place. `vocabulary` names the columns."""
        queries = list(all_checked(self._tokenizer, posts))
        with self._lock:
            return self._answers.inference(queries, device).word_distribution()

    def perplexity(self, posts: Iterable[Message], device: Any = None) -> float:
        """Document completion: the perplexity of each post's odd tokens, given its even ones."""
        queries = list(all_checked(self._tokenizer, posts))
        with self._lock:
            return completion_perplexity(*self._answers.inference(queries, device).completion())

    def _hold(self, forum: Forum) -> None:
        self._forum = forum
        self._configure(forum.settings, forum.has_format_1_words)
        self._admission = Learning(forum, self._ledger)
        self._answers = Answers(forum, self._ledger, words_are_ids=bool(self._tokenizer.size))

    def _export(self) -> Contents:
        return export_forum(self._forum)

    def _restore(self, contents: Contents) -> None:
        self._hold(restore_forum(contents, self._ledger))
        check_ids(self._forum, self._tokenizer.size)
