"""The exact top k of a blend, by a threshold merge of its rows."""

from imm.kernels.query.distribution import Blend, blend_context, is_barred, loosen_recent, mass_of
from imm.kernels.query.heap import mass_to_beat, offer, sort_best_first
from imm.kernels.state import State
from imm.kernels.tree.dishes import dish_at, dish_count
from streams.kernels.arrays import Array, Record
from streams.kernels.batch import END_WORD, FIRST_WORD
from streams.kernels.index import combine, prefetch_key
from streams.kernels.jit.decorators import entry, kernel, subroutine


@subroutine
def consider(blend: Blend, state: State, word: int, count: int, k: int) -> int:
    """Offer a word to the candidates, once for each context. Return their number."""
    slot, stamp = blend.by_word[word], blend.summary[0].stamp
    if slot.stamp == stamp or is_barred(blend, word):
        return count
    slot.stamp = stamp
    return offer(blend.candidates, count, k, word, mass_of(blend, state, word))


@kernel
def _consider_unread(blend: Blend, state: State, word: int, bound: float, count: int, k: int) -> int:
    """Unless the word could not win even if the rows gave it all of `bound`."""
    if blend.by_word[word].loose + bound + blend.summary[0].floor < mass_to_beat(blend.candidates, count, k):
        return count
    for term in blend.terms[: blend.summary[0].terms]:
        prefetch_key(state.trees[term.tree].ranks, combine(term.node, word))
    return consider(blend, state, word, count, k)


@kernel
def _unread_bound(state: State, term: Record) -> float:
    """The most that the term can give a word further down its row: a dish has at least one table."""
    tree = state.trees[term.tree]
    node = tree.nodes.cells[term.node]
    if term.rank == dish_count(node):
        return 0.0
    return float(term.weight * (dish_at(tree, node, term.rank).customers - term.discount))


@subroutine
def top_words(blend: Blend, state: State, k: int) -> int:
    """Put the k likeliest words in `candidates`, best first. Return how many there are."""
    loosen_recent(blend, state.mixer)
    summary, best, count = blend.summary[0], blend.candidates, 0
    for number in range(summary.terms):
        blend.terms[number].rank = 0
    # Reading the rows a little further than they need spares most of a long list of loose words.
    margin = 3.0 if summary.loose > k else 1.0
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
        tree = state.trees[term.tree]
        node = tree.nodes.cells[term.node]
        for rank in range(term.rank, min(term.rank + 1 + term.rank // 4, dish_count(node))):
            count = _consider_unread(blend, state, dish_at(tree, node, rank).word, bound, count, k)
            term.rank += 1
    for number in range(summary.loose):
        count = _consider_unread(blend, state, blend.loose_words[number], bound, count, k)
    if state.closed_size:  # ids never seen have the floor
        for word in range(END_WORD, FIRST_WORD + state.closed_size):
            if count == k:
                break
            count = consider(blend, state, word, count, k)
    sort_best_first(best, count)
    return count


@entry
def predict(blend: Blend, state: State, words: Array, position: int, k: int) -> int:
    blend_context(blend, state, words, position)
    return top_words(blend, state, k)
