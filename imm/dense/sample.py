"""Drawing from whole distributions in torch: for many prompts at once, or under guidance."""

from collections.abc import Callable

import numpy as np
import torch

from imm.dense.device_cache import DeviceCache
from imm.dense.distribution import in_chunks
from imm.kernels.query.batch_rows import Contexts, mark_copies
from imm.memory import Cached
from imm.queries.options import SamplingOptions
from streams.kernels.arrays import Array
from streams.kernels.batch import UNKNOWN_WORD
from streams.kernels.random import random_state
from streams.runtime import devices

_GRAINS = 2**32  # of the likeliest word; whole numbers add up exactly, in any order


class DenseSampler:
    """Draws the next word of many contexts, one step after another. Callers hold the model's lock.

    It owns the random state and the count of steps. `tilt` gives the logarithm of a factor for each column,
    or None, and is asked again whenever the model has changed.
    """

    def __init__(
        self, options: SamplingOptions, tilt: Callable[[], Array | None], device: torch.device, workers: int
    ) -> None:
        self._options, self._tilt, self._device, self._workers = options, tilt, device, workers
        self._random, self._drawn = np.random.default_rng(int(random_state(options.seed)[0])), 0
        self._factors: Cached[torch.Tensor] = Cached()

    def draw(self, cache: DeviceCache, contexts: Contexts) -> Array:
        options, (columns, column_of) = self._options, cache.columns()
        factors = self._factors.get(cache.memory.version, lambda: self._new_factors(cache))
        points = devices.send(self._random.integers(2**63, size=(len(contexts.spans), 1)), self._device)
        drawn = []
        for some, rows in in_chunks(cache, contexts, self._device, self._workers):
            rows *= factors
            if options.max_copy:
                copies, chunk = np.zeros(rows.shape, np.bool_), contexts._replace(spans=contexts.spans[some])
                mark_copies(cache.memory.history, chunk, options.max_copy, column_of, copies)
                rows.masked_fill_(devices.send(copies, self._device), 0)
            if self._drawn < options.min_tokens:
                rows[:, -2] = 0
            rows[:, -2] += rows.amax(1) == 0  # nothing is left but to end
            drawn.append(_draw_columns(rows, options, points[some]))
        self._drawn += 1
        return np.asarray(columns[torch.cat(drawn).cpu().numpy()])

    def _new_factors(self, cache: DeviceCache) -> torch.Tensor:
        (columns, column_of), tilt = cache.columns(), self._tilt()
        if tilt is None:
            factors = torch.ones(len(columns), dtype=torch.float32, device=self._device)
        else:
            factors = devices.send(np.exp(tilt).astype(np.float32), self._device)
        barred = column_of[np.append(self._options.blocked_words(cache.memory.lexicon), UNKNOWN_WORD)]
        return factors.index_fill_(0, devices.send(barred.astype(np.int64), self._device), 0)


def _draw_columns(rows: torch.Tensor, options: SamplingOptions, points: torch.Tensor) -> torch.Tensor:
    """Apply the temperature, top-k and top-p, and find the column under each random point."""
    columns = None
    if options.top_k or options.top_p < 1:
        rows, columns = rows.topk(min(options.top_k or rows.shape[1], rows.shape[1]))
    rows /= rows.amax(1, keepdim=True)
    if options.temperature != 1:
        rows.pow_(max(1 / options.temperature, 1e-30))  # 0 ** 0 would be 1
    sums = rows.mul_(_GRAINS).long().cumsum_(1)
    totals = sums[:, -1:]
    if options.top_p < 1:  # the nucleus ends with the first word that reaches it
        wanted = (totals.float() * options.top_p).long().minimum(totals)
        totals = sums.gather(1, torch.searchsorted(sums, wanted))
    places = torch.searchsorted(sums, points % totals, right=True)
    return (places if columns is None else columns.gather(1, places))[:, 0]
