"""Upper bounds on the memory that moves take. A kernel cannot allocate, so it checks them before a step."""

from athdp.kernels.banquet.state import LEVELS, Banquet
from athdp.kernels.banquet.topic_counts import cells_to_grow
from streams.kernels.jit.decorators import kernel
from streams.kernels.pool import pool_room

# A step is at most one table move and one token move. Each may open a topic, and a table at every level.
TABLES_PER_STEP = 2 * LEVELS
_TOPICS_PER_STEP = 2


@kernel
def has_room_for_step(banquet: Banquet) -> bool:
    return bool(
        (banquet.status[0].free_tables >= TABLES_PER_STEP)
        & (pool_room(banquet.dishes) >= cells_per_step(banquet))
        & (len(banquet.topic_ids) >= slots_wanted(banquet))
    )


@kernel
def slots_wanted(banquet: Banquet) -> int:
    """The most that the width can be after a step."""
    return int(banquet.status[0].width + _TOPICS_PER_STEP * banquet.status[0].shards)


@kernel
def cells_per_step(banquet: Banquet) -> int:
    """The most that rows take from the pool in a step, apart from `cells_for_subtree`.

    It allows for the whole path being written back before the step, during it and after it.
    """
    return int(8 * (len(banquet.path.levels) + 2) * slots_wanted(banquet))


@kernel
def cells_for_subtree(banquet: Banquet, tables: int, tokens: int) -> int:
    """The most that rows take from the pool when the gathered subtree changes its topic."""
    subtree, cells = banquet.subtree, 0
    for table in subtree.tables[:tables]:
        cells += cells_to_grow(banquet.menus[banquet.tables.cells[table].restaurant])
    for token in range(tokens):
        cells += cells_to_grow(banquet.words[subtree.words[token]])
        cells += cells_to_grow(banquet.authors[subtree.authors[token]])
    return cells
