"""The learned posts, read back out of the tree."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from athdp.forum.forum import Forum
from athdp.queries.originals import Original, texts_of
from athdp.results import LearnedPost
from streams.provenance.ledger import Entry
from streams.runtime.spans import ranges
from streams.text.vocabulary import Vocabulary, live_words

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def learned_posts(
    forum: Forum, entries: Mapping[str, Entry], vocabulary: Vocabulary, originals: Sequence[Original]
) -> list[LearnedPost]:
    banquet, held = forum.banquet, [entry.place for entry in entries.values()]
    nodes = banquet.nodes.cells[held]
    tokens = banquet.tokens.cells[ranges(nodes["start"], nodes["length"])]
    # Arrays of objects let all the tokens of a word, or of a topic, share one Python object.
    names = np.empty(len(forum.lexicon.words.cells), object)
    names[live_words(forum.lexicon)] = list(vocabulary)[:-1]
    words = names[tokens["word"]]
    topics = banquet.topic_ids.astype(object)[banquet.tables.cells["topic"][tokens["table"]]]
    homes = {
        parent: (forum.places.path(parent), forum.places.place(parent).thread)
        for parent in set(nodes["parent"].tolist())
    }

    posts, end = [], 0
    texts = texts_of(forum, entries, originals) if originals else [None] * len(held)
    columns = nodes["parent"].tolist(), nodes["length"].tolist(), forum.times[held].tolist(), texts
    for (id, entry), parent, length, seconds, text in zip(entries.items(), *columns, strict=True):
        own, end = slice(end, end + length), end + length
        time = None if math.isnan(seconds) else _EPOCH + timedelta(seconds=seconds)
        posts.append(
            LearnedPost(id, entry.author, *homes[parent], time, tuple(words[own]), tuple(topics[own]), text)
        )
    return posts
