"""Keeping one message of somebody else's from displacing what many messages agree on.

The model counts tokens and leans on the latest text, so one message can put any word first, by being new or
by repeating itself. Here each message has one vote.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from imm.kernels.tree.layout import LEAD
from imm.queries.suggestions.sources import Sources
from streams.kernels.arrays import Array

Rivals = Callable[[], Iterable[int]]
"""Gives the words that come after the best."""

_CONTEXT = 3  # tokens
_ESTABLISHED, _LEAD = 5, 3  # a word's votes after a context: at least so many, and so many times another's
_MOST_VOTES = 16  # with these, a word needs no help
_FLOOD = 8  # uses of a word in one message


def displaces(sources: Sources, asker: str, words: Array, position: int, word: int, rivals: Rivals) -> bool:
    """Whether the best word owes its place to one message, though a rival is established in its context."""
    phrase = words[max(position - _CONTEXT, LEAD - 1) : position + 1].copy()
    phrase[-1] = word
    if not any(sources.author_of(id) not in (None, asker) for id in _lone_backers(sources, phrase)):
        return False
    for start in range(len(phrase) - 1):  # from the longest context to the shortest
        phrase[-1] = word
        votes = list(islice(sources.holders(phrase[start:]), _MOST_VOTES))
        if len(votes) == _MOST_VOTES or asker in map(sources.author_of, votes):
            return False
        needed = max(_ESTABLISHED, _LEAD * len(votes))
        for phrase[-1] in rivals():
            if len(list(islice(sources.holders(phrase[start:], needed), needed))) == needed:
                return True
        if len(votes) > 1:
            return False
    return False


def _lone_backers(sources: Sources, phrase: Array) -> Iterator[str]:
    """The message that is the phrase's only or recent source, and one that has lately repeated its word."""
    if len(ending := sources.longest_ending(phrase)) > 1:
        ends = sources.ends(ending, _FLOOD)
        id = sources.id_at(ends[0])
        if ends[0] >= sources.recent or id == sources.id_at(ends[-1]):
            yield id
    if len(uses := sources.recent_uses(phrase[-1])) >= _FLOOD:
        sample = uses[:: len(uses) // _FLOOD].tolist()
        ((id, count),) = Counter(map(sources.id_at, sample)).most_common(1)
        if 2 * count > len(sample):
            yield id
