"""Drawing words from a blend, exactly, by the cheapest way that the sampling options allow."""

import numpy as np

from imm.kernels.blend import Blend, bar, is_barred
from imm.kernels.experts.mixture import unlisted_word_at
from imm.kernels.query.distribution import blend_context, mass_of, weigh_all
from imm.kernels.query.occurrences import Occurrences, next_copy
from imm.kernels.query.top_k import top_words
from imm.kernels.state import State
from imm.kernels.tree.dishes import dish_at, dish_count
from imm.kernels.tree.layout import ROOT, Tree
from imm.kernels.tree.restaurant import discounted
from streams.kernels.arrays import Array, Record, record
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.random import below, uniform

# top_k and max_copy are 0 when unused. `min_tokens` counts down as words are drawn.
OPTIONS = record(
    temperature=np.float64, top_k=np.int64, top_p=np.float64, min_tokens=np.int64, max_copy=np.int64
)
_LEAST_TRIES, _MOST_TRIES, _WORDS_A_TRY = 16, 200, 128  # before the whole vocabulary is weighed instead


@kernel
def _stretch(tree: Tree, node: Record, first: int, discount: float) -> tuple[int, float]:
    """The length of the stretch of a row that starts at rank 0, 1, 2, 4, 8..., and its weights' bound."""
    return min(max(first, 1), dish_count(node) - first), dish_at(tree, node, first).customers - discount


@kernel
def draw_dish(tree: Tree, term: Record, random: Array) -> int:
    """A word in proportion to c_w - d t_w, by rejection under a staircase that the row's order gives."""
    node = tree.nodes.cells[term.node]
    area, first = 0.0, 0
    while first < dish_count(node):
        length, height = _stretch(tree, node, first, term.discount)
        area += length * height
        first += length
    while True:
        point, first = uniform(random) * area, 0
        while first < dish_count(node):
            length, height = _stretch(tree, node, first, term.discount)
            if point < length * height:
                column = min(int(point / height), length - 1)
                dish = dish_at(tree, node, first + column)
                if point - column * height < discounted(dish, term.discount):
                    return int(dish.word)
                break
            point -= length * height
            first += length


@kernel
def _draw_plainly(blend: Blend, state: State, random: Array) -> int:
    """Draw a row by its mass, and then a word in it. UNKNOWN_WORD asks for another try."""
    summary = blend.summary[0]
    point = uniform(random) * (summary.total - summary.unknown)
    for number in range(summary.terms):
        term = blend.terms[number]
        point -= term.mass
        if point < 0:
            return draw_dish(state.tree, term, random)
    if point < summary.unlisted_mass:
        return unlisted_word_at(state.mixer, state.tree, point)
    point -= summary.unlisted_mass
    if point >= summary.loose_mass and state.closed_size:
        return END_WORD + below(random, state.closed_size + 1)
    for number in range(summary.loose):
        point -= blend.by_word[blend.loose_words[number]].loose
        if point < 0:
            return int(blend.loose_words[number])
    return UNKNOWN_WORD


@subroutine
def _all_words(blend: Blend, state: State) -> int:
    """Put every word that can be drawn in `candidates`. Return how many there are."""
    weigh_all(blend, state)
    candidates, count = blend.candidates, 0
    for word in range(len(candidates)):
        if candidates[word].mass > 0 and not is_barred(blend, word):
            candidates[count].word, candidates[count].mass = word, candidates[word].mass
            count += 1
    return count


@subroutine
def draw_candidate(candidates: Array, count: int, options: Record, random: Array) -> int:
    """Apply the temperature, then draw from the nucleus: the words with less than top_p ahead of them."""
    largest = total = 0.0
    for number in range(count):
        largest = max(largest, candidates[number].mass)
    for number in range(count):
        if options.temperature != 1:
            candidates[number].mass = (candidates[number].mass / largest) ** (1 / options.temperature)
        total += candidates[number].mass
    nucleus = options.top_p * total
    while True:
        point, chosen = uniform(random) * total, 0
        for number in range(count):
            chosen = number if candidates[number].mass > 0 else chosen
            point -= candidates[number].mass
            if point < 0:
                break
        word, mass = candidates[chosen].word, candidates[chosen].mass
        if options.top_p == 1:
            return int(word)
        # No sorting: should this word be outside the nucleus, only those ahead of it stay in play.
        total, ahead = 0.0, 0
        for number in range(count):
            other = candidates[number].mass
            candidates[ahead].word, candidates[ahead].mass = candidates[number].word, other
            is_ahead = (other > mass) | ((other == mass) & (number < chosen))
            total += other * is_ahead
            ahead += is_ahead
        if total < nucleus or not ahead:
            return int(word)
        count = ahead


@kernel
def _draw(blend: Blend, state: State, options: Record, random: Array) -> int:
    """The next word, or END if every word is barred."""
    by_rejection = not options.top_k and options.top_p == 1 and options.temperature <= 1
    count = 0
    if options.top_k or (by_rejection and options.temperature < 1):
        count = top_words(blend, state, max(options.top_k, 1))
        if not count:
            return END_WORD
    words = state.closed_size or dish_count(state.tree.nodes.cells[ROOT])
    for _ in range(min(_LEAST_TRIES + words // _WORDS_A_TRY, _MOST_TRIES) if by_rejection else 0):
        word = _draw_plainly(blend, state, random)
        if is_barred(blend, word):
            continue
        if options.temperature == 1:
            return word
        relative = mass_of(blend, state, word) / blend.candidates[0].mass
        if uniform(random) < relative ** (1 / options.temperature - 1):
            return word
    if not options.top_k:
        count = _all_words(blend, state)
    return draw_candidate(blend.candidates, count, options, random) if count else END_WORD


@entry
def continue_words(
    blend: Blend,
    state: State,
    occurrences: Occurrences,
    words: Array,
    start: int,
    stop: int,
    option: Array,
    blocked: Array,
    random: Array,
) -> int:
    """Draw `words[start:stop]`, or up to the end of the message. Return where it stopped.

    `occurrences` is read only for `max_copy`.
    """
    options = option[0]
    for position in range(start, stop):
        blend_context(blend, state, words, position)
        for word in blocked:
            bar(blend, word)
        if options.min_tokens > 0:
            options.min_tokens -= 1
            bar(blend, END_WORD)
        cursor, copy = next_copy(occurrences, 0, words, position, options.max_copy)
        while cursor:
            bar(blend, copy)
            cursor, copy = next_copy(occurrences, cursor, words, position, options.max_copy)
        words[position] = _draw(blend, state, options, random)
        if words[position] == END_WORD:
            return position
    return stop
