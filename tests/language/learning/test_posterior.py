"""The sampler's visits against the exact posterior, found by enumerating the generative model."""

import math
from collections import Counter

import numpy as np
import pytest

from imm import InfiniteMarkovModel
from imm.kernels.learn.tasks import RESAMPLE, Task
from imm.kernels.tree.layout import START
from language.recount import read_tree
from language.textbook import joint_by_order
from streams.kernels.batch import END_WORD, FIRST_WORD

DISCOUNT, STRENGTH, PRIOR = (0.3, 0.6, 0.5), (1.5, 0.4, 1.0), (1.0, 1.5)
VISITS = 6000
TOLERANCE = 0.03  # on the probability of each depth of each token, and of each seating of each restaurant


def seatings(restaurants, context, word, base, discounts):
    """Every way for a customer to sit down at a context: (weight, the restaurants afterwards)."""
    level = min(len(context), 2)
    discount, strength = discounts[level], STRENGTH[level]
    here = {dish: sizes for (where, dish), sizes in restaurants.items() if where == context}
    total = strength + sum(map(sum, here.values()))
    sizes = here.get(word, ())
    for table, size in enumerate(sizes):
        larger = tuple(sorted((*sizes[:table], size + 1, *sizes[table + 1 :]), reverse=True))
        yield (size - discount) / total, {**restaurants, (context, word): larger}
    escape = (strength + discount * sum(map(len, here.values()))) / total
    opened = {**restaurants, (context, word): (*sizes, 1)}
    if not context:
        yield escape * base(bool(sizes)), opened
    else:
        for weight, after in seatings(opened, context[:-1], word, base, discounts):
            yield escape * weight, after


def exact_posterior(words, base, max_depth, fixed=False, discounts=DISCOUNT):
    """{(depths, seating): probability}"""
    contexts = [(*reversed(words[:at]), START)[:max_depth] for at in range(len(words))]
    states = {((), frozenset()): 1.0}
    for context, word in zip(contexts, words, strict=True):
        following = Counter()
        for (depths, seating), mass in states.items():
            for depth in range(len(context) + 1):
                came = [
                    d
                    for other, d in zip(contexts, depths, strict=False)
                    if other[:depth] == context[:depth] and d >= depth
                ]
                stop = 0 if fixed else (came.count(depth) + PRIOR[0]) / (len(came) + sum(PRIOR))
                stop = 1 if depth == len(context) else stop
                for weight, after in seatings(dict(seating), context[:depth], word, base, discounts):
                    if mass * stop * weight:
                        following[(*depths, depth), frozenset(after.items())] += mass * stop * weight
                mass *= 1 - stop
        states = following
    total = math.fsum(states.values())
    return {state: mass / total for state, mass in states.items()}


def visits(lm, move):
    counts, (entry,) = Counter(), lm._ledger.entries.values()
    for _ in range(VISITS):
        move(lm)
        tree = lm._memory.tree
        seating = {
            ((where, word), sizes)
            for where, dishes in read_tree(tree)[0].items()
            for word, sizes in dishes.items()
        }
        counts[tuple(tree.depths[entry.place : entry.place + entry.size] - 1), frozenset(seating)] += (
            1 / VISITS
        )
    return counts


def worst_gap(seen, exact):
    assert set(seen) <= set(exact)
    gaps = Counter()
    for sign, states in (1, seen), (-1, exact):
        for (depths, seating), mass in states.items():
            for event in *enumerate(depths), *seating:
                gaps[event] += sign * mass
    return max(map(abs, gaps.values()))


def model_of(tokens, message, **settings):
    lm = InfiniteMarkovModel(tokens, adaptive=False, discount=DISCOUNT, strength=STRENGTH, **settings)
    lm.learn(message)
    return lm


def numbered(ids):
    return [*(FIRST_WORD + id for id in ids), END_WORD]


def test_sweeps_at_unbounded_order_and_a_planted_error():
    seen = visits(model_of(2, [0, 0, 0, 1], stop_prior=PRIOR), InfiniteMarkovModel.resample)
    assert worst_gap(seen, exact_posterior(numbered([0, 0, 0, 1]), lambda _: 1 / 3, 99)) < TOLERANCE
    wrong = exact_posterior(numbered([0, 0, 0, 1]), lambda _: 1 / 3, 99, discounts=(0.5, 0.6, 0.5))
    assert worst_gap(seen, wrong) > TOLERANCE


def test_single_token_moves_with_an_open_vocabulary():
    random = np.random.default_rng(0)

    def move(lm):
        lm._memory.run([Task(RESAMPLE, 3 + token, 1) for token in random.integers(6, size=6)])

    seen = visits(model_of("whitespace", "a b a b a", stop_prior=PRIOR, max_order=3), move)
    assert worst_gap(seen, exact_posterior(numbered([0, 1, 0, 1, 0]), lambda known: not known, 2)) < TOLERANCE


@pytest.mark.parametrize("order", [1, 2])
def test_table_sizes_at_fixed_order(order):
    seen = visits(model_of(1, [0] * 6, max_order=order, fixed_order=True), InfiniteMarkovModel.resample)
    assert worst_gap(seen, exact_posterior(numbered([0] * 6), lambda _: 1 / 2, order - 1, True)) < TOLERANCE


@pytest.mark.kernels
def test_probabilities_and_orders_are_the_textbook_ones():
    messages, size, shape = np.random.default_rng(0).integers(3, size=(30, 7)), 4, (0.6, 1.5, PRIOR)
    lm = InfiniteMarkovModel(size, adaptive=False, discount=shape[0], strength=shape[1], stop_prior=PRIOR)
    lm.learn_many(messages)
    counts = read_tree(lm._memory.tree)
    for message in messages[0].tolist(), [2, 2, 3, 0, 1]:
        words = numbered(message)
        for at, explanation in enumerate(lm.explain(message)):
            joint = joint_by_order(*counts, (*reversed(words[:at]), START), words[at], 1 / (size + 1), *shape)
            last = len(explanation.orders) - 1
            assert explanation.probability == pytest.approx(sum(joint))
            assert explanation.orders == pytest.approx(
                np.array([*joint[:last], sum(joint[last:])]) / sum(joint)
            )
