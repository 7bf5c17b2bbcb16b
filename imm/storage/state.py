"""A model's state as the arrays of a model file, and back.

A file has no hash table, no free cell and nothing that was forgotten.
"""

import numpy as np

from imm.kernels.experts.layout import FIRST_PAIR_INPUT, Mixer, mixer_with_room, new_mixer
from imm.kernels.experts.longest_match import LEVELS, rebuild_matches
from imm.kernels.state import State
from imm.kernels.tree.layout import CUT, LEAD, MAIN, START
from imm.kernels.tree.new_words import count_spellings
from imm.storage.tree import export_tree, restore_tree
from streams.kernels.arrays import Array, zeros
from streams.kernels.batch import END_WORD, FIRST_WORD
from streams.kernels.jit.simd import WIDTH
from streams.provenance.ledger import Ledger
from streams.runtime.spans import ranges
from streams.storage.modelfile import Contents, require, within
from streams.text.vocabulary import export_lexicon, live_words, restore_lexicon


def export_state(state: State, top: int) -> dict[str, Array]:
    arrays = {"history": state.trees[MAIN].words[:top], **export_lexicon(state.lexicon, "vocabulary")}
    for which, tree in enumerate(state.trees):
        arrays |= export_tree(tree, f"tree{which}", top)
    return arrays | (_export_mixer(state.mixer, top) if state.mixer else {})


def restore_vocabulary(contents: Contents, empty: State) -> State:
    """A new state with the saved words, and the counts of their spellings."""
    lexicon = restore_lexicon(contents, "vocabulary")
    count_spellings(empty.spelling, lexicon, live_words(lexicon))
    return empty._replace(lexicon=lexicon)


def restore_state(contents: Contents, ledger: Ledger, empty: State) -> State:
    """`empty` is a new state with the same settings."""
    empty, saved = restore_vocabulary(contents, empty), contents.array("history", np.int32)
    uses = empty.lexicon.words.cells["uses"]
    limit = FIRST_WORD + empty.closed_size if empty.closed_size else len(uses)
    _check_history(saved, ledger, limit)
    counted = [0] * FIRST_WORD if empty.closed_size else np.bincount(saved[saved > END_WORD], minlength=limit)
    require(np.array_equal(counted, uses), "the vocabulary")
    words = zeros(len(saved), np.int32)
    words[:] = saved
    trees = tuple(
        restore_tree(contents, f"tree{which}", words, tree, open_vocabulary=not empty.closed_size)
        for which, tree in enumerate(empty.trees)
    )
    return empty._replace(trees=trees, mixer=empty.mixer and _restore_mixer(contents, words, limit))


def _export_mixer(mixer: Mixer, top: int) -> dict[str, Array]:
    rows = np.union1d(np.arange(FIRST_PAIR_INPUT), np.flatnonzero(mixer.input_squares))
    return {
        "rarities": mixer.rarities[:top],
        "match_levels": mixer.match_levels[:top],
        "gate.rows": rows.astype(np.int64),
        "gate.inputs": np.column_stack([mixer.inputs[rows], mixer.input_squares[rows]]),
        "gate.outputs": mixer.outputs,
        "gate.updates": mixer.bookmarks["updates"],
    }


def _restore_mixer(contents: Contents, words: Array, word_limit: int) -> Mixer:
    rarities, levels = (contents.array(name, np.uint8, len(words)) for name in ("rarities", "match_levels"))
    require(levels.max(initial=0) <= LEVELS and not levels[words <= 0].any(), "a match's level")
    mixer = mixer_with_room(new_mixer(len(words), word_limit), int(np.count_nonzero(levels)), word_limit)
    rows, updates = contents.array("gate.rows", np.int64), contents.array("gate.updates", np.int64, 1)
    inputs = contents.array("gate.inputs", np.float32, len(rows), WIDTH + 1)
    outputs = contents.array("gate.outputs", np.float32, WIDTH + 1, WIDTH)
    sound = within(inputs, -1e5, 1e5) and within(outputs, -1e5, 1e5) and within(updates, 0, 2**62)
    require(sound and within(rows, 0, len(mixer.inputs) - 1) and (inputs[:, -1] >= 0).all(), "the gate")
    mixer.inputs[rows], mixer.input_squares[rows] = inputs[:, :-1], inputs[:, -1]
    mixer.outputs[:], mixer.rarities[:], mixer.match_levels[:] = outputs, rarities, levels
    mixer.bookmarks["updates"], mixer.bookmarks["top"] = updates, len(words)
    rebuild_matches(mixer, words)
    return mixer


def checked_places(ledger: Ledger, first: int, top: int) -> tuple[Array, Array]:
    """Each message's place and size. With their markers, they must lie in order from `first` to `top`."""
    spans = [entry[:2] for entry in ledger.entries.values()]
    require(all(0 <= size <= top and 0 <= place <= top - size for place, size in spans), "a message's place")
    places, sizes = np.array(spans, np.int64).reshape(-1, 2).T
    edges = np.column_stack([places - LEAD, places + sizes]).ravel()
    require((np.diff(edges, prepend=first) >= 0).all(), "a message's place")
    return places, sizes


def _check_history(words: Array, ledger: Ledger, limit: int) -> None:
    places, sizes = checked_places(ledger, 0, len(words))
    markers, tokens = words[ranges(places - LEAD, np.full(len(places), LEAD))], words[ranges(places, sizes)]
    sound = within(markers, CUT, START) and within(tokens, END_WORD, limit - 1)
    require(sound and np.count_nonzero(words) == len(markers) + len(tokens), "the history")
