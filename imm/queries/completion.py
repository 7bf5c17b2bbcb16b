"""Finishing a half-typed word, and the rest of a phrase where the model is sure of it."""

import heapq
from collections import Counter
from itertools import count
from typing import Any

import numpy as np
import regex

from imm.queries.drafting import ENDING, Drafting
from imm.queries.predictor import LocalPredictor
from imm.results import Completion
from streams.errors import BadType
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD
from streams.text import words

_SURE = 0.8  # a phrase goes on while the probability of all its further tokens stays above this
_LONGEST_PHRASE = 8  # further tokens
_MOST_EXPANSIONS = 150  # in the search of a model that spells words out
_WHOLE_WORD = regex.compile(r"\s*\W*\w+(?:['’-]\w+)*+(?=[^\w'’\ufffd-])")


def complete(predictor: LocalPredictor, typed: str, k: int) -> list[Completion]:
    kind = predictor.tokenizer.name
    if kind == "integers":
        raise BadType("complete needs a model of text, not of integer ids")
    if not k:
        return []
    prefix = words.last_chunk(typed)
    if kind not in ("words", "whitespace"):
        return _spell_out(predictor, typed, len(typed) - len(prefix), k)
    if kind == "words" and prefix:
        prefix = words.unfinished(prefix)
    return _look_up(predictor, typed, len(typed) - len(prefix), k)


def _look_up(predictor: LocalPredictor, typed: str, start: int, k: int) -> list[Completion]:
    before, prefix = typed[:start], typed[start:]
    drafting = Drafting(predictor, before, predictor.tokenizer.pack(before, "typed"), _LONGEST_PHRASE + 2)
    context, position = drafting.words, drafting.first
    shares: Counter[str] = Counter()
    word_of: dict[str, int] = {}
    for word, token, probability in _candidates(predictor, context, position, prefix, 2 * k + 1):
        text = _in_typed_case(token, prefix) if prefix else token
        shares[text] += probability
        word_of.setdefault(text, word)
    completions = []
    for text, share in shares.most_common():
        context[position] = word_of[text]
        stop = _sure_until(predictor, context, position + 1)
        if stop > position + 1 or not prefix:
            drafting.read(stop)
            first, *further = drafting.pieces(stop)
            text = "".join([text if prefix else first, *further])
        if text != prefix:
            completions.append(Completion(text, start, min(share, 1.0)))
        if len(completions) == k:
            break
    return completions


def _candidates(predictor: LocalPredictor, context: Array, position: int, prefix: str, k: int) -> list[Any]:
    """(word, token, probability given the prefix), best first."""
    memory, tokenizer = predictor.memory, predictor.tokenizer
    if prefix:
        others = [] if prefix.isascii() else [prefix.lower(), prefix.capitalize(), prefix.upper()]
        batch = tokenizer.batch([tokenizer.pack([prefix, *others])])
        fitting = np.empty_like(memory.blend.candidates)
        found, total = predictor.top_completions(
            memory.blend, memory.state, context, position, batch, min(k, 2**31), fitting
        )
        best = memory.blend.candidates[:found]
    else:
        best, total = predictor.best(context, position, min(k, 2**31)), 1.0
        best = best[best["word"] != END_WORD]
    numbers = best["word"].astype(np.int32)
    return list(zip(numbers.tolist(), memory.tokens(numbers), (best["mass"] / total).tolist(), strict=True))


def _in_typed_case(word: str, prefix: str) -> str:
    """A typed capital is kept, and a word's own capitals are offered."""
    if word.startswith(prefix):
        return word
    if len(prefix) > 1 and prefix.isupper():
        return word.upper()
    return word[0].upper() + word[1:] if prefix[0].isupper() and word.islower() else word


def _sure_until(predictor: LocalPredictor, context: Array, start: int) -> int:
    """Write the words that the model is sure of, and return where they stop."""
    position, probability = start, 1.0
    while position < start + _LONGEST_PHRASE:
        ((word, mass),) = predictor.best(context, position, 1).tolist()
        probability *= mass
        if word == END_WORD or probability < _SURE:
            break
        context[position] = word
        position += 1
    return position


def _spell_out(predictor: LocalPredictor, typed: str, start: int, k: int) -> list[Completion]:
    """Best-first search over characters, bytes or word pieces, up to the end of a word."""
    tokenizer, prefix = predictor.tokenizer, typed[start:]
    context, position = predictor.words(tokenizer.pack(typed, "typed"), room=_MOST_EXPANSIONS)
    ending = typed[-ENDING:]
    shares: Counter[str] = Counter()
    ties = count()
    frontier: list[tuple[float, int, list[int]]] = [(-1.0, next(ties), [])]
    for _ in range(_MOST_EXPANSIONS):
        if not frontier or len(shares) >= k:
            break
        minus_probability, _, path = heapq.heappop(frontier)
        ended, stop = path[-1:] == [END_WORD], position + len(path)
        context[position:stop] = path
        tokens = predictor.memory.tokens(context[position : stop - ended])
        text = prefix + tokenizer.continuation(ending, tokens)
        word = _WHOLE_WORD.match(text + " " * ended, max(0, len(prefix) - 1))
        if word or ended:
            if word and word.end() > len(prefix):
                shares[text[: word.end()]] -= minus_probability  # type: ignore[assignment]
            continue
        for number, probability in predictor.best(context, stop, min(k, 50) + 2).tolist():
            heapq.heappush(frontier, (minus_probability * probability, next(ties), [*path, number]))
    return [Completion(text, start, share) for text, share in shares.most_common()]
