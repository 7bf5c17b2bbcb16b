"""Drawing from whole distributions in torch: for many prompts at once, or under guidance."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from imm.dense.device_cache import resident
from imm.dense.distribution import in_chunks
from imm.dense.host_rows import contexts_of
from imm.kernels.query.batch_rows import Contexts
from imm.queries.generation import Generation
from streams.errors import BadValue
from streams.kernels.arrays import Array, Record
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.runtime import devices

_LEAST_ROOM = 128  # tokens
_GRAINS = 2**32  # of the likeliest word; whole numbers add up exactly, in any order


class Drawer:
    """Draws one step after another, by a generation's options. Callers hold the model's lock."""

    def __init__(self, generation: Generation, device: torch.device, workers: int = 1) -> None:
        self._generation, self._device, self._workers = generation, device, workers
        self._random = np.random.default_rng(int(generation.random[0]))
        self._steps, self._version = 0, -1

    def draw(self, contexts: Contexts) -> Array:
        """The next word of each context."""
        reader, options = self._generation.reader, self._generation.options[0]
        if self._version != reader.memory.version:
            self._factors, self._version = self._new_factors(), reader.memory.version
        points = devices.send(self._random.integers(2**63, size=(len(contexts.spans), 1)), self._device)
        drawn = []
        for some, rows in in_chunks(reader, contexts, self._device, self._workers):
            rows *= self._factors
            if self._steps < options.min_tokens:
                rows[:, -2] = 0
            rows[:, -2] += rows.amax(1) == 0  # nothing is left but to end
            drawn.append(_draw_columns(rows, options, points[some]))
        self._steps += 1
        return np.asarray(resident(reader).columns[torch.cat(drawn).cpu().numpy()])

    def _new_factors(self) -> torch.Tensor:
        home, tilt = resident(self._generation.reader), self._generation.tilt()
        if tilt is None:
            factors = torch.ones(len(home.columns), dtype=torch.float32, device=self._device)
        else:
            factors = devices.send(np.exp(tilt).astype(np.float32), self._device)
        barred = home.column_of[np.append(self._generation.blocked_words(), UNKNOWN_WORD)]
        return factors.index_fill_(0, devices.send(barred.astype(np.int64), self._device), 0)


def _draw_columns(rows: torch.Tensor, options: Record, points: torch.Tensor) -> torch.Tensor:
    """Apply the temperature, top-k and top-p, and find the column under each random point."""
    columns = None
    if options.top_k or options.top_p < 1:
        rows, columns = rows.topk(min(int(options.top_k) or rows.shape[1], rows.shape[1]))
    rows /= rows.amax(1, keepdim=True)
    if options.temperature != 1:
        rows.pow_(max(1 / float(options.temperature), 1e-30))  # 0 ** 0 would be 1
    sums = rows.mul_(_GRAINS).long().cumsum_(1)
    totals = sums[:, -1:]
    if options.top_p < 1:  # the nucleus ends with the first word that reaches it
        wanted = (totals.float() * float(options.top_p)).long().minimum(totals)
        totals = sums.gather(1, torch.searchsorted(sums, wanted))
    places = torch.searchsorted(sums, points % totals, right=True)
    return (places if columns is None else columns.gather(1, places))[:, 0]


def generate_together(
    generations: list[Generation],
    device: torch.device,
    lock: AbstractContextManager[object],
    workers: int = 1,
) -> list[Any]:
    """The generations differ in their prompts and seeds only. The model is free between two steps."""
    if not generations:
        return []
    reader, max_tokens = generations[0].reader, generations[0].max_tokens
    if generations[0].options[0].max_copy:
        raise BadValue("max_copy needs device=None")
    drawer, going = Drawer(generations[0], device, workers), np.arange(len(generations))
    drawn: list[list[Any]] = [[] for _ in generations]
    version, full = -1, 0
    for step in range(max_tokens):
        with lock:
            if version != reader.memory.version or step == full:  # word numbers may have changed
                version, full = reader.memory.version, min(max_tokens, 2 * step + _LEAST_ROOM)
                packed = [generations[number].followed_by(drawn[number]) for number in going.tolist()]
                contexts = contexts_of(reader, packed, room=full - step)
            words = drawer.draw(contexts)
            goes_on = words != END_WORD
            going, words, spans = going[goes_on], words[goes_on], contexts.spans[goes_on]
            if not len(going):
                break
            tokens = reader.tokens(words)
        contexts = contexts._replace(spans=spans)
        contexts.words[spans["start"] + spans["length"]] = words
        spans["length"] += 1
        for number, token in zip(going.tolist(), tokens, strict=True):
            drawn[number].append(token)
    return [generation.result(tokens) for generation, tokens in zip(generations, drawn, strict=True)]
