"""Finishing a half-typed word, and the rest of a phrase where the model is sure of it."""

import heapq
from collections import Counter
from itertools import count
from typing import Any

import numpy as np
import regex

from imm.queries.generation import ending_of
from imm.queries.predictor import LocalPredictor
from imm.results import Completion
from streams.errors import BadType
from streams.kernels.arrays import Array
from streams.kernels.batch import END_WORD
from streams.text import words

_SURE = 0.8  # a phrase goes on while the probability of all its further tokens stays above this
_LONGEST_PHRASE = 8  # further tokens
_MOST_EXPANSIONS = 150  # in the search of a model that spells words out
_LAST_CHUNK = regex.compile(r"(?r)\S*$")
_WHOLE_WORD = regex.compile(r"\s*\W*\w+(?:['’-]\w+)*+(?=[^\w'’\ufffd-])")


def complete(predictor: LocalPredictor, typed: str, k: int) -> list[Completion]:
    kind = predictor.tokenizer.name
    if kind == "integers":
        raise BadType("complete needs a model of text, not of integer ids")
    if not k:
        return []
    prefix = _LAST_CHUNK.search(typed, max(0, len(typed) - 1000))[0]  # type: ignore[index]
    if kind not in ("words", "whitespace"):
        return _spell_out(predictor, typed, len(typed) - len(prefix), k)
    if kind == "words" and prefix:
        prefix = _unfinished(prefix)
    return _look_up(predictor, typed, len(typed) - len(prefix), k)


def _unfinished(chunk: str) -> str:
    """The end of a run of characters that more letters would add to: "don'" is, and "stop," is not."""
    longer = words.split(chunk + "x")[-1][:-1]
    return "" if longer.endswith(".") else longer


def _look_up(predictor: LocalPredictor, typed: str, start: int, k: int) -> list[Completion]:
    tokenizer, before, prefix = predictor.tokenizer, typed[:start], typed[start:]
    context, position = predictor.words(tokenizer.pack(before, "typed"), room=_LONGEST_PHRASE + 2)
    before = ending_of(before)
    shares: Counter[str] = Counter()
    word_of: dict[str, int] = {}
    for word, token, probability in _candidates(predictor, context, position, prefix, 2 * k + 1):
        text = _in_typed_case(token, prefix) if prefix else tokenizer.continuation(before, [token])
        shares[text] += probability
        word_of.setdefault(text, word)
    completions = []
    for text, share in shares.most_common():
        context[position] = word_of[text]
        text += tokenizer.continuation(before + text, _sure_tokens(predictor, context, position + 1))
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


def _sure_tokens(predictor: LocalPredictor, context: Array, start: int) -> list[str]:
    position, probability = start, 1.0
    while position < start + _LONGEST_PHRASE:
        ((word, mass),) = predictor.best(context, position, 1).tolist()
        probability *= mass
        if word == END_WORD or probability < _SURE:
            break
        context[position] = word
        position += 1
    return predictor.memory.tokens(context[start:position]) if position > start else []


def _spell_out(predictor: LocalPredictor, typed: str, start: int, k: int) -> list[Completion]:
    """Best-first search over characters, bytes or word pieces, up to the end of a word."""
    tokenizer, prefix = predictor.tokenizer, typed[start:]
    context, position = predictor.words(tokenizer.pack(typed, "typed"), room=_MOST_EXPANSIONS)
    ending = ending_of(typed)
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
