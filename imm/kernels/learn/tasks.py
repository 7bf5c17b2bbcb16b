"""A job is a list of tasks on stretches of the history: learn these tokens, erase those.

Kernels cannot allocate. When one runs out of room the job pauses, Python grows the arrays, and it resumes.
"""

import math

import numpy as np

from imm.kernels.experts.gate import clear_word
from imm.kernels.experts.layout import Mixer
from imm.kernels.experts.mixture import admit_block, dismiss_block
from imm.kernels.learn.block import RESAMPLE, SEAT, UNSEAT, reseat
from imm.kernels.state import State
from imm.kernels.tree.layout import BLOCK, LEAD, token_positions
from imm.kernels.tree.new_words import count_spelling, spelling_log_probability
from imm.kernels.tree.path import TINY
from streams.kernels.arrays import Array, Record, record
from streams.kernels.batch import END_WORD, Batch
from streams.kernels.index import index_room
from streams.kernels.jit.decorators import entry, kernel
from streams.kernels.lexicon import Lexicon, drop_use, letter_cells_needed, prefetch_words, use_word
from streams.kernels.pool import pool_room

# What a task does. The steps combine, and each token goes through WRITE, UNSEAT, SEAT and WIPE in turn.
WRITE = 1  # copy words from the batch into the history
WIPE = 8  # take the words out of the history, once the whole stretch is unseated
NEW = 16  # with SEAT: the tokens teach the gate
ADMIT = SEAT | NEW
LEARN = WRITE | ADMIT
ERASE = UNSEAT | WIPE

# A task is a row of integers. It covers `size` positions from `place`. WRITE fills them with the batch's
# tokens from `first` to `stop` and then END, and puts MARKER (unless it is 0) before them.
STEPS, PLACE, SIZE, FIRST, STOP, MARKER = range(6)

PROGRESS = record(
    task=np.int64,
    done=np.int64,  # of its tokens, in whole blocks
    tree=np.int64,
    seated=np.int64,  # of the block's tokens, in that tree
    log_probability=np.float64,
    letters_wanted=np.int64,
)


@kernel
def _has_room_to_write(lexicon: Lexicon, batch: Batch, task: Array, progress: Record) -> bool:
    first = task[FIRST] + progress.done
    stop = min(first + BLOCK, task[STOP])
    if first >= stop or not batch.tokens[first].stop:
        return True
    progress.letters_wanted = batch.tokens[stop - 1].stop - batch.tokens[first].start
    return min(pool_room(lexicon.words), index_room(lexicon.numbers)) >= BLOCK and pool_room(
        lexicon.letters
    ) >= letter_cells_needed(BLOCK, progress.letters_wanted)


@kernel
def _write(state: State, batch: Batch, task: Array, start: int, stop: int) -> float:
    """Return the log-probability of the new words' spellings."""
    words, spelled = state.trees[0].words, 0.0
    if task[MARKER] and start == task[PLACE]:
        for position in range(start - LEAD, start):
            words[position] = task[MARKER]
    first = task[FIRST] + start - task[PLACE]
    prefetch_words(state.lexicon, batch, first, min(first + stop - start, task[STOP]))
    for position in range(start, stop):
        number = first + position - start
        if words[position]:  # written before a pause
            continue
        if number >= task[STOP]:
            words[position] = END_WORD
            continue
        token = batch.tokens[number]
        word = words[position] = use_word(state.lexicon, batch.text, token)
        if token.stop and state.lexicon.words.cells[word].uses == 1:
            spelled += spelling_log_probability(state.spelling, batch.text, token)
            count_spelling(state.spelling, state.lexicon, word, 1)
    return spelled


@kernel
def _wipe(state: State, mixer: Mixer | None, task: Array) -> None:
    words = state.trees[0].words
    for position in range(task[PLACE], task[PLACE] + task[SIZE]):
        word = words[position]
        if not state.closed_size and word > END_WORD:
            if state.lexicon.words.cells[word].uses == 1:
                count_spelling(state.spelling, state.lexicon, word, -1)
                if mixer is not None:
                    clear_word(mixer, word)
            drop_use(state.lexicon, word)
        words[position] = 0


@kernel
def _reseat(state: State, steps: int, positions: Array, progress: Record) -> bool:
    """Take a block of tokens through each tree in turn. False if it has to pause."""
    while progress.tree < len(state.trees):
        tree, which = state.trees[progress.tree], progress.tree
        progress.seated = reseat(
            tree, state.closed_size, steps, positions, progress.seated, state.mixer, which, state.scores
        )
        if progress.seated < len(positions):
            return False
        progress.tree, progress.seated = which + 1, 0
    progress.tree = 0
    return True


@kernel
def _has_room_to_mix(mixer: Mixer | None) -> bool:
    if mixer is None:
        return True
    return index_room(mixer.matches) >= BLOCK


@kernel
def _log_product(probabilities: Array, count: int) -> float:
    """With few logarithms, which are slow."""
    total, product = 0.0, 1.0
    for row in range(count):
        product *= probabilities[row]
        if product < TINY:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def _run_block(state: State, batch: Batch, task: Array, progress: Record) -> bool:
    steps, words = task[STEPS], state.trees[0].words
    start = task[PLACE] + progress.done
    stop = min(start + BLOCK, task[PLACE] + task[SIZE])
    if steps & SEAT and not _has_room_to_mix(state.mixer):
        return False
    if steps & WRITE:
        if not _has_room_to_write(state.lexicon, batch, task, progress):
            return False
        progress.log_probability += _write(state, batch, task, start, stop)
    positions = state.positions[: token_positions(words, start, stop, END_WORD, state.positions)]
    if steps & RESAMPLE and not _reseat(state, steps, positions, progress):
        return False
    if not steps & LEARN:
        dismiss_block(state.mixer, words, positions, stop)
    elif steps & RESAMPLE == SEAT:
        admit_block(state.mixer, words, positions, steps & NEW != 0, state.scores)
        progress.log_probability += _log_product(state.scores, len(positions))
    progress.done = stop - task[PLACE]
    return True


@entry
def run_job(state: State, batch: Batch, tasks: Array, progresses: Array) -> bool:
    """Go on with the tasks. False if paused."""
    progress = progresses[0]
    while progress.task < len(tasks):
        task = tasks[progress.task]
        if not _run_block(state, batch, task, progress):
            return False
        if progress.done == task[SIZE]:
            if task[STEPS] & WIPE:
                _wipe(state, state.mixer, task)
            progress.task, progress.done = progress.task + 1, 0
    return True
