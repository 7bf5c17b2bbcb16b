"""The public class: it checks arguments, takes the lock, and speaks text."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from imm.kernels.state import State
from imm.learning.batches import Label, batches, label_of
from imm.learning.memory import Memory
from imm.learning.messages import History
from imm.learning.writer import Writer
from imm.queries.completion import complete
from imm.queries.context import Context
from imm.queries.cursor import Cursor
from imm.queries.generation import Generation, Limits
from imm.queries.guidance import Guidance, Guide, Leaning, Origin, origin_of
from imm.queries.predictor import Reader
from imm.results import Completion, Explanation, Phrase, Prediction, Stats
from imm.settings import Settings
from imm.storage.arpa import arpa_text
from imm.storage.state import export_state, restore_state
from streams import checks
from streams.base import notebook
from streams.base.model import StreamModel
from streams.base.perplexity import perplexity
from streams.errors import BadType, BadValue
from streams.events import Post
from streams.kernels.arrays import bytes_held
from streams.kernels.lexicon import word_count
from streams.storage.modelfile import Contents, replace_file
from streams.text.tokenizers import Message, Packed, make_tokenizer
from streams.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

_BATCH_SIZE = 1 << 15  # bytes or ids; the lock is free between batches
_SHARED_BATCH_SIZE = 1 << 17
_MESSAGES_A_WORKER = 2048  # scored in one hold of the lock
_MESSAGES_A_SWEEP = 256


class Options(Limits, Origin, total=False):
    """The keywords of generation."""


class InfiniteMarkovModel(StreamModel):
    """A language model of unbounded order that learns one message at a time, and can forget each again.

    Args:
        tokens: "words", "whitespace", "chars", "bytes", the size of a vocabulary of integer ids, or an
            object with `encode` and `decode`.
        adaptive: mix the tree with experts on recent text, skipped words and long repeats. False gives
            the tree alone, which is faster and smaller.
        max_order: the longest n-gram in the tree.
        fixed_order: use `max_order` for every token, which gives the hierarchical Pitman-Yor n-gram model.
        stop_prior: the Beta prior on stopping at a node: `(alpha, beta)`, such pairs by depth, or "compact".
        discount, strength: fix these Pitman-Yor parameters, for all depths or by depth. Otherwise they are
            learned.
        window: keep the latest messages, up to this many tokens.
        workers: the threads for `learn_many`, `resample`, `perplexity` and the queries that take a `device`.
        seed: the same seed and messages give the same model.
    """

    kind = "InfiniteMarkovModel"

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
    ) -> None:
        super().__init__(make_tokenizer(tokens))
        settings = Settings(
            adaptive, max_order, fixed_order, stop_prior, discount, strength, window, workers, seed
        )
        self._set_up(settings, settings.new_state(self._tokenizer))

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
        return notebook.card(
            self.kind, stats._asdict(), self.settings, ["probability", "surest phrases"], rows
        )

    # Learning

    def learn(self, message: Message, id: str | int | None = None, author: str | None = None) -> str:
        """Learn one message, and return its id: a new one if none was given. A known id is replaced."""
        batch = self._tokenizer.batch([self._tokenizer.pack(message)])
        label = label_of(message, id, author)
        with self._lock:
            return self._history.learn(batch, [label]).last_id

    def learn_many(self, messages: Iterable[Message]) -> None:
        """Learn messages in order, with the same result as `learn` on each, but faster.

        A list is checked whole before any of it is learned. An iterator is taken a batch at a time.
        """
        self._learn_many(messages)

    def writer(self, id: str | int | None = None, author: str | None = None) -> Writer:
        """Begin a message that is learned token by token."""
        return Writer(self._history, self._tokenizer, self._lock, label_of("", id, author))

    def resample(self, sweeps: int = 1) -> None:
        """Gibbs sweeps: take each token out and seat it again, in the light of all the others."""
        for _ in range(checks.integer("sweeps", sweeps)):
            with self._lock:
                ids = list(self._ledger.entries)
            for start in range(0, len(ids), _MESSAGES_A_SWEEP):
                with self._lock:
                    self._history.resample(ids[start : start + _MESSAGES_A_SWEEP], self.workers)

    def join(self, topics: Guide | None, held_out: Iterable[Post] = ()) -> Leaning:
        """Let a topic model guide the queries that name an `author`, a `section` or a `thread`.

        How much it counts, and the author's own words, is fitted on `held_out`: posts that neither model
        has learned. Both models may go on learning. The link is not saved, and None ends it.
        """
        if topics is not None and not isinstance(topics, Guide):
            raise BadType(f"topics must be a model such as ATHDP, not {type(topics).__name__}")
        sample = [(packed, origin) for packed, origin in self._with_origins(held_out, "held_out") if origin]
        with self._lock:
            guidance = Guidance(self._reader, self._ledger, topics)
            guidance.fit(sample)
            self._guidance = guidance
            return guidance.leaning

    # Scoring

    def log_prob(self, message: Message, **origin: Unpack[Origin]) -> float:
        """The natural logarithm of the message's probability, its end and new words' spellings included."""
        packed, known = self._tokenizer.pack(message), origin_of(**origin) if origin else None
        with self._lock:
            return float(self._guidance.scores(packed, known).sum())

    def perplexity(self, messages: Iterable[Message], learn: bool = False, *, guided: bool = False) -> float:
        """Perplexity per token, ends counted. With `learn`, each token is scored and then learned.

        With `guided`, each `Post` is scored given its own author, section and thread.
        """
        if checks.flag("guided", guided):
            if checks.flag("learn", learn):
                raise BadValue("learn and guided cannot go together")
            total, count = 0.0, 0
            for message, origin in self._with_origins(messages, "messages"):
                with self._lock:
                    scores = self._guidance.scores(message, origin)
                total, count = total + scores.sum(), count + len(scores)
        elif checks.flag("learn", learn):
            total, count = self._learn_many(messages, scored=True)
        else:
            total, count = self._total_score(messages)
        return perplexity(total, count)

    def explain(self, message: Message) -> list[Explanation]:
        """For each token and the end: its probability, and the posterior over its Markov order."""
        packed = self._tokenizer.pack(message)
        with self._lock:
            return self._reader.explain(packed)

    # Predicting

    def predict(self, context: Message = "", k: int = 10, **origin: Unpack[Origin]) -> list[Prediction]:
        """The `k` likeliest tokens after the beginning of a message. END may be among them."""
        packed, k = self._tokenizer.pack(context, "context"), checks.integer("k", k)
        with self._lock:
            if origin and (known := origin_of(**origin)):
                from imm.dense.guided import predict

                return predict(self._guidance, known, packed, k)
            return self._reader.predict(*self._reader.words(packed), k)

    def complete(self, typed: str, k: int = 3) -> list[Completion]:
        """Ways to finish the last word of `typed`, or after a space, to go on. A sure phrase comes whole."""
        if not isinstance(typed, str):
            raise BadType(f"typed must be a string, not {type(typed).__name__}")
        k = checks.integer("k", k)
        with self._lock:
            return complete(self._reader, typed, k)

    def distribution(
        self, contexts: Iterable[Message], device: Any = None, **origin: Unpack[Origin]
    ) -> "torch.Tensor":
        """Next-token probabilities: a row for each context, and a column for each of `vocabulary`."""
        from imm.dense.distribution import distribution
        from streams.runtime.devices import torch_device

        packed = [
            self._tokenizer.pack(context, "contexts") for context in checks.plural("contexts", contexts)
        ]
        device = torch_device(device)
        with self._lock:
            if known := origin_of(**origin):
                return self._guidance.distribution(packed, self._guidance.tilt(known), device, self.workers)
            return distribution(self._reader, packed, device, self.workers)

    @property
    def vocabulary(self) -> Vocabulary:
        """The known tokens, then END and UNKNOWN. Integer id i has column i."""
        with self._lock:
            return self._reader.vocabulary()

    def cursor(self, context: Message = "") -> Cursor:
        """A position after `context`, to move token by token."""
        packed = self._tokenizer.pack(context, "context")
        return Cursor(Context(self._reader, self._reader.tokens_of(packed)), self._lock)

    # Generating

    def generate(
        self,
        prompt: Message = "",
        max_tokens: int = 100,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        **limits: Unpack[Options],
    ) -> Any:
        """Draw the rest of a message: text to append to `prompt`, or a list of integer ids.

        Temperature (0 takes the likeliest token), `top_k` and `top_p` apply in this order.

        Args:
            stop: end before the first of these strings.
            min_tokens: do not draw END sooner.
            blocked: tokens never to draw.
            max_copy: never repeat more than this many tokens of a learned message in a row.
            author, section, thread: write as this author would, there. See `join`.
        """
        generation = self._generation(prompt, max_tokens, temperature, top_k, top_p, seed, **limits)
        return generation.whole(self._lock)

    def generate_stream(
        self,
        prompt: Message = "",
        max_tokens: int = 100,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        **limits: Unpack[Options],
    ) -> Iterator[Any]:
        """Like `generate`, in pieces that add up to its result."""
        generation = self._generation(prompt, max_tokens, temperature, top_k, top_p, seed, **limits)
        return generation.pieces(self._lock)

    def generate_many(
        self,
        prompts: Iterable[Message],
        max_tokens: int = 100,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        device: Any = None,
        **limits: Unpack[Options],
    ) -> list[Any]:
        """Like `generate`, for each prompt. With a `device`, torch draws for all of them at once."""
        prompts = list(checks.plural("prompts", prompts))
        entropy = None if seed is None else checks.integer("seed", seed, 0, 2**64 - 1)
        seeds = np.random.SeedSequence(entropy).generate_state(len(prompts), np.uint64).tolist()
        generations = [
            self._generation(prompt, max_tokens, temperature, top_k, top_p, own_seed, **limits)
            for prompt, own_seed in zip(prompts, seeds, strict=True)
        ]
        if device is None:
            return [generation.whole(self._lock) for generation in generations]
        from imm.dense.sample import generate_together
        from streams.runtime.devices import torch_device

        return generate_together(generations, torch_device(device), self._lock, self.workers)

    # Looking inside

    def phrases(self, k: int = 20) -> list[Phrase]:
        """The `k` likeliest units of a context and a word, each at its latent order."""
        k = checks.integer("k", k)
        with self._lock:
            return self._reader.phrases(k)

    def export_arpa(self, path: str | os.PathLike[str], order: int = 5) -> None:
        """Write the tree, without the adaptive experts, as an ARPA n-gram file of order 2 to 6."""
        order = checks.integer("order", order, 2, 6)
        with self._lock:
            parts = arpa_text(self._reader, order)
        replace_file(path, parts)

    def stats(self) -> Stats:
        with self._lock:
            state, ledger = self._memory.state, self._ledger
            return Stats(
                messages=len(ledger.entries),
                tokens=ledger.tokens,
                nodes=int(state.trees[0].census[0].nodes),
                bytes=bytes_held((state, self._memory.blend)) + ledger.bytes_held(),
                words=state.closed_size or word_count(state.lexicon),
            )

    def _set_up(self, settings: Settings, state: State) -> None:
        self._settings, self._memory = settings, Memory(state)
        self._history = History(self._memory, self._ledger, settings.window, top=len(state.trees[0].words))
        self._reader = Reader(self._memory, self._tokenizer)
        self._guidance = Guidance(self._reader, self._ledger)

    def _generation(
        self, *arguments: Any, author: Any = None, section: Any = None, thread: Any = None, **limits: Any
    ) -> Generation:
        if author is section is thread is None or not (origin := origin_of(author, section, thread)):
            return Generation(self._reader, *arguments, **limits)
        from imm.dense.guided import GuidedGeneration

        with self._lock:
            return GuidedGeneration(self._guidance, origin, *arguments, **limits)

    def _with_origins(self, posts: Iterable[Message], name: str) -> Iterator[tuple[Packed, Post | None]]:
        for post in checks.plural(name, posts):
            origin = origin_of(post.author, post.section, post.thread) if isinstance(post, Post) else None
            yield self._tokenizer.pack(post, f"each of {name}"), origin

    def _total_score(self, messages: Iterable[Message]) -> tuple[float, int]:
        """Return the log-probability of the tokens, and their number."""
        stream, workers = iter(checks.plural("messages", messages)), self.workers
        groups: Iterator[Iterator[tuple[list[Packed], list[Label]]]]
        if workers == 1:
            groups = (iter([batch]) for batch in batches(self._tokenizer, stream, _BATCH_SIZE))
        else:  # the threads do the packing too
            lists = iter(lambda: list(islice(stream, workers * _MESSAGES_A_WORKER)), [])
            groups = (batches(self._tokenizer, group, _BATCH_SIZE) for group in lists)
        total, count = 0.0, 0
        for group in groups:
            with self._lock:
                part, tokens = self._reader.total_score((packed for packed, _ in group), workers)
            total, count = total + part, count + tokens
        return total, count

    def _learn_many(self, messages: Iterable[Message], scored: bool = False) -> tuple[float, int]:
        """Return the log-probability of the tokens, and their number."""
        is_whole = isinstance(messages, Collection)
        # Shards seat tokens out of order, so they cannot score them as they come.
        workers = 1 if scored and not self._settings.adaptive else self.workers
        stream = batches(self._tokenizer, messages, _BATCH_SIZE if workers == 1 else _SHARED_BATCH_SIZE)
        checked = list(stream) if is_whole else stream
        total, count = 0.0, 0
        new_ids: list[str] = []
        try:
            for packed, labels in checked:
                batch = self._tokenizer.batch(packed)
                with self._lock:
                    outcome = self._history.learn(batch, labels, scored, workers)
                total, count = total + outcome.log_probability, count + outcome.tokens
                new_ids += outcome.new_ids if is_whole else ()
        except (MemoryError, OverflowError):
            with self._lock:
                self._history.forget(id for id in new_ids if id in self._ledger.entries)
            raise
        return total, count

    def _forget(self, ids: list[str]) -> None:
        self._history.forget(ids)

    def _export(self) -> Contents:
        self._history.close_gaps()
        return Contents(
            {"settings": asdict(self._settings)}, export_state(self._memory.state, self._history.top)
        )

    def _restore(self, contents: Contents) -> None:
        settings = Settings(**contents.facts["settings"])
        self._set_up(settings, restore_state(contents, self._ledger, settings.new_state(self._tokenizer)))
