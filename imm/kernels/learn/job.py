"""Running a job, which is a list of tasks, a block of tokens at a time.

Kernels cannot allocate. When one runs out of room the job pauses, Python grows the arrays, and it resumes.
"""

import math

import numpy as np

from imm.kernels.experts.mixture import (
    Mixer,
    follow_root,
    has_room_to_mix,
    hold_tokens,
    learn_tokens,
    note_seating,
    note_verdict,
    unlearn_tokens,
)
from imm.kernels.learn.tasks import LEARN, NEW, RESAMPLE, SEAT, UNSEAT, WIPE, WRITE
from imm.kernels.shards.frozen_root import defer, is_frozen
from imm.kernels.spacing import Spacing, gap_bytes_lacking, wipe_gap, write_gap
from imm.kernels.state import State
from imm.kernels.tree.capacity import has_room, has_room_to_remove
from imm.kernels.tree.gibbs import add_token, remove_token
from imm.kernels.tree.hyperparameters import adapt
from imm.kernels.tree.layout import BLOCK, LEAD, ROOT, Tree, token_positions
from imm.kernels.tree.new_words import count_spelling, spelling_log_probability
from imm.kernels.tree.path import TINY, pass_shares_up, share_by_order, walk
from imm.kernels.tree.prefetch import look_ahead_at
from streams.kernels.arrays import Array, Record, record
from streams.kernels.batch import END_WORD, Batch
from streams.kernels.index import index_room
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.lexicon import Lexicon, drop_use, letter_cells_needed, prefetch_words, use_word
from streams.kernels.pool import pool_room

_SETTLED = 200_000  # nodes; in a larger tree, a quarter of the tokens are enough to learn the buckets from
PROGRESS = record(
    task=np.int64,
    done=np.int64,  # of its tokens, in whole blocks
    seated=np.int64,  # of the block's tokens
    log_probability=np.float64,
    letters_wanted=np.int64,
    gap_bytes_wanted=np.int64,
)


@kernel
def _adapt_buckets(tree: Tree, steps: int, probability: float) -> None:
    """Move each discount and strength on the path up the gradient of log p, before the token is seated.

    dP_n/dd = (t P_{n-1} - t_w) / (theta + c) and dP_n/dtheta = (P_{n-1} - P_n) / (theta + c).
    """
    if tree.census[0].nodes > _SETTLED and tree.random[0] & np.uint64(3):
        return
    share_by_order(tree, steps, 1 / probability)
    pass_shares_up(tree, steps)
    for depth in range(steps):
        step = tree.path[depth]
        factor = step.share * step.scale
        by_discount = factor * (step.tables * step.parent - step.dish_tables)
        adapt(tree.buckets[step.bucket], by_discount, factor * (step.parent - step.probability))


@subroutine
def reseat(
    tree: Tree,
    closed_size: int,
    opcode: int,
    positions: Array,
    done: int,
    mixer: Mixer | None,
    scores: Array,
) -> int:
    """UNSEAT or SEAT each token from `positions[done]` on, or both. Return how far there was room to go.

    The n-th token's probability goes to `scores[n]`, and the tree's verdict on it to the mixer's n-th row.
    """
    frozen = is_frozen(tree)
    top = 1 if frozen else 0
    for block in range(done, len(positions), BLOCK):
        stop = min(block + BLOCK, len(positions))
        look_ahead_at(tree, tree.words, positions[block:stop], opcode & SEAT != 0)
        for row in range(block, stop):
            position = positions[row]
            word = tree.words[position]
            if opcode & UNSEAT and tree.depths[position]:
                if not has_room_to_remove(tree, position, frozen):
                    return row
                depth = int(tree.depths[position]) - 1
                reaches_root = remove_token(tree, position, top)
                if frozen:
                    defer(tree, word, -1, depth, reaches_root)
            if opcode & SEAT:
                steps, probability = walk(tree, tree.words, position, word, closed_size)
                if not has_room(tree, steps, top):
                    return row
                scores[row], before = probability, tree.nodes.cells[ROOT].customers
                note_verdict(mixer, row, tree, tree.words, position, steps, probability)
                _adapt_buckets(tree, steps, probability)
                reaches_root = add_token(tree, position, steps, probability, top)
                note_seating(mixer, row, tree.nodes.cells[ROOT].customers > before)
                if frozen:
                    defer(tree, word, 1, int(tree.depths[position]) - 1, reaches_root)
    return len(positions)


reseat_all = entry(reseat)  # the same, for Python to call


@kernel
def _has_room_to_write(
    lexicon: Lexicon, spacing: Spacing, batch: Batch, task: Record, progress: Record
) -> bool:
    first = task.first + progress.done
    stop = min(first + BLOCK, task.stop)
    progress.gap_bytes_wanted = gap_bytes_lacking(spacing, batch, task, first, BLOCK)
    if progress.gap_bytes_wanted:
        return False
    if first >= stop or not batch.tokens[first].stop:
        return True
    progress.letters_wanted = batch.tokens[stop - 1].stop - batch.tokens[first].start
    letters_fit = pool_room(lexicon.letters) >= letter_cells_needed(BLOCK, progress.letters_wanted)
    return letters_fit and min(pool_room(lexicon.words), index_room(lexicon.numbers)) >= BLOCK


@kernel
def _write(state: State, spacing: Spacing, batch: Batch, task: Record, start: int, stop: int) -> float:
    """Write the task's words from `start` to `stop`. Return the log-probability of new words' spellings."""
    words, spelled = state.tree.words, 0.0
    if task.marker and start == task.place:
        for position in range(start - LEAD, start):
            words[position] = task.marker
    first = task.first + start - task.place
    prefetch_words(state.lexicon, batch, first, min(first + stop - start, task.stop))
    for position in range(start, stop):
        number = first + position - start
        if words[position]:  # written before a pause
            continue
        write_gap(spacing, position, batch, task, number)
        if number >= task.stop:
            words[position] = END_WORD
            continue
        token = batch.tokens[number]
        word = words[position] = use_word(state.lexicon, batch.text, token)
        if token.stop and state.lexicon.words.cells[word].uses == 1:
            spelled += spelling_log_probability(state.spelling, batch.text, token)
            count_spelling(state.spelling, state.lexicon, word, 1)
    return spelled


@kernel
def _wipe(state: State, spacing: Spacing, task: Record) -> None:
    words = state.tree.words
    for position in range(task.place, task.place + task.length):
        word = words[position]
        if not state.closed_size and word > END_WORD:
            if state.lexicon.words.cells[word].uses == 1:
                count_spelling(state.spelling, state.lexicon, word, -1)
            drop_use(state.lexicon, word)
        wipe_gap(spacing, position)
        words[position] = 0


@kernel
def _reseat_block(state: State, opcode: int, positions: Array, progress: Record) -> bool:
    """Take a block of tokens through the tree. False if it has to pause."""
    tree, mixer = state.tree, state.mixer
    seated = reseat(tree, state.closed_size, opcode, positions, progress.seated, mixer, state.scores)
    if not opcode & NEW:
        follow_root(mixer, state.lexicon, tree, positions[: seated + 1])
    progress.seated = seated if seated < len(positions) else 0
    return seated == len(positions)


@kernel
def _log_product(probabilities: Array, count: int) -> float:
    """The logarithm of the first `count` probabilities' product. It takes few logarithms, which are slow."""
    total, product = 0.0, 1.0
    for row in range(count):
        product *= probabilities[row]
        if product < TINY:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def _run_block(state: State, spacing: Spacing, batch: Batch, task: Record, progress: Record) -> bool:
    opcode, words = task.opcode, state.tree.words
    start = task.place + progress.done
    stop = min(start + BLOCK, task.place + task.length)
    if opcode & SEAT and not has_room_to_mix(state.mixer):
        return False
    if opcode & WRITE:
        if not _has_room_to_write(state.lexicon, spacing, batch, task, progress):
            return False
        progress.log_probability += _write(state, spacing, batch, task, start, stop)
    positions = state.positions[: token_positions(words, start, stop, END_WORD, state.positions)]
    if opcode & RESAMPLE and not _reseat_block(state, opcode, positions, progress):
        return False
    if not opcode & LEARN:
        unlearn_tokens(state.mixer, words, positions, start, stop)
    elif opcode & NEW:
        learn_tokens(state.mixer, state.lexicon, words, positions, state.scores)
        progress.log_probability += _log_product(state.scores, len(positions))
    elif opcode == SEAT:
        hold_tokens(state.mixer, words, positions)
    progress.done = stop - task.place
    return True


@entry
def run_job(state: State, spacing: Spacing, batch: Batch, tasks: Array, progresses: Array) -> bool:
    """Go on with the tasks. False if paused."""
    progress = progresses[0]
    while progress.task < len(tasks):
        task = tasks[progress.task]
        if not _run_block(state, spacing, batch, task, progress):
            return False
        if progress.done == task.length:
            if task.opcode & WIPE:
                _wipe(state, spacing, task)
            progress.task, progress.done = progress.task + 1, 0
    return True
