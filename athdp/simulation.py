"""A simulated forum, drawn from the model's own generative process, whose true topics are known."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from streams import Post, checks
from streams.errors import BadValue
from streams.kernels.arrays import Array

# Each theme's home section, and its words from the commonest down.
THEMES = {
    "home/kitchen/baking": "bread dough flour oven yeast crust loaf knead butter starter rye proof crumb",
    "home/kitchen/coffee": "coffee espresso beans roast grinder brew filter crema kettle mug aroma latte",
    "home/garden": "soil seeds compost tomato prune roots mulch weeds seedling harvest shade frost trellis",
    "outdoors/cycling": "bike chain gears tyre saddle brakes pedal frame helmet spokes climb puncture",
    "outdoors/sailing": "boat sail wind anchor harbour mast tide keel rudder knots hull crew mooring jib",
    "outdoors/astronomy": "telescope stars planet moon galaxy eyepiece nebula orbit comet eclipse lens",
    "indoors/chess": "chess pawn knight bishop opening endgame rook gambit castle queen blunder checkmate",
    "indoors/guitar": "guitar chords strings fret tuning amp riff scales capo melody strum tempo pickup",
}
_LEANING = 0.8  # of a section's mean, the share that goes to the themes at home in or under it
_SECTION_ALPHA, _THREAD_ALPHA, _POST_ALPHA = 30.0, 3.0, 3.0
_AUTHOR_GAMMA = 0.3
_POSTS_A_THREAD = 6


class Simulation:
    """G_v ~ DP(alpha, G_parent) down the sections to threads and posts; z ~ G_post; word ~ phi_z.

    The root's measure has one atom a theme, so each DP is a Dirichlet. A section leans to its own themes,
    which makes its name mean something. A post has one author, drawn from vartheta_z of its first token.

    It owns its random state, so each call of `posts` carries the same forum on, and a seed repeats it.

    >>> forum = Simulation({"chess": "rook pawn", "baking": "rye oven"}, authors=3)
    >>> [post.id for post in forum.posts(2)]
    ['post1', 'post2']
    >>> forum.topics
    [['rook', 'pawn'], ['rye', 'oven']]
    """

    def __init__(self, themes: Mapping[str, str] = THEMES, authors: int = 12, seed: int = 0) -> None:
        """`themes` maps a home section to its words, commonest first."""
        self.topics = [words.split() for words in themes.values()]
        if not self.topics or not all(self.topics):
            raise BadValue("themes must hold at least one theme, and each at least one word")
        self.authors = [f"sim{n:02}" for n in range(1, checks.integer("authors", authors, 1) + 1)]
        self._random = np.random.default_rng(checks.integer("seed", seed))
        self._phi = [_normalised(1 / np.arange(2.0, len(words) + 2)) for words in self.topics]
        self._vartheta = self._random.dirichlet(np.full(authors, _AUTHOR_GAMMA), len(themes))
        self.sections = self._draw_sections(list(themes))
        """Each section's true mix of `topics`."""
        self._threads: list[tuple[str, Array]] = []
        self._posts_made = 0

    def posts(self, count: int, length: int = 30) -> Iterator[Post]:
        """The next posts, of `length` words on average."""
        random = self._random
        for _ in range(checks.integer("count", count)):
            thread = self._choose_thread()
            section, mix = self._threads[thread]
            topics = random.choice(len(mix), 1 + random.poisson(length - 1), p=self._draw(_POST_ALPHA, mix))
            words = [self.topics[z][random.choice(len(self._phi[z]), p=self._phi[z])] for z in topics]
            author = self.authors[random.choice(len(self.authors), p=self._vartheta[topics[0]])]
            self._posts_made += 1
            yield Post(" ".join(words), f"post{self._posts_made}", author, section, f"thread{thread}")

    def _draw_sections(self, homes: Sequence[str]) -> dict[str, Array]:
        sections = {"": _normalised(np.ones(len(homes)))}
        for home in filter(None, homes):
            names = home.split("/")
            for depth in range(1, len(names) + 1):
                path, parent = "/".join(names[:depth]), "/".join(names[: depth - 1])
                if path not in sections:
                    own = _normalised(np.array([f"{other}/".startswith(f"{path}/") for other in homes]))
                    sections[path] = self._draw(
                        _SECTION_ALPHA, _LEANING * own + (1 - _LEANING) * sections[parent]
                    )
        return sections

    def _choose_thread(self) -> int:
        """A new thread under any section, or one of the latest."""
        if not self._threads or self._random.random() < 1 / _POSTS_A_THREAD:
            section = list(self.sections)[self._random.integers(len(self.sections))]
            self._threads.append((section, self._draw(_THREAD_ALPHA, self.sections[section])))
            return len(self._threads) - 1
        return int(self._random.integers(max(0, len(self._threads) - 10), len(self._threads)))

    def _draw(self, alpha: float, mean: Array) -> Array:
        return self._random.dirichlet(alpha * mean + 1e-9)


def _normalised(weights: Array) -> Array:
    return np.asarray(weights / weights.sum())
