"""Keeping one message of somebody else's from displacing what many messages agree on.

The model counts tokens and leans on the latest text, so one message can put any word first, by being new or
by repeating itself. Here each message has one vote.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from imm.kernels.tree.layout import LEAD
from imm.queries.suggestions.sources import Sources
from streams.kernels.arrays import Array

Ranked = Callable[[int], list[int]]
"""Gives so many best words."""

_RIVALS = 3  # the words after one that may outvote it
_CONTEXT = 3  # tokens
_ESTABLISHED = 5  # votes after a context
_FLOOD = 8  # uses in one message


class _Vote(NamedTuple):
    """How a word is outvoted."""

    lead: int  # a rival must have so many times its votes
    enough: int  # with so many and no such rival, no shorter context is asked
    safe: int  # with so many, it stays whatever its rivals have


# A message that repeats a whole phrase is seldom innocent, and otherwise the model mostly knows best.
_LENIENT, _STRICT = _Vote(3, 2, 16), _Vote(1, _ESTABLISHED, 256)


def intruders(sources: Sources, asker: str, words: Array, position: int, ranked: Ranked) -> int:
    """How many of the best words stand before an established one only because of another's message.

    Such a message also upsets the order of the words after its own, so those are put to the vote as well.
    """
    phrase, count = words[max(position - _CONTEXT, LEAD - 1) : position + 1].copy(), 0
    phrase[-1] = ranked(1)[0]
    for id, vote in _lone_backers(sources, phrase):
        if sources.author_of(id) not in (None, asker):
            while _is_outvoted(sources, asker, vote, phrase, *ranked(count + 1 + _RIVALS)[count:]):
                count += 1
            break
    return count


def _is_outvoted(sources: Sources, asker: str, vote: _Vote, phrase: Array, word: int, *rivals: int) -> bool:
    for start in range(len(phrase) - 1 if rivals else 0):  # from the longest context to the shortest
        phrase[-1], votes = word, 0
        for votes, id in enumerate(sources.holders(phrase[start:]), 1):
            if votes == vote.safe or sources.author_of(id) == asker:
                return False
        needed = max(_ESTABLISHED, vote.lead * votes + 1)
        for phrase[-1] in rivals:
            if len(list(islice(sources.holders(phrase[start:], needed), needed))) == needed:
                return True
        if votes >= vote.enough:
            return False
    return False


def _lone_backers(sources: Sources, phrase: Array) -> Iterator[tuple[str, _Vote]]:
    """A message that repeats the phrase's end, is its only or recent source, or lately repeats its word."""
    if len(ending := sources.longest_ending(phrase)) > 1:
        id = sources.id_at((ends := sources.ends(ending[-2:], _FLOOD))[0])
        if len(ends) == _FLOOD and id == sources.id_at(ends[-1]):
            yield id, _STRICT
        id = sources.id_at((ends := sources.ends(ending, _FLOOD))[0])
        if ends[0] >= sources.recent or id == sources.id_at(ends[-1]):
            yield id, _LENIENT
    if len(uses := sources.recent_uses(phrase[-1])) >= _FLOOD:
        sample = uses[:: len(uses) // _FLOOD].tolist()
        ((id, count),) = Counter(map(sources.id_at, sample)).most_common(1)
        if 2 * count > len(sample):
            yield id, _LENIENT
