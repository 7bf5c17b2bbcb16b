"""Between tokens and the text that they stand for, which the answers need side by side."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from imm.model import InfiniteMarkovModel
from imm.queries.drafting import INCOMPLETE
from imm.results import END, Token
from streams.text.tokenizers import Message

_SPACE = re.compile(r"\s*")
_LONGEST_CHARACTER = 4  # bytes


class TokenText:
    """It stays valid whatever the model learns. Only `alternative` takes the model's lock."""

    def __init__(self, lm: InfiniteMarkovModel) -> None:
        self._lm, self._tokenizer, self.has_text = lm, lm.tokenizer, lm.tokenizer.name != "integers"

    def count(self, messages: Sequence[Message]) -> int:
        """The number of tokens in the messages, with one for the end of each."""
        return len(self._tokenizer.batch(list(map(self._tokenizer.pack, messages))).tokens) + len(messages)

    def text(self, tokens: list[Any]) -> str:
        return str(self._tokenizer.continuation("", tokens))

    def alternative(self, token: Token, after: str) -> str:
        """How a token would have read. The end is empty, and a lone byte is named as OpenAI names it."""
        if token is END:
            return ""
        if self._tokenizer.name == "bytes" and isinstance(token, int) and token >= 0x80:
            return f"bytes:\\x{token:02x}"
        return str(self._lm.detokenize([token], after))

    def parts(self, text: str, tokens: Sequence[Token]) -> Iterator[str]:
        """Cut `text` into a part for each of its tokens. A character of several tokens goes to the last."""
        at, waiting = 0, list[Token]()
        for token in tokens[:-1]:
            waiting.append(token)
            start, spelled = at, self.text(waiting)
            if not text.startswith(spelled, at):
                spelled = spelled.strip()
                if is_unfinished(spelled, waiting):
                    yield ""
                    continue
                at = _SPACE.match(text, at).end()  # type: ignore[union-attr]
            at, waiting = at + len(spelled), []
            yield text[start:at]
        if tokens:
            yield text[at:]


def is_unfinished(text: str, tokens: Sequence[Token]) -> bool:
    """Whether more tokens could make a whole character of the end of their text."""
    return text.endswith(INCOMPLETE) and len(tokens) < _LONGEST_CHARACTER
