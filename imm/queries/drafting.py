"""A text while it is being written: its word numbers, the kernels' notes on them, and how it reads."""

from typing import Any, Protocol

import numpy as np

from imm.kernels.generate.brackets import closers
from imm.kernels.generate.draft import NOTE, PROGRESS, Draft, begin_draft, spell_draft
from imm.kernels.tree.layout import LEAD
from imm.memory import Memory
from imm.queries.spelling import gaps_before, texts_of
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD
from streams.kernels.jit.decorators import direct
from streams.text.tokenizers import Message, Packed, Tokenizer, from_utf8, text_of, to_utf8

INCOMPLETE = "\ufffd"  # what half of a character decodes to
ENDING = 128  # characters of a text that decide how the next token is spelled
_TRUST = 0.03  # with more, a text that repeats itself is copied far more than markovify would
_begin_draft, _spell_draft = direct(begin_draft), direct(spell_draft)


class WordSource(Protocol):
    """What a draft needs of a `Predictor`."""

    memory: Memory
    tokenizer: Tokenizer

    def words(self, packed: Packed, room: int = 1) -> tuple[Array, int]: ...

    def find_gaps(self, draft: Draft, start: int, stop: int) -> None: ...


class Drafting:
    """The words after a prompt, from `words[first]` on. It lasts until the model changes.

    `packed` is the prompt's tokens. If they leave out its unfinished last word, that is the `fragment`.
    """

    def __init__(
        self, predictor: WordSource, prompt: Message, packed: Packed, room: int, fragment: str = ""
    ) -> None:
        self._memory, self._tokenizer, self._prompt = predictor.memory, predictor.tokenizer, prompt
        self._find_gaps = predictor.find_gaps
        self.words, self.first = predictor.words(packed, room + 1)
        self.texts, self.fragment = texts_of(self._memory, self._tokenizer), fragment
        barred = np.empty(self._memory.word_limit(), np.int32)
        self.draft = Draft(self.words, np.empty(len(self.words), NOTE), barred, np.zeros(1, PROGRESS))
        self.draft.progress[0].trust = 1
        self._before = before = text_of(prompt)
        self.prompt_bytes = prompt if isinstance(prompt, bytes) else to_utf8(before.removesuffix(fragment))
        # A prompt that ends with white space, or is a list of tokens, needs no gap after it.
        self._needs_gap = not before[-1].isspace() if before else self.first == LEAD
        self._text = np.empty(1024, np.uint8)

    def block(self, words: Array) -> None:
        """Never draw these words."""
        words = np.unique(words)
        self.draft.barred[: len(words)], self.draft.progress[0].blocked = words, len(words)

    def sample(self) -> None:
        """Draw at random from now on, and so lean less on contexts that lead into copying."""
        progress = self.draft.progress[0]
        progress.is_sampling, progress.trust = True, _TRUST

    def read(self, stop: int) -> None:
        """Take notes on the words up to `stop`, which were put there from outside."""
        _begin_draft(self.texts, self.draft, self.prompt_bytes, self.first, stop)

    def tokens(self, stop: int) -> list[Any]:
        return self._memory.tokens(self.words[self.first : stop])

    def closers(self, position: int) -> str:
        """What closes all that is open after the word there, unless a held message ends just so."""
        opened, _, _, source, _ = self.draft.notes.item(position)
        return closers(opened) if opened and not (source and self.words[position] == END_WORD) else ""

    def text(self, stop: int, ended: bool = False) -> Any:
        """The continuation up to `stop`. If the message has `ended` there, with its last gap."""
        if not self._tokenizer.keeps_gaps:
            text = self._tokenizer.continuation(self._prompt, self.tokens(stop))
            return text.lstrip()[len(self.fragment) :] if self.fragment else text
        if self._needs_gap and not self.fragment:
            self._find_gaps(self.draft, self.first, stop + ended)
            lexicons = self.texts.spellings, self.texts.spacing.lexicon
            while (length := _spell_draft(*lexicons, self.draft, self.first, stop + ended, self._text)) >= 0:
                if length <= len(self._text):
                    return from_utf8(self._text[:length].tobytes())
                self._text = np.empty(2 * length, np.uint8)
        return "".join(self.pieces(stop, ended))

    def pieces(self, stop: int, ended: bool = False) -> list[Any]:
        """The same, cut into a piece for each token. A character of several tokens goes to the last."""
        tokens = self.tokens(stop)
        if not tokens:
            return []
        pieces = self._spaced(tokens, ended) if self._tokenizer.keeps_gaps else self._decoded(tokens)
        if self.fragment:
            pieces[0] = pieces[0].lstrip()[len(self.fragment) :]
        return pieces

    def _spaced(self, tokens: list[str], ended: bool) -> list[str]:
        self._find_gaps(self.draft, self.first, self.first + len(tokens) + ended)
        numbers = self.draft.notes["gap"][self.first :][: len(tokens) + ended]
        gaps = gaps_before(
            tokens, numbers, self.texts.spacing.lexicon, self._before.removesuffix(self.fragment)
        )
        if not self._needs_gap:
            typed = self._before[len(self._before.rstrip()) :]
            gaps[0] = gaps[0][len(typed) :] if typed and gaps[0].startswith(typed) else ""
        pieces = list(map(str.__add__, gaps, tokens))
        pieces[-1] += gaps[-1] * ended
        return pieces

    def _decoded(self, tokens: list[Any]) -> list[Any]:
        prompt, pieces, done = self._before[-ENDING:] or self._prompt, [], 0
        for stop in range(1, len(tokens) + 1):
            piece = self._tokenizer.continuation(prompt, tokens[done:stop])
            if isinstance(piece, str):
                if piece.endswith(INCOMPLETE) and stop < len(tokens):
                    pieces.append("")
                    continue
                prompt = (text_of(prompt) + piece)[-2 * ENDING :]
            pieces.append(piece)
            done = stop
        return pieces


def detokenized(predictor: WordSource, prompt: Message, packed: Packed, words: Array) -> Any:
    """What to append to the prompt so that these known words follow it."""
    drafting = Drafting(predictor, prompt, packed, len(words))
    stop = drafting.first + len(words)
    drafting.words[drafting.first : stop] = words
    drafting.read(stop)
    return drafting.text(stop)
