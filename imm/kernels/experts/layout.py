"""The memory of the adaptive mixture: its experts beside the main tree, and the gate that weighs them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from imm.kernels.tree.hyperparameters import BANDS, DEPTHS
from imm.kernels.tree.layout import BLOCK, LEAD
from streams.kernels.arrays import Array, record, with_length, zeros
from streams.kernels.index import Index, index_with_room, new_index
from streams.kernels.jit.simd import WIDTH

# The trees after the main one, each as its `max_depth` and `skips_at`:
# the contexts (-2), (-2, -3), and the contexts (-1), (-1, -3).
SKIP_TREES = ((2, 1), (2, 2))

# The experts. The first ones are a tree's own prediction, or its restaurant's at one depth.
WHOLE, DEEPEST = -1, 1 << 20
TREE_EXPERTS = (
    *((0, depth) for depth in (WHOLE, 0, 1, 2, 3, 4, DEEPEST)),
    (1, 1),
    (1, 2),
    (2, 2),
)
PAIR_EXPERT = TREE_EXPERTS.index((0, 2))
RECENT_EXPERT = len(TREE_EXPERTS)  # five: see `recency_cache`
RECENT_EXPERTS = 5
MATCH_EXPERT = RECENT_EXPERT + RECENT_EXPERTS
assert MATCH_EXPERT + 1 == WIDTH

# The gate's inputs are rows of one matrix. Each expert names one that says how sure it is; each word has one
# for every place among the last few; and common pairs of last words share some by their hash.
SIGNS = DEPTHS * BANDS  # an expert's rows
LAST_WORDS = 3
FIRST_PAIR_INPUT, PAIR_INPUTS = WIDTH * SIGNS, 1 << 15
FIRST_WORD_INPUT = FIRST_PAIR_INPUT + PAIR_INPUTS

RECENT = 4096  # the tokens that count as recent
REACH = RECENT + LEAD  # with their contexts

# `Mixer.recent_words` holds a copy of the history from `first` up to `stop`, without its gaps, in `copied`
# cells. After them come a query's words from `query_first` on, in `queried` cells.
BOOKMARKS = record(
    top=np.int64,  # of the history
    first=np.int64,
    stop=np.int64,
    copied=np.int64,
    query_first=np.int64,
    queried=np.int64,
    updates=np.int64,  # of the gate
)


class Mixer(NamedTuple):
    rarities: Array  # of each token in the history, when it was learned; see `recency_cache`
    match_levels: Array  # of each token in the history, plus one; 0 if it is not in `matches`
    matches: Index
    inputs: Array
    input_squares: Array
    outputs: Array  # a row for each hidden unit, and then the bias
    bookmarks: Array
    recent_words: Array
    recent_rarities: Array
    # Scratch, with a row for each token of a block:
    opinions: Array  # each expert's probability of the token, or -1 if it abstains
    signs: Array  # each expert's input row
    scratch: Array


def weight_matrix(rows: int) -> Array:
    return zeros(rows * WIDTH, np.float32).reshape(rows, WIDTH)


def new_verdicts(tokens: int) -> tuple[Array, Array]:
    """`opinions` and `signs` for so many tokens."""
    opinions, signs = (zeros(tokens * WIDTH, kind).reshape(tokens, WIDTH) for kind in (np.float64, np.int32))
    return opinions, signs


def with_own_recall(mixer: Mixer) -> Mixer:
    """The same mixer, with a copy of the recent tokens for another thread to keep."""
    bookmarks = zeros(1, BOOKMARKS)
    bookmarks["top"] = mixer.bookmarks["top"]
    words, rarities = np.zeros_like(mixer.recent_words), np.zeros_like(mixer.recent_rarities)
    return mixer._replace(bookmarks=bookmarks, recent_words=words, recent_rarities=rarities)


def mixer_with_room(
    mixer: Mixer, tokens: int, words: int, clear: Callable[[Array], None] | None = None
) -> Mixer:
    """A mixer that can index so many more tokens, and has inputs for word numbers below `words`."""
    rows = FIRST_WORD_INPUT + LAST_WORDS * words
    inputs, squares = mixer.inputs, mixer.input_squares
    if rows > len(squares):
        squares = with_length(squares, max(rows, len(squares) * 5 // 4))
    if len(inputs) < len(squares):
        inputs = weight_matrix(len(squares))
        inputs[: len(mixer.inputs)] = mixer.inputs
    return mixer._replace(
        matches=index_with_room(mixer.matches, tokens, clear), inputs=inputs, input_squares=squares
    )


def new_mixer(history: int, words: int) -> Mixer:
    """An untrained mixer for a history of this length, and word numbers below `words`."""
    random, rows = np.random.default_rng(0), FIRST_WORD_INPUT + LAST_WORDS * words
    inputs, outputs = weight_matrix(rows), weight_matrix(WIDTH + 1)
    inputs[:FIRST_PAIR_INPUT] = random.normal(0.02, 0.1, (FIRST_PAIR_INPUT, WIDTH))
    outputs[:WIDTH] = random.normal(0, 0.1, (WIDTH, WIDTH))
    outputs[WIDTH, 0] = 3.0
    opinions, signs = new_verdicts(BLOCK)
    return Mixer(
        rarities=zeros(history, np.uint8),
        match_levels=zeros(history, np.uint8),
        matches=new_index(),
        inputs=inputs,
        input_squares=zeros(rows, np.float32),
        outputs=outputs,
        bookmarks=zeros(1, BOOKMARKS),
        recent_words=zeros(LEAD + 4 * REACH, np.int32),
        recent_rarities=zeros(LEAD + 4 * REACH, np.uint8),
        opinions=opinions,
        signs=signs,
        scratch=weight_matrix(4),
    )
