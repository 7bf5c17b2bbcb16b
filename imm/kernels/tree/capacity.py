"""Whether a tree's arrays can take one more change. Kernels cannot grow them, so a job asks first."""

from imm.kernels.tree.dishes import MOST_RANKS_A_DISH, cells_to_append
from imm.kernels.tree.layout import Tree
from streams.kernels.index import index_room
from streams.kernels.jit.decorators import kernel
from streams.kernels.pool import pool_room


@kernel
def room_for_path(steps: int) -> tuple[int, int, int]:
    """The most nodes, ranks and bins that one token on a path of this length can take."""
    return steps + 1, steps * MOST_RANKS_A_DISH, steps + 1


@kernel
def has_room(tree: Tree, steps: int, top: int = 0) -> bool:
    """Whether a token on the current path is sure to fit. The census notes the dishes that it may need."""
    nodes, ranks, bins = room_for_path(steps)
    dishes = 0
    for depth in range(top, steps):
        node = tree.path[depth].node
        dishes += cells_to_append(tree.nodes.cells[node]) if node > 0 else 3
    tree.census[0].dishes_wanted = dishes
    return (
        (min(pool_room(tree.nodes), index_room(tree.children)) >= nodes)
        & (pool_room(tree.dishes) >= dishes)
        & (index_room(tree.ranks) >= ranks)
        & (pool_room(tree.bins) >= bins)
    )


@kernel
def has_room_to_remove(tree: Tree, position: int, is_shared: bool) -> bool:
    """A table that shrinks may need a bin. An index that threads share needs room to log each removal."""
    logged = room_for_path(int(tree.depths[position]))[1]
    can_log = not is_shared or min(index_room(tree.children), index_room(tree.ranks)) >= logged
    return can_log and pool_room(tree.bins) > 0
