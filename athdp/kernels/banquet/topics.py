"""The birth and death of topics.

One empty slot, the spare, stands for "a new topic": with no counts, its f_k is the paper's f_new. A topic
that a move empties is the spare for the rest of that move, so it keeps its id if it is drawn again.

Shard i of n opens topics only in every n-th slot and id from i on, so shards never choose the same ones.
"""

from athdp.kernels.banquet.state import Banquet
from streams.kernels.jit.decorators import kernel


@kernel
def settle_spare(banquet: Banquet) -> bool:
    """After a move: if it opened or closed a topic, give or take the id, choose another spare, and say so."""
    status, ids = banquet.status[0], banquet.topic_ids
    if not banquet.topic_tokens[status.spare]:
        if not ids[status.spare]:
            return False
        ids[status.spare] = 0
    elif not ids[status.spare]:
        ids[status.spare] = _new_id(banquet)
    choose_spare(banquet)
    return True


@kernel
def rename_outnumbered(banquet: Banquet, topic: int, source: int) -> None:
    """A topic that is joined by more tokens than it has will mean what they mean, so it gives up its id.

    It takes their topic's id if they were all of that, unless another shard may still be using it.
    """
    inherits = not banquet.topic_tokens[source] and banquet.status[0].shards == 1
    banquet.topic_ids[topic] = banquet.topic_ids[source] if inherits else _new_id(banquet)


@kernel
def _new_id(banquet: Banquet) -> int:
    status = banquet.status[0]
    status.topics_made += status.shards
    return int(status.topics_made + status.shard)


@kernel
def choose_spare(banquet: Banquet) -> None:
    """Take the lowest empty slot, and make the width just cover it and the live topics."""
    status, ids = banquet.status[0], banquet.topic_ids
    status.spare = status.shard
    while ids[status.spare]:
        status.spare += status.shards
    status.width = max(status.width, status.spare + 1)
    while status.width > status.spare + 1 and not ids[status.width - 1]:
        status.width -= 1
