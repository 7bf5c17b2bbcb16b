"""The way down the tree along one context, and a word's probability there. It fills `Tree.path`.

In Mochihashi and Sumita (2007), a token stops at depth n with probability q_n, once it has come that far.
That gives a prior pi_n over the depths, which weighs the probabilities P_n of the restaurants on the way.
"""

from imm.kernels.tree.dishes import dish_at, dish_count, find_dish
from imm.kernels.tree.hyperparameters import bucket_of, prior_at, stop_probability
from imm.kernels.tree.layout import ROOT, Tree
from imm.kernels.tree.restaurant import discounted, word_probability
from streams.kernels.arrays import Array, Record
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.kernels.index import combine, first_match, next_match, value_at
from streams.kernels.jit.decorators import kernel

TINY = 1e-140  # the least probability of a token; two of them can be multiplied


@kernel
def context_word(words: Array, position: int, depth: int) -> int:
    """The word that leads from depth - 1 to `depth` for the token at `position`."""
    return int(words[position - depth])


@kernel
def is_last(tree: Tree, depth: int, word: int) -> bool:
    """Whether nothing can lie below the node that `word` led to."""
    return (word < 0) | (depth == tree.max_depth)


@kernel
def _same_context(tree: Tree, other: int, words: Array, position: int, length: int) -> bool:
    for depth in range(1, length + 1):
        if context_word(tree.words, other, depth) != context_word(words, position, depth):
            return False
    return True


@kernel
def find_child(tree: Tree, parent: int, key: int, words: Array, position: int, depth: int) -> int:
    """The context's node at `depth`, as a STEP's `node` names it, or 0. `parent` is the one above."""
    word = context_word(words, position, depth)
    if parent < 0:
        goes_on = tree.depths[-parent] > depth and context_word(tree.words, -parent, depth) == word
        return parent if goes_on else 0
    slot = first_match(tree.children, key)
    while value_at(tree.children, slot):
        child = value_at(tree.children, slot)
        if child < 0:
            if _same_context(tree, -child, words, position, depth):
                return child
        elif tree.nodes.cells[child].parent == parent and tree.nodes.cells[child].word == word:
            return child
        slot = next_match(tree.children, key, slot)
    return 0


@kernel
def describe_step(tree: Tree, step: Record, depth: int) -> None:
    if step.node > 0:
        node = tree.nodes.cells[step.node]
        stops, passes = int(node.stops), int(node.passes)
        customers, tables, dishes = int(node.customers), int(node.tables), dish_count(node)
    else:
        stops = int(tree.depths[-step.node] == depth + 1)
        passes, customers, tables, dishes = 1 - stops, 1, 1, 1
    step.bucket = bucket_of(depth, customers, dishes)
    bucket = tree.buckets[step.bucket]
    step.tables = tables
    step.discount = bucket.discount
    step.scale = 1 / (bucket.strength + customers)
    step.escape = (bucket.strength + bucket.discount * tables) * step.scale
    step.stop = stop_probability(prior_at(tree, depth), stops, passes)


@kernel
def order_prior(tree: Tree, depth: int, steps: int) -> float:
    """pi_n = q_n prod_{i<n} (1 - q_i). The last step also stands for all unseen depths below it."""
    step = tree.path[depth]
    return float(step.reach * (step.stop if depth < steps - 1 else 1.0))


@kernel
def base_probability(closed_size: int, known: bool, knows_end: bool) -> float:
    """Uniform over a closed vocabulary and END. With an open one, all goes to "a word not seen yet", which
    shares it with END until a message has ended."""
    if closed_size:
        return 1 / (closed_size + 1)
    return 0.0 if known else 1.0 if knows_end else 0.5


@kernel
def knows_end(tree: Tree) -> bool:
    return find_dish(tree, ROOT, END_WORD) >= 0


@kernel
def _own_weight(tree: Tree, step: Record, word: int, may_serve: bool) -> float:
    """Note the word's dish in the step, and return its c_w - d t_w."""
    step.rank, step.dish_tables = -1, 0
    if step.node < 0:
        if tree.words[-step.node] == word:
            step.rank, step.dish_tables = 0, 1
            return float(1 - step.discount)
    elif may_serve:
        step.rank = find_dish(tree, step.node, word)
        if step.rank >= 0:
            dish = dish_at(tree, tree.nodes.cells[step.node], step.rank)
            step.dish_tables = dish.tables
            return discounted(dish, step.discount)
    return 0.0


@kernel
def walk(tree: Tree, words: Array, position: int, word: int, closed_size: int) -> tuple[int, float]:
    """Follow the context of `position` as far as the tree knows it.

    Return the number of steps, and p(word | context) = sum_n pi_n P_n(word).
    """
    node, key, last_word, depth = ROOT, 0, 0, 0
    reach, total, probability = 1.0, 0.0, 0.0
    served = word != UNKNOWN_WORD  # a word that a restaurant lacks is in none below it
    while node:
        step = tree.path[depth]
        step.node, step.key, step.reach = node, key, reach
        describe_step(tree, step, depth)
        own = _own_weight(tree, step, word, served)
        served = step.rank >= 0
        if not depth:
            probability = base_probability(closed_size, served, served or knows_end(tree))
        step.parent = probability
        probability = step.probability = word_probability(step, own, probability)
        depth += 1
        if is_last(tree, depth - 1, last_word):
            step.stop = 1.0
            break
        total += reach * step.stop * probability
        reach *= 1 - step.stop
        last_word = context_word(words, position, depth)
        key = combine(key, last_word)
        node = find_child(tree, node, key, words, position, depth)
    return depth, max(total + reach * probability, TINY)


@kernel
def share_by_order(tree: Tree, steps: int, weight: float) -> None:
    """Give each step its part of `weight` by the order prior."""
    for depth in range(steps):
        tree.path[depth].share = weight * order_prior(tree, depth, steps)


@kernel
def pass_shares_up(tree: Tree, steps: int) -> float:
    """G_n = pi_n + G_{n+1} e_{n+1}: how much each P_n counts in p. Return the same for the base."""
    escaped = 0.0
    for depth in range(steps - 1, -1, -1):
        step = tree.path[depth]
        step.share += escaped
        escaped = step.share * step.escape
    return escaped
