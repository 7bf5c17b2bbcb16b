"""The beginning of a message that grows token by token, while the model may change."""

from typing import Any

import numpy as np

from imm.kernels.experts.layout import REACH
from imm.kernels.tree.layout import LEAD, LONGEST_ORDER
from imm.queries.predictor import Reader
from streams.kernels.arrays import Array

_HORIZON = REACH + LONGEST_ORDER  # no earlier token matters


class Context:
    """Word numbers come and go with the vocabulary, so a context holds tokens, and numbers as a cache."""

    def __init__(self, reader: Reader, tokens: list[Any]) -> None:
        self.reader, self.tokens = reader, tokens[-_HORIZON:]
        self._words, self._version = np.empty(0, np.int32), -1

    def place(self, room: int = 1) -> tuple[Array, int]:
        """The words, and the first free position after them. A kernel fills those before `tokens` grows."""
        if len(self.tokens) > 2 * _HORIZON:
            self.tokens, self._version = self.tokens[-_HORIZON:], -1
        position = LEAD + len(self.tokens)
        if self._version != self.reader.memory.version or position + room > len(self._words):
            self._words, _ = self.reader.words(self.reader.tokenizer.pack(self.tokens), room + position + 64)
            self._version = self.reader.memory.version
        return self._words, position

    def copy(self) -> "Context":
        twin = Context(self.reader, [])
        twin.tokens, twin._words, twin._version = self.tokens.copy(), self._words.copy(), self._version
        return twin
