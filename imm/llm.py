"""Hooks into Hugging Face `transformers` generation, for a model made with the LLM's tokenizer."""

import inspect
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from imm.model import InfiniteMarkovModel
from imm.results import END
from streams import checks
from streams.errors import BadType, BadValue
from streams.kernels.arrays import Array
from streams.runtime.extras import extra

with extra("llm"):
    from transformers import DynamicCache, LogitsProcessor

_LONGEST_REPEAT = 16  # tokens
_REPEAT_BONUS = 0.1  # times the square of its length; an LLM repeats itself far more surely than people do


def _id_count(lm: InfiniteMarkovModel) -> int:
    if not isinstance(lm, InfiniteMarkovModel) or not isinstance(lm.vocabulary[0], int):
        raise BadType("lm must be an InfiniteMarkovModel whose tokens are the LLM's tokenizer, or its size")
    return len(lm.vocabulary) - 2


def _messages_so_far(ids: Array, size: int, boundaries: Sequence[int]) -> list[Array]:
    """Each row's ids after the last one that ends a message, pads one, or is beyond the tokenizer."""
    breaks = (ids >= size) | np.isin(ids, boundaries)
    starts = (breaks * np.arange(1, ids.shape[1] + 1)).max(1, initial=0)
    return [row[start:] for row, start in zip(ids, starts.tolist(), strict=True)]


def _own_repeat(text: Array) -> tuple[int, int]:
    """How long an ending of the text has come in it before, and the id that followed the last time."""
    ends, length, follower = np.arange(len(text) - 1), 0, 0
    while length < min(_LONGEST_REPEAT, len(text)):
        ends = ends[ends >= length]
        ends = ends[text[ends - length] == text[-1 - length]]
        if not len(ends):
            break
        length, follower = length + 1, int(text[ends[-1] + 1])
    return length, follower


class Interpolation(LogitsProcessor):  # type: ignore[misc]
    """Mixes the model, as it is at each step, into an LLM: p = (1 - weight) * LLM + weight * model.

    The model's END counts for `eos_token_id`, or for the first of several. Tokens that are already ruled out
    stay so.

    >>> lm = InfiniteMarkovModel(tokenizer)  # doctest: +SKIP
    >>> llm.generate(**prompt, logits_processor=[Interpolation(lm, weight=0.2)])  # doctest: +SKIP
    """

    def __init__(
        self,
        lm: InfiniteMarkovModel,
        weight: float = 0.3,
        eos_token_id: int | Sequence[int] | None = None,
        pad_token_id: int | None = None,
    ) -> None:
        self.lm, self._size, self.weight = lm, _id_count(lm), checks.number("weight", weight, 0, 1)
        ends = eos_token_id if isinstance(eos_token_id, list | tuple) else [eos_token_id]
        self._ends = [checks.integer("eos_token_id", id) for id in ends if id is not None]
        pads = [] if pad_token_id is None else [checks.integer("pad_token_id", pad_token_id)]
        self._boundaries = self._ends + pads

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        if (last := max(self._ends, default=0)) >= scores.shape[1]:
            raise BadValue(f"eos_token_id is {last}, but the LLM has only {scores.shape[1]} tokens")
        contexts = _messages_so_far(input_ids.cpu().numpy(), self._size, self._boundaries)
        device = "cpu" if scores.device.type == "mps" else scores.device  # which lacks float64
        rows = self.lm.distribution(contexts, device).to(scores.device)
        ours, shared = rows.new_zeros(scores.shape), min(self._size, scores.shape[1])
        ours[:, :shared] = rows[:, :shared]
        if self._ends:
            ours[:, self._ends[0]] += rows[:, -2]
        ours = torch.nn.functional.normalize(ours * scores.isfinite(), p=1, eps=1e-30)
        return torch.lerp(scores.float().softmax(1), ours, self.weight).log().to(scores.dtype)


class Drafter:
    """Speculative decoding: the model guesses several tokens, and the LLM checks them in one forward pass.

    A draft ends after `max_tokens`, or when the chance that all of it is right falls below `min_probability`.

    >>> lm = InfiniteMarkovModel(100)
    >>> lm.learn_many([[5, 6, 7, 8]] * 20)
    >>> Drafter(lm)([5, 6]).tolist()
    [7, 8]
    >>> llm.generate(input_ids, do_sample=False, custom_generate=Drafter(lm).decode)  # doctest: +SKIP
    """

    def __init__(self, lm: InfiniteMarkovModel, max_tokens: int = 32, min_probability: float = 0.01) -> None:
        self.lm, self._size = lm, _id_count(lm)
        self.max_tokens = checks.integer("max_tokens", max_tokens)
        self.min_probability = checks.number("min_probability", min_probability, 0, 1)

    def __call__(self, ids: Sequence[int] | Array, /, **_: object) -> Array:
        """The draft after these ids. llama-cpp-python takes such a callable as its `draft_model`."""
        (text,) = _messages_so_far(np.asarray(ids, np.int64)[None], self._size, ())
        cursor, chance, start = self.lm.cursor(text), 1.0, len(text)
        while len(text) - start < self.max_tokens:
            ((token, probability),) = cursor.predict(1)
            length, follower = _own_repeat(text)
            lead = 0.0 if token == follower else probability - math.exp(cursor.copy().push(follower))
            if length and lead < _REPEAT_BONUS * length**2:
                token, probability = follower, max(probability * (token == follower), 1 - 0.6 / length)
            chance *= probability
            if token is END or chance < self.min_probability:
                break
            text = np.append(text, np.array(token))
            cursor.push(token)
        return text[start:].astype(np.intc)

    @torch.no_grad()
    def decode(
        self,
        model: Any,
        input_ids: torch.Tensor,
        logits_processor: Any,
        stopping_criteria: Any,
        generation_config: Any,
        **model_kwargs: Any,
    ) -> torch.Tensor:
        """Greedy decoding, with the output of `generate`'s own."""
        with _streaming(model) as streamer:
            _check_plain_greedy(model, input_ids, generation_config, model_kwargs.get("attention_mask"))
            cache, cached = DynamicCache(), 0
            while True:
                room = generation_config.max_length - input_ids.shape[1] - 1
                draft = self(input_ids[0].tolist())[: max(room, 0)].tolist()
                fed = torch.cat([input_ids[:, cached:], input_ids.new_tensor([draft])], 1)
                logits = model(input_ids=fed, use_cache=True, **{_cache_name(model): cache}).logits
                for step, guess in enumerate([*draft, None]):
                    scores = logits_processor(input_ids, logits[:, step - len(draft) - 1].float())
                    input_ids = torch.cat([input_ids, scores.argmax(1, keepdim=True)], 1)
                    if streamer is not None:
                        streamer.put(input_ids[:, -1].cpu())
                    if stopping_criteria(input_ids, scores).all():
                        return input_ids
                    if input_ids[0, -1].item() != guess:
                        break
                cached = input_ids.shape[1] - 1
                if rejected := len(draft) - step:
                    cache.crop(-rejected)


@contextmanager
def _streaming(model: Any) -> Iterator[Any]:
    """The streamer that `generate` was given, if any. It is ended after an error too, or its reader hangs.

    `generate` sends it the prompt but does not pass it on, so it is taken from that call's frame.
    """
    frame = inspect.currentframe()
    while frame and not (frame.f_code.co_name == "generate" and frame.f_locals.get("self") is model):
        frame = frame.f_back
    streamer = frame.f_locals.get("streamer") if frame else None
    try:
        yield streamer
    finally:
        if streamer is not None:
            streamer.end()


def _cache_name(model: Any) -> str:
    """It depends on the version of transformers."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


def _is_recurrent(model: Any) -> bool:
    """Whether some layer has a state from which a wrong guess cannot be taken out again."""
    layers = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
    is_attention = layers <= {"attention", "full_attention", "sliding_attention", "chunked_attention"}
    has_cache = _cache_name(model) in inspect.signature(model.forward).parameters
    return getattr(model, "_is_stateful", False) or not (is_attention and has_cache)


def _check_plain_greedy(model: Any, input_ids: torch.Tensor, config: Any, mask: torch.Tensor | None) -> None:
    unsupported = {
        "sampling: pass do_sample=False": config.do_sample,
        "beam search": (config.num_beams or 1) > 1,
        "several prompts at once": len(input_ids) != 1,
        "a padded prompt": mask is not None and not mask.all(),
        "an encoder-decoder model": model.config.is_encoder_decoder,
        "a model with a recurrent state, such as RWKV, Mamba or a hybrid": _is_recurrent(model),
        "return_dict_in_generate": config.return_dict_in_generate,
    }
    for what, found in unsupported.items():
        if found:
            raise BadValue(f"Drafter.decode does not support {what}")
