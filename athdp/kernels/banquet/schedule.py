"""The order of moves. A cursor goes from token to token, and now and then moves a table above its token.

Work is counted in Gibbs steps: one for each token, and one for the end of each post, so that empty posts
count too. When room is short `advance` stops, and once the arrays have grown it goes on as if it had not.
"""

from typing import NamedTuple

import numpy as np

from athdp.kernels.banquet.capacity import cells_for_subtree, cells_per_step, has_room_for_step
from athdp.kernels.banquet.path import enter, leave
from athdp.kernels.banquet.state import KEPT, TABLE_MOVES, UNDRAWN, Banquet
from athdp.kernels.banquet.table_move import gather, move_table
from athdp.kernels.banquet.token_move import begin_moves, end_moves, move_token, weigh_buckets
from athdp.kernels.banquet.tree import document_of, next_post
from streams.kernels.arrays import Array, Record
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.jit.intrinsics import prefetch
from streams.kernels.pool import pool_room
from streams.kernels.random import below, uniform

_ALWAYS_GATHERED = 128  # a subtree that costs more to gather is moved with a chance in inverse proportion


class Visits(NamedTuple):
    """Work for the sampler. `advance` moves the cursors on and counts the steps down, so it can resume."""

    cursors: Array  # a CURSOR for each visit
    steps: Array  # the steps that each visit has left
    largest_table: int  # a table whose subtree costs more than this to gather is never moved
    moves_on: bool = False  # at the end of a post, go to the next; otherwise start the same one again
    draws: Array = np.empty(0, np.int32)  # if not empty, a topic drawn beforehand for each cell of `tokens`

    def subset(self, chosen: Array) -> "Visits":
        return self._replace(cursors=self.cursors.take(chosen), steps=self.steps[chosen])


@entry
def advance(banquet: Banquet, visits: Visits) -> bool:
    """Do the visits in order. Return False if room ran out first."""
    nodes, steps, visit = banquet.nodes.cells, visits.steps, 0
    author = -1  # whose counts are dense; they stay so from one of their posts to the next
    while visit < len(steps):
        at = visits.cursors[visit]
        if not steps[visit]:
            visit += 1
        elif at.offset == nodes[at.post].length:
            at.post, at.offset = next_post(nodes, at.post) if visits.moves_on else at.post, 0
            steps[visit] -= 1
        else:
            stop = min(nodes[at.post].length, at.offset + steps[visit])
            if not has_room_for_step(banquet):
                break
            if author != nodes[at.post].author:
                if author >= 0:
                    end_moves(banquet, author)
                author = nodes[at.post].author
                begin_moves(banquet, author)
            reached = _visit(banquet, at.post, at.offset, stop, visits.largest_table, visits.draws)
            steps[visit] -= reached - at.offset
            at.offset = reached
            if reached < stop:
                break
    if author >= 0:
        end_moves(banquet, author)
    leave(banquet, 0)
    return visit == len(steps)


@entry
def plan_sweep(nodes: Array, cursor: Array, wanted: int, cursors: Array, steps: Array) -> int:
    """Move the sweep's cursor `wanted` steps on, and write a visit for each post. Return their number."""
    at, count = cursor[0], 0
    while wanted:
        cursors[count].post, cursors[count].offset = at.post, at.offset
        steps[count] = min(wanted, nodes[at.post].length + 1 - at.offset)
        at.offset += steps[count]
        if at.offset > nodes[at.post].length:
            at.post, at.offset = next_post(nodes, at.post), 0
        wanted -= steps[count]
        count += 1
    return count


@kernel
def _visit(banquet: Banquet, post: int, offset: int, stop: int, largest_table: int, draws: Array) -> int:
    """Move a post's tokens from `offset` to `stop`, and return the offset reached."""
    node, document = banquet.nodes.cells[post], document_of(banquet, post)
    tokens = banquet.tokens.cells[node.start : node.start + node.length]
    for token in tokens[offset : min(stop, offset + 64)]:
        prefetch(banquet.tables.cells, token.table)
        prefetch(banquet.words, token.word)
    bottom = enter(banquet, document)
    weigh_buckets(banquet, bottom)
    while offset < stop and has_room_for_step(banquet):
        random_before, token = banquet.random[0], tokens[offset]
        is_due = uniform(banquet.random) < banquet.priors[TABLE_MOVES].value and token.table != 0
        if is_due and not _try_table_above(banquet, bottom, node.author, token.table, largest_table):
            banquet.random[0] = random_before  # so that the next call makes the same draws
            break
        _prefetch_move(banquet, tokens[min(offset + 2, stop - 1)])
        drawn = int(draws[node.start + offset]) if len(draws) else UNDRAWN
        if drawn != KEPT:
            move_token(banquet, bottom, token, drawn)
        offset += 1
    return offset


@kernel
def _prefetch_move(banquet: Banquet, token: Record) -> None:
    prefetch(banquet.tables.cells, banquet.tables.cells[token.table].parent)
    for cell in range(0, 20, 5):  # five cells to a cache line
        prefetch(banquet.dishes.cells, banquet.words[token.word].start + cell)


@subroutine
def _try_table_above(banquet: Banquet, bottom: int, author: int, table: int, largest_table: int) -> bool:
    """Move the given table or one of its ancestors, at a random level. Return False if room is short."""
    document, depth = banquet.path.levels[bottom].node, 1 + below(banquet.random, bottom)
    for _ in range(bottom - depth):
        table = banquet.tables.cells[table].parent
    limit = int(min(_ALWAYS_GATHERED / (1 - uniform(banquet.random)), largest_table))
    if banquet.tables.cells[table].customers == 1:  # it moves whenever that customer does
        return True
    tables, tokens = gather(banquet, table, limit)
    if not tables:
        return True
    end_moves(banquet, author)
    leave(banquet, depth)
    wanted = cells_for_subtree(banquet, tables, tokens)
    fits = pool_room(banquet.dishes) >= wanted + cells_per_step(banquet)
    if fits:
        move_table(banquet, depth, tables, tokens)
    else:
        banquet.status[0].cells_wanted = wanted
    begin_moves(banquet, author)
    weigh_buckets(banquet, enter(banquet, document))
    return bool(fits)
