"""The learned posts, read back out of the tree."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from athdp.forum.forum import Forum
from athdp.queries.originals import Original, texts_of
from streams.base.ledger import Ledger
from streams.runtime.spans import ranges
from streams.text.vocabulary import Vocabulary, live_words

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class LearnedPost(NamedTuple):
    id: str
    author: str | None
    section: str
    thread: str | None
    time: datetime | None  # in UTC
    tokens: tuple[Any, ...]
    token_topics: tuple[int, ...]  # the id of the topic that each token now has
    text: str | None  # None unless it was found among the originals

    @property
    def mix(self) -> dict[int, float]:
        """The share of the post's tokens by topic id, the largest first."""
        return {topic: count / len(self.tokens) for topic, count in Counter(self.token_topics).most_common()}


def learned_posts(
    forum: Forum, ledger: Ledger, vocabulary: Vocabulary, originals: Sequence[Original] = ()
) -> list[LearnedPost]:
    banquet, places = forum.banquet, [entry.place for entry in ledger.entries.values()]
    nodes = banquet.nodes.cells[places]
    tokens = banquet.tokens.cells[ranges(nodes["start"], nodes["length"])]
    # Arrays of objects let all the tokens of a word, or of a topic, share one Python object.
    names = np.empty(len(forum.lexicon.words.cells), object)
    names[live_words(forum.lexicon)] = list(vocabulary)[:-1]
    words = names[tokens["word"]]
    topics = banquet.topic_ids.astype(object)[banquet.tables.cells["topic"][tokens["table"]]]
    homes = {
        parent: (forum.branches.path(parent), forum.branches.place(parent).thread)
        for parent in set(nodes["parent"].tolist())
    }

    posts, end = [], 0
    texts = texts_of(forum, ledger, originals) if originals else [None] * len(places)
    columns = nodes["parent"].tolist(), nodes["length"].tolist(), forum.times[places].tolist(), texts
    for (id, entry), parent, length, seconds, text in zip(ledger.entries.items(), *columns, strict=True):
        own, end = slice(end, end + length), end + length
        time = None if math.isnan(seconds) else _EPOCH + timedelta(seconds=seconds)
        posts.append(
            LearnedPost(id, entry.author, *homes[parent], time, tuple(words[own]), tuple(topics[own]), text)
        )
    return posts
