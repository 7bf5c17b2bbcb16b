"""A model's checked arguments, and the empty state that follows from them."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from imm.kernels.experts.mixture import new_mixer
from imm.kernels.state import State
from imm.kernels.tree.hyperparameters import BANDS, BUCKET, DEPTHS, DISCOUNTS, PRIOR, STRENGTHS
from imm.kernels.tree.layout import BLOCK, LONGEST_ORDER, new_tree
from imm.kernels.tree.new_words import new_spelling
from streams import checks
from streams.errors import BadValue
from streams.kernels.arrays import LONGEST_ARRAY, Array, zeros
from streams.kernels.batch import FIRST_WORD
from streams.kernels.lexicon import new_lexicon
from streams.kernels.random import random_state
from streams.runtime.threads import MOST_WORKERS
from streams.storage.modelfile import Contents, require
from streams.text.tokenizers import Tokenizer

# Mean stop probabilities by depth. In one pass a context is stored only if its first token goes that deep,
# so a prior hardly stops at its first depths. Small alphabets need more of those for as much context.
_HARDLY = 0.001
_DEFAULT_MEANS = {
    "words": (*[_HARDLY] * 2, 0.1, 0.4),
    "letters": (*[_HARDLY] * 5, 0.1, 0.2),
    "bases": (*[_HARDLY] * 11, 0.1, 0.2),
}
# The default model is as good as the best fixed order, at the price of more nodes. Where text repeats, each
# repeat goes deeper than the last, and elsewhere a deep context is only a chain, which costs nothing.
_ADAPTIVE_MEANS = {"words": (*[0.0] * 4, 0.1, 0.15)} | dict.fromkeys(
    ("letters", "bases"), (*[0.0] * 15, 0.02)
)
_COMPACT_MEANS = (0.01, 0.3, 0.8)  # from the last of those first depths on
_LATER = "min_authors", "hide_secrets"  # settings that older files lack
_NEVER_STOP = [(0.0, 1.0)]
_PRIOR_WEIGHT = 2.0  # alpha + beta
_FIRST_DISCOUNT, _FIRST_STRENGTH = 0.7, 1.0


@dataclass
class Settings:
    """The arguments of `InfiniteMarkovModel` but for `tokens`, checked."""

    adaptive: bool = True
    max_order: int | None = None
    fixed_order: bool = False
    stop_prior: Any = None
    discount: Any = None
    strength: Any = None
    window: int | None = None
    workers: int = 1
    seed: int = 0
    min_authors: int = 2
    hide_secrets: bool = True

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        saved = {name: getattr(cls, name) for name in _LATER} | contents.fact("settings", dict)
        require(saved.keys() == vars(cls()).keys(), "the list of settings")
        return cls(**saved)

    def __post_init__(self) -> None:
        checks.flag("adaptive", self.adaptive)
        if self.max_order is not None:
            self.max_order = checks.integer("max_order", self.max_order, 1, LONGEST_ORDER)
        if checks.flag("fixed_order", self.fixed_order) and self.max_order is None:
            raise BadValue("fixed_order needs a max_order")
        if self.fixed_order and self.stop_prior is not None:
            raise BadValue("stop_prior has no meaning with fixed_order")
        self.stop_prior = _stop_prior(self.stop_prior)
        self.discount = _by_depth("discount", self.discount, 0.0, DISCOUNTS[1])
        self.strength = _by_depth("strength", self.strength, *STRENGTHS)
        if self.window is not None:
            self.window = checks.integer("window", self.window, 1, LONGEST_ARRAY)
        self.workers = checks.integer("workers", self.workers, 1, MOST_WORKERS)
        self.seed = checks.integer("seed", self.seed, 0, 2**64 - 1)
        self.min_authors = checks.integer("min_authors", self.min_authors, 1, 2**30)
        checks.flag("hide_secrets", self.hide_secrets)

    def new_state(self, tokenizer: Tokenizer) -> State:
        buckets, deepest = _new_buckets(self.discount, self.strength), (self.max_order or LONGEST_ORDER) - 1
        tree = new_tree(
            zeros(0, np.int32), self._priors(tokenizer), buckets, deepest, random_state(self.seed)
        )
        size = tokenizer.size or 0
        mixer = new_mixer(0, FIRST_WORD + size) if self.adaptive else None
        scratch = zeros(BLOCK, np.int32), zeros(BLOCK, np.float64)
        return State(tree, mixer, new_lexicon(), new_spelling(), size, *scratch)

    def _priors(self, tokenizer: Tokenizer) -> Array:
        if self.fixed_order:
            return _stop_priors(_NEVER_STOP)
        if isinstance(self.stop_prior, tuple):
            return _stop_priors(np.reshape(self.stop_prior, (-1, 2)))
        means = _DEFAULT_MEANS[_alphabet_of(tokenizer)]
        if self.stop_prior == "compact":
            means = (*means[:-3], *_COMPACT_MEANS)
        elif self.adaptive:
            means = _ADAPTIVE_MEANS[_alphabet_of(tokenizer)]
        return _stop_priors([(mean * _PRIOR_WEIGHT, (1 - mean) * _PRIOR_WEIGHT) for mean in means])


def _alphabet_of(tokenizer: Tokenizer) -> str:
    size = tokenizer.size or (256 if tokenizer.name == "chars" else math.inf)
    return "bases" if size <= 8 else "letters" if size <= 512 else "words"


def _to_all_depths(values: Any) -> Array:
    return np.array([values[min(depth, len(values) - 1)] for depth in range(DEPTHS)])


def _stop_priors(pairs: Any) -> Array:
    priors = zeros(DEPTHS, PRIOR)
    priors["alpha"], priors["beta"] = _to_all_depths(pairs).T
    return priors


def _new_buckets(discount: Any, strength: Any) -> Array:
    """Discounts and strengths that are fixed by depth, or else start from a guess and are learned."""
    buckets = zeros(DEPTHS * BANDS, BUCKET)
    for name, fixed, guess in (
        ("discount", discount, _FIRST_DISCOUNT),
        ("strength", strength, _FIRST_STRENGTH),
    ):
        buckets[name] = guess if fixed is None else np.repeat(_to_all_depths(np.atleast_1d(fixed)), BANDS)
        buckets[f"{name}_squares"] = 1.0 if fixed is None else math.inf
    return buckets


def _is_list(value: Any) -> bool:
    return isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _by_depth(name: str, value: Any, least: float, most: float) -> float | tuple[float, ...] | None:
    if not _is_list(value):
        return None if value is None else checks.number(name, value, least, most)
    if not 1 <= len(value) <= DEPTHS:
        raise BadValue(f"{name} must be a number, or one for each of up to {DEPTHS} depths")
    return tuple(checks.number(name, number, least, most) for number in value)


def _stop_prior(value: Any) -> Any:
    if value is None or (isinstance(value, str) and value == "compact"):
        return value
    by_depth = _is_list(value) and 1 <= len(value) <= DEPTHS and all(map(_is_list, value))
    pairs = value if by_depth else [value]
    if not _is_list(value) or any(len(pair) != 2 for pair in pairs):
        raise BadValue(
            f"stop_prior must be (alpha, beta), up to {DEPTHS} pairs by depth, or 'compact', not {value!r}"
        )
    checked = tuple(tuple(checks.number("stop_prior", each, 1e-9, 1e9) for each in pair) for pair in pairs)
    return checked if by_depth else checked[0]
