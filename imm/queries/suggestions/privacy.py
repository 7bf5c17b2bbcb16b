"""What an asker may be offered, of all that a model holds.

A phrase is *open* to them if they wrote it, if it is in their thread or unsigned, or if enough authors wrote
it. A named author is offered only open words. Nobody is offered a part of a secret that is not open.
"""

from bisect import bisect, bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
import regex

from imm.kernels.spacing import UNKNOWN_GAP
from imm.kernels.tree.layout import LEAD
from imm.memory import Memory
from imm.queries.spelling import texts_of
from imm.queries.suggestions.authorship import Authorship
from imm.queries.suggestions.consensus import Ranked, intruders
from imm.queries.suggestions.secrets import SIGN, secrets_in
from imm.queries.suggestions.sources import Sources
from imm.settings import Settings
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, SEPARATOR
from streams.kernels.lexicon import Lexicon
from streams.text.tokenizers import Tokenizer, from_utf8
from streams.text.vocabulary import live_words, spelled
from streams.text.words import UNSPACED

_WORD = regex.compile(rf"(?V1)[[\w\ufffd]--[{UNSPACED}]]+")
_REACH = 64  # tokens on either side of one, in which its word or its secret lies
_LONGEST_MATCH, _SOURCES = 24, 3  # tokens that say where a word comes from; the occurrences that are read


def has_whole_words(tokenizer: Tokenizer) -> bool:
    return tokenizer.name in ("words", "whitespace", "content", "integers")


class Privacy:
    """For a model that does not know who wrote what: it withholds every token that looks like a secret."""

    def __init__(self, memory: Memory, tokenizer: Tokenizer) -> None:
        self.memory, self.tokenizer = memory, tokenizer

    def open_words(self) -> Array | None:
        """Whether each word number may be offered at all, or None if all may."""
        return None

    def plain_words(self) -> Array:
        """For each word number, False if it is withheld as a secret by itself. It reads them all."""
        is_plain, words = np.ones(self.memory.word_limit(), bool), live_words(self.memory.lexicon)
        is_plain[words] = [not (SIGN.search(it) and secrets_in(it)) for it in self.memory.tokens(words)]
        return is_plain

    def suspects(self, words: Array) -> Sequence[int]:
        """The offsets of those words that `allows` might refuse. It is far quicker than asking for each."""
        if not has_whole_words(self.tokenizer):
            return range(len(words))
        suspects: list[int] = []
        if not self.memory.closed_size:
            text = from_utf8(spelled(self.memory.lexicon, words, b" "))
            if SIGN.search(text):
                tokens = self.memory.tokens(words)
                suspects = [at for at, token in enumerate(tokens) if SIGN.search(token)]
        if (is_open := self.open_words()) is not None and not (are_open := is_open[words]).all():
            return sorted({*suspects, *np.flatnonzero(~are_open).tolist()})
        return suspects

    def first_withheld(self, words: Array, start: int, stop: int) -> int | None:
        """The offset of the first word between these positions that is not allowed."""
        return next(
            (at for at in self.suspects(words[start:stop]) if not self.allows(words, start + at)), None
        )

    def allows(self, words: Array, position: int) -> bool:
        """Whether the word at this position may be offered after those before it."""
        return words[position] == END_WORD or not secrets_in(self._token(words, position))

    def allows_phrase(self, phrase: Array) -> bool:
        """Whether words that are each allowed may be offered together."""
        return True

    def intruders(self, words: Array, position: int, ranked: Ranked) -> int:
        """How many of the best words at a position must give way. See `consensus`."""
        return 0

    def _token(self, words: Array, position: int) -> str:
        return str(self.memory.tokens(words[position : position + 1])[0])


class PrivacyByAuthor(Privacy):
    """The rules for one asker. It lasts until the model changes."""

    def __init__(
        self,
        authorship: Authorship,
        tokenizer: Tokenizer,
        settings: Settings,
        author: str | None,
        thread: str | None,
    ) -> None:
        super().__init__(authorship.messages.memory, tokenizer)
        self._authorship, self._ledger = authorship, authorship.messages.ledger
        self._sources = Sources(self.memory, self._ledger, tokenizer)
        self._author, self._thread = author, None if author is None else thread
        self._least = 1 if author is None else settings.min_authors
        has_text = tokenizer.name != "integers"
        self._hides_secrets = settings.hide_secrets and has_text and self._ledger.author_count() > 1

    def open_words(self) -> Array | None:
        return self._open_words(self._least) if self._least > 1 else None

    def plain_words(self) -> Array:
        is_plain = self._authorship.remembered("plain", super().plain_words) | (not self._hides_secrets)
        return np.asarray(is_plain | self._open_words(max(self._least, 2)))

    def allows(self, words: Array, position: int) -> bool:
        word, for_secrets = words[position : position + 1], max(self._least, 2)
        if word[0] == END_WORD:
            return True
        if not self._is_open(word, self._least):
            return False
        if has_whole_words(self.tokenizer):
            if not (self._hides_secrets and SIGN.search(token := self._token(words, position))):
                return True
            if secrets_in(token):
                return self._is_open(word, for_secrets)
        elif not self._hides_secrets and self._least == 1:
            return True
        # The token may be a part of something longer. The text that would be copied shows of what.
        ending = self._sources.longest_ending(words[max(position - _LONGEST_MATCH, LEAD - 1) : position + 1])
        if len(ending) < 2 or self._is_open(ending, for_secrets):
            return True
        sources = self._sources.ends(ending, _SOURCES)
        return all(self._is_open(*whole) for source in sources for whole in self._wholes(source))

    def allows_phrase(self, phrase: Array) -> bool:
        return self._is_open(phrase, self._least)

    def intruders(self, words: Array, position: int, ranked: Ranked) -> int:
        if self._author is None or not has_whole_words(self.tokenizer):
            return 0
        return intruders(self._sources, self._author, words, position, ranked)

    def _open_words(self, least: int) -> Array:
        def work_out() -> Array:
            is_open = self._authorship.are_shared(least)
            is_open[self._authorship.writings(self._author).whole.words] = True
            is_open[self._authorship.writings(thread=self._thread).whole.words] = True
            is_open[END_WORD] = True
            return is_open

        return self._authorship.remembered(("open", self._author, self._thread, least), work_out)

    def _is_open(self, phrase: Array, least: int) -> bool:
        if least == 1:
            return True
        if len(phrase) == 1:
            return bool(self._open_words(least)[phrase[0]])
        authors = set()
        for id in self._sources.holders(phrase):
            authors.add(author := self._sources.author_of(id))
            is_in_thread = self._thread is not None and self._ledger.threads.get(id) == self._thread
            if author in (None, self._author) or is_in_thread or len(authors) >= least:
                return True
        return False

    def _wholes(self, position: int) -> Iterator[tuple[Array, int]]:
        """The word and the secrets that the history's token is a part of, and the authors that each needs."""
        place, size, _, _ = self._ledger.entries[self._sources.id_at(position)]
        first, stop = max(place, position - _REACH), min(place + size, position + _REACH)
        words, texts = self.memory.history[first:stop], texts_of(self.memory, self.tokenizer)
        tokens = _spellings(texts.spellings, words)
        if self.memory.keeps_gaps:
            numbers = texts.spacing.gaps[first:stop]
            known = zip(numbers.tolist(), _spellings(texts.spacing.lexicon, numbers), strict=True)
            gaps = [" " if number == UNKNOWN_GAP else gap for number, gap in known]
        else:
            gaps = [" " * has_whole_words(self.tokenizer)] * len(tokens)
        pieces = list(map(str.__add__, gaps, tokens))
        text, ends = "".join(pieces), list(accumulate(map(len, pieces)))
        spans = [(span, max(self._least, 2)) for span in secrets_in(text) if self._hides_secrets]
        if self._least > 1 and not has_whole_words(self.tokenizer):
            spans += ((match.span(), self._least) for match in _WORD.finditer(text))
        for (start, end), least in spans:
            if (low := bisect(ends, start)) <= position - first <= (high := bisect_left(ends, end)):
                yield words[low : high + 1], least


def _spellings(lexicon: Lexicon, words: Array) -> list[str]:
    """A token may be a part of a character, and be any byte."""
    return [
        spelled(lexicon, words[at : at + 1], SEPARATOR).decode(errors="replace") for at in range(len(words))
    ]
