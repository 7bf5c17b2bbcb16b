"""Concentrations, smoothing and the rate of table moves, which follow the size of the vocabulary.

A small vocabulary holds few themes. Priors that suit a large one would split each of them many ways, and
table moves, whose cost grows with the number of topics, are cheap.
"""

from athdp.kernels.banquet.state import Banquet
from streams.kernels.jit.decorators import entry


@entry
def set_priors(banquet: Banquet, words: int, authors: int) -> None:
    banquet.status[0].words, banquet.status[0].authors = words, authors
    for prior in banquet.priors:
        prior.value = min(max(prior.factor * max(1.0, words) ** prior.power, prior.least), prior.most)
