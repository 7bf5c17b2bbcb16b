"""A neural language model over classes of words (Goodman, 2001; Mikolov et al., 2011), learned online.

    p(w | h) = p(group | h) p(class | group, h) count(w) / count(class)

It knows what n-grams cannot: which kinds of word may follow a context that was never seen.
"""

import math
from typing import NamedTuple

import numpy as np

from imm.kernels.blend import Blend, nominate
from imm.kernels.experts import ABSTAINS, embeddings
from imm.kernels.experts.embeddings import COMMON, Embeddings, count_of
from imm.kernels.experts.layers import (
    BLAME,
    HIDDEN_ROWS,
    OUTPUTS,
    UNITS,
    clear_output,
    odds,
    train_layer,
)
from imm.kernels.experts.word_classes import (
    CLASSES,
    GROUP,
    OWN,
    WordClasses,
    ending_of,
    is_owner,
    move,
    new_word_classes,
    tier_of,
)
from imm.kernels.tree.dishes import dish_count
from imm.kernels.tree.layout import ROOT, Tree
from streams.kernels.arrays import Array, record, zeros
from streams.kernels.batch import UNKNOWN_WORD
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.jit.intrinsics import bit_length
from streams.kernels.jit.simd import WIDTH, every, lanes_above, load, new_rows, store, total, where_positive
from streams.kernels.lexicon import Lexicon

EXPERTS, FEATURES = 1, (OWN + 1,)  # the class that the tree's favourite owns, if any
_ROWS = GROUP // WIDTH  # of a layer's outputs. The first layer predicts the group, and each group has one.
_GROUP_ODDS, _CLASS_ODDS = OUTPUTS, OUTPUTS + _ROWS  # rows of `activity`
_RESTING = 0.1  # a hidden unit's input before any embedding has learned
_EMBEDDING_RATE, _LAYER_RATE, _LEAST_RATE = 0.4, 0.15, 0.001
_TO_UNSEAT = 1.5  # times as common as an owner

_LAST = record(
    active=np.int64,  # a bit for each hidden unit that is not 0
    groups=np.float64,  # the sums of the two layers' odds
    classes=np.float64,
    weight=np.float64,  # of this expert
    is_weighed=np.int64,  # whether every group's layer has run
)


class ClassNetwork(NamedTuple):
    classes: WordClasses
    layers: Array
    # Scratch:
    activity: Array
    last: Array  # what the last context came to
    chances: Array  # p(class), for each
    worths: Array  # p(class) / count(class)


def new_class_network() -> ClassNetwork:
    random, layers = np.random.default_rng(0), new_rows((1 + GROUP) * _ROWS * (UNITS + 1))
    layers[: UNITS * GROUP] = random.normal(0, 0.1, UNITS * GROUP)
    return ClassNetwork(new_word_classes(), layers, *new_scratch())


def new_scratch() -> tuple[Array, Array, Array, Array]:
    return (
        new_rows(_CLASS_ODDS + _ROWS),
        zeros(1, _LAST),
        zeros(CLASSES, np.float32),
        zeros(CLASSES, np.float32),
    )


@kernel
def _run_layer(network: ClassNetwork, layer: int, row: int) -> float:
    """Write the odds of a layer's live outputs from a row of `activity` on, and return their sum."""
    low, high = odds(network.layers, layer, network.last[0].active, network.activity)
    low = where_positive(load(network.classes.inverses, _ROWS * layer), low)
    high = where_positive(load(network.classes.inverses, _ROWS * layer + 1), high)
    store(network.activity, row, low)
    store(network.activity, row + 1, high)
    return total(low + high)


@kernel
def _weigh_group(network: ClassNetwork, group: int) -> None:
    """Run a group's layer, and write the chances and the worths of its classes."""
    activity, last = network.activity, network.last[0]
    last.classes = _run_layer(network, 1 + group, _CLASS_ODDS)
    scale = every(
        activity[WIDTH * _GROUP_ODDS + group] / (last.groups * last.classes) if last.classes else 0.0
    )
    for half in range(_ROWS):
        at, chances = group * _ROWS + half, load(activity, _CLASS_ODDS + half) * scale
        store(network.chances, at, chances)
        store(network.worths, at, chances * load(network.classes.inverses, _ROWS + at))


@kernel
def consult(
    network: ClassNetwork, inputs: Embeddings, word: int, favourite: int, opinions: Array, features: Array
) -> None:
    features[0] = min(network.classes.members[favourite].word_class, OWN) if favourite else OWN
    last, member, active = network.last[0], network.classes.members[word], 0
    for row in range(HIDDEN_ROWS):
        hidden = every(_RESTING) + embeddings.summed(inputs, row)
        store(network.activity, row, hidden)
        active |= lanes_above(hidden, every(0)) << WIDTH * row
    last.active = active
    last.groups = _run_layer(network, 0, _GROUP_ODDS)
    opinions[0] = 0.0 if last.groups else ABSTAINS
    if member.count:
        _weigh_group(network, member.word_class // GROUP)
        opinions[0] = float(network.worths[member.word_class]) * int(member.count)


@kernel
def _train_layer(network: ClassNetwork, layer: int, row: int, right: int, whole: float, rate: float) -> None:
    """By an output's logit, the gradient of log p is 1 for the right one, less its probability."""
    for half in range(_ROWS):
        store(network.activity, row + half, load(network.activity, row + half) * every(-1 / whole))
    network.activity[WIDTH * row + right] += 1
    train_layer(network.layers, layer, network.last[0].active, network.activity, row, rate)


@kernel
def _rate(age: float) -> float:
    return max(_LAYER_RATE / math.sqrt(1 + age), _LEAST_RATE)


@kernel
def train(network: ClassNetwork, inputs: Embeddings, word: int, steps: int, pace: float) -> None:
    """After `consult`, one step up the gradient of log p(word), when so many `steps` came before."""
    last, member = network.last[0], network.classes.members[word]
    if member.count:
        group = member.word_class // GROUP
        for row in range(HIDDEN_ROWS):
            store(network.activity, BLAME + row, every(0))
        _train_layer(network, 0, _GROUP_ODDS, group, last.groups, pace * _rate(steps / GROUP))
        rate = pace * _rate(network.classes.counts[group] / 150)
        _train_layer(network, 1 + group, _CLASS_ODDS, member.word_class % GROUP, last.classes, rate)
        embeddings.train(inputs, network.activity, pace * _EMBEDDING_RATE)


@subroutine
def _move(network: ClassNetwork, word: int, word_class: int, count: int) -> None:
    """A class that is left empty loses its weights."""
    output = GROUP + network.classes.members[word].word_class
    move(network.classes, word, word_class, count)
    if not network.classes.counts[output]:
        clear_output(network.layers, output)


@kernel
def set_count(network: ClassNetwork, lexicon: Lexicon, word: int, count: int) -> None:
    member = network.classes.members[word]
    if count != member.count:
        if not member.count:  # the number may have been another word's
            member.ending = ending_of(lexicon, word)
        _move(network, word, member.word_class if is_owner(network.classes, word) else member.ending, count)


@kernel
def _give_class(network: ClassNetwork, word: int, word_class: int) -> None:
    """Make a word the owner of a class, or with UNKNOWN_WORD, nobody."""
    owner, members = network.classes.owners[word_class], network.classes.members
    if owner:
        _move(network, owner, members[owner].ending, members[owner].count)
    network.classes.owners[word_class] = word
    if word:
        _move(network, word, word_class, members[word].count)


@entry
def give_classes(network: ClassNetwork, owners: Array) -> None:
    for word_class, word in enumerate(owners):
        _give_class(network, word, word_class)


@kernel
def learn(network: ClassNetwork, inputs: Embeddings, word: int, steps: int) -> int:
    """A common word without a class of its own challenges one owner, each in turn.

    Return the class that it wins, or else -1.
    """
    owner, count = network.classes.owners[steps % OWN], count_of(inputs, word)
    wins = (count >= COMMON) & (count > _TO_UNSEAT * count_of(inputs, owner))
    if not wins & (network.classes.members[word].word_class >= OWN):
        return -1
    _give_class(network, word, steps % OWN)
    return steps % OWN


@kernel
def unlearn(network: ClassNetwork, inputs: Embeddings, word: int) -> int:
    """Once a word's count has fallen. Return the class that it loses, or else -1."""
    if count_of(inputs, word) >= COMMON or not is_owner(network.classes, word):
        return -1
    lost = int(network.classes.members[word].word_class)
    _give_class(network, UNKNOWN_WORD, lost)
    return lost


@kernel
def share(network: ClassNetwork, weights: Array, blend: Blend) -> None:
    network.last[0].weight, network.last[0].is_weighed = weights[0], False
    blend.summary[0].unlisted_mass += weights[0]


@subroutine
def weigh_classes(network: ClassNetwork) -> None:
    """Run every group's layer, for the functions below. Most draws get by without it."""
    last = network.last[0]
    for group in range(0 if last.is_weighed else GROUP):
        _weigh_group(network, group)
    last.is_weighed = True


@kernel
def mass_of(network: ClassNetwork, word: int) -> float:
    member = network.classes.members[word]
    return float(network.last[0].weight * network.worths[member.word_class] * member.count)


@kernel
def nominate_above(network: ClassNetwork, least: float, blend: Blend) -> None:
    classes, weight = network.classes, network.last[0].weight
    chance = 0.999 * max(least, 0.0) / weight if weight else 2.0  # a little less, for rounding
    for row in range(CLASSES // WIDTH):
        likely = lanes_above(load(network.chances, row), every(chance))
        while likely:
            lane = bit_length(likely) - 1
            likely ^= 1 << lane
            word_class = WIDTH * row + lane
            whole = int(classes.counts[GROUP + word_class])
            fewest = max(1, int(whole * chance / network.chances[word_class]))
            for tier in range(tier_of(word_class, fewest), tier_of(word_class, whole) + 1):
                word = classes.tiers[tier]
                while word:
                    nominate(blend, word)
                    word = classes.members[word].next


@kernel
def word_at(network: ClassNetwork, tree: Tree, point: float) -> int:
    """The words lie in the order of the root's row, which is saved, and has the common ones first."""
    weigh_classes(network)
    root = tree.nodes.cells[ROOT]
    for dish in tree.dishes.cells[root.row : root.row + dish_count(root)]:
        point -= mass_of(network, dish.word)
        if point < 0:
            return int(dish.word)
    return UNKNOWN_WORD
