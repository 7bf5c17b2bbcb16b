"""The tree as an ARPA back-off model, the format of KenLM and of speech and translation decoders.

An n-gram is listed if a token sits that deep, or if a longer one needs it as its context. Listed n-grams
have the tree's exact probability, and each back-off weight makes its context's distribution sum to one.
Pruning leaves out the n-grams that are too rare, whose probability then goes to the back-off weights, or for
a word, to `<unk>`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imm.kernels.query.score import probabilities_at
from imm.kernels.tree.layout import CUT, START, Tree
from imm.memory import Memory
from streams.errors import BadValue
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD, UNKNOWN_WORD
from streams.provenance.ledger import Ledger
from streams.runtime.spans import ranges
from streams.text.tokenizers import to_utf8

_NEVER = -99.0
_LINES = 1 << 16  # formatted at a time
_UNSAFE = re.compile(r"[\s\x00-\x1f\ud800-\udfff]|%(?=[0-9a-f]{2})|^<(?=(s|/s|unk)>$)", re.IGNORECASE)


@dataclass
class _Grams:
    """The n-grams of one order."""

    words: Array  # the last word of each, as a number among the unigrams
    contexts: Array  # its other words, as a number in the order below
    probabilities: Array
    backoffs: Array


def escaped(token: object) -> str:
    """A token as an ARPA word: percent-encoded where it holds white space or looks like a marker."""
    return _UNSAFE.sub(lambda unsafe: "".join(f"%{byte:02X}" for byte in to_utf8(unsafe[0])), str(token))


def arpa_text(
    memory: Memory, ledger: Ledger, order: int, min_count: int, min_authors: int
) -> Iterator[bytes]:
    """The file, in parts. The model is read at once, and may change while the parts are taken."""
    columns, orders = memory.columns(), _listed_orders(memory.tree, order)
    unigrams = _probabilities(memory, columns, np.arange(len(columns)), 1)
    if memory.closed_size:
        unigrams[-1] = 0
    if min_count > 1 or min_authors > 1:
        authors = _authors(memory, ledger, min_authors) if min_authors > 1 else None
        common = _common_orders(memory.history, order, min_count, authors, min_authors)
        orders = np.minimum(orders, common)
        if not memory.closed_size:  # whose ids are no secret
            is_kept = np.isin(columns, [END_WORD, UNKNOWN_WORD]) | np.isin(
                columns, memory.history[common > 0]
            )
            unigrams[-1] += unigrams[~is_kept].sum()
            columns, unigrams = columns[is_kept], unigrams[is_kept]
    names = np.array([*map(escaped, memory.tokens(columns[:-2])), "</s>", "<unk>", "<s>"], object)
    return _formatted(_all_grams(memory, order, orders, columns, unigrams), names)


def _probabilities(memory: Memory, words: Array, positions: Array, order: int) -> Array:
    probabilities = np.empty(len(positions))
    tree = memory.tree._replace(max_depth=min(order - 1, memory.tree.max_depth))
    probabilities_at(tree, memory.closed_size, words, positions, probabilities)
    return probabilities


def _listed_orders(tree: Tree, order: int) -> Array:
    """For each position, the longest n-gram to list that ends there."""
    positions = np.arange(len(tree.words))
    since_cut = positions - np.maximum.accumulate(np.where(tree.words == CUT, positions, -order))
    orders = np.minimum(np.minimum(tree.depths, order), since_cut)
    for _ in range(order - 2):
        orders[:-1] = np.maximum(orders[:-1], orders[1:] - 1)
    return orders


def _authors(memory: Memory, ledger: Ledger, least: int) -> Array:
    """A number for the author of each position. All messages without one count as one author's."""
    entries = ledger.entries.values()
    numbers = {author: number for number, author in enumerate({entry.author for entry in entries})}
    if len(numbers) < least:
        raise BadValue(f"min_authors is {least:,}, but the model's messages have only {len(numbers):,}")
    places, sizes, own = np.array([(it.place, it.size, numbers[it.author]) for it in entries]).T
    authors = np.zeros(len(memory.history), np.int64)
    authors[ranges(places, sizes)] = np.repeat(own, sizes)
    return authors


def _common_orders(history: Array, order: int, min_count: int, authors: Array | None, least: int) -> Array:
    """For each position, the longest n-gram that ends there and occurs so often, by so many authors."""
    orders, positions = np.array(history == START, np.int8), np.flatnonzero(history > 0)
    gram_at = np.full(len(history), -1)  # -1 for the start of a message
    for n in range(1, order + 1):
        keys = history[positions] + (gram_at[positions - 1] << 31 if n > 1 else 0)
        _, gram_of, counts = np.unique(keys, return_inverse=True, return_counts=True)
        is_common = counts >= min_count
        if authors is not None:
            is_common &= np.bincount(np.unique(gram_of << 31 | authors[positions]) >> 31) >= least
        gram_at[positions], positions = gram_of, positions[is_common[gram_of]]
        orders[positions] = n
        positions = positions[orders[positions - 1] == n]
    return orders


def _all_grams(memory: Memory, order: int, orders: Array, columns: Array, unigrams: Array) -> list[_Grams]:
    """Of the words in `columns`, with the n-gram at each position that `orders` names, and all within it."""
    tree = memory.tree
    numbers = np.arange(len(columns) + 1)
    grams = [_Grams(numbers, numbers, np.append(unigrams, 0.0), np.ones(len(numbers)))]

    number_of = np.zeros(memory.word_limit(), np.int64)
    number_of[columns] = numbers[:-1]
    words = np.where(tree.words == START, numbers[-1], number_of[np.maximum(tree.words, 0)])
    gram_at = words.copy()
    for n in range(2, order + 1):
        positions = np.flatnonzero(orders >= n)
        keys = gram_at[positions - 1] * len(numbers) + words[positions]
        _, first, gram_of = np.unique(keys, return_index=True, return_inverse=True)
        examples, lower = positions[first], grams[-1]
        contexts, probabilities = gram_at[examples - 1], _probabilities(memory, tree.words, examples, n)
        left, left_below = (
            np.maximum(1 - np.bincount(contexts, listed, len(lower.words)), 1e-12)
            for listed in (probabilities, lower.probabilities[gram_at[examples]])
        )
        lower.backoffs = left / left_below
        grams.append(_Grams(words[examples], contexts, probabilities, np.ones(len(examples))))
        gram_at[positions] = gram_of
    return grams


def _formatted(grams: list[_Grams], names: Array) -> Iterator[bytes]:
    counts = (f"ngram {n}={len(each.words)}\n" for n, each in enumerate(grams, 1))
    yield "".join(["\\data\\\n", *counts]).encode()
    for n, each in enumerate(grams, 1):
        yield f"\n\\{n}-grams:\n".encode()
        line = "{:.6f}\t" + " ".join(["{}"] * n) + ("\n" if n == len(grams) else "\t{:.6f}\n")
        for start in range(0, len(each.words), _LINES):
            rows = np.arange(start, min(start + _LINES, len(each.words)))
            logs = np.log10(np.maximum([each.probabilities[rows], each.backoffs[rows]], 10**_NEVER))
            columns: list[Array] = []
            for lower in reversed(grams[:n]):
                columns.insert(0, names[lower.words[rows]])
                rows = lower.contexts[rows]
            lines = map(line.format, np.minimum(logs[0], 0).tolist(), *columns, logs[1].tolist())
            yield "".join(lines).encode()
    yield b"\n\\end\\\n"
