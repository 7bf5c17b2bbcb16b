"""The blends of many contexts as short lists of row numbers and weights, for torch to make dense."""

from typing import NamedTuple

import numpy as np

from imm.kernels.experts.layout import REACH, RECENT, Mixer
from imm.kernels.experts.recency_cache import first_voter, recall_history
from imm.kernels.query.distribution import Blend, add_loose, blend_context, recent_mass
from imm.kernels.query.score import lay_out
from imm.kernels.state import State
from imm.kernels.tree.dishes import dish_count
from imm.kernels.tree.layout import LEAD, ROOT
from streams.kernels.arrays import Array, Record, record
from streams.kernels.batch import UNKNOWN_WORD, Batch
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.lexicon import Lexicon

# A context is `length` words from `start`, its LEAD markers included. The first `rated` have their rarities.
SPAN = record(start=np.int64, length=np.int64, rated=np.int64)

ROW = record(context=np.int32, cell=np.int32, dishes=np.int32, weight=np.float32, discount=np.float32)
LOOSE = record(context=np.int32, word=np.int32, mass=np.float32)
# The two experts in which every recent token votes, and the cells from the history's end to the context's.
POLL = record(plain=np.float32, loud=np.float32, distance=np.int32)


class Contexts(NamedTuple):
    words: Array
    rarities: Array  # of each word, so that a context that has grown by one is not walked again
    spans: Array


class Parts(NamedTuple):
    shares: Array  # for each context: the weight of each tree's root, and then the floor
    polls: Array  # for each context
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
    """Make the context's rated words the last query, which `recall_query` goes on from."""
    if mixer is not None:  # noqa: SIM102 - Numba drops the branch only if this test stands alone
        if span.rated:
            marks = mixer.bookmarks[0]
            base, first = recall_history(mixer, history, marks.top), max(0, span.length - REACH)
            marks.query_first, marks.queried = first, max(0, span.rated - first)
            for number in range(marks.queried):
                mixer.recent_words[base + number] = contexts.words[span.start + first + number]
                mixer.recent_rarities[base + number] = contexts.rarities[span.start + first + number]


@subroutine
def _poll_recent(blend: Blend, mixer: Mixer | None, contexts: Contexts, span: Record, poll: Record) -> None:
    """Loosen the recent votes, but for those that the history casts whatever the context's words are."""
    if mixer is not None:
        cell, worths = int(blend.summary[0].cell), blend.vote_worths
        first, own = first_voter(cell), max(LEAD + mixer.bookmarks[0].copied, first_voter(cell))
        poll.plain, poll.loud, poll.distance = worths[0], worths[1], min(cell - own, RECENT)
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
def _list_blend(blend: Blend, state: State, context: int, parts: Parts) -> None:
    summary, counts, last = blend.summary[0], parts.counts, len(state.trees)
    parts.shares[context, last] = summary.floor
    for term in blend.terms[: summary.terms]:
        if term.node == ROOT:
            parts.shares[context, term.tree] = term.weight
        else:
            node, row = (
                state.trees[term.tree].nodes.cells[term.node],
                parts.rows[term.tree, counts[term.tree]],
            )
            row.context, row.cell, row.dishes = context, node.row, dish_count(node)
            row.weight, row.discount = term.weight, term.discount
            counts[term.tree] += 1
    for word in blend.loose_words[: summary.loose]:
        loose = parts.loose[counts[last]]
        loose.context, loose.word, loose.mass = context, word, blend.by_word[word].loose
        counts[last] += 1


@entry
def list_parts(blend: Blend, state: State, contexts: Contexts, first: int, stop: int, parts: Parts) -> int:
    """List the contexts from `first` to `stop`, while their parts fit. Return the first one that is left."""
    summary = blend.summary[0]
    for context in range(first, stop):
        span = contexts.spans[context]
        _recall_rated(state.mixer, state.trees[0].words, contexts, span)
        blend_context(blend, state, contexts.words[span.start :], span.length)
        _poll_recent(blend, state.mixer, contexts, span, parts.polls[context])
        add_loose(blend, UNKNOWN_WORD, summary.unknown)
        for which in range(len(state.trees)):
            if parts.counts[which] + summary.terms > parts.rows.shape[1]:
                return context
        if parts.counts[-1] + summary.loose > len(parts.loose):
            return context
        _list_blend(blend, state, context, parts)
    return stop
