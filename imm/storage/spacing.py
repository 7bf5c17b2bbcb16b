"""The gaps between the history's tokens as the arrays of a model file, and back."""

import numpy as np

from imm.kernels.spacing import NO_GAP, new_spacing
from imm.kernels.state import State
from imm.memory import Memory
from streams.kernels.arrays import Array, zeros
from streams.kernels.batch import END_WORD
from streams.kernels.lexicon import Lexicon
from streams.provenance.ledger import Ledger
from streams.storage.modelfile import Contents, require
from streams.text.vocabulary import export_lexicon, live_words, restore_lexicon, spellings
from streams.text.words import usual_gaps


def export_spacing(memory: Memory, top: int) -> dict[str, Array]:
    gaps, lexicon, _ = memory.spacing
    return {"gaps": gaps[:top], **export_lexicon(lexicon, "gaps")} if memory.keeps_gaps else {}


def restore_gap_lexicon(contents: Contents) -> Lexicon:
    lexicon = restore_lexicon(contents, "gaps")
    require(all(map(str.isspace, spellings(lexicon, live_words(lexicon)))), "a gap")
    return lexicon


def restored_memory(contents: Contents, ledger: Ledger, state: State) -> Memory:
    """The state with its saved gaps. Format 1 has none, and gets the usual ones."""
    history = state.tree.words
    spacing = new_spacing()._replace(gaps=zeros(len(history), np.uint16))
    if "gaps" not in contents.arrays:
        memory = Memory(state, spacing)
        for place, size, _, _ in ledger.entries.values():
            words = history[place : place + size]
            usual = usual_gaps("", memory.tokens(words[words != END_WORD]))
            memory.write_gaps(np.arange(place, place + size), [*map(str.encode, usual), b""][:size])
        return memory
    gaps, lexicon = contents.array("gaps", np.uint16, len(history)), restore_gap_lexicon(contents)
    uses = lexicon.words.cells["uses"]
    counted = np.bincount(gaps[gaps > NO_GAP], minlength=len(uses))
    require(np.array_equal(counted, uses) and not gaps[history < END_WORD].any(), "the spacing")
    spacing.gaps[:] = gaps
    return Memory(state, spacing._replace(lexicon=lexicon))
