"""The birth and death of topics.

One empty slot, the spare, stands for "a new topic": with no counts, its f_k is the paper's f_new. A topic
that a move empties is the spare for the rest of that move, so it keeps its id if it is drawn again.
"""

from athdp.kernels.banquet.state import Banquet
from streams.kernels.jit.decorators import entry, kernel


@kernel
def settle_spare(banquet: Banquet) -> bool:
    """After a move: if it opened or closed a topic, give or take the id, choose another spare, and say so."""
    status, ids = banquet.status[0], banquet.topic_ids
    if not banquet.topic_tokens[status.spare]:
        if not ids[status.spare]:
            return False
        ids[status.spare] = 0
    elif not ids[status.spare]:
        status.topics_made += status.shards
        ids[status.spare] = status.topics_made + status.shard
    _choose_spare(banquet)
    return True


@entry
def settle_topics(banquet: Banquet) -> None:
    """After counts have come from elsewhere: close the topics that have no tokens, and choose a spare."""
    for slot in range(len(banquet.topic_ids)):
        if not banquet.topic_tokens[slot]:
            banquet.topic_ids[slot] = 0
    banquet.status[0].width = len(banquet.topic_ids)
    _choose_spare(banquet)


@kernel
def _choose_spare(banquet: Banquet) -> None:
    status, ids = banquet.status[0], banquet.topic_ids
    status.spare = status.shard
    while ids[status.spare]:
        status.spare += status.shards
    status.width = max(status.width, status.spare + 1)
    while status.width > status.spare + 1 and not ids[status.width - 1]:
        status.width -= 1
