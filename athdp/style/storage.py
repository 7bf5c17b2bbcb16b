"""Style in a model file: each post's marks, and the weights. Loading counts the marks again."""

import numpy as np

from athdp.kernels.style.marks import KIND_BITS, KINDS
from athdp.style.evidence import Style
from athdp.style.weights import HEAVIEST
from streams.base.ledger import Ledger
from streams.kernels.arrays import Array
from streams.storage.modelfile import Contents, require, within


def export_style(style: Style) -> dict[str, Array]:
    marks = [style.habits.words_of(post)[::2] for post in sorted(style.habits.spans)]
    arrays = {
        "style.marks": np.concatenate([np.empty(0, np.int32), *marks]),
        "style.lengths": np.array(list(map(len, marks)), np.int32),
        "style.schedule": np.array([style.posts_seen, style.pause], np.int64),
    }
    for name, regression in vars(style.weights).items():
        arrays[f"style.{name}.weights"] = np.stack([regression.values, regression.average])
        arrays[f"style.{name}.curvature"] = regression.curvature[np.triu_indices(len(regression.values))]
    return arrays


def restore_style(style: Style, contents: Contents, ledger: Ledger) -> None:
    posts = sorted((node, author) for node, _, author in ledger.entries.values() if author is not None)
    lengths = contents.array("style.lengths", np.int32, len(posts))
    require((lengths > 0).all(), "the number of a post's marks")
    marks = contents.array("style.marks", np.int32, int(lengths.sum()))
    require((marks & KIND_BITS < KINDS).all(), "the kind of a mark")
    for (node, author), own in zip(posts, np.split(marks, np.cumsum(lengths)), strict=False):
        style.add(node, own, author)

    for name, regression in vars(style.weights).items():
        upper = np.triu_indices(len(regression.values))
        values = contents.array(f"style.{name}.weights", np.float64, 2, len(regression.values))
        curvature = contents.array(f"style.{name}.curvature", np.float64, len(upper[0]))
        require(
            within(values, -2 * HEAVIEST, 2 * HEAVIEST) and within(curvature, -1e15, 1e15),
            "a weight of style",
        )
        regression.values[:], regression.average[:] = values
        regression.curvature[upper] = curvature
    schedule = contents.array("style.schedule", np.int64, 2)
    require(within(schedule, 0, 2**62), "the schedule of lessons")
    style.posts_seen, style.pause = schedule.tolist()
