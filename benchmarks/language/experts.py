"""What each part of the adaptive mixture gives, and what it costs."""

from argparse import Namespace

import numpy as np

from benchmarks.common import cpu_seconds, print_table
from benchmarks.support.corpora import byte_files, corpus_parser, lines_of, word_count
from imm import InfiniteMarkovModel
from imm.kernels.experts.gate import mixed_probability, train_gate, weigh_experts
from imm.kernels.experts.layout import MATCH_EXPERT, RECENT, RECENT_EXPERT, SKIP_TREES, TREE_EXPERTS
from imm.kernels.experts.longest_match import consult_matches, prefetch_match, prefetch_matched
from imm.kernels.experts.recency_cache import consult_recent
from streams.kernels.jit.decorators import entry
from streams.kernels.jit.simd import WIDTH

VOTES, MATCH, GATE = range(3)
GROUPS = {
    "nothing": [],
    "the tree's single orders": [n for n, (tree, _) in enumerate(TREE_EXPERTS) if n and tree == 0],
    "contexts (-2), (-2, -3)": [n for n, (tree, _) in enumerate(TREE_EXPERTS) if tree == 1],
    "context (-1, -3)": [n for n, (tree, _) in enumerate(TREE_EXPERTS) if tree == 2],
    "votes of recent tokens": list(range(RECENT_EXPERT, MATCH_EXPERT)),
    "longest match": [MATCH_EXPERT],
}


def without(experts: list[int], tokens: str) -> InfiniteMarkovModel:
    """A bias that learning cannot make up for silences the experts. The gate still sees their signs."""
    lm = InfiniteMarkovModel(tokens)
    lm._memory.state.mixer.outputs[WIDTH, experts] = -1e4
    return lm


@entry
def repeat_part(mixer, history, positions, part):
    for number, position in enumerate(positions[:-8]):
        if part == VOTES:
            consult_recent(mixer, 0, RECENT + 3, history[position])
        elif part == MATCH:
            prefetch_match(mixer, history, positions[number + 8])
            prefetch_matched(mixer, history, positions[number + 1])
            consult_matches(mixer, 0, history, history, position, history[position])
        else:
            weights = weigh_experts(mixer, 0, history, position)
            train_gate(mixer, 0, history, position, weights, mixed_probability(mixer, 0, weights) + 1e-9)


def nanoseconds(train: list[str]) -> list[float]:
    """For each group but the first, a token's cost, timed apart from the rest."""
    lm = InfiniteMarkovModel("whitespace")
    lm.learn_many(train)
    mixer, history = lm._memory.state.mixer, lm._memory.state.trees[0].words
    positions = np.flatnonzero(history > 0)[-300_000:]
    votes, match, gate = (
        cpu_seconds(lambda part=part: repeat_part(mixer, history, positions, part), 2) / len(positions)
        for part in (VOTES, MATCH, GATE)
    )

    def learn_alone(which: int) -> None:
        alone = InfiniteMarkovModel("whitespace", False, SKIP_TREES[which - 1][0] + 1, True)
        alone._memory.replace_tree(
            0, alone._memory.state.trees[0]._replace(skips_at=SKIP_TREES[which - 1][1])
        )
        alone.learn_many(train)

    trees = [cpu_seconds(lambda which=which: learn_alone(which), 2) / word_count(train) for which in (1, 2)]
    return [1e9 * taken for taken in (gate, *trees, votes, match)]


def main(arguments: Namespace) -> None:
    train, test = (lines_of(arguments.data, "wikitext2", split) for split in ("train", arguments.split))
    files, rows = byte_files(arguments.data).values(), []
    costs = ["", *(f"{cost:.0f}" for cost in nanoseconds(train))]
    for (name, experts), cost in zip(GROUPS.items(), costs, strict=True):
        lm = without(experts, "whitespace")
        lm.learn_many(train)
        bits = np.mean([np.log2(without(experts, "bytes").perplexity([data], learn=True)) for data in files])
        rows.append(
            [name, f"{lm.perplexity(test):.1f}", f"{lm.perplexity(test, True):.1f}", f"{bits:.3f}", cost]
        )
    print_table(
        ["left out", "wikitext2, frozen", "`learn=True`", "bits a byte, mean", "its ns a token"], rows
    )


if __name__ == "__main__":
    main(corpus_parser(__doc__).parse_args())
