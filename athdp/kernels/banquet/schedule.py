"""The order of moves. A cursor goes from token to token, and now and then moves a table above its token.

Work is counted in steps, one a token and one a post. A kernel cannot allocate, so it stops when room is
short, and the next call goes on as if it had not.
"""

from athdp.kernels.banquet.path import enter, leave
from athdp.kernels.banquet.state import KEPT, LEVELS, TABLE_MOVES, UNDRAWN, Banquet
from athdp.kernels.banquet.table_move import cells_needed, gather, move_table
from athdp.kernels.banquet.token_move import begin_moves, end_moves, move_token
from athdp.kernels.banquet.tree import document_of, next_post
from streams.kernels.arrays import Array, Record
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.jit.intrinsics import prefetch
from streams.kernels.pool import pool_room
from streams.kernels.random import below, uniform

TABLES_A_STEP = 2 * LEVELS
_TOPICS_A_STEP = 2
_ALWAYS_GATHERED = 128  # steps; a larger table is moved with a chance in inverse proportion to its cost


@entry
def advance(
    banquet: Banquet, cursors: Array, steps: Array, travel: bool, largest_table: int, draws: Array
) -> bool:
    """Take each cursor so many steps through all the posts, or round and round its own.

    `draws` is empty, or has a topic for each cell of `banquet.tokens`. False if room ran out.
    """
    nodes, job = banquet.nodes.cells, 0
    while job < len(steps):
        at = cursors[job]
        if not steps[job]:
            job += 1
        elif at.offset == nodes[at.post].length:
            at.post, at.offset = next_post(nodes, at.post) if travel else at.post, 0
            steps[job] -= 1
        else:
            stop = min(nodes[at.post].length, at.offset + steps[job])
            if not _has_room(banquet):
                break
            reached = _visit(banquet, at.post, at.offset, stop, largest_table, draws)
            steps[job] -= reached - at.offset
            at.offset = reached
            if reached < stop:
                break
    leave(banquet, 0)
    return job == len(steps)


@entry
def plan_sweep(nodes: Array, cursor: Array, wanted: int, cursors: Array, steps: Array) -> int:
    """Move the cursor on, and list the stretches of posts that it passes. Return their number."""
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
def cells_a_step(banquet: Banquet) -> int:
    """The most that rows grow in a step, if the path is left before, in and after it, and a table stays."""
    return int(8 * (len(banquet.path.levels) + 2) * slots_wanted(banquet))


@kernel
def slots_wanted(banquet: Banquet) -> int:
    """The most that the width can be after a step."""
    return int(banquet.status[0].width + _TOPICS_A_STEP * banquet.status[0].shards)


@kernel
def _has_room(banquet: Banquet) -> bool:
    return bool(
        (banquet.status[0].free_tables >= TABLES_A_STEP)
        & (pool_room(banquet.dishes) >= cells_a_step(banquet))
        & (len(banquet.topic_ids) >= slots_wanted(banquet))
    )


@kernel
def _visit(banquet: Banquet, post: int, offset: int, stop: int, largest_table: int, draws: Array) -> int:
    """Move a post's tokens from `offset` to `stop`, and return the offset reached."""
    node, document = banquet.nodes.cells[post], document_of(banquet, post)
    tokens = banquet.tokens.cells[node.start : node.start + node.length]
    for token in tokens[offset : min(stop, offset + 64)]:
        prefetch(banquet.tables.cells, token.table)
        prefetch(banquet.words, token.word)
    bottom = enter(banquet, document)
    begin_moves(banquet, bottom, node.author)
    while offset < stop and _has_room(banquet):
        random_before, token = banquet.random[0], tokens[offset]
        is_due = uniform(banquet.random) < banquet.priors[TABLE_MOVES].value and token.table != 0
        if is_due and not _try_table_above(banquet, bottom, node.author, token.table, largest_table):
            banquet.random[0] = random_before
            break
        _prefetch_move(banquet, tokens[min(offset + 2, stop - 1)])
        drawn = int(draws[node.start + offset]) if len(draws) else UNDRAWN
        if drawn != KEPT:
            move_token(banquet, bottom, token, drawn)
        offset += 1
    end_moves(banquet, node.author)
    return offset


@kernel
def _prefetch_move(banquet: Banquet, token: Record) -> None:
    prefetch(banquet.tables.cells, banquet.tables.cells[token.table].parent)
    for cell in range(0, 20, 5):  # five cells to a cache line
        prefetch(banquet.dishes.cells, banquet.words[token.word].start + cell)


@subroutine
def _try_table_above(banquet: Banquet, bottom: int, author: int, table: int, largest_table: int) -> bool:
    """Choose a level, and move the table there that the given one leads to. False if room is short."""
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
    wanted = cells_needed(banquet, tables, tokens)
    fits = pool_room(banquet.dishes) >= wanted + cells_a_step(banquet)
    if fits:
        move_table(banquet, depth, tables, tokens)
    else:
        banquet.status[0].cells_wanted = wanted
    begin_moves(banquet, enter(banquet, document), author)
    return bool(fits)
