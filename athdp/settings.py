"""A model's checked arguments, and the priors that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from streams import checks
from streams.errors import BadType, BadValue
from streams.kernels.arrays import LONGEST_ARRAY
from streams.runtime.threads import MOST_WORKERS
from streams.storage.modelfile import Contents, require

SMALLEST_PRIOR, LARGEST_PRIOR = 1e-6, 1e6
MOST_REVISITS = 1000


class Prior(NamedTuple):
    """factor * V**power, kept between `least` and `most`."""

    factor: float
    power: float
    least: float
    most: float


# Concentrations reach their full size at about 4,000 words.
_CONCENTRATIONS = {
    "root": Prior(1 / 133, 1, 1, 30),
    "section": Prior(1 / 10, 1, 5, 400),
    "thread": Prior(1 / 66, 1, 2, 60),
    "post": Prior(1 / 666, 1, 1, 6),
}
_SMOOTHINGS = {"word_smoothing": Prior(100, -1, 0.02, 0.5), "author_smoothing": Prior(0, 0, 0.1, 0.1)}
PRIOR_NAMES = (*_CONCENTRATIONS, *_SMOOTHINGS)
_TABLE_MOVES = Prior(20, -1, 0.005, 0.1)


@dataclass
class Settings:
    """`ATHDP`'s keyword arguments, checked. Only `workers` may change afterwards."""

    author_weight: Any = None
    documents: Literal["posts", "threads"] = "posts"
    concentration: Any = None
    word_smoothing: float | None = None
    author_smoothing: float | None = None
    revisits: int = 10
    style: bool = True
    window: int | None = None
    workers: int = 1
    seed: int = 0
    stop_words: Any = ()

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Settings":
        if unknown := keywords.keys() - {field.name for field in fields(cls)}:
            raise BadType(f"ATHDP has no setting named {min(unknown)!r}")
        return cls(**keywords)

    @classmethod
    def restore(cls, contents: Contents) -> "Settings":
        saved = {"stop_words": (), **contents.fact("settings", dict)}  # which format 1 lacks
        require(len(saved) == len(fields(cls)), "the list of settings")
        return cls.from_keywords(saved)

    def __post_init__(self) -> None:
        weight = 0.0 if self.author_weight is None else self.author_weight
        self.author_weight = checks.number("author_weight", weight, 0, 1)
        if not isinstance(self.documents, str) or self.documents not in ("posts", "threads"):
            raise BadValue(f"documents must be 'posts' or 'threads', not {self.documents!r}")
        if isinstance(self.concentration, Mapping):
            if not self.concentration.keys() <= _CONCENTRATIONS.keys():
                raise BadValue(f"the keys of concentration must be among {', '.join(_CONCENTRATIONS)}")
            self.concentration = {
                level: _checked("concentration", value) for level, value in self.concentration.items()
            }
        else:
            self.concentration = _checked("concentration", self.concentration)
        self.word_smoothing = _checked("word_smoothing", self.word_smoothing)
        self.author_smoothing = _checked("author_smoothing", self.author_smoothing)
        self.revisits = checks.integer("revisits", self.revisits, 0, MOST_REVISITS)
        self.style = checks.flag("style", self.style)
        if self.window is not None:
            self.window = checks.integer("window", self.window, 1, LONGEST_ARRAY)
        self.workers = checks.integer("workers", self.workers, 1, MOST_WORKERS)
        self.seed = checks.integer("seed", self.seed, 0, 2**64 - 1)
        words = list(checks.plural("stop_words", self.stop_words))
        if not all(isinstance(word, str) for word in words):
            raise BadType("stop_words must hold only strings")
        self.stop_words = tuple(sorted(set(map(str, words))))

    def priors(self) -> list[Prior]:
        """In the order of `Banquet.priors`. One that the user has fixed has that value for both bounds."""
        by_level = self.concentration
        if not isinstance(by_level, dict):
            by_level = dict.fromkeys(_CONCENTRATIONS, by_level)
        fixed = {**by_level, **{name: getattr(self, name) for name in _SMOOTHINGS}}
        priors = [
            default if fixed.get(name) is None else Prior(0, 0, fixed[name], fixed[name])
            for name, default in (_CONCENTRATIONS | _SMOOTHINGS).items()
        ]
        return [*priors, _TABLE_MOVES]


def _checked(name: str, value: Any) -> float | None:
    return None if value is None else checks.number(name, value, SMALLEST_PRIOR, LARGEST_PRIOR)
