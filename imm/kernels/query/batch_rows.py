"""The blends of many contexts as short lists of row numbers and weights, for torch to make dense."""

from typing import NamedTuple

import numpy as np

from imm.kernels.experts.layout import REACH, RECENT, Mixer
from imm.kernels.experts.recency_cache import first_voter, recall_history
from imm.kernels.query.distribution import Blend, add_loose, blend_context, recent_mass
from imm.kernels.query.sample import next_copy
from imm.kernels.query.score import lay_out
from imm.kernels.state import State
from imm.kernels.tree.dishes import dish_count
from imm.kernels.tree.layout import LEAD, MAIN, ROOT
from streams.kernels.arrays import Array, Record, record
from streams.kernels.batch import UNKNOWN_WORD, Batch
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.lexicon import Lexicon

# A context is `length` words from `start`, its LEAD markers included. The first `rated` have their rarities.
SPAN = record(start=np.int64, length=np.int64, rated=np.int64)

ROW = record(context=np.int32, cell=np.int32, dishes=np.int32, weight=np.float32, discount=np.float32)
LOOSE = record(context=np.int32, word=np.int32, mass=np.float32)
# The weights of the two recency experts whose votes ignore the context's words, and the number of cells
# between the end of the history and the end of the context.
CACHE_WEIGHTS = record(plain=np.float32, loud=np.float32, distance=np.int32)


class Contexts(NamedTuple):
    words: Array
    rarities: Array  # of each word, so that a context that has grown by one is not walked again
    spans: Array


class SparseRows(NamedTuple):
    shares: Array  # for each context: the weight of each tree's root, and then the floor
    cache_weights: Array  # for each context
    rows: Array  # for each tree: its other rows
    loose: Array
    counts: Array  # of each tree's rows, and then of the loose words


@entry
def lay_out_contexts(lexicon: Lexicon, batch: Batch, contexts: Contexts) -> None:
    """Write each message at its span's start, given room for one more word."""
    for message, span in enumerate(contexts.spans):
        span.length = lay_out(lexicon, batch, message, contexts.words[span.start :])


@kernel
def _recall_rated(mixer: Mixer | None, history: Array, contexts: Contexts, span: Record) -> None:
    """Put the context's words whose rarities are known in the recency cache, so that none is walked again."""
    if mixer is not None:  # noqa: SIM102 - Numba drops the branch only if this test stands alone
        if span.rated:
            marks = mixer.bookmarks[0]
            base, first = recall_history(mixer, history, marks.top), max(0, span.length - REACH)
            marks.query_first, marks.queried = first, max(0, span.rated - first)
            for number in range(marks.queried):
                mixer.recent_words[base + number] = contexts.words[span.start + first + number]
                mixer.recent_rarities[base + number] = contexts.rarities[span.start + first + number]


@subroutine
def _split_votes(blend: Blend, mixer: Mixer | None, contexts: Contexts, span: Record, rest: Record) -> None:
    """Add the recency cache's votes that depend on this context to the loose words.

    The other votes are the same for all contexts but for their weights, which go to `rest` for torch.
    """
    if mixer is not None:
        cell, worths = int(blend.summary[0].cell), blend.vote_worths
        first, own = first_voter(cell), max(LEAD + mixer.bookmarks[0].copied, first_voter(cell))
        rest.plain, rest.loud, rest.distance = worths[0], worths[1], min(cell - own, RECENT)
        conditional = 0.0, 0.0, worths[2], worths[3], worths[4]
        for voter in range(first, own):  # apart from the last loop, so that it vectorises
            blend.vote_masses[np.uint64(voter - first)] = recent_mass(mixer, conditional, cell, voter)
        every = worths[0], worths[1], worths[2], worths[3], worths[4]
        for voter in range(own, cell):
            blend.vote_masses[np.uint64(voter - first)] = recent_mass(mixer, every, cell, voter)
        for voter in range(first, cell):
            if blend.vote_masses[np.uint64(voter - first)] > 0:
                add_loose(blend, mixer.recent_words[voter], blend.vote_masses[voter - first])
        for position in range(max(span.rated, span.length - REACH), span.length):
            contexts.rarities[span.start + position] = mixer.recent_rarities[cell - span.length + position]
        span.rated = span.length


@kernel
def _write_blend(blend: Blend, state: State, context: int, sparse: SparseRows) -> None:
    summary, counts, last = blend.summary[0], sparse.counts, len(state.trees)
    sparse.shares[context, last] = summary.floor
    for term in blend.terms[: summary.terms]:
        if term.node == ROOT:
            sparse.shares[context, term.tree] = term.weight
        else:
            node = state.trees[term.tree].nodes.cells[term.node]
            row = sparse.rows[term.tree, counts[term.tree]]
            row.context, row.cell, row.dishes = context, node.row, dish_count(node)
            row.weight, row.discount = term.weight, term.discount
            counts[term.tree] += 1
    for word in blend.loose_words[: summary.loose]:
        loose = sparse.loose[counts[last]]
        loose.context, loose.word, loose.mass = context, word, blend.by_word[word].loose
        counts[last] += 1


@entry
def write_sparse_rows(
    blend: Blend, state: State, contexts: Contexts, first: int, stop: int, sparse: SparseRows
) -> int:
    """Write the blends of the contexts from `first` to `stop`, while they fit. Return the first one left."""
    summary = blend.summary[0]
    for context in range(first, stop):
        span = contexts.spans[context]
        _recall_rated(state.mixer, state.trees[MAIN].words, contexts, span)
        blend_context(blend, state, contexts.words[span.start :], span.length)
        _split_votes(blend, state.mixer, contexts, span, sparse.cache_weights[context])
        add_loose(blend, UNKNOWN_WORD, summary.unknown)
        for which in range(len(state.trees)):
            if sparse.counts[which] + summary.terms > sparse.rows.shape[1]:
                return context
        if sparse.counts[-1] + summary.loose > len(sparse.loose):
            return context
        _write_blend(blend, state, context, sparse)
    return stop


@entry
def mark_copies(history: Array, contexts: Contexts, length: int, column_of: Array, copies: Array) -> None:
    """For each context, mark the columns of the words that would copy over `length` words of the history."""
    for context, span in enumerate(contexts.spans):
        words = contexts.words[span.start :]
        other = next_copy(history, 0, words, span.length, length)
        while other:
            copies[context, column_of[history[other]]] = True
            other = next_copy(history, other, words, span.length, length)
