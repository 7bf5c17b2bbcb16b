"""A model's checked arguments, and the hyperparameter tables that follow from them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from imm.kernels.experts.layout import SKIP_TREES, new_mixer
from imm.kernels.state import State
from imm.kernels.tree.hyperparameters import BANDS, DEPTHS, DISCOUNTS, LEVEL, PRIOR, STRENGTHS
from imm.kernels.tree.layout import BLOCK, LONGEST_ORDER, NO_SKIP, Tree, new_tree
from imm.kernels.tree.new_words import new_spelling
from streams import checks
from streams.errors import BadValue
from streams.kernels.arrays import LONGEST_ARRAY, Array, zeros
from streams.kernels.batch import FIRST_WORD
from streams.kernels.lexicon import new_lexicon
from streams.kernels.random import random_state
from streams.runtime.threads import MOST_WORKERS
from streams.text.tokenizers import Tokenizer

# Mean stop probabilities by depth. In one pass a context is stored only if its first token goes that deep,
# so a prior hardly stops at its first depths. Small alphabets need more of those for as much context.
_HARDLY = 0.001
_DEFAULT_MEANS = {
    "words": (*[_HARDLY] * 2, 0.1, 0.4),
    "letters": (*[_HARDLY] * 5, 0.1, 0.2),
    "bases": (*[_HARDLY] * 11, 0.1, 0.2),
}
_ADAPTIVE_WORD_MEANS = (*[_HARDLY] * 2, 0.01, 0.2, 0.4)
_COMPACT_MEANS = (0.01, 0.3, 0.8)  # from the last of those first depths on
_NEVER_STOP = [(0.0, 1.0)]
_PRIOR_WEIGHT = 2.0  # alpha + beta
_FIRST_DISCOUNT, _FIRST_STRENGTH = 0.7, 1.0


@dataclass
class Settings:
    adaptive: bool
    max_order: int | None
    fixed_order: bool
    stop_prior: Any
    discount: Any
    strength: Any
    window: int | None
    workers: int
    seed: int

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

    def new_state(self, tokenizer: Tokenizer) -> State:
        words, size = zeros(0, np.int32), tokenizer.size or 0
        shapes = [(self._main_priors(tokenizer), (self.max_order or LONGEST_ORDER) - 1, NO_SKIP)]
        shapes += ((prior_table(_NEVER_STOP), *shape) for shape in SKIP_TREES if self.adaptive)
        trees = tuple(self._new_tree(which, words, *shape) for which, shape in enumerate(shapes))
        mixer = new_mixer(0, FIRST_WORD + size) if self.adaptive else None
        scratch = zeros(BLOCK, np.int32), zeros(BLOCK, np.float64)
        return State(trees, mixer, new_lexicon(), new_spelling(), size, *scratch)

    def _new_tree(self, which: int, words: Array, priors: Array, max_depth: int, skips_at: int) -> Tree:
        levels, random = level_table(self.discount, self.strength), random_state(self.seed ^ which << 62)
        return new_tree(words, priors, levels, max_depth, random, skips_at)

    def _main_priors(self, tokenizer: Tokenizer) -> Array:
        if self.fixed_order:
            return prior_table(_NEVER_STOP)
        if isinstance(self.stop_prior, tuple):
            return prior_table(np.reshape(self.stop_prior, (-1, 2)))
        means = _DEFAULT_MEANS[alphabet_of(tokenizer)]
        if self.stop_prior == "compact":
            means = (*means[:-3], *_COMPACT_MEANS)
        elif self.adaptive and alphabet_of(tokenizer) == "words":
            means = _ADAPTIVE_WORD_MEANS
        return prior_table([(mean * _PRIOR_WEIGHT, (1 - mean) * _PRIOR_WEIGHT) for mean in means])


def alphabet_of(tokenizer: Tokenizer) -> str:
    size = tokenizer.size or (256 if tokenizer.name == "chars" else math.inf)
    return "bases" if size <= 8 else "letters" if size <= 512 else "words"


def _to_all_depths(values: Any) -> Array:
    return np.array([values[min(depth, len(values) - 1)] for depth in range(DEPTHS)])


def prior_table(pairs: Any) -> Array:
    priors = zeros(DEPTHS, PRIOR)
    priors["alpha"], priors["beta"] = _to_all_depths(pairs).T
    return priors


def level_table(discount: Any = None, strength: Any = None) -> Array:
    """Discounts and strengths that are fixed by depth, or else start from a guess and are learned."""
    levels = zeros(DEPTHS * BANDS, LEVEL)
    for name, fixed, guess in (
        ("discount", discount, _FIRST_DISCOUNT),
        ("strength", strength, _FIRST_STRENGTH),
    ):
        levels[name] = guess if fixed is None else np.repeat(_to_all_depths(np.atleast_1d(fixed)), BANDS)
        levels[f"{name}_squares"] = 1.0 if fixed is None else math.inf
    return levels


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
    if not _is_list(value) or any(len(pair) != 2 for pair in (value if by_depth else [value])):
        raise BadValue(
            f"stop_prior must be (alpha, beta), up to {DEPTHS} pairs by depth, or 'compact', not {value!r}"
        )
    if by_depth:
        return tuple(map(_stop_prior, value))
    return tuple(checks.number("stop_prior", number, 1e-9, 1e9) for number in value)
