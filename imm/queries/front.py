"""The public methods that whole and sharded models share. They check arguments and take the lock."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack
from weakref import proxy

from imm.learning.batches import ItemInThread
from imm.queries.blocking import blocked_of
from imm.queries.drafting import detokenized
from imm.queries.generation import Generation
from imm.queries.guidance import origin_of
from imm.queries.options import Asking, Keywords, Origin, check_keywords, sampling_options
from imm.queries.predictor import Predictor
from imm.queries.suggestions.offers import Offers
from imm.queries.suggestions.privacy import Privacy
from imm.results import Prediction, Stats
from streams import checks
from streams.base.admission import Item
from streams.base.model import StreamModel
from streams.base.perplexity import perplexity
from streams.errors import BadValue
from streams.events import Post
from streams.formats import frames
from streams.kernels.batch import UNKNOWN_WORD
from streams.kernels.lexicon import word_count
from streams.text.tokenizers import Message, Packed
from streams.text.vocabulary import warn_of_untokenized, words_of


class LanguageModel(StreamModel):
    """A subclass provides `_admission`, `_predictor`, and a predictor for the queries that name an origin."""

    _predictor: Predictor
    _latest: Generation | None = None

    @property
    def min_authors(self) -> int:
        """How many authors must have written a word before a named other is offered it. It may be changed."""
        return int(self._settings.min_authors)

    @min_authors.setter
    def min_authors(self, count: int) -> None:
        with self._lock:
            self._settings = replace(self._settings, min_authors=count)

    @property
    def hide_secrets(self) -> bool:
        """Whether one author's addresses, long numbers and passwords are withheld. It may be changed."""
        return bool(self._settings.hide_secrets)

    @hide_secrets.setter
    def hide_secrets(self, hides: bool) -> None:
        with self._lock:
            self._settings = replace(self._settings, hide_secrets=hides)

    def learn(
        self,
        message: Message,
        id: str | int | None = None,
        author: str | None = None,
        thread: str | None = None,
    ) -> str:
        """Learn one message, and return its id: a new one if none was given. A known id is replaced."""
        item = self._checked(message, "message", id, author, thread)
        with self._lock:
            return self._learn([item]).ids[0]

    def learn_many(self, messages: Iterable[Message]) -> None:
        """Learn messages in order. It is faster than `learn` on each and, without shards, gives the same.

        A list is checked whole first, and if learning it fails, the model gets back the messages that it
        had, or its shards refuse all further calls. An iterator is learned as a series of such lists.
        """
        self._learn_many(messages, self.workers)

    def log_prob(self, message: Message, **origin: Unpack[Origin]) -> float:
        """The natural logarithm of the message's probability, its end and new words' spellings included."""
        predictor = self._predictor_for("log_prob", origin) if origin else self._predictor
        packed = self._tokenizer.pack(message)
        with self._lock:
            warn_of_untokenized(self._tokenizer, predictor.memory.lexicon, message, "message")
            return float(predictor.scores([packed]).sum())

    def perplexity(self, messages: Iterable[Message], learn: bool = False, *, guided: bool = False) -> float:
        """Perplexity per token, ends counted. With `learn`, each token is scored and then learned.

        With `guided`, each `Post` is scored given its own author, section and thread.
        """
        if checks.flag("learn", learn) & checks.flag("guided", guided):
            raise BadValue("learn and guided cannot go together")
        if learn:
            return perplexity(*self._learn_many(messages, self._scoring_workers(), scored=True))
        if not guided:
            return perplexity(*self._total_score(messages))
        posts = self._with_origins(messages, "messages")
        each = ((self._guided(origin) if origin else self._predictor, [packed]) for packed, origin in posts)
        return perplexity(*self._sum_scores(each))

    def predict(self, context: Message = "", k: int = 10, **asking: Unpack[Asking]) -> list[Prediction]:
        """The `k` likeliest tokens after the beginning of a message. END may be among them.

        Left out are those that the `author` may not see, and those that are `blocked` or end such a phrase.
        """
        predictor = self._predictor_for("predict", asking, Asking) if asking else self._predictor
        offers = self._offers_for(predictor, asking)
        packed, k = self._tokenizer.pack(context, "context"), checks.integer("k", k)
        with self._lock:
            return offers().predict(*predictor.words(packed), k, lambda: self._tokenizer.tokens(packed))

    def generate(
        self,
        prompt: Message = "",
        max_tokens: int = 100,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        **more: Unpack[Keywords],
    ) -> Any:
        """Draw the rest of a message: text to append to `prompt`, or a list of integer ids.

        It draws among the tokens that were seen after the last few, closes brackets and quotes, and does not
        loop. Temperature (0 takes the likeliest token), `top_k` and `top_p` apply in this order.

        Args:
            stop: end before the first of these strings.
            min_tokens: do not draw END sooner.
            max_chars: return at most so many characters, up to the end of a sentence.
            blocked: words and phrases never to write, in any case, or ids.
            max_copy: never repeat more than this many tokens of a learned message in a row.
            smoothed: draw from all of `distribution` instead, as the paper does.
            author, section, thread: write as this author would, there, with the words that they may see.
        """
        predictor = self._predictor_for("generate", more, Keywords) if more else self._predictor
        options = sampling_options(self._tokenizer, max_tokens, temperature, top_k, top_p, seed, more)
        generation = self._latest  # a bot asks the same again and again, so its layout is kept
        if not (generation and generation.is_like(predictor, prompt, options)):
            privacy = LanguageModel._privacy_for(proxy(self), more)  # a cycle would delay freeing the model
            generation = self._latest = Generation(predictor, privacy, prompt, options)
        return generation.whole(self._lock, options.seed)

    def detokenize(self, tokens: Sequence[Any], prompt: Message = "") -> Any:
        """What to append to `prompt` so that these tokens follow it, spaced as the model has learned."""
        tokenizer, predictor = self._tokenizer, self._predictor
        packed, context = (
            tokenizer.pack(list(checks.plural("tokens", tokens)), "tokens"),
            tokenizer.pack(prompt, "prompt"),
        )
        with self._lock:
            words = words_of(predictor.memory.lexicon, tokenizer.batch([packed]))
            if UNKNOWN_WORD in words:
                return tokenizer.continuation(prompt, tokenizer.tokens(packed))
            return detokenized(predictor, prompt, context, words)

    def stats(self) -> Stats:
        with self._lock:
            memory, ledger, (nodes, elsewhere) = self._predictor.memory, self._ledger, self._tree_size()
            held = memory.bytes_held() + ledger.bytes_held() + elsewhere
            words = memory.closed_size or word_count(memory.lexicon)
            return Stats(len(ledger.entries), ledger.tokens, nodes, held, words)

    def _checked(
        self, message: Message, argument: str, id: Any = None, author: Any = None, thread: Any = None
    ) -> Item[Packed]:
        packed = self._tokenizer.pack(message, argument)
        if isinstance(message, Post):
            id, author = message.id if id is None else id, message.author if author is None else author
            thread = message.thread if thread is None else thread
        if id is author is thread is None:
            return packed, None, None
        item = packed, checks.label("id", id), checks.label("author", author)
        if (name := checks.label("thread", thread)) is not None:
            item = ItemInThread(item)
            item.thread = name
        return item

    def _batches(self, messages: Iterable[Message]) -> Iterator[list[Packed]]:
        for batch in self._admission.portions(self._all_checked(messages), workers=1):
            yield [packed for packed, _, _ in batch]

    def _predictor_for(self, caller: str, keywords: Mapping[str, Any], allowed: type = Origin) -> Predictor:
        check_keywords(caller, keywords, allowed.__annotations__)
        return self._guided(origin) if (origin := origin_of(**keywords)) else self._predictor

    def _privacy_for(self, keywords: Mapping[str, Any]) -> Callable[[], Privacy | None]:
        """A function to call under the lock, for the rules that hold just then."""
        if not keywords:
            return lambda: self._privacy(None, None)
        author, thread = (checks.label(name, keywords.get(name)) for name in ("author", "thread"))
        return lambda: self._privacy(author, thread)

    def _offers_for(self, predictor: Predictor, keywords: Mapping[str, Any]) -> Callable[[], Offers]:
        privacy = self._privacy_for(keywords)
        blocked = blocked_of(keywords["blocked"], self._tokenizer) if "blocked" in keywords else None
        return lambda: Offers(predictor, privacy(), blocked)

    def _privacy(self, author: str | None, thread: str | None) -> Privacy | None:
        """What an asker may see, or None for everything."""
        if self._settings.hide_secrets and self._ledger.author_count() > 1 and not self._tokenizer.size:
            return Privacy(self._predictor.memory, self._tokenizer)
        return None

    def _with_origins(self, posts: Iterable[Message], name: str) -> Iterator[tuple[Packed, Post | None]]:
        for post in frames.messages(name, posts):
            origin = origin_of(post.author, post.section, post.thread) if isinstance(post, Post) else None
            yield self._tokenizer.pack(post, f"each of {name}"), origin

    def _total_score(self, messages: Iterable[Message]) -> tuple[float, int]:
        """The log-probability of the messages, and the number of their tokens and ends."""
        return self._sum_scores((self._predictor, packed) for packed in self._batches(messages))

    def _sum_scores(self, batches: Iterable[tuple[Predictor, list[Packed]]]) -> tuple[float, int]:
        total, count = 0.0, 0
        for predictor, packed in batches:
            with self._lock:
                scores = predictor.scores(packed)
            total, count = total + scores.sum(), count + len(scores)
        return total, count

    @abstractmethod
    def _guided(self, origin: Post) -> Predictor:
        """The predictor for this author, section and thread."""

    @abstractmethod
    def _scoring_workers(self) -> int:
        """The threads that can score each token and then learn it."""

    @abstractmethod
    def _tree_size(self) -> tuple[int, int]:
        """The main tree's nodes, and the bytes that other processes hold."""
