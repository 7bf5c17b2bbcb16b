"""Ranking and drawing tokens from guided distributions, which are as wide as the vocabulary."""

from typing import Any

from imm.dense.host_rows import prefixes_of
from imm.dense.sample import Drawer
from imm.queries.generation import Generation
from imm.queries.guidance import Guidance
from imm.results import Prediction
from streams.errors import BadValue
from streams.events import Post
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD
from streams.runtime.devices import torch_device
from streams.text.tokenizers import Packed


def predict(guidance: Guidance, origin: Post, context: Packed, k: int) -> list[Prediction]:
    row = guidance.distribution([context], guidance.tilt(origin))[0, :-1]  # without UNKNOWN
    best, vocabulary = row.topk(min(k, len(row))), guidance.reader.vocabulary()
    return list(
        map(Prediction, (vocabulary[column] for column in best.indices.tolist()), best.values.tolist())
    )


class GuidedGeneration(Generation):
    def __init__(self, guidance: Guidance, origin: Post, *arguments: Any, **limits: Any) -> None:
        super().__init__(guidance.reader, *arguments, **limits)
        if self.options[0].max_copy:
            raise BadValue("max_copy cannot go with author, section or thread")
        guidance.check(origin)
        self._guidance, self._origin, self._drawer = guidance, origin, Drawer(self, torch_device(None))

    def tilt(self) -> Array:
        return self._guidance.tilt(self._origin)

    def _draw(self, words: Array, start: int, count: int) -> list[Any]:
        contexts, stop = prefixes_of(words, start, start), start
        while stop < start + count and (word := self._drawer.draw(contexts)[0]) != END_WORD:
            words[stop] = word
            contexts.spans["length"] = stop = stop + 1
        return self.reader.tokens(words[start:stop])
