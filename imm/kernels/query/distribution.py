"""Making a context's blend, and reading words' masses from it."""

from imm.kernels.blend import Blend, add_loose, add_row, clear_blend
from imm.kernels.experts.mixture import share_weights, unlisted_mass, weigh_unlisted
from imm.kernels.query.voices import add_voices
from imm.kernels.state import State
from imm.kernels.tree.dishes import dish_at, dish_count, find_dish
from imm.kernels.tree.layout import Tree
from imm.kernels.tree.path import base_probability, knows_end, pass_shares_up, walk
from imm.kernels.tree.prefetch import prefetch_context
from imm.kernels.tree.restaurant import discounted
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.kernels.jit.decorators import kernel, subroutine


@kernel
def _add_base(blend: Blend, state: State, share: float) -> None:
    summary, ended = blend.summary[0], knows_end(state.tree)
    mass = share * base_probability(state.closed_size, False, ended)
    if state.closed_size:
        summary.floor = mass
    else:
        summary.unknown = mass
        add_loose(blend, END_WORD, 0.0 if ended else mass)


@subroutine
def blend_context(blend: Blend, state: State, words: Array, position: int) -> None:
    """The distribution of `words[position]`: lambda_n = G_n / (theta_n + c_n), lambda_base = G_0 e_0."""
    tree = state.tree
    prefetch_context(tree, words, position)
    clear_blend(blend)
    steps = walk(tree, words, position, UNKNOWN_WORD, state.closed_size)[0]
    base = share_weights(state.mixer, blend, tree, steps, words, position)
    base += pass_shares_up(tree, steps)
    for depth in range(steps):
        add_row(blend, tree, tree.path[depth], tree.path[depth].share * tree.path[depth].scale)
    _add_base(blend, state, base)
    if len(blend.voices.text):
        add_voices(blend, words, position)


@kernel
def mass_outside_rows(blend: Blend, state: State, word: int) -> float:
    return float(blend.by_word[word].loose + blend.summary[0].floor + unlisted_mass(state.mixer, word))


@kernel
def mass_of(blend: Blend, state: State, word: int) -> float:
    """Call `weigh_unlisted` first."""
    tree, mass = state.tree, mass_outside_rows(blend, state, word)
    for term in blend.terms[: blend.summary[0].terms]:
        rank = find_dish(tree, term.node, word)
        if rank < 0:  # the terms run from the root down, and a word that one lacks is in none below
            break
        mass += term.weight * discounted(dish_at(tree, tree.nodes.cells[term.node], rank), term.discount)
    return mass


@kernel
def add_row_masses(blend: Blend, tree: Tree) -> None:
    """Add to `candidates[word].mass` what the rows give each word."""
    for term in blend.terms[: blend.summary[0].terms]:
        node, weight, discount = tree.nodes.cells[term.node], term.weight, term.discount
        for dish in tree.dishes.cells[node.row : node.row + dish_count(node)]:
            blend.candidates[dish.word].mass += weight * discounted(dish, discount)


@subroutine
def weigh_all(blend: Blend, state: State) -> None:
    """Put every word's mass in `candidates[word].mass`."""
    weigh_unlisted(state.mixer)
    summary, candidates = blend.summary[0], blend.candidates
    for word in range(len(candidates)):
        floor = summary.floor if word <= END_WORD + state.closed_size else 0.0
        candidates[word].mass = blend.by_word[word].loose + floor + unlisted_mass(state.mixer, word)
    add_row_masses(blend, state.tree)
