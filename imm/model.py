"""The public class: it checks arguments, takes the lock, and speaks text."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from imm.kernels.learn.tasks import ADMIT, Task
from imm.kernels.spacing import new_spacing
from imm.learning.batches import batches
from imm.learning.messages import Messages
from imm.learning.writer import Writer
from imm.memory import Memory
from imm.queries.cursor import Context, Cursor
from imm.queries.front import LanguageModel
from imm.queries.generation import Generation
from imm.queries.guidance import Guidance, Guide, Leaning, origin_of
from imm.queries.options import Keywords, Origin, check_keywords, sampling_options
from imm.queries.predictor import LocalPredictor, Predictor
from imm.queries.scoring import message_scores
from imm.queries.search import Search
from imm.queries.suggestions.authorship import Authorship
from imm.queries.suggestions.completion import complete
from imm.queries.suggestions.folding import FoldedWords
from imm.queries.suggestions.offers import Offers
from imm.queries.suggestions.personal import PersonalPredictor
from imm.queries.suggestions.privacy import Privacy, PrivacyByAuthor
from imm.results import Completion, Copy, Explanation, Match, Phrase, Score
from imm.settings import Settings
from imm.storage.arpa import arpa_text
from imm.storage.spacing import export_spacing, restored_memory
from imm.storage.state import export_state, must_relearn, restore_state
from streams import checks
from streams.base import notebook
from streams.errors import BadType, BadValue
from streams.events import Post
from streams.formats import frames
from streams.storage.modelfile import Contents, replace_file
from streams.text.tokenizers import Message, Packed, make_tokenizer
from streams.text.vocabulary import Vocabulary, warn_of_untokenized

if TYPE_CHECKING:
    import torch

    from imm.dense.predictor import DensePredictor

_MESSAGES_A_WORKER = 2048  # scored in one hold of the lock
_LONG_BATCH = 1 << 17  # bytes or ids
_MESSAGES_A_SWEEP = 256
_TOKENS_EXPLAINED = 128  # in one hold of the lock


class InfiniteMarkovModel(LanguageModel):
    """A language model of unbounded order that learns one message at a time, and can forget each again.

    Args:
        tokens: "words", "whitespace", "chars", "bytes", the size of a vocabulary of integer ids, or an
            object with `encode` and `decode`.
        adaptive: mix the tree with experts on recent text, classes of words and long repeats. False gives
            the tree alone, which is faster and smaller.
        max_order: the longest n-gram in the tree.
        fixed_order: use `max_order` for every token, which gives the hierarchical Pitman-Yor n-gram model.
        stop_prior: the Beta prior on stopping at a node: `(alpha, beta)`, such pairs by depth, or "compact".
        discount, strength: fix these Pitman-Yor parameters, for all depths or by depth. Otherwise they are
            learned.
        window: keep the latest messages, up to this many tokens.
        workers: the threads for `learn_many`, `resample`, `perplexity` and the queries that take a `device`.
        seed: the same seed and messages give the same model.
        min_authors: a query that names its author is offered another's word only if so many have written it.
        hide_secrets: offer nobody else an e-mail address, a long number or a password that one author wrote.

    >>> lm = InfiniteMarkovModel()
    >>> lm.learn_many(["the kettle is on", "the kettle is on", "the tea is hot"])
    >>> lm.generate("the kettle", temperature=0)
    ' is on'
    >>> lm.learn("the key is under the mat", author="ann")
    'auto:4'
    >>> lm.forget(author="ann"), "key" in lm.vocabulary
    (1, False)
    """

    kind = "InfiniteMarkovModel"
    can_search = True

    def __init__(
        self,
        tokens: Any = "words",
        adaptive: bool = True,
        max_order: int | None = None,
        fixed_order: bool = False,
        stop_prior: tuple[float, float] | Sequence[tuple[float, float]] | str | None = None,
        *,
        discount: float | Sequence[float] | None = None,
        strength: float | Sequence[float] | None = None,
        window: int | None = None,
        workers: int = 1,
        seed: int = 0,
        min_authors: int = 2,
        hide_secrets: bool = True,
    ) -> None:
        super().__init__(make_tokenizer(tokens))
        settings = Settings(
            adaptive,
            max_order,
            fixed_order,
            stop_prior,
            discount,
            strength,
            window,
            workers,
            seed,
            min_authors,
            hide_secrets,
        )
        spacing = new_spacing() if self._tokenizer.keeps_gaps else None
        self._set_up(settings, Memory(settings.new_state(self._tokenizer), spacing))

    def __repr__(self) -> str:
        stats = self.stats()
        return (
            f"<InfiniteMarkovModel of {self._tokenizer.name}: {stats.messages:,} messages, "
            f"{stats.tokens:,} tokens, {stats.nodes:,} nodes, {stats.bytes / 1e6:,.1f} MB>"
        )

    def _repr_html_(self) -> str:
        with self._lock:
            stats, phrases = self.stats(), self.phrases(notebook.ROWS)
        rows = [(phrase.probability, [phrase.text]) for phrase in phrases]
        headings = ["probability", "surest phrases"]
        return notebook.card(self.kind, stats._asdict(), self.settings, headings, rows)

    # `LanguageModel` has `learn`, `learn_many`, `log_prob`, `perplexity`, `predict`, `generate` and `stats`.

    # Learning

    def writer(self, id: str | int | None = None, author: str | None = None) -> Writer:
        """Begin a message that is learned token by token. Its id must not have another open writer."""
        id, author = checks.label("id", id), checks.label("author", author)
        with self._lock:
            writer = Writer(self._admission, self._tokenizer, self._lock, id, author)
            self.provenance.lift([writer.id])
            return writer

    def forget(
        self, id: str | int | None = None, author: str | None = None, containing: Message | None = None
    ) -> int:
        """Unlearn one message, all of an author's, or all that hold a phrase. Return how many there were.

        Sources cannot bring them back, nor a message with this id that has not come yet. `learn` can.
        """
        with self._lock:
            count = super().forget(id, author, containing)
            if containing is not None:
                for call in tuple(self._calls):
                    self._admission.forget_displaced(call, self._tokenizer.pack(containing))
            return count

    def resample(self, sweeps: int = 1) -> None:
        """Gibbs sweeps: take each token out and seat it again, in the light of all the others."""
        for _ in range(checks.integer("sweeps", sweeps)):
            with self._lock:
                ids = list(self._ledger.entries)
            for start in range(0, len(ids), _MESSAGES_A_SWEEP):
                with self._lock:
                    self._admission.resample(ids[start : start + _MESSAGES_A_SWEEP], self.workers)

    def join(self, topics: Guide | None, held_out: Iterable[Post] = ()) -> Leaning:
        """Let a topic model guide the queries that name an `author`, a `section` or a `thread`.

        How much it counts, and the author's own words, is fitted on `held_out`: posts that neither model
        has learned. Both models may go on learning. The link is not saved, and None ends it.
        """
        if topics is not None and not isinstance(topics, Guide):
            raise BadType(f"topics must be a model such as ATHDP, not {type(topics).__name__}")
        sample = [(packed, origin) for packed, origin in self._with_origins(held_out, "held_out") if origin]
        with self._lock:
            guidance = Guidance(self._authorship, topics)
            if sample and topics is not None:
                self._dense(None, guidance=guidance).fit(sample)
            self._guidance = guidance
            return guidance.leaning

    def take_on(self, other: Self) -> None:
        """Become `other`, which must not be used again. Cursors, streams, writers and a `join` carry on."""
        if other.tokenizer.export() != self._tokenizer.export():
            raise BadValue("a model can only take on one with the same tokenizer")
        with self._lock:
            self._admission.take_on(other._admission)
            self._predictor.reset()
            self._authorship.reset()
            # These are what cursors, streams and writers hold, so they are the ones to keep.
            other._memory, other._admission = self._memory, self._admission
            other._predictor, other._guidance = self._predictor, self._guidance
            other._authorship, other._folded = self._authorship, self._folded
            super().take_on(other)

    # Asking

    def score_many(self, messages: Iterable[Message], end: bool = True) -> list[Score]:
        """A score for each message, to filter or rank them by. Without `end`, each may be unfinished.

        Unlike `log_prob`, it asks the tree alone, so the latest text does not count. An unknown word costs
        a little more than the rarest known one however it is spelled, and a message pays for a loop.
        """
        end, scores = checks.flag("end", end), []
        for packed in self._long_batches(messages):
            batch = self._tokenizer.batch(packed)
            with self._lock:
                scores += message_scores(self._memory.state, self._tokenizer, batch, end)
        return scores

    def explain(self, message: Message) -> list[Explanation]:
        """For each token and the end: its probability, and the posterior over its Markov order."""
        packed = self._tokenizer.pack(message)
        with self._lock:
            return list(self._predictor.explain(packed))

    def explain_stream(self, message: Message) -> Iterator[Explanation]:
        """Like `explain`, a token at a time. Other threads may use the model in between."""
        packed = self._tokenizer.pack(message)
        with self._lock:
            rest = iter(self._predictor.explain(packed))
        while True:
            with self._lock:
                if not (some := list(islice(rest, _TOKENS_EXPLAINED))):
                    return
            yield from some

    def complete(
        self,
        typed: str,
        k: int = 3,
        author: str | None = None,
        thread: str | None = None,
        blocked: Collection[str] = (),
        min_probability: float = 0.0,
    ) -> list[Completion]:
        """Ways to finish or correct the last word of `typed`, or to go on. A sure phrase comes whole.

        Args:
            author, thread: who is typing, and where. Their words count for more, and others' may be private.
            blocked: words and phrases never to offer, in any case.
            min_probability: offer nothing that is less likely as a whole.
        """
        if not isinstance(typed, str):
            raise BadType(f"typed must be a string, not {type(typed).__name__}")
        k, least = checks.integer("k", k), checks.number("min_probability", min_probability, 0, 1)
        _, offers = self._asker(author, thread, blocked)
        with self._lock:
            return complete(offers(), self._folded, typed, k, least)

    def distribution(
        self, contexts: Iterable[Message], device: Any = None, **origin: Unpack[Origin]
    ) -> "torch.Tensor":
        """Next-token probabilities: a row for each context, and a column for each of `vocabulary`."""
        check_keywords("distribution", origin, Origin.__annotations__)
        packed = [self._tokenizer.pack(each, "contexts") for each in frames.messages("contexts", contexts)]
        predictor = self._dense(origin_of(**origin), device)
        with self._lock:
            return predictor.distribution(packed)

    @property
    def vocabulary(self) -> Vocabulary:
        """The known tokens, then END and UNKNOWN. Integer id i has column i."""
        with self._lock:
            return self._memory.vocabulary()

    def cursor(
        self,
        context: Message = "",
        author: str | None = None,
        thread: str | None = None,
        blocked: Collection[Any] = (),
    ) -> Cursor:
        """A position after `context`, to move token by token. The other arguments are those of `predict`."""
        tokens = self._tokenizer.tokens(self._tokenizer.pack(context, "context"))
        return Cursor(*self._asker(author, thread, blocked), Context(tokens), self._lock)

    def generate_stream(
        self,
        prompt: Message = "",
        max_tokens: int = 100,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        **more: Unpack[Keywords],
    ) -> Iterator[Any]:
        """Like `generate`, in pieces that add up to its result."""
        predictor = self._predictor_for("generate_stream", more, Keywords)
        options = sampling_options(self._tokenizer, max_tokens, temperature, top_k, top_p, seed, more)
        return Generation(predictor, self._privacy_for(more), prompt, options).pieces(
            self._lock, options.seed
        )

    def generate_many(
        self,
        prompts: Iterable[Message],
        max_tokens: int = 100,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        device: Any = None,
        **more: Unpack[Keywords],
    ) -> list[Any]:
        """Like `generate`, for each prompt. With a `device` and `smoothed`, torch draws for all at once."""
        predictor = self._predictor_for("generate_many", more, Keywords)
        options = sampling_options(self._tokenizer, max_tokens, temperature, top_k, top_p, seed, more)
        prompts = list(frames.messages("prompts", prompts))
        seeds = np.random.SeedSequence(options.seed).generate_state(len(prompts), np.uint64).tolist()
        dense = None if device is None else self._dense(origin_of(**more), device)
        generations: list[Generation] = []
        privacy = self._privacy_for(more)
        for at, prompt in enumerate(prompts):  # equal prompts in a row are laid out once
            is_same = at and isinstance(prompt, str) and prompt is prompts[at - 1]
            generations.append(
                generations[-1] if is_same else Generation(predictor, privacy, prompt, options)
            )
        drawn: Sequence[list[Any] | None] = [None] * len(prompts)
        if dense and options.smoothed and prompts:
            packed = [generation.packed for generation in generations]
            drawn = dense.draw_together(packed, options._replace(seed=seeds[0]), self._lock)
        generations.reverse()  # each is let go once it is done, with its scratch
        return [generations.pop().whole(self._lock, *each) for each in zip(seeds, drawn, strict=True)]

    # Searching

    def count(self, text: Message) -> int:
        """How often these tokens occur in a row, within the messages held."""
        packed = self._tokenizer.pack(text, "text")
        with self._lock:
            warn_of_untokenized(self._tokenizer, self._memory.lexicon, text, "text")
            return self._search().count(packed)

    def find(self, text: Message, k: int = 10) -> list[Match]:
        """Where they occur: the newest `k` occurrences, newest first."""
        packed, k = self._tokenizer.pack(text, "text"), checks.integer("k", k)
        with self._lock:
            warn_of_untokenized(self._tokenizer, self._memory.lexicon, text, "text")
            return self._search().find(packed, k)

    def longest_match(self, context: Message) -> Match | None:
        """The newest occurrence of the longest ending of `context` that occurs, if any does."""
        packed = self._tokenizer.pack(context, "context")
        with self._lock:
            return self._search().longest_match(packed)

    def copied(self, text: Message, min_tokens: int = 6) -> list[Copy]:
        """The stretches of `text` that occur in a message, each with the newest such message.

        They come in the order of the text. Two may overlap, but none lies within another.
        """
        packed, min_tokens = self._tokenizer.pack(text, "text"), checks.integer("min_tokens", min_tokens, 1)
        with self._lock:
            return self._search().copied(text, packed, min_tokens)

    def text(self, id: str | int) -> Any:
        """A held message: its text, or a list of integer ids. Only `tokens="words"` keeps white space."""
        with self._lock:
            return self._search().text(self._held_id(id))[0]

    # Looking inside

    def phrases(self, k: int = 20) -> list[Phrase]:
        """The `k` likeliest units of a context and a word, each at its latent order."""
        k = checks.integer("k", k)
        with self._lock:
            return self._predictor.phrases(k)

    def export_arpa(
        self, path: str | os.PathLike[str], order: int = 5, min_count: int = 1, min_authors: int = 1
    ) -> None:
        """Write the tree, without the adaptive experts, as an ARPA n-gram file of order 2 to 6.

        It lists only the words and n-grams that occur `min_count` times, in the messages of `min_authors`.
        """
        order, min_count = checks.integer("order", order, 2, 6), checks.integer("min_count", min_count, 1)
        min_authors = checks.integer("min_authors", min_authors, 1)
        with self._lock:
            parts = arpa_text(self._memory, self._ledger, order, min_count, min_authors)
        replace_file(path, parts)

    def _set_up(self, settings: Settings, memory: Memory) -> None:
        self._settings, self._memory = settings, memory
        self._admission: Messages = Messages(self._memory, self._ledger, self._tokenizer, settings.window)
        self._predictor: LocalPredictor = LocalPredictor(self._memory, self._tokenizer)
        self._authorship, self._folded = Authorship(self._admission), FoldedWords(self._memory)
        self._guidance = Guidance(self._authorship)

    def _search(self) -> Search:
        return Search(self._memory, self._ledger, self._tokenizer)

    def _ids_containing(self, text: Message) -> list[str]:
        packed = self._tokenizer.pack(text, "containing")
        if not any(str(token).strip() for token in self._tokenizer.tokens(packed)):
            raise BadValue("containing is empty: name the words that a message must hold")
        return self._search().ids(packed)

    def _asker(self, author: Any, thread: Any, blocked: Any) -> tuple[LocalPredictor, Callable[[], Offers]]:
        origin = origin_of(author, None, thread)
        predictor = self._personal(origin) if origin else self._predictor
        return predictor, self._offers_for(
            predictor, {"author": author, "thread": thread, "blocked": blocked}
        )

    def _privacy(self, author: str | None, thread: str | None) -> Privacy | None:
        if self._ledger.author_count() < (2 if author is None else 1):
            return None
        return PrivacyByAuthor(self._authorship, self._tokenizer, self._settings, author, thread)

    def _personal(self, origin: Post) -> PersonalPredictor:
        return PersonalPredictor(self._predictor, self._authorship, origin.author, origin.thread)

    def _guided(self, origin: Post) -> Predictor:
        self._guidance.check(origin)
        return self._personal(origin) if self._guidance.guide is None else self._dense(origin)

    def _dense(
        self, origin: Post | None, device: Any = None, guidance: Guidance | None = None
    ) -> "DensePredictor":
        """The predictor in torch. Without an origin, it gives the model's own distributions."""
        from imm.dense.predictor import DensePredictor  # torch takes seconds to import

        return DensePredictor(
            self._predictor, self._personal, guidance or self._guidance, origin, device, self.workers
        )

    def _tree_size(self) -> tuple[int, int]:
        return int(self._memory.tree.census[0].nodes), 0

    def _long_batches(self, messages: Iterable[Message]) -> Iterator[list[Packed]]:
        """For the tree alone, which is quick enough to score more in one hold of the lock."""
        packed = map(self._tokenizer.pack, frames.messages("messages", messages), repeat("each of messages"))
        for batch in batches(zip(packed, repeat(None), repeat(None)), _LONG_BATCH):
            yield [each for each, _, _ in batch]

    def _total_score(self, messages: Iterable[Message]) -> tuple[float, int]:
        if (workers := self.workers) == 1:
            cut = self._batches if self._settings.adaptive else self._long_batches
            return self._sum_scores((self._predictor, packed) for packed in cut(messages))
        stream, total, count = iter(frames.messages("messages", messages)), 0.0, 0
        while group := list(islice(stream, workers * _MESSAGES_A_WORKER)):
            with self._lock:  # the threads do the packing too
                part, tokens = self._predictor.total_score(self._batches(group), workers)
            total, count = total + part, count + tokens
        return total, count

    def _scoring_workers(self) -> int:
        return self.workers if self._settings.adaptive else 1  # a plain tree's threads seat out of order

    def _export(self) -> Contents:
        self._admission.close_gaps()
        arrays = export_state(self._memory.state, self._memory.top)
        arrays |= export_spacing(self._memory, self._memory.top)
        return Contents({"settings": asdict(self._settings)}, arrays)

    def _restore(self, contents: Contents) -> None:
        settings = Settings.restore(contents)
        state = restore_state(contents, self._ledger, settings.new_state(self._tokenizer))
        keeps_gaps = self._tokenizer.keeps_gaps
        self._set_up(
            settings, restored_memory(contents, self._ledger, state) if keeps_gaps else Memory(state)
        )
        if must_relearn(contents, self._memory.state):
            self._memory.run([Task(ADMIT, 0, len(self._memory.history))])
