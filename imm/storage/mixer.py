"""The adaptive mixture as the arrays of a model file, and back.

A file holds only weights and rarities. Which inputs have an embedding is counted again from the history, so
a file has no room for weights of a word that its messages seldom use.
"""

import numpy as np

from imm.kernels.experts.class_network import give_classes
from imm.kernels.experts.embeddings import COMMON, count_of
from imm.kernels.experts.layers import HIDDEN_ROWS
from imm.kernels.experts.mixture import Mixer, mixer_with_room, new_mixer, recount
from imm.kernels.experts.word_classes import OWN
from imm.kernels.tree.layout import Tree
from streams.kernels.arrays import Array
from streams.kernels.jit.simd import WIDTH
from streams.kernels.lexicon import Lexicon
from streams.runtime.spans import slices
from streams.storage.modelfile import Contents, require, within

_COUNTED_AT_ONCE = 1024  # tokens


def _weights(mixer: Mixer) -> dict[str, tuple[Array, Array | slice]]:
    """Each array of learned numbers, and the rows of it that are in use, in the order of the file."""
    inputs, gate = mixer.embeddings, mixer.gate
    numbers, cells = inputs.uses["embedding"][inputs.uses["embedding"] > 0], len(inputs.numbers.cells)
    return {
        "embeddings.weights": (inputs.weights[: cells * inputs.rows * WIDTH].reshape(cells, -1), numbers),
        "embeddings.squares": (inputs.squares, numbers),
        "network.layers": (mixer.network.layers, slice(None)),
        "gate.rows": (gate.rows, slice(None)),
    }


def export_mixer(mixer: Mixer, top: int) -> dict[str, Array]:
    return {
        "rarities": mixer.rarities[:top],
        "pace.steps": mixer.pace["steps"],
        "pace.averages": np.concatenate([mixer.pace["lately"], mixer.pace["usually"]]),
        "network.owners": mixer.network.classes.owners,
        **{name: array[rows] for name, (array, rows) in _weights(mixer).items()},
    }


def restore_mixer(contents: Contents, lexicon: Lexicon, tree: Tree, word_limit: int) -> Mixer:
    mixer, positions = new_mixer(len(tree.words), word_limit), np.flatnonzero(tree.words > 0).astype(np.int32)
    require(tree.depths[positions].all(), "a token's depth")
    examples = np.zeros(word_limit, np.int32)
    examples[tree.words[positions]] = positions
    recount(mixer, lexicon, tree, examples[examples > 0], positions[:0])
    for some in slices(len(positions), _COUNTED_AT_ONCE):
        mixer = mixer_with_room(mixer, len(positions[some]), word_limit)
        recount(mixer, lexicon, tree, positions[:0], positions[some])

    mixer.rarities[:] = contents.array("rarities", np.uint8, len(tree.words))
    require(np.array_equal(mixer.rarities > 0, tree.words > 0), "a token's rarity")
    steps, averages = (
        contents.array("pace.steps", np.int64, 1),
        contents.array("pace.averages", np.float64, 2),
    )
    require(within(steps, 0, 2**62) and within(averages, 0, 1), "the pace")
    mixer.pace[0] = *steps, *averages

    owners = contents.array("network.owners", np.int32, OWN)
    words = owners[owners != 0].tolist()
    sound = within(owners, 0, word_limit - 1) and len(set(words)) == len(words)
    require(sound and all(count_of(mixer.embeddings, word) >= COMMON for word in words), "a class's owner")
    give_classes(mixer.network, owners.copy())

    for name, (array, rows) in _weights(mixer).items():
        array[rows] = saved = contents.array(name, np.float32, *array[rows].shape)
        require(within(saved, -1e5, 1e5), "a weight")
    inputs = mixer.embeddings
    by_embedding = _weights(mixer)["embeddings.weights"][0].reshape(-1, inputs.rows, WIDTH)
    squares = inputs.squares, by_embedding[:, HIDDEN_ROWS + 1 :: 2], mixer.gate.rows.reshape(-1, WIDTH)[1::2]
    require(all(within(each, 0, 1e5) for each in squares), "a sum of squares")
    return mixer
