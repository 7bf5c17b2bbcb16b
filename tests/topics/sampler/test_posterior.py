"""The chain's visits against the exact posterior, enumerated from the generative model in plain Python.

A state says, for each restaurant, which tokens are below the same table.
"""

import math
from collections import Counter
from itertools import product

import pytest

from athdp import ATHDP
from athdp.kernels.banquet.path import enter, leave
from athdp.kernels.banquet.state import TABLE_MOVES
from athdp.kernels.banquet.table_move import gather, move_table
from streams import Post
from streams.kernels.jit.decorators import entry
from streams.kernels.random import below

# Two authors, a document at the inner section "s", and a thread of two posts further down.
POSTS = [
    Post("x y", "p", "ann", "s"),
    Post("x", "q", "bo", "s/c", "t"),
    Post("x", "r", "ann", "s/c", "t"),
]
TOKENS = [(word, post.author) for post in POSTS for word in post.text.split()]
ALPHA = {"root": 1.5, "section": 2.0, "thread": 0.7, "post": 1.2}
BETA, GAMMA = 0.3, 0.4
SAMPLES = 25_000
TOLERANCE = 0.05  # in total variation; sampling error alone is up to 0.03


def tree(documents):
    thread = [("post", [2]), ("post", [3])] if documents == "posts" else [2, 3]
    return "root", [("section", [("post", [0, 1]), ("section", [("thread", thread)])])]


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for i in range(len(rest)):
            yield [*rest[:i], [items[0], *rest[i]], *rest[i + 1 :]]


def rising(x, n):
    return math.prod(x + i for i in range(n))


def seatings(node):
    """Every (tables here, all tables here and below, prior probability). A table is its tokens."""
    if isinstance(node, int):
        yield [frozenset([node])], [], 1.0
        return
    kind, children = node
    for choice in product(*(list(seatings(child)) for child in children)):
        customers = [table for tables, _, _ in choice for table in tables]
        for partition in partitions(customers):
            tables = [frozenset().union(*group) for group in partition]
            chance = math.prod(ALPHA[kind] * math.factorial(len(group) - 1) for group in partition)
            chance *= math.prod(prior for _, _, prior in choice) / rising(ALPHA[kind], len(customers))
            yield (
                tables,
                [*(t for _, lower, _ in choice for t in lower), *((kind, t) for t in tables)],
                chance,
            )


def marginal(items, smoothing):
    """Dirichlet-multinomial over two kinds: the corpus has two words and two authors."""
    return math.prod(rising(smoothing, n) for n in Counter(items).values()) / rising(
        2 * smoothing, len(items)
    )


def exact_posterior(documents, author_weight):
    posterior = Counter()
    for topics, tables, chance in seatings(tree(documents)):
        for topic in topics:
            words, authors = zip(*(TOKENS[token] for token in topic), strict=True)
            chance *= marginal(words, BETA) * marginal(authors, GAMMA) ** author_weight
        posterior[frozenset(Counter(tables).items())] += chance
    return posterior


def seating_of(model):
    """For each token, its table and those above it. Renumbering makes equal states look alike."""
    banquet, numbers, seating = model._forum.banquet, {}, []
    seats, parents = banquet.tokens.cells["table"][1:5].tolist(), banquet.tables.cells["parent"][:24].tolist()
    for table in seats:
        seating.append([])
        while table:
            seating[-1].append(numbers.setdefault(table, len(numbers)))
            table = parents[table]
    return tuple(map(tuple, seating))


def state_of(seating):
    tokens_below = {}
    for token, tables in enumerate(seating):
        kinds = ["root", "section", "post"] if token < 2 else ["root", "section", "section", "thread", "post"]
        for kind, table in zip(kinds, reversed(tables), strict=False):
            tokens_below.setdefault((kind, table), set()).add(token)
    return frozenset(Counter((kind, frozenset(tokens)) for (kind, _), tokens in tokens_below.items()).items())


def new_model(documents, author_weight, table_move_rate=0.0):
    model = ATHDP(
        "whitespace",
        documents=documents,
        author_weight=author_weight,
        concentration=ALPHA,
        word_smoothing=BETA,
        author_smoothing=GAMMA,
    )
    model.learn_many(POSTS)
    model._forum.banquet.priors["value"][TABLE_MOVES] = table_move_rate
    return model


def distance(model, step, posterior):
    """The total variation between the chain's visits and the posterior."""
    seatings = Counter(seating_of(model) for _ in map(step, range(SAMPLES)))
    visits = {state_of(seating): count for seating, count in seatings.items()}
    assert visits.keys() <= posterior.keys()
    return (
        sum(abs(visits.get(state, 0) / SAMPLES - p / posterior.total()) for state, p in posterior.items()) / 2
    )


def sweeps(model):
    return lambda _: model._forum.sweep(3 * model._forum.steps_per_sweep(), 100)


@pytest.mark.parametrize(
    ("documents", "author_weight", "table_move_rate"),
    [("threads", 1.0, 0.0), ("posts", 0.0, 0.0), ("threads", 1.0, 1.0), ("posts", 0.4, 1.0)],
)
def test_token_moves_alone_and_with_table_moves(documents, author_weight, table_move_rate):
    model = new_model(documents, author_weight, table_move_rate)
    assert distance(model, sweeps(model), exact_posterior(documents, author_weight)) < TOLERANCE


@entry
def move_tables(banquet, posts):
    """Table moves alone, each above a token and at a level drawn at random."""
    for _ in range(20):
        post = banquet.nodes.cells[posts[below(banquet.random, len(posts))]]
        table = banquet.tokens.cells[post.start + below(banquet.random, post.length)].table
        document = banquet.tables.cells[table].restaurant
        bottom = enter(banquet, document)
        depth = 1 + below(banquet.random, bottom)
        for _ in range(bottom - depth):
            table = banquet.tables.cells[table].parent
        leave(banquet, depth)
        tables, tokens = gather(banquet, table, 100)
        move_table(banquet, depth, tables, tokens)
        leave(banquet, 0)


def test_table_moves_alone():
    model = new_model("threads", 0.7)
    in_documents = {
        (("post", frozenset([0])), 1),
        (("post", frozenset([1])), 1),
        (("thread", frozenset([2, 3])), 1),
    }
    while not in_documents <= state_of(seating_of(model)):
        model.resample()
    # Table moves never change who shares a table in a document, so the posterior is conditioned on that.
    posterior = Counter(
        {state: p for state, p in exact_posterior("threads", 0.7).items() if in_documents <= state}
    )
    posts = tuple(entry.place for entry in model._ledger.entries.values())
    assert distance(model, lambda _: move_tables(model._forum.banquet, posts), posterior) < TOLERANCE


def test_a_planted_error_is_caught():
    model = new_model("threads", 1.0, 1.0)
    model._forum.banquet.status["authors"] += 1  # A is off by one
    assert distance(model, sweeps(model), exact_posterior("threads", 1.0)) > TOLERANCE
