"""The token move (the paper's Eq. 1 and 2): draw a topic for one token, then seat it.

    p(k) ~ (m_vk + alpha_v Q_k(parent(v))) (n_kw + beta) scale_k
    scale_k = ((n_ka + gamma) / (n_k + A gamma))**author_weight / (n_k + V beta)

Here v is the token's document, at depth `bottom` of the path. The sum over k is split into two buckets. The
n_kw bucket is summed over the few topics that hold the word. The beta bucket is the same for every word, so
each level's share of it is carried from move to move, and its terms are visited only when it is drawn.
"""

import numpy as np

from athdp.kernels.banquet.path import prior_mass, weigh_levels
from athdp.kernels.banquet.seating import seat, unseat
from athdp.kernels.banquet.state import AUTHORS, NEW_TOPIC, WORDS, Banquet
from athdp.kernels.banquet.topic_counts import add_row, drop_if_empty, find_or_add, seek, store_row
from athdp.kernels.banquet.topics import settle_spare
from streams.kernels.arrays import Array, Record
from streams.kernels.jit.decorators import kernel
from streams.kernels.jit.vector_math import dot, exp, log
from streams.kernels.random import uniform


@kernel
def begin_moves(banquet: Banquet, author: int) -> None:
    """Get ready to move an author's tokens. `weigh_buckets` must follow, for each document."""
    path, width, smoothing = banquet.path, banquet.status[0].width, _smoothing(banquet)
    add_row(banquet.dishes, banquet.authors[author], path.by_author)
    for topic in range(width):
        path.scale[topic] = _scale(banquet.topic_tokens[topic], path.by_author[topic], smoothing)


@kernel
def weigh_buckets(banquet: Banquet, bottom: int) -> None:
    """Work out each level's share of the beta bucket, for the document at this depth."""
    path, width = banquet.path, banquet.status[0].width
    for depth in range(bottom + 1):
        path.levels[depth].scaled = dot(path.customers[depth], path.scale, width)


@kernel
def end_moves(banquet: Banquet, author: int) -> None:
    """Write back the author's counts, which `begin_moves` made dense."""
    path = banquet.path
    store_row(
        banquet.dishes, banquet.authors[author], path.by_author, path.first_table[0], banquet.status[0].width
    )


@kernel
def move_token(banquet: Banquet, bottom: int, token: Record, drawn: int) -> None:
    """Unseat the token if it has a table, choose its topic, and seat it.

    `drawn` is UNDRAWN, unless a device has drawn the topic beforehand. If that topic has closed since, it is
    drawn again here.
    """
    dishes, word, old = banquet.dishes, banquet.words[token.word], -1
    if token.table:
        old = banquet.tables.cells[token.table].topic
        unseat(banquet, bottom, token.table)
        _count(banquet, bottom, old, -1)

    if drawn == NEW_TOPIC or (drawn >= 0 and banquet.topic_tokens[drawn]):
        weigh_levels(banquet, bottom)
        topic, cell, old_cell = drawn if drawn >= 0 else banquet.status[0].spare, 0, seek(dishes, word, old)
    else:
        topic, cell, old_cell = _draw_topic(banquet, bottom, word, old)
    if cell:
        dishes.cells[cell].count += 1
    if token.table:
        dishes.cells[old_cell].count -= 1
        drop_if_empty(dishes, word, old_cell)
    if not cell:
        dishes.cells[find_or_add(dishes, word, topic)].count += 1

    token.table = seat(banquet, bottom, topic)
    _count(banquet, bottom, topic, 1)
    if settle_spare(banquet):
        banquet.path.scale[banquet.status[0].spare] = _scale(0.0, 0.0, _smoothing(banquet))


@kernel
def _draw_topic(banquet: Banquet, bottom: int, word: Record, old: int) -> tuple[int, int, int]:
    """The topic; its cell in the word's row, or 0 if the beta bucket was drawn; and the old topic's cell.

    The row still counts the token in its old topic, which is found and discounted on the way.
    """
    path, beta = banquet.path, banquet.priors[WORDS].value
    smoothed = weigh_levels(banquet, bottom) * path.scale[banquet.status[0].spare]
    for depth in range(bottom + 1):
        smoothed += path.levels[depth].weight * path.levels[depth].scaled
    row, total = banquet.dishes.cells[word.start : word.start + word.length], 0.0
    old_cell = int(word.start)
    for i in range(len(row)):
        topic = row[i].topic
        old_cell += int(topic < old)
        total += (row[i].count - int(topic == old)) * path.scale[topic] * prior_mass(banquet, bottom, topic)
        path.cumulative[i] = total
    draw = uniform(banquet.random) * (total + beta * smoothed)
    if draw >= total:
        return _smoothed_topic(banquet, bottom, (draw - total) / beta), 0, old_cell
    i = first_above(path.cumulative, len(row), draw)
    return int(np.int64(row[i].topic)), int(word.start + i), old_cell


@kernel
def _smoothed_topic(banquet: Banquet, bottom: int, draw: float) -> int:
    """Where a draw falls in the beta bucket: first the level, then the topic."""
    path = banquet.path
    for depth in range(bottom, -1, -1):
        level = path.levels[depth]
        if draw < level.weight * level.scaled:
            draw /= level.weight
            for topic in range(banquet.status[0].width):
                draw -= path.customers[depth, topic] * path.scale[topic]
                if draw < 0:
                    return topic
            break
        draw -= level.weight * level.scaled
    return int(banquet.status[0].spare)


@kernel
def first_above(cumulative: Array, length: int, draw: float) -> int:
    """Where running sums first pass `draw`, or the last place if they never do."""
    first = 0
    while cumulative[first] <= draw and first + 1 < length:
        first += 1
    return first


@kernel
def _count(banquet: Banquet, bottom: int, topic: int, change: int) -> None:
    """Change n_k and n_ka, and with them scale_k and each level's share of the beta bucket."""
    path = banquet.path
    banquet.topic_tokens[topic] += change
    path.by_author[topic] += change
    scale = _scale(banquet.topic_tokens[topic], path.by_author[topic], _smoothing(banquet))
    growth, path.scale[topic] = scale - path.scale[topic], scale
    for depth in range(bottom + 1):
        path.levels[depth].scaled += growth * path.customers[depth, topic]


@kernel
def _smoothing(banquet: Banquet) -> tuple[float, float, float, float]:
    """V beta, gamma, A gamma and the author weight."""
    status, gamma = banquet.status[0], banquet.priors[AUTHORS].value
    return status.words * banquet.priors[WORDS].value, gamma, status.authors * gamma, status.author_weight


@kernel
def _scale(tokens: float, by_author: float, smoothing: tuple[float, float, float, float]) -> float:
    word_mass, gamma, author_mass, author_weight = smoothing
    if not author_weight:
        return 1 / (tokens + word_mass)
    return exp(author_weight * log((by_author + gamma) / (tokens + author_mass))) / (tokens + word_mass)
