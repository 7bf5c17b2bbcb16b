"""A model's state as the arrays of a model file, and back.

A file has no hash table, no free cell and nothing that was forgotten.
"""

import numpy as np

from imm.kernels.experts.mixture import new_mixer
from imm.kernels.state import State
from imm.kernels.tree.layout import CUT, LEAD, START
from imm.kernels.tree.new_words import count_spellings
from imm.storage.mixer import export_mixer, restore_mixer
from imm.storage.tree import export_tree, restore_tree
from streams.kernels.arrays import Array, zeros
from streams.kernels.batch import END_WORD, FIRST_WORD
from streams.provenance.ledger import Ledger
from streams.runtime.spans import ranges
from streams.storage.modelfile import Contents, require, within
from streams.text.vocabulary import export_lexicon, live_words, restore_lexicon

_TREE = "tree0"


def export_state(state: State, top: int) -> dict[str, Array]:
    arrays = {"history": state.tree.words[:top], **export_lexicon(state.lexicon, "vocabulary")}
    return (
        arrays | export_tree(state.tree, _TREE, top) | (export_mixer(state.mixer, top) if state.mixer else {})
    )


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
    if must_relearn(contents, empty):
        tree = empty.tree._replace(words=words, depths=zeros(len(words), np.uint16))
        return empty._replace(tree=tree, mixer=new_mixer(len(words), limit))
    tree = restore_tree(contents, _TREE, words, empty.tree, open_vocabulary=not empty.closed_size)
    return empty._replace(
        tree=tree, mixer=empty.mixer and restore_mixer(contents, empty.lexicon, tree, limit)
    )


def must_relearn(contents: Contents, state: State) -> bool:
    """Format 1 had other experts. Such a model gets its history back with no token seated, to learn anew."""
    return contents.version == 1 and state.mixer is not None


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
