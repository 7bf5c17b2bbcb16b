"""Drawing among the words that were seen after a context, each by its probability in the tree.

A smoothed distribution gives a third of its mass to words that never followed the last one. That is right for
scoring and wrong for writing. The mixture has no say here: it leans on whatever was learned last.
"""

from imm.kernels.blend import Blend, bar, clear_blend, is_barred
from imm.kernels.generate.sample import draw_candidate, draw_dish
from imm.kernels.query.top_k import offer, sort_best_first
from imm.kernels.tree.dishes import dish_at, dish_count, find_dish
from imm.kernels.tree.layout import Tree
from imm.kernels.tree.path import pass_shares_up, share_by_order, walk
from imm.kernels.tree.restaurant import discounted
from streams.kernels.arrays import Array, Record
from streams.kernels.batch import UNKNOWN_WORD
from streams.kernels.jit.decorators import entry, kernel, subroutine
from streams.kernels.random import uniform

_FEW = 2  # followers, which are quicker to weigh than to draw by rejection
_MOST_TRIES = 64


@kernel
def _follower_count(tree: Tree, step: Record) -> int:
    return 1 if step.node < 0 else dish_count(tree.nodes.cells[step.node])


@kernel
def _follower(tree: Tree, step: Record, rank: int) -> int:
    return int(
        tree.words[-step.node] if step.node < 0 else dish_at(tree, tree.nodes.cells[step.node], rank).word
    )


@kernel
def _mass(tree: Tree, steps: int, word: int) -> float:
    mass = 0.0
    for step in tree.path[:steps]:
        if step.node < 0:
            mass += step.share * step.scale * (1 - step.discount) * (tree.words[-step.node] == word)
            continue
        rank = find_dish(tree, step.node, word)
        if rank < 0:
            break
        dish = dish_at(tree, tree.nodes.cells[step.node], rank)
        mass += step.share * step.scale * discounted(dish, step.discount)
    return mass


@kernel
def _draw_by_rejection(tree: Tree, blend: Blend, steps: int, depth: int, tries: int, random: Array) -> int:
    """Draw a row by its mass and a word in it, until the word is in the row at `depth` too."""
    total = 0.0
    for step in tree.path[:steps]:
        total += step.share * (1 - step.escape)
    for _ in range(tries):
        point, row = uniform(random) * total, steps - 1
        while row:
            point -= tree.path[row].share * (1 - tree.path[row].escape)
            if point < 0:
                break
            row -= 1
        step = tree.path[row]
        is_alone = _follower_count(tree, step) == 1
        word = _follower(tree, step, 0) if is_alone else draw_dish(tree, step, random)
        if (row >= depth or find_dish(tree, tree.path[depth].node, word) >= 0) and not is_barred(blend, word):
            return word
    return UNKNOWN_WORD


@subroutine
def _weigh(tree: Tree, blend: Blend, steps: int, depth: int, top_k: int, factors: Array) -> int:
    """Put the followers at `depth` that may be drawn in `candidates`. Return how many there are."""
    step, candidates, count = tree.path[depth], blend.candidates, 0
    for rank in range(_follower_count(tree, step)):
        word = _follower(tree, step, rank)
        factor = factors[word] if len(factors) else 1.0
        if not factor or is_barred(blend, word):
            continue
        mass = max(factor * _mass(tree, steps, word), 1e-300)
        if top_k:
            count = offer(candidates, count, top_k, word, mass)
        else:
            candidates[count].word, candidates[count].mass = word, mass
            count += 1
    if top_k:
        sort_best_first(candidates, count)
    return count


@subroutine
def draw_follower(
    tree: Tree,
    blend: Blend,
    words: Array,
    place: Array,
    option: Array,
    barred: Array,
    factors: Array,
    random: Array,
) -> int:
    """A word that followed the `depth` words before the place's `position`, or as many as the tree knows.

    Longer contexts lead into copying, so the weights stop at its `horizon`, and such a context that has one
    follower gives that at most the probability `trust`. If all followers are `barred`, it `backs_off` to
    shorter contexts, or else gives UNKNOWN_WORD. `factors` is empty, or multiplies each word's probability.
    """
    options, position, backs_off = option[0], place[0].position, place[0].backs_off
    clear_blend(blend)
    for word in barred:
        bar(blend, word)
    edge = max(position - place[0].horizon - 1, 0)
    hidden, words[edge] = words[edge], UNKNOWN_WORD if edge else words[edge]  # which ends the walk
    steps = walk(tree, words, position, UNKNOWN_WORD, 1)[0]
    words[edge], depth = hidden, min(place[0].depth, steps - 1)
    if options.max_copy:  # whatever follows a context of that length is a copy
        depth = min(depth, options.max_copy - 1)
    count = _follower_count(tree, tree.path[depth])
    if count == 1 and not len(factors) and not is_barred(blend, _follower(tree, tree.path[depth], 0)):
        return _follower(tree, tree.path[depth], 0)
    for step in tree.path[depth + 1 : steps]:
        if _follower_count(tree, step) == 1 and 1 - step.escape > place[0].trust:
            step.scale *= place[0].trust / (1 - step.escape)
            step.escape = 1 - place[0].trust
    share_by_order(tree, steps, 1.0)
    pass_shares_up(tree, steps)
    if count > _FEW and options.temperature == options.top_p == 1 and not options.top_k and not len(factors):
        word = _draw_by_rejection(tree, blend, steps, depth, min(2 * count, _MOST_TRIES), random)
        if word != UNKNOWN_WORD:
            return word
    for shorter in range(depth, -1 if backs_off else depth - 1, -1):
        count = _weigh(tree, blend, steps, shorter, options.top_k, factors)
        if count:
            return draw_candidate(blend.candidates, count, options, random)
    return UNKNOWN_WORD


draw_one_follower = entry(draw_follower)  # the same, for Python to call
