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
    HIDDEN_ROWS,
    OUTPUTS,
    UNITS,
    active_units,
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
from streams.kernels.jit.simd import WIDTH, every, load, new_rows, store, total, where_positive
from streams.kernels.lexicon import Lexicon

EXPERTS, FEATURES = 1, (OWN + 1,)  # the class that the tree's favourite owns, if any
_TILES = GROUP // WIDTH  # of a layer; the first layer predicts the group, and each group has one more
_GROUP_ODDS, _CLASS_ODDS = OUTPUTS, OUTPUTS + _TILES  # rows of `activity`
_RESTING = 0.1  # a hidden unit's input before any embedding has learned
_EMBEDDING_RATE, _LAYER_RATE, _LEAST_RATE = 0.4, 0.15, 0.004
_TO_UNSEAT = 1.5  # times as common as an owner

_SUMS = record(groups=np.float64, classes=np.float64, weight=np.float64, is_weighed=np.int64)


class ClassNetwork(NamedTuple):
    classes: WordClasses
    layers: Array
    # Scratch:
    activity: Array
    sums: Array  # of the two layers' odds; the expert's weight; and whether `worths` is up to date
    worths: Array  # for each class: the mass of a word with a count of 1


def new_class_network() -> ClassNetwork:
    random, layers = np.random.default_rng(0), new_rows((1 + GROUP) * _TILES * (UNITS + 1))
    layers.reshape(-1, UNITS + 1, WIDTH)[:_TILES, :UNITS] = random.normal(0, 0.1, (_TILES, UNITS, WIDTH))
    return ClassNetwork(new_word_classes(), layers, *new_scratch())


def new_scratch() -> tuple[Array, Array, Array]:
    return new_rows(_CLASS_ODDS + _TILES), zeros(1, _SUMS), zeros(CLASSES, np.float64)


@kernel
def _run_layer(network: ClassNetwork, layer: int, row: int) -> float:
    """Write the odds of a layer's live outputs from a row of `activity` on, and return their sum."""
    lanes = every(0)
    for tile in range(_TILES):
        at = layer * _TILES + tile
        live = odds(network.layers, at, network.activity) * load(network.classes.are_live, at)
        store(network.activity, row + tile, live)
        lanes = lanes + live
    return total(lanes)


@kernel
def _worth(network: ClassNetwork, word_class: int) -> float:
    """p(class) / count(class), once its group's layer has run."""
    activity, sums = network.activity, network.sums[0]
    of_group = float(activity[WIDTH * _GROUP_ODDS + word_class // GROUP])
    of_class = float(activity[WIDTH * _CLASS_ODDS + word_class % GROUP])
    return float(
        of_group
        * of_class
        / (sums.groups * sums.classes * max(network.classes.counts[GROUP + word_class], 1))
    )


@kernel
def consult(
    network: ClassNetwork, inputs: Embeddings, word: int, favourite: int, opinions: Array, features: Array
) -> None:
    features[0] = min(network.classes.members[favourite].word_class, OWN) if favourite else OWN
    for row in range(HIDDEN_ROWS):
        hidden = every(_RESTING) + embeddings.summed(inputs, row)
        store(network.activity, row, where_positive(hidden, hidden))
    sums, member = network.sums[0], network.classes.members[word]
    sums.groups = _run_layer(network, 0, _GROUP_ODDS)
    opinions[0] = 0.0 if sums.groups else ABSTAINS
    if member.count:
        sums.classes = _run_layer(network, 1 + member.word_class // GROUP, _CLASS_ODDS)
        opinions[0] = _worth(network, member.word_class) * member.count


@kernel
def _train_layer(
    network: ClassNetwork, layer: int, row: int, active: int, right: int, whole: float, rate: float
) -> None:
    """By an output's logit, the gradient of log p is 1 for the right one, less its probability."""
    for tile in range(_TILES):
        store(network.activity, row + tile, load(network.activity, row + tile) * every(-1 / whole))
    network.activity[WIDTH * row + right] += 1
    train_layer(network.layers, layer * _TILES, _TILES, active, network.activity, row, rate)


@kernel
def _rate(age: float) -> float:
    return max(_LAYER_RATE / math.sqrt(1 + age), _LEAST_RATE)


@kernel
def train(network: ClassNetwork, inputs: Embeddings, word: int, steps: int, pace: float) -> None:
    """After `consult`, one step up the gradient of log p(word), when so many `steps` came before."""
    sums, member = network.sums[0], network.classes.members[word]
    if member.count:
        group, active = member.word_class // GROUP, active_units(network.activity)
        _train_layer(network, 0, _GROUP_ODDS, active, group, sums.groups, pace * _rate(steps / GROUP))
        rate = pace * _rate(network.classes.counts[group] / 500)
        _train_layer(network, 1 + group, _CLASS_ODDS, active, member.word_class % GROUP, sums.classes, rate)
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
    network.sums[0].weight, network.sums[0].is_weighed = weights[0], False
    blend.summary[0].unlisted_mass += weights[0]


@subroutine
def weigh_classes(network: ClassNetwork) -> None:
    """Run every group's layer, for the functions below. Most draws get by without it."""
    sums = network.sums[0]
    for group in range(0 if sums.is_weighed else GROUP):
        network.worths[GROUP * group : GROUP * (group + 1)] = 0
        if network.classes.counts[group]:
            sums.classes = _run_layer(network, 1 + group, _CLASS_ODDS)
            for word_class in range(GROUP * group, GROUP * (group + 1)):
                network.worths[word_class] = sums.weight * _worth(network, word_class)
    sums.is_weighed = True


@kernel
def mass_of(network: ClassNetwork, word: int) -> float:
    member = network.classes.members[word]
    return float(network.worths[member.word_class] * member.count)


@kernel
def nominate_above(network: ClassNetwork, least: float, blend: Blend) -> None:
    classes = network.classes
    for word_class in range(CLASSES):
        worth, whole = network.worths[word_class], int(classes.counts[GROUP + word_class])
        if worth * whole >= least and worth:
            fewest = max(1, min(int(least / worth), whole))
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
