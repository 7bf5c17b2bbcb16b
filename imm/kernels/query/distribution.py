"""A next-word distribution as a short list of weighted rows, which every query reads.

    p(w) = sum over terms of weight * (c_w - d t_w)  +  loose[w]  +  floor

`loose` holds what no stored row does, such as the word of a chain. `floor` is a closed vocabulary's base.
"""

from typing import NamedTuple

import numpy as np

from imm.kernels.experts.gate import WEIGHTS, weigh_experts
from imm.kernels.experts.layout import (
    MATCH_EXPERT,
    RECENT,
    RECENT_EXPERT,
    RECENT_EXPERTS,
    SKIP_TREES,
    WHOLE,
    Mixer,
)
from imm.kernels.experts.longest_match import consult_matches
from imm.kernels.experts.mixture import EXPERT_DEPTHS, FIRST_EXPERTS, consult_tree
from imm.kernels.experts.recency_cache import NEAR, consult_recent, first_voter, recall_query, votes_of
from imm.kernels.state import State
from imm.kernels.tree.dishes import dish_at, dish_count, find_dish
from imm.kernels.tree.layout import LONGEST_ORDER, MAIN, Tree
from imm.kernels.tree.path import base_probability, knows_end, pass_shares_up, share_by_order, walk
from imm.kernels.tree.prefetch import prefetch_context
from imm.kernels.tree.restaurant import discounted
from streams.kernels.arrays import Array, Record, record, zeros
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.kernels.jit.decorators import kernel, subroutine

TERM = record(
    tree=np.int32,
    node=np.int32,
    weight=np.float64,
    discount=np.float64,
    mass=np.float64,  # of the whole row
    rank=np.int64,  # how far top-k has read
)
CANDIDATE = record(word=np.int64, mass=np.float64)
SUMMARY = record(
    terms=np.int64,
    loose=np.int64,
    loose_mass=np.float64,
    recent_mass=np.float64,  # of the votes that are not loose words yet
    cell=np.int64,  # what they vote on
    floor=np.float64,
    unknown=np.float64,
    stamp=np.int64,
)
SLOT = record(loose=np.float64, stamp=np.int64)


class Blend(NamedTuple):
    """One context's distribution. It is scratch: `blend_context` fills it, and the next query reuses it."""

    summary: Array
    steps: Array  # of each tree's path
    vote_worths: Array  # of each recent expert's votes
    vote_masses: Array  # of each recent token
    terms: Array
    by_word: Array
    loose_words: Array
    candidates: Array


def new_blend(words: int) -> Blend:
    """A blend for word numbers below `words`."""
    return Blend(
        zeros(1, SUMMARY),
        np.zeros(1 + len(SKIP_TREES), np.int64),
        np.zeros(RECENT_EXPERTS),
        np.zeros(RECENT),
        zeros(LONGEST_ORDER + 64, TERM),
        zeros(words, SLOT),
        zeros(words, np.int32),
        zeros(words, CANDIDATE),
    )


@kernel
def add_loose(blend: Blend, word: int, mass: float) -> None:
    summary = blend.summary[0]
    if mass > 0:
        if not blend.by_word[word].loose:
            blend.loose_words[summary.loose] = word
            summary.loose += 1
        blend.by_word[word].loose += mass
        summary.loose_mass += mass


@kernel
def add_row(blend: Blend, tree: Tree, which: int, step: Record, weight: float) -> None:
    """Add weight * (c_w - d t_w) for the dishes of one step."""
    if step.node < 0:
        add_loose(blend, tree.words[-step.node], weight * (1 - step.discount))
        return
    summary, node = blend.summary[0], tree.nodes.cells[step.node]
    term = blend.terms[summary.terms]
    term.tree, term.node, term.weight, term.discount = which, step.node, weight, step.discount
    term.mass = weight * discounted(node, step.discount)
    summary.terms += 1


@kernel
def _clear(blend: Blend) -> None:
    summary = blend.summary[0]
    for number in range(summary.loose):
        blend.by_word[blend.loose_words[number]].loose = 0
    summary.terms = summary.loose = 0
    summary.loose_mass = summary.recent_mass = summary.floor = summary.unknown = 0.0
    summary.stamp += 2  # see `bar`


@kernel
def _add_base(blend: Blend, state: State, share: float) -> None:
    summary = blend.summary[0]
    ended = knows_end(state.trees[MAIN])
    mass = share * base_probability(state.closed_size, False, ended)
    if state.closed_size:
        summary.floor = mass
    else:
        summary.unknown = mass
        add_loose(blend, END_WORD, 0.0 if ended else mass)


@kernel
def _consult_gate(blend: Blend, state: State, mixer: Mixer | None, words: Array, position: int) -> None:
    """Share the weight among the experts: on the trees' paths, as the recent votes' worth, and as a word."""
    if mixer is None:
        share_by_order(state.trees[MAIN], blend.steps[MAIN], 1.0)
        return
    for which in range(len(state.trees)):
        consult_tree(mixer, 0, state.trees[which], which, blend.steps[which], 1.0)
    summary = blend.summary[0]
    cast = consult_recent(mixer, 0, summary.cell, UNKNOWN_WORD)
    expected = consult_matches(mixer, 0, state.trees[MAIN].words, words, position, UNKNOWN_WORD)
    scale = 1 / weigh_experts(mixer, 0, words, position)
    for which in range(len(state.trees)):
        tree, steps = state.trees[which], blend.steps[which]
        share_by_order(tree, steps, 0.0)
        for expert in range(FIRST_EXPERTS[which], FIRST_EXPERTS[which + 1]):
            weight = scale * mixer.scratch[WEIGHTS, expert]
            if EXPERT_DEPTHS[expert] == WHOLE:
                share_by_order(tree, steps, weight)
            else:
                tree.path[min(EXPERT_DEPTHS[expert], steps - 1)].share += weight
    for expert in range(RECENT_EXPERTS):
        weight = scale * mixer.scratch[WEIGHTS, RECENT_EXPERT + expert]
        blend.vote_worths[expert] = weight / max(cast[expert], 1)
        summary.recent_mass += weight
    add_loose(blend, expected, scale * mixer.scratch[WEIGHTS, MATCH_EXPERT])


@subroutine
def blend_context(blend: Blend, state: State, words: Array, position: int) -> None:
    """The distribution of `words[position]`: lambda_n = G_n / (theta_n + c_n), lambda_base = G_0 e_0."""
    for which in range(len(state.trees)):
        prefetch_context(state.trees[which], words, position)
    _clear(blend)
    cell = recall_query(state.mixer, state.trees[MAIN], state.closed_size, words, position, position)
    blend.summary[0].cell = cell
    for which in range(len(state.trees)):
        blend.steps[which] = walk(state.trees[which], words, position, UNKNOWN_WORD, state.closed_size)[0]
    _consult_gate(blend, state, state.mixer, words, position)
    base = 0.0
    for which in range(len(state.trees)):
        tree = state.trees[which]
        base += pass_shares_up(tree, blend.steps[which])
        for depth in range(blend.steps[which]):
            add_row(blend, tree, which, tree.path[depth], tree.path[depth].share * tree.path[depth].scale)
    _add_base(blend, state, base)


@kernel
def _worths(blend: Blend) -> tuple[float, ...]:
    worths = blend.vote_worths
    return worths[0], worths[1], worths[2], worths[3], worths[4]


@kernel
def recent_mass(mixer: Mixer, worths: tuple[float, ...], cell: int, voter: int) -> float:
    a, b, c, d, e = votes_of(mixer, cell, voter, cell - voter <= NEAR)
    return worths[0] * a + worths[1] * b + worths[2] * c + worths[3] * d + worths[4] * e


@subroutine
def loosen_recent(blend: Blend, mixer: Mixer | None) -> None:
    """Add the recency cache's votes to the loose words. Call it before reading any one word's mass."""
    summary = blend.summary[0]
    if mixer is None:
        return
    if summary.recent_mass:
        cell, worths, count = int(summary.cell), _worths(blend), int(summary.loose)
        first = first_voter(cell)
        for voter in range(first, cell):  # apart from the next loop, so that it vectorises
            blend.vote_masses[np.uint64(voter - first)] = recent_mass(mixer, worths, cell, voter)
        for voter in range(first, cell):  # `add_loose` without its branches, which cannot be predicted
            word, mass = max(mixer.recent_words[voter], UNKNOWN_WORD), blend.vote_masses[voter - first]
            blend.loose_words[count] = word
            count += (blend.by_word[word].loose == 0) & (mass > 0)
            blend.by_word[word].loose += mass
        summary.loose = count
        summary.loose_mass += summary.recent_mass
    summary.recent_mass = 0.0


@kernel
def recent_word_at(blend: Blend, mixer: Mixer | None, point: float) -> int:
    """The word under `point`, when the recent tokens are as wide as their votes are worth."""
    if mixer is not None:
        cell = blend.summary[0].cell
        for voter in range(cell - 1, first_voter(cell) - 1, -1):
            point -= recent_mass(mixer, _worths(blend), cell, voter)
            if point < 0:
                return int(mixer.recent_words[voter])
    return UNKNOWN_WORD


@kernel
def mass_of(blend: Blend, state: State, word: int) -> float:
    summary = blend.summary[0]
    mass = blend.by_word[word].loose + summary.floor
    lacking = -1  # a tree's terms run from the root down, and a word that one lacks is in none below
    for number in range(summary.terms):
        term = blend.terms[number]
        if term.tree != lacking:
            tree = state.trees[term.tree]
            rank = find_dish(tree, term.node, word)
            if rank < 0:
                lacking = term.tree
            else:
                dish = dish_at(tree, tree.nodes.cells[term.node], rank)
                mass += term.weight * discounted(dish, term.discount)
    return float(mass)


@subroutine
def weigh_all(blend: Blend, state: State) -> None:
    """Put every word's mass in `candidates[word].mass`."""
    loosen_recent(blend, state.mixer)
    summary, candidates = blend.summary[0], blend.candidates
    for word in range(len(candidates)):
        floor = summary.floor if word <= END_WORD + state.closed_size else 0.0
        candidates[word].mass = blend.by_word[word].loose + floor
    for number in range(summary.terms):
        term = blend.terms[number]
        tree = state.trees[term.tree]
        node, weight, discount = tree.nodes.cells[term.node], term.weight, term.discount
        for dish in tree.dishes.cells[node.row : node.row + dish_count(node)]:
            candidates[dish.word].mass += weight * discounted(dish, discount)


@kernel
def bar(blend: Blend, word: int) -> None:
    """Keep a word from being ranked or drawn, until the next context."""
    blend.by_word[word].stamp = blend.summary[0].stamp + 1


@kernel
def is_barred(blend: Blend, word: int) -> bool:
    return bool(blend.by_word[word].stamp > blend.summary[0].stamp or word == UNKNOWN_WORD)
