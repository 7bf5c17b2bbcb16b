"""The arguments of `pyLDAvis.prepare`."""

from typing import Any

import numpy as np

from athdp.report.counts import Counts
from streams.errors import BadValue
from streams.text.escaping import printable

_LONGEST_WORD = 80  # every entry of an array of strings is as wide as the longest


def ldavis_arguments(counts: Counts) -> dict[str, Any]:
    topics, spoken = len(counts.topics), counts.lengths > 0
    if topics < 2:
        raise BadValue(f"pyLDAvis needs two topics or more, and the model has {topics}")
    words = counts.topic_words.dense(topics, len(counts.words)) + counts.word_smoothing
    mixes = counts.post_topics.dense(len(counts.posts), topics)[spoken]
    # pyLDAvis pastes the words into a script element, which "</script>" would end.
    vocabulary = [printable(str(word))[:_LONGEST_WORD].replace("<", "＜") for word in counts.words]
    return {
        "topic_term_dists": words / words.sum(axis=1, keepdims=True),
        "doc_topic_dists": mixes / counts.lengths[spoken, None],
        "doc_lengths": counts.lengths[spoken],
        "vocab": np.array(vocabulary),
        "term_frequency": counts.word_tokens,
        "sort_topics": False,
    }
