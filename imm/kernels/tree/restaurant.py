"""One Pitman-Yor restaurant, as in Teh (2006): a word's probability, and customers coming and going.

The dish of a word w has c_w customers at t_w tables. c and t are their sums over all dishes, d is the
discount, and theta is the strength.
"""

from imm.kernels.tree.dishes import append_dish, count_customer, dish_at, drop_last_dish, find_dish
from imm.kernels.tree.layout import Tree
from imm.kernels.tree.tables import join_table, leave_table, open_table
from streams.kernels.arrays import Record
from streams.kernels.jit.decorators import kernel
from streams.kernels.random import below, uniform


@kernel
def discounted(dish: Record, discount: float) -> float:
    """The weight of all of a dish's tables: c_w - d t_w."""
    return float(dish.customers - discount * dish.tables)


@kernel
def word_probability(step: Record, own: float, parent: float) -> float:
    """P_n(w) = (c_w - d t_w + (theta + d t) P_{n-1}(w)) / (theta + c), where `own` is c_w - d t_w."""
    return float(own * step.scale + step.escape * parent)


@kernel
def add_customer(tree: Tree, step: Record, word: int) -> bool:
    """Seat a customer at an old table with weight size - d, or at a new one with (theta + d t) P_{n-1}(w).

    True if a table opened, which sends a proxy customer to the parent.
    """
    if step.rank < 0:
        append_dish(tree, step.node, word, 1, 1)
        return True
    node = tree.nodes.cells[step.node]
    dish = dish_at(tree, node, step.rank)
    point = uniform(tree.random) * step.probability / step.scale
    # A word that the root of an open vocabulary knows has no weight for a second table, rounding aside.
    opened = bool(point * (1 - 1e-12) >= discounted(dish, step.discount))
    if opened:
        open_table(tree, dish)
        node.tables += 1
    else:
        join_table(tree, dish, point * (1 - 1e-12), step.discount)
    count_customer(tree, step.node, step.rank, 1)
    return opened


@kernel
def remove_customer(tree: Tree, number: int, word: int) -> bool:
    """Take a customer of the word from a table drawn by its size. True if that closed the table."""
    node = tree.nodes.cells[number]
    rank = find_dish(tree, number, word)
    dish = dish_at(tree, node, rank)
    last = dish.customers == 1
    # A lone customer draws no random number, so a chain and its unfolded nodes behave alike.
    closed = leave_table(tree, dish, 0 if last else below(tree.random, dish.customers))
    node.tables -= closed
    count_customer(tree, number, rank, -1)
    if last:
        drop_last_dish(tree, number)
    return closed
