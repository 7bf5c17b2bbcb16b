"""Arenas: each thread that works on a shard of one tree allocates from its own part of the tree's pools."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from imm.kernels.tree.capacity import room_for_path
from imm.kernels.tree.layout import Tree, tree_with_room
from streams.kernels.arrays import Array
from streams.kernels.index import close_view, shared_view
from streams.kernels.jit.decorators import direct
from streams.kernels.pool import Pool, new_branch, pool_room, stock, take_back

_POOLS = "nodes", "dishes", "bins"
_stock = {name: direct(stock) for name in _POOLS}
_take_back = {name: direct(take_back) for name in _POOLS}
_close_view = direct(close_view)


class Arenas:
    """Owns each thread's free lists, which hold cells of one tree's pools from one round to the next.

    A thread allocates from its arena without a lock. Only `stock`, which refills an arena, takes one.
    """

    def __init__(self) -> None:
        self._frees: list[dict[str, Array]] = []
        self._stocking = threading.Lock()

    @contextmanager
    def lent(self, tree: Tree, views: list[Tree], tokens: int) -> Iterator[list[Tree]]:
        """The frozen views, each with memory of its own in a tree that has had `with_room`."""
        self._frees += ({name: new_branch() for name in _POOLS} for _ in views[len(self._frees) :])
        borrowers = [
            view._replace(
                nodes=Pool(tree.nodes.cells, frees["nodes"]),
                dishes=Pool(tree.dishes.cells, frees["dishes"]),
                bins=Pool(tree.bins.cells, frees["bins"]),
                children=shared_view(tree.children, _changes(view, tokens)),
                ranks=shared_view(tree.ranks, _changes(view, tokens)),
            )
            for view, frees in zip(views, self._frees, strict=False)
        ]
        try:
            yield borrowers
        finally:
            for borrower in borrowers:
                _close_view(tree.children, borrower.children)
                _close_view(tree.ranks, borrower.ranks)
                for name in _POOLS:
                    _take_back[name](getattr(tree, name), getattr(borrower, name))

    def stock(self, tree: Tree, borrower: Tree, supply: int, deferred: int) -> bool:
        """Make sure of the room for the borrower's next token. False if the tree has to grow first."""
        with self._stocking:
            for name, cells in zip(_POOLS, _needs(borrower), strict=True):
                pool = getattr(tree, name)
                if pool_room(pool) < cells + supply + deferred * (name == "bins"):
                    return False
                _stock[name](pool, getattr(borrower, name), cells, supply)
        return True


def with_room(
    tree: Tree, views: list[Tree], tokens: int, deferred: int, clear: Callable[[Array], None] | None
) -> Tree:
    """The tree with the room that shards of so many tokens usually take, and a bin a deferred customer."""
    nodes, dishes, bins = (sum(cells) for cells in zip(*map(_needs, views), strict=True))
    changes, supply = sum(_changes(view, tokens) for view in views), len(views) * tokens
    return tree_with_room(
        tree, nodes + changes, dishes + 6 * supply, changes, bins + 3 * supply + deferred, clear
    )


def _needs(view: Tree) -> tuple[int, int, int]:
    census = view.census[0]
    nodes, _, bins = room_for_path(int(census.deepest) + 1)
    return nodes, int(census.dishes_wanted), bins


def _changes(view: Tree, tokens: int) -> int:
    return 2 * tokens + 2 * room_for_path(int(view.census[0].deepest) + 1)[1]
