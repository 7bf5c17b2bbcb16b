"""The blends of many contexts as short lists of row numbers and weights, for torch to make dense."""

from typing import NamedTuple

import numpy as np

from imm.kernels.blend import Blend, add_loose
from imm.kernels.experts.mixture import Mixer, weigh_unlisted
from imm.kernels.experts.recall import Caches, recall_all
from imm.kernels.experts.recent_text import RECENT, cell_at
from imm.kernels.experts.word_cache import EXPERTS, mass_of_voter
from imm.kernels.experts.word_classes import CLASSES
from imm.kernels.query.distribution import blend_context
from imm.kernels.query.occurrences import Occurrences, next_copy
from imm.kernels.query.score import lay_out
from imm.kernels.state import State
from imm.kernels.tree.dishes import dish_count
from streams.kernels.arrays import Array, record
from streams.kernels.batch import UNKNOWN_WORD, Batch
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.lexicon import Lexicon

SPAN = record(start=np.int64, length=np.int64)  # of a context, its LEAD markers included
ROW = record(context=np.int32, cell=np.int32, dishes=np.int32, weight=np.float32, discount=np.float32)
LOOSE = record(context=np.int32, word=np.int32, mass=np.float32)


class Contexts(NamedTuple):
    words: Array
    spans: Array


class SparseRows(NamedTuple):
    shares: Array  # for each context: the weight of the root, and the floor
    # The next two are empty in a plain model.
    cache_worths: Array  # for each context: the word cache's `worths`, and the context's length
    class_worths: Array  # for each context: the network's
    rows: Array  # those below the root
    loose: Array
    counts: Array  # of the rows, and of the loose words


@entry
def lay_out_contexts(lexicon: Lexicon, batch: Batch, contexts: Contexts) -> None:
    """Write each message at its span's start, given room for one more word."""
    for message, span in enumerate(contexts.spans):
        span.length = lay_out(lexicon, batch, message, contexts.words[span.start :])


@entry
def write_voters(caches: Caches, history: Array, rarities: Array, voters: Array) -> None:
    """Write the words of the history's last RECENT cells, and in a second row their rarities."""
    recall_all(caches, history, rarities)
    for number in range(RECENT):
        cell = cell_at(caches.recent, caches.recent.marks[0].now - RECENT + number)
        voters[0, number], voters[1, number] = max(cell.word, 0), cell.rarity * int(cell.word > 0)


@subroutine
def _write_unlisted(blend: Blend, mixer: Mixer | None, context: int, length: int, sparse: SparseRows) -> None:
    """The votes of the context's own words become loose words. Torch adds the history's, and the classes."""
    if mixer is not None:
        cache, recent = mixer.caches.words, mixer.caches.recent
        for distance in range(1, min(length, RECENT) + 1):
            word = cell_at(recent, recent.marks[0].now - distance).word
            add_loose(blend, word, mass_of_voter(cache, recent, distance))
        for window in range(EXPERTS):
            sparse.cache_worths[context, window] = cache.worths[window]
        sparse.cache_worths[context, EXPERTS] = length
        weigh_unlisted(mixer)
        for word_class in range(CLASSES):
            sparse.class_worths[context, word_class] = (
                mixer.network.last[0].weight * mixer.network.worths[word_class]
            )


@kernel
def _write_blend(blend: Blend, state: State, context: int, sparse: SparseRows) -> None:
    summary, counts = blend.summary[0], sparse.counts
    sparse.shares[context, 0], sparse.shares[context, 1] = blend.terms[0].weight, summary.floor
    for term in blend.terms[1 : summary.terms]:
        node, row = state.tree.nodes.cells[term.node], sparse.rows[counts[0]]
        row.context, row.cell, row.dishes = context, node.row, dish_count(node)
        row.weight, row.discount = term.weight, term.discount
        counts[0] += 1
    for word in blend.loose_words[: summary.loose]:
        loose = sparse.loose[counts[1]]
        loose.context, loose.word, loose.mass = context, word, blend.by_word[word].loose
        counts[1] += 1


@entry
def write_sparse_rows(
    blend: Blend, state: State, contexts: Contexts, first: int, stop: int, sparse: SparseRows
) -> int:
    """Write the blends of the contexts from `first` to `stop`, while they fit. Return the first one left."""
    summary = blend.summary[0]
    for context in range(first, stop):
        span = contexts.spans[context]
        blend_context(blend, state, contexts.words[span.start :], span.length)
        _write_unlisted(blend, state.mixer, context, span.length, sparse)
        add_loose(blend, UNKNOWN_WORD, summary.unknown)
        if sparse.counts[0] + summary.terms > len(sparse.rows) or sparse.counts[1] + summary.loose > len(
            sparse.loose
        ):
            return context
        _write_blend(blend, state, context, sparse)
    return stop


@entry
def mark_copies(
    occurrences: Occurrences, contexts: Contexts, length: int, column_of: Array, copies: Array
) -> None:
    """For each context, mark the columns of the words that would copy over `length` words of the history."""
    for context, span in enumerate(contexts.spans):
        words = contexts.words[span.start :]
        cursor, copy = next_copy(occurrences, 0, words, span.length, length)
        while cursor:
            copies[context, column_of[copy]] = True
            cursor, copy = next_copy(occurrences, cursor, words, span.length, length)
