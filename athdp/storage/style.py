"""Style in a model file: each post's features, and the weights. Loading counts the features again."""

import numpy as np

from athdp.kernels.style.features import KIND_BITS, KINDS, TRIPLE
from athdp.style.classifier import Style
from athdp.style.regression import HEAVIEST
from streams.kernels.arrays import Array
from streams.provenance.ledger import Ledger
from streams.storage.modelfile import Contents, require, within


def export_style(style: Style) -> dict[str, Array]:
    features = list(map(style.counts.features_of, style.counts.posts()))
    arrays = {
        "style.marks": np.concatenate([np.empty(0, np.int32), *features]),
        "style.lengths": np.array(list(map(len, features)), np.int32),
        "style.schedule": np.array([style.minibatches, style.practised, style.waiting], np.int64),
        "style.novelty": style.novelty,
    }
    for name, regression in ("authors", style.authors), ("stranger", style.stranger):
        arrays[f"style.{name}.weights"] = np.stack([regression.values, regression.average])
        arrays[f"style.{name}.curvature"] = regression.curvature[np.triu_indices(len(regression.values))]
    return arrays


def restore_style(style: Style, contents: Contents, ledger: Ledger) -> None:
    posts = sorted((held.place, held.author) for held in ledger.entries.values() if held.author is not None)
    lengths = contents.array("style.lengths", np.int32, len(posts))
    require((lengths > 0).all(), "the number of a post's features")
    features = contents.array("style.marks", np.int32, int(lengths.sum()))
    require((features & KIND_BITS < KINDS).all(), "the kind of a feature")
    is_old = contents.version == 1  # its triples were of whole words, and its weights for other evidence
    for (node, author), own in zip(posts, np.split(features, np.cumsum(lengths)), strict=False):
        style.counts.add(node, own[own & KIND_BITS != TRIPLE] if is_old else own, author)
    if is_old:
        style.practise(style.counts.passages, posts[-1][0] + 1 if posts else 0)
        return

    for name, regression in ("authors", style.authors), ("stranger", style.stranger):
        upper = np.triu_indices(len(regression.values))
        values = contents.array(f"style.{name}.weights", np.float64, 2, len(regression.values))
        curvature = contents.array(f"style.{name}.curvature", np.float64, len(upper[0]))
        sound = within(values, -2 * HEAVIEST, 2 * HEAVIEST) and within(curvature, -1e15, 1e15)
        require(sound, "a weight of style")
        regression.values[:], regression.average[:] = values
        regression.curvature[upper] = curvature
    schedule = contents.array("style.schedule", np.int64, 3)
    require(within(schedule, 0, 2**62), "the schedule of training")
    style.minibatches, style.practised, style.waiting = schedule.tolist()
    style.novelty[:] = contents.array("style.novelty", np.float64, 2)
    require(within(style.novelty, 0, 1e15), "the usual rate of new words")
