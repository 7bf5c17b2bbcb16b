"""A shard's history: its own tokens, each behind as much of its context as its depth.

A run of skipped cells is one negative cell, a *skip*, that holds its length. So every cell still has its
*place* in the history of the whole model. An *anchor* is the place of every `STRIDE`-th cell.
"""

from imm.kernels.tree.dishes import append_dish, dish_at, dish_count, drop_last_dish
from imm.kernels.tree.layout import CUT, LEAD, ROOT, Tree
from imm.kernels.tree.tables import add_tables
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD
from streams.kernels.jit.decorators import entry, kernel

STRIDE = 64
_LONGEST_SKIP = 1 << 30


@kernel
def _span(cell: int) -> int:
    return int(CUT - cell) if cell < CUT else 1


@entry
def set_anchors(words: Array, start: int, stop: int, place: int, anchors: Array) -> int:
    """`place` is that of the cell at `start`. Return the place that follows the last cell."""
    for position in range(start, stop):
        if not position % STRIDE:
            anchors[position // STRIDE] = place
        place += _span(words[position])
    return place


@entry
def locate(tree: Tree, top: int, anchors: Array, stretches: Array, found: Array) -> int:
    """Find the shard's tokens in stretches (place, size, the last anchor up to there). Return their number.

    A row of `found` is a position, and the token's number among all that the stretches cover.
    """
    count = before = 0
    for stretch in range(len(stretches)):
        first, size, anchor = stretches[stretch, 0], stretches[stretch, 1], stretches[stretch, 2]
        position, place = anchor * STRIDE, anchors[anchor]
        while position < top and place < first + size:
            if place >= first and tree.depths[position]:
                found[count, 0], found[count, 1] = position, before + place - first
                count += 1
            place += _span(tree.words[position])
            position += 1
        before += size
    return count


@kernel
def _mark_needed(tree: Tree, top: int, needed: Array) -> None:
    """Make `needed` nonzero for the shard's tokens, and for as much of their contexts as their depths."""
    reach, unfinished = 0, tree.words[top - 1] > END_WORD  # the rest of such a message is still to be seated
    for position in range(top - 1, LEAD - 1, -1):
        reach = max(reach - 1, int(tree.depths[position]), int(unfinished))
        unfinished = unfinished and tree.words[position] > 0
        needed[position] = reach


@entry
def thin(tree: Tree, top: int, moved_to: Array) -> int:
    """Turn the cells that no token needs into skips. Return the new top. `moved_to` is scratch."""
    words, depths, kept = tree.words, tree.depths, LEAD
    _mark_needed(tree, top, moved_to)
    for position in range(LEAD, top):
        word, depth = int(words[position]), depths[position]
        words[position] = depths[position] = 0
        if moved_to[position]:
            words[kept], depths[kept], moved_to[position] = word, depth, kept
            kept += 1
        elif words[kept - 1] < CUT and _span(words[kept - 1]) + _span(word) <= _LONGEST_SKIP:
            words[kept - 1] -= _span(word)
        else:
            words[kept] = CUT - _span(word)
            kept += 1
    for slot in tree.children.slots:
        if slot.value < 0:
            slot.value = -moved_to[-slot.value]
    return kept


@entry
def replace_root(tree: Tree, dishes: Array, bins: Array) -> None:
    """Give the root other dishes (word, customers, tables) and bins (dish, seats, tables), given room."""
    root = tree.nodes.cells[ROOT]
    while dish_count(root):
        drop_last_dish(tree, ROOT)
    root.customers = root.tables = 0
    for rank in range(len(dishes)):
        append_dish(tree, ROOT, dishes[rank, 0], dishes[rank, 1], dishes[rank, 2])
    for row in range(len(bins) - 1, -1, -1):  # the smallest first, as each goes to the front
        add_tables(tree, dish_at(tree, root, bins[row, 0]), 0, bins[row, 1], bins[row, 2])
