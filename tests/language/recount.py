"""An independent reading of a tree: plain dictionaries, built from its arrays and from its tokens."""

from collections import Counter, defaultdict

import numpy as np

from imm.kernels.experts.embeddings import COMMON, PLACES
from imm.kernels.experts.word_classes import CLASSES, ENDINGS, GROUP, OWN, tier_of
from imm.kernels.tree.dishes import dish_count, find_dish
from imm.kernels.tree.layout import ROOT


def context_of(tree, position, depth):
    return tuple(int(tree.words[position - n]) for n in range(1, depth + 1))


def table_sizes(tree, dish):
    if dish.tables == 1:
        assert not dish.bins
        return (int(dish.customers),)
    sizes, number = [], dish.bins
    while number:
        sizes += [int(tree.bins.cells[number].seats)] * tree.bins.cells[number].tables
        number = tree.bins.cells[number].smaller
    assert sizes == sorted(sizes, reverse=True)
    return (*sizes, *[1] * (dish.tables - len(sizes)))


def read_tree(tree):
    """{context: {word: table sizes}} and {context: (stops, passes)}, with the chains written out."""
    values = tree.children.slots["value"]
    restaurants, traffic = {}, {}
    for number in [ROOT, *values[values > 0]]:
        node, context, above = tree.nodes.cells[number], (), number
        while above != ROOT:
            context, above = (int(tree.nodes.cells[above].word), *context), tree.nodes.cells[above].parent
        dishes = tree.dishes.cells[node.row : node.row + dish_count(node)]
        assert context not in restaurants
        assert (np.diff(dishes["customers"]) <= 0).all()
        assert (node.customers, node.tables) == (dishes["customers"].sum(), dishes["tables"].sum())
        restaurants[context] = {int(dish.word): table_sizes(tree, dish) for dish in dishes}
        traffic[context] = (node.stops, node.passes)
        with np.errstate(over="ignore"):
            for rank, dish in enumerate(dishes):
                assert find_dish(tree, number, dish.word) == rank
                assert sum(restaurants[context][dish.word]) == dish.customers
    real = set(restaurants)
    for position in -values[values < 0]:
        whole = context_of(tree, position, tree.depths[position] - 1)
        assert whole not in real
        for context in (whole[:n] for n in range(len(whole) + 1) if whole[:n] not in real):
            assert context not in restaurants
            restaurants[context] = {int(tree.words[position]): (1,)}
            traffic[context] = (1, 0) if context == whole else (0, 1)
    return restaurants, traffic


def check_tree(tree):
    restaurants, traffic = read_tree(tree)
    stops, passes, arrivals = Counter(), Counter(), defaultdict(Counter)
    for position in np.flatnonzero(tree.depths):
        context = context_of(tree, position, tree.depths[position] - 1)
        stops[context] += 1
        passes.update(context[:n] for n in range(len(context)))
        arrivals[context][int(tree.words[position])] += 1
    for context, dishes in restaurants.items():
        for word, sizes in dishes.items():
            if context:
                arrivals[context[:-1]][word] += len(sizes)
    assert set(restaurants) == {(), *stops, *passes}
    assert tree.census[0].nodes == len(restaurants)
    for context, dishes in restaurants.items():
        assert traffic[context] == (stops[context], passes[context])
        assert {word: sum(sizes) for word, sizes in dishes.items()} == arrivals[context]


def check_mixer(mixer, tree):
    """The counts are those of the tokens held, and only what is common among them has weights."""
    words, inputs, classes = tree.words, mixer.embeddings, mixer.network.classes
    members, uses = classes.members, Counter()
    assert np.array_equal(words > 0, mixer.rarities > 0)
    assert mixer.held[0] == np.count_nonzero(words > 0)
    for position in np.flatnonzero(words > 0).tolist():
        word = 1
        for place in range(PLACES):
            word = words[position - 1 - place] if word > 0 else word
            uses[PLACES * (1 + ENDINGS + max(int(word), 1)) + place] += 1
            if word > 0:
                uses[PLACES * (1 + int(members[word].ending) - OWN) + place] += 1
    counts = inputs.uses["count"]
    assert {at: counts[at] for at in np.flatnonzero(counts).tolist()} == uses
    assert np.array_equal(inputs.uses["embedding"] > 0, counts >= COMMON)
    weights = inputs.weights[: len(inputs.numbers.cells) * inputs.rows * 16].reshape(-1, inputs.rows * 16)
    assert set(np.flatnonzero(weights.any(1))) <= set(inputs.uses["embedding"]) - {0}

    root = tree.nodes.cells[ROOT]
    dishes, known = tree.dishes.cells[root.row :][: dish_count(root)], np.flatnonzero(members["count"])
    assert dict(dishes[["word", "customers"]].tolist()) == {word: members[word].count for word in known}
    by_class = np.bincount(members["word_class"], members["count"], CLASSES)
    assert np.array_equal(classes.counts, [*by_class.reshape(GROUP, GROUP).sum(1), *by_class])
    for word_class in np.flatnonzero(classes.owners):
        owner = classes.owners[word_class]
        assert uses[PLACES * (1 + ENDINGS + owner)] >= COMMON
        assert members[owner].word_class == word_class
    listed = []
    for tier in np.flatnonzero(classes.tiers):
        word = classes.tiers[tier]
        while word:
            assert tier == tier_of(int(members[word].word_class), int(members[word].count))
            listed.append(word)
            word = members[word].next
    assert sorted(listed) == known.tolist()


def check_model(lm):
    state = lm._memory.state
    check_tree(state.tree)
    assert np.array_equal(state.tree.words > 0, state.tree.depths > 0)
    if state.mixer:
        check_mixer(state.mixer, state.tree)
    words = lm._memory.history
    assert np.count_nonzero(words > 0) == lm.stats().tokens
    if not state.closed_size:
        cells = state.lexicon.words.cells
        assert np.array_equal(np.bincount(words[words > 1], minlength=len(cells)), cells["uses"])
        assert state.spelling[-1, -1] == sum(
            len(word.encode(errors="surrogatepass")) + 1 for word in lm.vocabulary[:-2]
        )
