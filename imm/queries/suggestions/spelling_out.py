"""Finishing a word in a model of characters, bytes or word pieces."""

import heapq
from collections import Counter
from itertools import count

import regex

from imm.queries.drafting import ENDING
from imm.queries.suggestions.offers import Offers
from imm.results import Completion
from streams.kernels.batch import END_WORD
from streams.text.words import last_chunk

_MOST_EXPANSIONS = 150
_WHOLE_WORD = regex.compile(r"\s*\W*\w+(?:['’-]\w+)*+(?=[^\w'’\ufffd-])")


def spell_out(offers: Offers, typed: str, k: int) -> list[Completion]:
    """Best-first search up to the end of a word."""
    predictor, prefix = offers.predictor, last_chunk(typed)
    tokenizer, start, ending = predictor.tokenizer, len(typed) - len(prefix), typed[-ENDING:]
    context, position = predictor.words(tokenizer.pack(typed, "typed"), room=_MOST_EXPANSIONS + 1)
    shares: Counter[str] = Counter()
    ties = count()
    frontier: list[tuple[float, int, list[int]]] = [(-1.0, next(ties), [])]
    for _ in range(_MOST_EXPANSIONS):
        if not frontier or len(shares) >= k:
            break
        minus_probability, _, path = heapq.heappop(frontier)
        ended, stop = path[-1:] == [END_WORD], position + len(path)
        context[position:stop] = path
        if path and not offers.allows(context, stop - 1):
            continue
        tokens = predictor.memory.tokens(context[position : stop - ended])
        text = prefix + tokenizer.continuation(ending, tokens)
        word = _WHOLE_WORD.match(text + " " * ended, max(0, len(prefix) - 1))
        if word or ended:
            if word and word.end() > len(prefix) and not offers.blocks(typed[:start], text[: word.end()]):
                shares[text[: word.end()]] -= minus_probability  # type: ignore[assignment]
            continue
        for number, probability in predictor.best(context, stop, min(k, 50) + 2).tolist():
            heapq.heappush(frontier, (minus_probability * probability, next(ties), [*path, number]))
    return [Completion(text, start, share) for text, share in shares.most_common()]
