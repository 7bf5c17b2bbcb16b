"""The table move (the paper's Eq. 3): seat a table again, at any level, with all the tokens below it.

The table is found by going up from a token. Neither that choice nor the limit on its size depends on
anything that the move changes, so the posterior is kept.
"""

from athdp.kernels.banquet.path import weigh_levels
from athdp.kernels.banquet.seating import chained, seat, unchained, unseat
from athdp.kernels.banquet.state import AUTHORS, POST, THREAD, WORDS, Banquet
from athdp.kernels.banquet.token_move import first_above
from athdp.kernels.banquet.topic_counts import add_count, drop_if_empty, find_or_add, seek
from athdp.kernels.banquet.topics import rename_outnumbered, settle_spare
from athdp.kernels.banquet.tree import link, unlink
from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import kernel, subroutine
from streams.kernels.jit.vector_math import exp, log
from streams.kernels.random import uniform

_FACTORS = 16  # so many can be multiplied without overflow, which saves most logarithms


@subroutine
def gather(banquet: Banquet, table: int, limit: int) -> tuple[int, int]:
    """List the tables and tokens below a table in `banquet.subtree`, and return how many there are.

    The result is (0, 0) if that would mean looking at more than `limit` tables, posts and tokens.
    """
    subtree, tables, nodes = banquet.subtree, banquet.tables.cells, banquet.nodes.cells
    subtree.tables[0], listed, done, tokens = table, 1, 0, 0
    while done < listed:
        table = subtree.tables[done]
        done += 1
        child = tables[table].first_child
        post = 0 if child else tables[table].restaurant
        shared = nodes[post].kind == THREAD
        if shared:
            post = nodes[post].first_child
        limit -= tables[table].customers if child else 0
        if limit < 0:
            return 0, 0
        while child:
            subtree.tables[listed], child = child, tables[child].next_sibling
            listed += 1
        while nodes[post].kind == POST:
            limit -= 1 + nodes[post].length
            if limit < 0:
                return 0, 0
            for token in banquet.tokens.cells[nodes[post].start : nodes[post].start + nodes[post].length]:
                subtree.words[tokens], subtree.authors[tokens] = token.word, nodes[post].author
                tokens += int(token.table == table)
            post = nodes[post].next_sibling if shared else 0
    return listed, tokens


@subroutine
def move_table(banquet: Banquet, depth: int, tables: int, tokens: int) -> None:
    """Move the gathered table, which stands at this depth: p(k) ~ Q_k(parent) f_k(subtree).

    The path must end just above it.
    """
    subtree, cells, status = banquet.subtree, banquet.tables.cells, banquet.status[0]
    table, words, authors = subtree.tables[0], subtree.words[:tokens], subtree.authors[:tokens]
    old = cells[table].topic
    unlink(cells, table)
    unseat(banquet, depth - 1, cells[table].parent)
    banquet.topic_tokens[old] -= tokens

    subtree.log_likelihood[: status.width] = 0.0
    _count(banquet, banquet.words, words, old, -1)
    _add_log_likelihood(banquet, banquet.words, words, WORDS, status.words, 1.0)
    if status.author_weight:
        _count(banquet, banquet.authors, authors, old, -1)
        _add_log_likelihood(banquet, banquet.authors, authors, AUTHORS, status.authors, status.author_weight)
        _count(banquet, banquet.authors, authors, old, 1)
    topic = _draw_topic(banquet, depth - 1)

    if topic != old and 0 < banquet.topic_tokens[topic] < tokens:
        rename_outnumbered(banquet, topic, old)
    link(cells, table, seat(banquet, depth - 1, topic))
    banquet.topic_tokens[topic] += tokens
    _count(banquet, banquet.words, words, topic, 1)
    if topic != old:
        _count(banquet, banquet.authors, authors, old, -1)
        _count(banquet, banquet.authors, authors, topic, 1)
        for table in subtree.tables[:tables]:
            _change_topic(banquet, table, topic)
    settle_spare(banquet)


@subroutine
def _add_log_likelihood(
    banquet: Banquet, rows: Array, items: Array, prior: int, kinds: int, power: float
) -> None:
    """Add `power` times the log-likelihood of the subtree's words, or of its authors, under each topic.

    With s the smoothing, and repeats_i the earlier items that equal item i, the likelihood is

        prod_i (n_kx + repeats_i + s) / (n_k + i + kinds * s)

    Each factor is divided by repeats_i + s, which no topic changes, so numerators are sparse.
    """
    subtree, width, smoothing = banquet.subtree, banquet.status[0].width, banquet.priors[prior].value
    for first in range(0, len(items), _FACTORS):
        subtree.numerator[:width] = 1.0
        subtree.denominator[:width] = 1.0
        for i in range(first, min(first + _FACTORS, len(items))):
            row, added = rows[items[i]], i + kinds * smoothing
            unit = 1 / (row.repeats + smoothing)
            row.repeats += 1
            for dish in banquet.dishes.cells[row.start : row.start + row.length]:
                subtree.numerator[dish.topic] *= 1 + dish.count * unit
            for topic in range(width):
                subtree.denominator[topic] *= banquet.topic_tokens[topic] + added
        for topic in range(width):
            subtree.log_likelihood[topic] += power * log(
                subtree.numerator[topic] / subtree.denominator[topic]
            )
    for item in items:
        rows[item].repeats = 0


@kernel
def _draw_topic(banquet: Banquet, bottom: int) -> int:
    path, status, log_likelihood = banquet.path, banquet.status[0], banquet.subtree.log_likelihood
    weights, width, best, total = path.cumulative, status.width, log_likelihood[0], 0.0
    weights[:width] = 0.0
    weights[status.spare] = weigh_levels(banquet, bottom)
    for depth in range(bottom + 1):
        weight, customers = path.levels[depth].weight, path.customers[depth]
        for topic in range(width):
            weights[topic] += weight * customers[topic]
    for topic in range(width):
        best = max(best, log_likelihood[topic])
    for topic in range(width):
        weights[topic] *= exp(log_likelihood[topic] - best)
    for topic in range(width):
        total += weights[topic]
        weights[topic] = total
    return first_above(weights, width, uniform(banquet.random) * total)


@kernel
def _count(banquet: Banquet, rows: Array, items: Array, topic: int, change: int) -> None:
    """Count the items in the topic, a run of equal ones at a time."""
    run = 0
    for i in range(len(items)):
        run += change
        if i + 1 == len(items) or items[i + 1] != items[i]:
            add_count(banquet.dishes, rows[items[i]], topic, run)
            run = 0


@kernel
def _change_topic(banquet: Banquet, number: int, topic: int) -> None:
    """Change a table's topic, in its restaurant's menu too."""
    dishes, tables = banquet.dishes, banquet.tables.cells
    table = tables[number]
    menu = banquet.menus[table.restaurant]
    cell = seek(dishes, menu, table.topic)
    dishes.cells[cell].count -= table.customers
    dishes.cells[cell].table = unchained(tables, dishes.cells[cell].table, number)
    drop_if_empty(dishes, menu, cell)
    dish = dishes.cells[find_or_add(dishes, menu, topic)]
    dish.count += table.customers
    dish.table, table.topic = chained(tables, dish.table, number), topic
