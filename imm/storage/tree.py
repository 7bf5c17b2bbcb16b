"""One tree as the arrays of a model file, and back.

A file holds each token's depth and the restaurants, in a fixed order. Loading recounts all else, and so
checks that the file is sound.
"""

import numpy as np

from imm.kernels.tree.dishes import dish_counts, room_for_rows
from imm.kernels.tree.hyperparameters import BANDS, BUCKET, DEPTHS, DISCOUNTS, PRIOR, STRENGTHS
from imm.kernels.tree.layout import BIN, LEAD, ROOT, Tree, new_tree, nodes_in_order, tree_with_room
from imm.kernels.tree.rebuild import plant, repopulate
from streams.kernels.arrays import Array, zeros
from streams.kernels.index import index_with_room
from streams.kernels.pool import new_pool
from streams.runtime.spans import ranges
from streams.storage.modelfile import Contents, require, within


def export_tree(tree: Tree, name: str, top: int) -> dict[str, Array]:
    cells, (order, renumbered) = tree.nodes.cells, nodes_in_order(tree)
    counts = dish_counts(cells)[order]
    dishes = tree.dishes.cells.view(np.int32).reshape(-1, 4).take(ranges(cells["row"][order], counts), axis=0)

    bins, owners = [np.empty((0, 3), np.int32)], np.flatnonzero(dishes[:, 3]).astype(np.int32)
    links = dishes[owners, 3]
    while len(owners):
        found = tree.bins.cells[links]
        bins.append(np.column_stack([owners, found["seats"], found["tables"]]))
        owners, links = owners[found["smaller"] > 0], found["smaller"][found["smaller"] > 0]
    table_sizes = np.concatenate(bins)
    return {
        f"{name}.depths": tree.depths[:top],
        f"{name}.nodes": np.column_stack([renumbered[cells["parent"][order]], cells["word"][order], counts]),
        f"{name}.dishes": dishes[:, :3],
        f"{name}.bins": table_sizes[np.argsort(table_sizes[:, 0], kind="stable")],
        f"{name}.priors": np.column_stack([tree.priors[field] for field in PRIOR.names or ()]),
        f"{name}.levels": tree.buckets.view(np.float64).reshape(DEPTHS, BANDS, -1),
        f"{name}.random": tree.random,
    }


def restore_tree(contents: Contents, name: str, words: Array, empty: Tree, open_vocabulary: bool) -> Tree:
    """`empty` is a new tree of the same shape."""
    max_depth = empty.max_depth
    depths = contents.array(f"{name}.depths", np.uint16, len(words))
    nodes = contents.array(f"{name}.nodes", np.int32, None, 3)
    dishes = contents.array(f"{name}.dishes", np.int32, None, 3)
    bins = contents.array(f"{name}.bins", np.int32, None, 3)
    require(not depths[words <= 0].any() and depths.max(initial=0) <= max_depth + 1, "a token's depth")
    _check_restaurants(nodes, dishes, open_vocabulary)
    check_bins(bins, dishes)

    random = contents.array(f"{name}.random", np.uint64, 1).copy()
    tree = new_tree(words, *_hyperparameters(contents, name), max_depth, random)
    tree = tree._replace(bins=new_pool(BIN, reserved=1 + len(bins)))
    numbers = 1 + np.arange(len(bins), dtype=np.int32)
    goes_on = np.diff(bins[:, 0], append=-1) == 0
    cells = tree.bins.cells[1:]
    cells["seats"], cells["tables"], cells["smaller"] = bins[:, 1], bins[:, 2], (numbers + 1) * goes_on
    first_bins = np.zeros(len(dishes), np.int32)
    is_first = np.diff(bins[:, 0], prepend=-1) != 0
    first_bins[bins[is_first, 0]] = numbers[is_first]

    tree = tree_with_room(tree, len(nodes), *room_for_rows(nodes[:, 2]), 1)
    tree = tree._replace(children=index_with_room(tree.children, len(nodes) + int(np.count_nonzero(depths))))
    keys, arrivals = np.empty(ROOT + len(nodes), np.int32), np.zeros(len(tree.dishes.cells), np.int64)
    sound = plant(tree, nodes.copy(), np.column_stack([dishes, first_bins]), keys)
    require(sound and repopulate(tree, depths.copy(), LEAD, len(nodes), arrivals), "the seating")
    return tree


def _hyperparameters(contents: Contents, name: str) -> tuple[Array, Array]:
    alpha, beta = contents.array(f"{name}.priors", np.float64, DEPTHS, 2).T
    require(within(alpha, 0, 1e9) and within(beta, 1e-9, 1e9), "the stop prior")
    priors, buckets = zeros(DEPTHS, PRIOR), zeros(DEPTHS * BANDS, BUCKET)
    priors["alpha"], priors["beta"] = alpha, beta
    buckets.view(np.float64)[:] = contents.array(f"{name}.levels", np.float64, DEPTHS, BANDS, 4).ravel()
    sound = within(buckets["discount"], 0, DISCOUNTS[1]) and within(buckets["strength"], *STRENGTHS)
    squares = np.concatenate([buckets["discount_squares"], buckets["strength_squares"]])
    require(sound and (squares > 0).all(), "a hyperparameter")
    return priors, buckets


def _check_restaurants(nodes: Array, dishes: Array, open_vocabulary: bool) -> None:
    parents, words, counts = nodes.astype(np.int64).T
    require(len(nodes) and within(parents[1:], ROOT, np.arange(ROOT, len(nodes))), "a node's parent")
    require((np.diff((parents[1:] << 32) + words[1:]) > 0).all(), "the order of the nodes")
    require(counts[0] >= 0 and (counts[1:] > 0).all() and counts.sum() == len(dishes), "a row's length")
    require(within(dishes[:, 2], 1, dishes[:, 1]), "a dish's tables")
    require(not open_vocabulary or (dishes[: counts[0], 2] == 1).all(), "the root's tables")


def check_bins(bins: Array, dishes: Array) -> None:
    owners, sizes, tables = bins.astype(np.int64).T
    in_order = (np.diff((owners << 32) - sizes) > 0).all()
    sound = within(owners, 0, len(dishes) - 1) and (sizes > 1).all() and (tables > 0).all()
    require(in_order and sound, "a bin")
    customers, all_tables = dishes[:, 1], dishes[:, 2]
    surplus = np.bincount(owners, (sizes - 1) * tables, len(dishes))
    sound = np.array_equal(surplus, (customers - all_tables) * (all_tables > 1))
    require(sound and (np.bincount(owners, tables, len(dishes)) <= all_tables).all(), "a table's size")
