"""The path from the root to the document being visited, and the prior over topics that it gives.

    Q_k(v) = (m_vk + alpha_v Q_k(parent(v))) / (m_v + alpha_v)

Unrolled, that is a weighted sum of the levels' counts, with what is left over going to a new topic. So a
customer who comes or goes changes one count and a few weights, and Q is never written out.

While a restaurant is on the path its menu is held densely here, and its sparse row is out of date. Every
entry point leaves the whole path before it returns.
"""

from athdp.kernels.banquet.state import Banquet
from athdp.kernels.banquet.topic_counts import store_row
from streams.kernels.jit.decorators import kernel, subroutine


@subroutine
def enter(banquet: Banquet, document: int) -> int:
    """Lay the path to a document, and return its depth. Levels shared with the last path are kept."""
    path, status, nodes = banquet.path, banquet.status[0], banquet.nodes.cells
    bottom, kept, node = int(nodes[document].depth), int(nodes[document].depth), document
    while kept >= 0 and (kept >= status.levels_held or path.levels[kept].node != node):
        kept, node = kept - 1, nodes[node].parent
    leave(banquet, kept + 1)
    node = document
    for depth in range(bottom, kept, -1):
        level, menu = path.levels[depth], banquet.menus[node]
        level.node, level.customers = node, nodes[node].customers
        level.alpha = banquet.priors[nodes[node].kind].value
        for dish in banquet.dishes.cells[menu.start : menu.start + menu.length]:
            path.customers[depth, dish.topic], path.first_table[depth, dish.topic] = dish.count, dish.table
        node = nodes[node].parent
    status.levels_held = bottom + 1
    return bottom


@subroutine
def leave(banquet: Banquet, top: int) -> None:
    """Write back the restaurants at this depth and below."""
    path, status = banquet.path, banquet.status[0]
    for depth in range(top, status.levels_held):
        level = path.levels[depth]
        banquet.nodes.cells[level.node].customers = level.customers
        menu = banquet.menus[level.node]
        store_row(banquet.dishes, menu, path.customers[depth], path.first_table[depth], status.width)
        path.first_table[depth, : status.width] = 0
    status.levels_held = min(status.levels_held, top)


@kernel
def weigh_levels(banquet: Banquet, bottom: int) -> float:
    """Set each level's weight in m_vk + alpha_v Q_k(parent(v)) for v at this depth. Return a new topic's."""
    levels, weight = banquet.path.levels, 1.0
    for depth in range(bottom, 0, -1):
        levels[depth].weight = weight
        weight *= levels[depth].alpha / (levels[depth - 1].customers + levels[depth - 1].alpha)
    levels[0].weight = weight
    return float(weight * levels[0].alpha)


@kernel
def prior_mass(banquet: Banquet, bottom: int, topic: int) -> float:
    """m_vk + alpha_v Q_k(parent(v)) for a live topic, once `weigh_levels` has run."""
    path, mass = banquet.path, 0.0
    for depth in range(bottom + 1):
        mass += path.levels[depth].weight * path.customers[depth, topic]
    return float(mass)
