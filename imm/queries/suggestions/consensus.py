"""Keeping one message of somebody else's from displacing what many messages agree on.

The model counts tokens and leans on the latest text, so one message can put any word first, by being new or
by repeating itself. Here each message has one vote.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from imm.kernels.experts.recent_text import RECENT
from imm.kernels.tree.layout import LEAD
from imm.queries.suggestions.privacy import PrivacyByAuthor
from streams.kernels.arrays import Array

_CONTEXT = 3  # tokens
_ESTABLISHED, _LEAD = 5, 3  # a word's votes after a context: at least so many, and so many times another's
_MOST_VOTES = 16  # with these, a word needs no help
_FLOOD = 8  # uses of a word in one message


def displaces(
    privacy: PrivacyByAuthor, words: Array, position: int, word: int, rivals: Callable[[], Iterable[int]]
) -> bool:
    """Whether a word that comes first after a context owes that to one message, against a settled rival."""
    sources, entries = privacy.sources, privacy.ledger.entries
    phrase = words[max(position - _CONTEXT, LEAD - 1) : position + 1].copy()
    phrase[-1] = word
    if not _has_one_backer(privacy, phrase):
        return False
    for start in range(len(phrase) - 1):
        phrase[-1] = word
        backers = list(islice(sources.holders(phrase[start:]), _MOST_VOTES))
        if len(backers) == _MOST_VOTES or any(entries[id].author == privacy.author for id in backers):
            return False
        needed = max(_ESTABLISHED, _LEAD * len(backers))
        for phrase[-1] in rivals():
            if next(islice(sources.holders(phrase[start:], needed), needed - 1, None), None) is not None:
                return True
        if len(backers) > 1:
            return False
    return False


def _has_one_backer(privacy: PrivacyByAuthor, phrase: Array) -> bool:
    """Whether another's message is the phrase's only or latest source, or floods with its last word."""
    sources, memory = privacy.sources, privacy.memory
    recent = max(memory.top - RECENT, 0)
    if len(ending := sources.longest_ending(phrase)) > 1:
        ends = sources.ends(ending, _FLOOD)
        id = sources.id_at(ends[0])
        if _is_anothers(privacy, id) and (ends[0] >= recent or id == sources.id_at(ends[-1])):
            return True
    uses = recent + np.flatnonzero(memory.history[recent : memory.top] == phrase[-1])
    if len(uses) < _FLOOD:
        return False
    ((id, share),) = Counter(map(sources.id_at, uses[:: len(uses) // _FLOOD].tolist())).most_common(1)
    return 2 * share > _FLOOD and _is_anothers(privacy, id)


def _is_anothers(privacy: PrivacyByAuthor, id: str) -> bool:
    return privacy.ledger.entries[id].author not in (None, privacy.author)
