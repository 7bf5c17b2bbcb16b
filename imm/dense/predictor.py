"""The predictor that weighs the whole vocabulary in torch: for guided queries, and for those on a device."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import count
from typing import Any

import numpy as np
import torch

from imm.dense.device_cache import DeviceCache
from imm.dense.distribution import distribution, draw_columns, in_chunks
from imm.kernels.blend import CANDIDATE
from imm.kernels.query.batch_rows import SPAN, Contexts, lay_out_contexts, mark_copies
from imm.kernels.tree.layout import LEAD
from imm.memory import Cached
from imm.queries.drafting import Drafting
from imm.queries.guidance import Guidance, Leaning
from imm.queries.options import SamplingOptions
from imm.queries.predictor import LocalPredictor, Predictor, Sampler, word_by_word
from imm.queries.suggestions.personal import PersonalPredictor
from streams.events import Post
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.kernels.random import random_state
from streams.runtime.devices import send, torch_device
from streams.text.tokenizers import Packed

_LEAST_ROOM = 128  # tokens
_TOKENS_TO_FIT = 5000
_NEWTON_STEPS = 3


class DensePredictor(Predictor):
    """The distributions of `local`, or of its `personal` form, which a guide may tilt.."""

    def __init__(
        self,
        local: LocalPredictor,
        personal: Callable[[Post], PersonalPredictor],
        guidance: Guidance,
        origin: Post | None,
        device: Any,
        workers: int,
    ) -> None:
        super().__init__(local.memory, local.tokenizer)
        if origin:
            guidance.check(origin)
        self._local, self._guidance, self._origin = local, guidance, origin
        self._personal, self._own = personal, personal(origin) if origin else None
        self._device, self._workers = torch_device(device), workers

    def scores(self, messages: list[Packed]) -> Array:
        scores, tilt = (self._own or self._local).scores(messages), self._tilt()
        if tilt is None:
            return scores
        own = np.concatenate([tilt[self._columns_of(packed)] for packed in messages])
        means = np.concatenate(
            [self._means(packed, np.exp(tilt)[None], self._own)[:, 0] for packed in messages]
        )
        return np.asarray(scores + own - np.log(means))

    def best(self, words: Array, position: int, k: int) -> Array:
        row = self._rows(_prefixes_of(words, position, position))[0, :-1]  # without UNKNOWN
        masses, columns = (each.cpu().numpy() for each in row.topk(min(k, len(row))))
        return np.rec.fromarrays([self._cache.columns()[0][columns], masses], CANDIDATE)

    def sampler(self, options: SamplingOptions) -> Sampler:
        draw = self._drawer(options)
        return word_by_word(lambda words, at: draw(_prefixes_of(words, at, at))[0])

    def write(
        self, drafting: Drafting, floor: int, stop: int, option: Array, factors: Array, random: Array
    ) -> int:
        return self._local.write(drafting, floor, stop, option, factors, random)

    def factors(self) -> Array:
        if (tilt := self._tilt()) is None:
            return (self._own or self._local).factors()
        factors = np.zeros(self.memory.word_limit())
        factors[self.memory.columns()] = np.exp(tilt)
        return factors

    def distribution(self, contexts: list[Packed]) -> torch.Tensor:
        return self._rows(self._contexts(contexts))

    def draw_together(
        self, prompts: list[Packed], options: SamplingOptions, lock: AbstractContextManager[object]
    ) -> list[list[Any]]:
        """Each prompt's further tokens, drawn for all in step. It takes the lock for one step at a time."""
        draw, going = self._drawer(options), np.arange(len(prompts))
        drawn: list[list[Any]] = [[] for _ in prompts]
        version, full = -1, 0
        for step in range(options.max_tokens):
            with lock:
                if version != self.memory.version or step == full:  # stale word numbers, or no room
                    version, full = self.memory.version, min(options.max_tokens, 2 * step + _LEAST_ROOM)
                    so_far = [self._followed_by(prompts[number], drawn[number]) for number in going.tolist()]
                    contexts = self._contexts(so_far, room=full - step)
                words = draw(contexts)
                goes_on = words != END_WORD
                going, words, spans = going[goes_on], words[goes_on], contexts.spans[goes_on]
                if not len(going):
                    break
                tokens = self.memory.tokens(words)
            contexts = contexts._replace(spans=spans)
            contexts.words[spans["start"] + spans["length"]] = words
            spans["length"] += 1
            for number, token in zip(going.tolist(), tokens, strict=True):
                drawn[number].append(token)
        return drawn

    def fit(self, messages: Iterable[tuple[Packed, Post]]) -> None:
        """Set the guidance's leaning to maximise the likelihood of held-out messages, by Newton's method."""
        guidance, sample, tokens = self._guidance, [], 0
        for packed, origin in messages:
            sample.append((packed, origin, self._columns_of(packed)))
            if (tokens := tokens + len(sample[-1][-1])) > _TOKENS_TO_FIT:
                break
        for _ in range(_NEWTON_STEPS):
            gradient, curvature = np.subtract(Leaning(), guidance.leaning), np.eye(2)  # a unit normal prior
            for packed, origin, columns in sample:
                ratios = guidance.log_ratios(origin)
                terms = np.vstack([np.ones(ratios.shape[1]), ratios, *(ratios[:, None] * ratios)])
                moments = self._means(packed, terms * np.exp(guidance.tilt(ratios)), self._personal(origin))
                firsts, seconds = np.split(moments[:, 1:] / moments[:, :1], [2], axis=1)
                gradient += ratios[:, columns].sum(1) - firsts.sum(0)
                curvature += seconds.sum(0).reshape(2, 2) - firsts.T @ firsts
            step = np.clip(np.linalg.solve(curvature, gradient), -0.5, 0.5)
            guidance.leaning = Leaning(*np.clip(guidance.leaning + step, 0, 2).tolist())

    @property
    def _cache(self) -> DeviceCache:
        if not isinstance(self._local.device_cache, DeviceCache):
            self._local.device_cache = DeviceCache(self.memory)
        return self._local.device_cache

    def _tilt(self) -> Array | None:
        guidance, origin = self._guidance, self._origin
        return guidance.tilt(guidance.log_ratios(origin)) if origin and guidance.guide is not None else None

    def _mixed(self, rows: torch.Tensor, contexts: Contexts, own: PersonalPredictor | None) -> torch.Tensor:
        """Add the experts on an author's and a thread's words to the contexts' rows."""
        for row, (start, length) in enumerate(contexts.spans[["start", "length"]].tolist() if own else ()):
            assert own
            words, masses, total = own.further_masses(contexts.words[start:], length)
            columns = send(self._cache.columns()[1][words].astype(np.int64), self._device)
            rows[row].index_add_(0, columns, send(masses.astype(np.float32), self._device)).div_(total)
        return rows

    def _chunks(
        self, contexts: Contexts, own: PersonalPredictor | None, workers: int
    ) -> Iterator[tuple[slice, torch.Tensor]]:
        for some, rows in in_chunks(self._cache, contexts, self._device, workers):
            yield some, self._mixed(rows, contexts._replace(spans=contexts.spans[some]), own)

    def _rows(self, contexts: Contexts) -> torch.Tensor:
        rows, tilt = distribution(self._cache, contexts, self._device, self._workers), self._tilt()
        rows = self._mixed(rows, contexts, self._own)
        if tilt is not None:
            rows *= rows.new_tensor(np.exp(tilt))
            rows /= rows.sum(1, keepdim=True)
        return rows

    def _drawer(self, options: SamplingOptions) -> Callable[[Contexts], Array]:
        """A function that draws the next word of each context. Each call of it is one more step."""
        random, steps = np.random.default_rng(int(random_state(options.seed)[0])), count()
        cached: Cached[torch.Tensor] = Cached()

        def draw(contexts: Contexts) -> Array:
            factors = cached.get(self.memory.version, lambda: self._factors(options))
            points = send(random.integers(2**63, size=(len(contexts.spans), 1)), self._device)
            (columns, column_of), step, drawn = self._cache.columns(), next(steps), []
            for some, rows in self._chunks(contexts, self._own, self._workers):
                rows *= factors
                if options.max_copy:
                    copies, chunk = np.zeros(rows.shape, bool), contexts._replace(spans=contexts.spans[some])
                    mark_copies(self.memory.occurrences(), chunk, options.max_copy, column_of, copies)
                    rows.masked_fill_(send(copies, self._device), 0)
                if step < options.min_tokens:
                    rows[:, -2] = 0
                rows[:, -2] += rows.amax(1) == 0  # nothing is left but to end
                drawn.append(draw_columns(rows, options, points[some]))
            return np.asarray(columns[torch.cat(drawn).cpu().numpy()])

        return draw

    def _factors(self, options: SamplingOptions) -> torch.Tensor:
        """What each column is multiplied by before a draw: its tilt, or 0 if it must not be drawn."""
        (columns, column_of), tilt = self._cache.columns(), self._tilt()
        if tilt is None:
            factors = torch.ones(len(columns), dtype=torch.float32, device=self._device)
        else:
            factors = send(np.exp(tilt).astype(np.float32), self._device)
        barred = column_of[np.append(options.blocked_words(self.memory.lexicon), UNKNOWN_WORD)]
        return factors.index_fill_(0, send(barred.astype(np.int64), self._device), 0)

    def _contexts(self, packed: list[Packed], room: int = 1) -> Contexts:
        """Messages as contexts, each with room for so many more words."""
        batch, spans = self.tokenizer.batch(packed), np.zeros(len(packed), SPAN)
        starts = batch.bounds + (LEAD + room) * np.arange(len(batch.bounds))
        spans["start"] = starts[:-1]
        contexts = Contexts(np.zeros(starts[-1], np.int32), spans)
        lay_out_contexts(self.memory.lexicon, batch, contexts)
        return contexts

    def _followed_by(self, prompt: Packed, tokens: list[Any]) -> Packed:
        return self.tokenizer.pack(self.tokenizer.tokens(prompt) + tokens) if tokens else prompt

    def _columns_of(self, packed: Packed) -> Array:
        """The column of each token, and of END."""
        words, end = self.words(packed)
        words[end] = END_WORD
        return self._cache.columns()[1][words[LEAD:]]

    def _means(self, packed: Packed, values: Array, own: PersonalPredictor | None) -> Array:
        """The mean of each row of values under the untilted p(. | h), before each token and the end."""
        (words, end), columns = self.words(packed), send(values.T.astype(np.float32), self._device)
        chunks = self._chunks(_prefixes_of(words, LEAD, end), own, workers=1)
        return np.concatenate([(rows @ columns).cpu().numpy() for _, rows in chunks], dtype=np.float64)


def _prefixes_of(words: Array, first: int, last: int) -> Contexts:
    """The contexts of the positions from `first` to `last`, in words as `Predictor.words` lays them out."""
    spans = np.zeros(last + 1 - first, SPAN)
    spans["length"] = np.arange(first, last + 1)
    return Contexts(words, spans)
