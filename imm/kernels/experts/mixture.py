"""The adaptive mixture: every family of experts, and the gate, at work on a token.

The tree goes first, through a whole block of tokens, and leaves a verdict on each. A function that takes None
for a mixer then compiles to nothing.
"""

from typing import NamedTuple

import numpy as np

from imm.kernels.blend import Blend
from imm.kernels.experts import (
    class_network,
    context_cache,
    embeddings,
    gate,
    tree_experts,
    word_cache,
    word_classes,
)
from imm.kernels.experts.class_network import ClassNetwork, new_class_network
from imm.kernels.experts.embeddings import COMMON, INPUTS, Embeddings, count_context, count_of, new_embeddings
from imm.kernels.experts.gate import Gate, new_gate
from imm.kernels.experts.pace import PACE, ROUTINE, take_step
from imm.kernels.experts.recall import (
    Caches,
    begin_query,
    new_caches,
    note_change,
    push,
    push_held,
    recall_history,
)
from imm.kernels.experts.tree_experts import VERDICT
from imm.kernels.tree.dishes import dish_at, find_dish
from imm.kernels.tree.layout import BLOCK, LEAD, ROOT, Tree
from imm.kernels.tree.path import share_by_order
from streams.kernels.arrays import Array, zeros
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.jit.intrinsics import prefetch
from streams.kernels.lexicon import Lexicon

FAMILIES = (tree_experts, context_cache, word_cache, class_network)
# Where each family's experts begin among all, and its features.
_, _CONTEXTS, _WORDS, _NETWORK, EXPERTS = np.cumsum([0, *(family.EXPERTS for family in FAMILIES)]).tolist()
_, _CONTEXT_FEATURES, _, _OWNER_FEATURE, FEATURES = np.cumsum(
    [0, *(len(family.FEATURES) for family in FAMILIES)]
).tolist()
_AHEAD = 3  # tokens between a fetch and its use


class Mixer(NamedTuple):
    rarities: Array  # of each token in the history, when it was learned; 0 where the mixer holds none
    held: Array  # the number of those tokens
    pace: Array
    embeddings: Embeddings
    network: ClassNetwork
    gate: Gate
    caches: Caches
    # Scratch:
    verdicts: Array  # for each token of a block
    opinions: Array  # for each expert
    weights: Array
    features: Array


def _new_scratch() -> tuple[Array, Array, Array, Array]:
    return (
        zeros(BLOCK, VERDICT),
        zeros(EXPERTS, np.float64),
        zeros(EXPERTS, np.float64),
        zeros(FEATURES, np.int64),
    )


def new_mixer(history: int, word_limit: int) -> Mixer:
    """An untrained mixer for a history of this length, and word numbers below the limit."""
    features = [values for family in FAMILIES for values in family.FEATURES]
    learned = new_embeddings(gate.rows_for(EXPERTS)), new_class_network(), new_gate(EXPERTS, features)
    mixer = Mixer(
        zeros(history, np.uint8),
        zeros(1, np.int64),
        zeros(1, PACE),
        *learned,
        new_caches(history, 0),
        *_new_scratch(),
    )
    return mixer_with_room(mixer, 0, word_limit)


def mixer_with_room(mixer: Mixer, tokens: int, word_limit: int) -> Mixer:
    """A mixer that can learn so many more tokens, of words below the limit."""
    return mixer._replace(
        embeddings=embeddings.with_room(mixer.embeddings, INPUTS * tokens, word_limit),
        network=mixer.network._replace(classes=word_classes.with_room(mixer.network.classes, word_limit)),
        caches=mixer.caches._replace(words=word_cache.with_room(mixer.caches.words, word_limit)),
    )


def with_own_scratch(mixer: Mixer) -> Mixer:
    """The same mixer, for another thread to query."""
    return Mixer(
        mixer.rarities,
        mixer.held,
        mixer.pace,
        mixer.embeddings._replace(context=zeros(INPUTS, np.int32)),
        ClassNetwork(mixer.network.classes, mixer.network.layers, *class_network.new_scratch()),
        mixer.gate._replace(activity=zeros(len(mixer.gate.activity), np.float32)),
        new_caches(int(mixer.caches.recent.marks[0].top), len(mixer.network.classes.members)),
        *_new_scratch(),
    )


@kernel
def note_verdict(
    mixer: Mixer | None, row: int, tree: Tree, words: Array, position: int, steps: int, score: float
) -> None:
    if mixer is not None:
        tree_experts.write_verdict(mixer.verdicts[row], tree, words, position, steps, score)


@kernel
def note_seating(mixer: Mixer | None, row: int, reached_root: bool) -> None:
    if mixer is not None:
        mixer.verdicts[row].reached_root = reached_root


@kernel
def _consult(mixer: Mixer, row: int, words: Array, position: int, word: int) -> float:
    """The mixture's probability of a word, where the recent text ends."""
    caches, opinions, features = mixer.caches, mixer.opinions[:EXPERTS], mixer.features[:FEATURES]
    embeddings.look_up(mixer.embeddings, mixer.network.classes.members, words, position)
    favourite = mixer.verdicts[row].favourite
    tree_experts.consult(mixer.verdicts[row], word, opinions, features)
    context_cache.consult(
        caches.contexts, caches.recent, word, favourite, opinions[_CONTEXTS:], features[_CONTEXT_FEATURES:]
    )
    word_cache.consult(caches.words, caches.recent, word, opinions[_WORDS:])
    class_network.consult(
        mixer.network, mixer.embeddings, word, favourite, opinions[_NETWORK:], features[_OWNER_FEATURE:]
    )
    return gate.weigh(mixer.gate, mixer.embeddings, features, opinions, mixer.weights)


@kernel
def _look_ahead(mixer: Mixer, words: Array, positions: Array, row: int) -> None:
    last = len(positions) - 1
    near, far = words[positions[min(row + _AHEAD, last)]], words[positions[min(row + 2 * _AHEAD, last)]]
    embeddings.prefetch_uses(mixer.embeddings, far)
    prefetch(mixer.network.classes.members, far)
    word_cache.prefetch_word(mixer.caches.words, far)
    embeddings.prefetch_weights(mixer.embeddings, near)


@kernel
def _rarity(mixer: Mixer, word: int) -> int:
    """Small counts are all alike, or a token's rarity would tell whether a forgotten message had its word."""
    count = count_of(mixer.embeddings, word)
    return word_cache.rarity_of(count * int(count >= COMMON), mixer.held[0]) * int(word >= 0)


# Learning and forgetting


@kernel
def has_room_to_mix(mixer: Mixer | None) -> bool:
    if mixer is None:
        return True
    return embeddings.has_room(mixer.embeddings, BLOCK)


@kernel
def _hold_token(mixer: Mixer, history: Array, position: int) -> None:
    mixer.rarities[position] = _rarity(mixer, history[position])
    mixer.held[0] += 1
    count_context(mixer.embeddings, mixer.network.classes.members, history, position, 1)


@kernel
def _note_new_owner(mixer: Mixer, word_class: int) -> None:
    """What the gate has learned about a class was about its last owner."""
    if word_class >= 0:
        gate.clear_input(mixer.gate, EXPERTS, _OWNER_FEATURE, word_class)


@subroutine
def learn_tokens(
    mixer: Mixer | None, lexicon: Lexicon, history: Array, positions: Array, scores: Array
) -> None:
    """Score each new token that the tree has just seated, and then learn from it."""
    if mixer is not None and len(positions):
        caches, network, inputs, pace = mixer.caches, mixer.network, mixer.embeddings, mixer.pace[0]
        opinions, features = mixer.opinions[:EXPERTS], mixer.features[:FEATURES]
        note_change(caches, positions[0], positions[-1] + 1)
        for row, position in enumerate(positions):
            _look_ahead(mixer, history, positions, row)
            if not row or position != positions[row - 1] + 1:
                recall_history(caches, history, mixer.rarities, position)
            word, verdict = history[position], mixer.verdicts[row]
            scores[row] = _consult(mixer, row, history, position, word)
            is_routine = scores[row] >= ROUTINE
            factor = take_step(pace, is_routine)
            gate.train(mixer.gate, inputs, features, opinions, mixer.weights, scores[row], factor)
            if not is_routine:
                class_network.train(network, inputs, word, pace.steps, factor)
            count = network.classes.members[word].count + verdict.reached_root
            class_network.set_count(network, lexicon, word, count)
            _note_new_owner(mixer, class_network.learn(network, inputs, word, pace.steps))
            _hold_token(mixer, history, position)
            push_held(caches, history, mixer.rarities, position)


learn_all = entry(learn_tokens)  # the same, for Python to call


@subroutine
def follow_root(mixer: Mixer | None, lexicon: Lexicon, tree: Tree, positions: Array) -> None:
    """Catch up with the root's counts, after the tree has moved tokens that are not new."""
    if mixer is not None:
        for position in positions:
            rank = find_dish(tree, ROOT, tree.words[position])
            count = dish_at(tree, tree.nodes.cells[ROOT], rank).customers if rank >= 0 else 0
            class_network.set_count(mixer.network, lexicon, tree.words[position], count)


@subroutine
def hold_tokens(mixer: Mixer | None, history: Array, positions: Array) -> None:
    """Take tokens in again that have been learned before, without another step of training."""
    if mixer is not None and len(positions):
        note_change(mixer.caches, positions[0], positions[-1] + 1)
        for position in positions:
            _hold_token(mixer, history, position)


@entry
def recount(mixer: Mixer, lexicon: Lexicon, tree: Tree, firsts: Array, positions: Array) -> None:
    """Count what a new mixer would hold of a loaded tree. `firsts` has a position of each word."""
    follow_root(mixer, lexicon, tree, firsts)
    hold_tokens(mixer, tree.words, positions)


@subroutine
def unlearn_tokens(mixer: Mixer | None, history: Array, positions: Array, start: int, stop: int) -> None:
    """The tokens are all those of a stretch of the history, whose markers may be about to go too."""
    if mixer is not None:
        note_change(mixer.caches, start - LEAD, stop)
        for position in positions:
            if mixer.rarities[position]:  # a job that failed may not have come this far
                mixer.rarities[position] = 0
                mixer.held[0] -= 1
                count_context(mixer.embeddings, mixer.network.classes.members, history, position, -1)
                before = max(history[position - 1], END_WORD)
                _note_new_owner(mixer, class_network.unlearn(mixer.network, mixer.embeddings, before))


# Asking


@subroutine
def _recall_query(mixer: Mixer, history: Array, words: Array, stop: int) -> None:
    """Make the recent text end with a query's words before `stop`."""
    for position in range(begin_query(mixer.caches, history, mixer.rarities, words, stop), stop):
        push(mixer.caches, words[position], _rarity(mixer, words[position]))


@subroutine
def mix_scores(
    mixer: Mixer | None, history: Array, words: Array, first: int, positions: Array, scores: Array
) -> int:
    """Score tokens of queries that follow each other, once the tree has given its verdicts on them.

    The first token's query begins at `first`, or with it. Return where the last one's begins.
    """
    if mixer is not None:
        for row, position in enumerate(positions):
            _look_ahead(mixer, words, positions, row)
            if words[position - 1] < 0 or not row:
                first = position - LEAD if words[position - 1] < 0 else first
                _recall_query(mixer, history, words[first:], position - first)
            scores[row] = _consult(mixer, row, words, position, words[position])
            push(mixer.caches, words[position], _rarity(mixer, words[position]))
    return first


@kernel
def share_weights(
    mixer: Mixer | None, blend: Blend, tree: Tree, steps: int, words: Array, position: int
) -> float:
    """After `walk`, have the gate share the weight among the experts. Return what the base gets directly."""
    if mixer is None:
        share_by_order(tree, steps, 1.0)
        return 0.0
    caches, weights = mixer.caches, mixer.weights
    note_verdict(mixer, 0, tree, words, position, steps, 1.0)
    _recall_query(mixer, tree.words, words, position)
    _consult(mixer, 0, words, position, UNKNOWN_WORD)
    context_cache.share(caches.contexts, weights[_CONTEXTS:], blend)
    word_cache.share(caches.words, caches.recent, weights[_WORDS:], blend)
    class_network.share(mixer.network, weights[_NETWORK:], blend)
    return tree_experts.share(mixer.verdicts[0], tree, steps, weights, blend)


@kernel
def weigh_unlisted(mixer: Mixer | None) -> None:
    """Call it before `unlisted_mass` or `nominate_above`."""
    if mixer is not None:
        class_network.weigh_classes(mixer.network)


@kernel
def unlisted_mass(mixer: Mixer | None, word: int) -> float:
    if mixer is None:
        return 0.0
    cached = word_cache.mass_of(mixer.caches.words, mixer.caches.recent, word)
    return cached + class_network.mass_of(mixer.network, word)


@subroutine
def nominate_above(mixer: Mixer | None, least: float, blend: Blend) -> None:
    """Nominate every word with so much `unlisted_mass`. It must have half of that from one family."""
    if mixer is not None:
        word_cache.nominate_above(mixer.caches.words, mixer.caches.recent, least / 2, blend)
        class_network.nominate_above(mixer.network, least / 2, blend)


@subroutine
def unlisted_word_at(mixer: Mixer | None, tree: Tree, point: float) -> int:
    """The word under a point below the blend's `unlisted_mass`, or through rounding, UNKNOWN_WORD."""
    if mixer is None:
        return UNKNOWN_WORD
    if point < mixer.weights[_NETWORK]:
        return class_network.word_at(mixer.network, tree, point)
    return word_cache.word_at(mixer.caches.words, mixer.caches.recent, point - mixer.weights[_NETWORK])
