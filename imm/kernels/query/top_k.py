"""The exact top k of a blend, by the threshold algorithm over its sorted rows.

The best candidates so far are kept in a heap, with the worst of them on top.
"""

from imm.kernels.blend import Blend, is_barred
from imm.kernels.experts.mixture import nominate_above, weigh_unlisted
from imm.kernels.query.distribution import add_row_masses, blend_context, mass_of, mass_outside_rows
from imm.kernels.state import State
from imm.kernels.tree.dishes import dish_at, dish_count
from streams.kernels.arrays import Array, Record
from streams.kernels.batch import END_WORD, FIRST_WORD
from streams.kernels.index import combine, prefetch_key
from streams.kernels.jit.decorators import entry, kernel, subroutine

_MARGIN = 2.5
_LOOK_UP_COST = 40  # of one word's mass, against its share in reading the rows whole


@kernel
def _put(heap: Array, at: int, word: int, mass: float) -> None:
    heap[at].word, heap[at].mass = word, mass


@kernel
def _is_worse(word: int, mass: float, heap: Array, at: int) -> bool:
    return bool(mass < heap[at].mass or (mass == heap[at].mass and word > heap[at].word))


@subroutine
def _replace_worst(heap: Array, count: int, word: int, mass: float) -> None:
    at = 0
    while 2 * at + 1 < count:
        child = 2 * at + 1
        child += child + 1 < count and _is_worse(heap[child + 1].word, heap[child + 1].mass, heap, child)
        if _is_worse(word, mass, heap, child):
            break
        _put(heap, at, heap[child].word, heap[child].mass)
        at = child
    _put(heap, at, word, mass)


@kernel
def mass_to_beat(heap: Array, count: int, k: int) -> float:
    return float(heap[0].mass) if count == k else 0.0


@kernel
def offer(heap: Array, count: int, k: int, word: int, mass: float) -> int:
    """Keep the candidate if it is among the best `k`. Return the heap's new size."""
    if count == k:
        if not _is_worse(word, mass, heap, 0):
            _replace_worst(heap, count, word, mass)
        return count
    at = count
    while at and _is_worse(word, mass, heap, (at - 1) >> 1):
        _put(heap, at, heap[(at - 1) >> 1].word, heap[(at - 1) >> 1].mass)
        at = (at - 1) >> 1
    _put(heap, at, word, mass)
    return count + 1


@kernel
def sort_best_first(heap: Array, count: int) -> None:
    for last in range(count - 1, 0, -1):
        word, mass = heap[0].word, heap[0].mass
        _replace_worst(heap, last, heap[last].word, heap[last].mass)
        _put(heap, last, word, mass)


@subroutine
def _consider(blend: Blend, state: State, word: int, count: int, k: int) -> int:
    """Offer a word to the candidates, once for each context. Return their number."""
    slot, stamp = blend.by_word[word], blend.summary[0].stamp
    if slot.stamp == stamp or is_barred(blend, word):
        return count
    slot.stamp = stamp
    return offer(blend.candidates, count, k, word, mass_of(blend, state, word))


@kernel
def _consider_unread(blend: Blend, state: State, word: int, bound: float, count: int, k: int) -> int:
    """`_consider` a word, unless it could not win even if the rows gave it all of `bound`."""
    if mass_outside_rows(blend, state, word) + bound < mass_to_beat(blend.candidates, count, k):
        return count
    for term in blend.terms[: blend.summary[0].terms]:
        prefetch_key(state.tree.ranks, combine(term.node, word))
    return _consider(blend, state, word, count, k)


@kernel
def _unread_bound(state: State, term: Record) -> float:
    """The most that the term can give a word further down its row: a dish has at least one table."""
    tree = state.tree
    node = tree.nodes.cells[term.node]
    if term.rank == dish_count(node):
        return 0.0
    return float(term.weight * (dish_at(tree, node, term.rank).customers - term.discount))


@subroutine
def top_words(blend: Blend, state: State, k: int) -> int:
    """Put the k likeliest words in `candidates`, best first. Return how many there are."""
    weigh_unlisted(state.mixer)
    summary, best, count = blend.summary[0], blend.candidates, 0
    for number in range(summary.terms):
        blend.terms[number].rank = 0
    # Reading the rows further than they need leaves a gap, which few other words are heavy enough to bridge.
    margin = _MARGIN if summary.unlisted_mass else 1.0
    while True:
        bound, largest, leader = 0.0, 0.0, -1
        for number in range(summary.terms):
            part = _unread_bound(state, blend.terms[number])
            bound += part
            if part > largest:
                largest, leader = part, number
        if leader < 0 or margin * bound + summary.floor <= mass_to_beat(best, count, k):
            break
        term = blend.terms[leader]
        tree = state.tree
        node = tree.nodes.cells[term.node]
        for rank in range(term.rank, min(term.rank + 1 + term.rank // 4, dish_count(node))):
            count = _consider_unread(blend, state, dish_at(tree, node, rank).word, bound, count, k)
            term.rank += 1
    nominate_above(state.mixer, mass_to_beat(best, count, k) - bound - summary.floor, blend)
    for number in range(summary.loose):
        count = _consider_unread(blend, state, blend.loose_words[number], bound, count, k)
    if state.closed_size:  # ids never seen have the floor
        for word in range(END_WORD, FIRST_WORD + state.closed_size):
            if count == k:
                break
            count = _consider(blend, state, word, count, k)
    sort_best_first(best, count)
    return count


@entry
def predict(blend: Blend, state: State, words: Array, position: int, k: int) -> int:
    blend_context(blend, state, words, position)
    count = top_words(blend, state, k)
    for each in blend.candidates[:count]:
        each.mass /= blend.summary[0].total
    return count


@entry
def predict_among(
    blend: Blend, state: State, words: Array, position: int, k: int, among: Array, weighed: Array
) -> tuple[int, float]:
    """`predict` among CANDIDATE records, whose masses multiply their words' probabilities.

    Return how many are ranked, and the mass of them all. `weighed` is scratch for as many numbers.
    """
    blend_context(blend, state, words, position)
    best, count, total = blend.candidates, 0, 0.0
    are_many = len(among) * _LOOK_UP_COST > len(best)
    weigh_unlisted(state.mixer)
    for each in among:
        word = each.word
        best[word].mass = mass_outside_rows(blend, state, word) if are_many else mass_of(blend, state, word)
    if are_many:
        add_row_masses(blend, state.tree)
    for number, each in enumerate(among):
        weighed[number] = each.mass * best[each.word].mass / blend.summary[0].total
    for number, each in enumerate(among):
        count, total = offer(best, count, k, each.word, weighed[number]), total + weighed[number]
    sort_best_first(best, count)
    return count, total
