"""The charge for an unseen word. Without it an empty model would rate any text as certain."""

from collections.abc import Sequence

import numpy as np

from athdp.forum.forum import Forum
from streams.kernels.batch import SEPARATOR
from streams.text.vocabulary import live_words, spelled


def unknown_share(forum: Forum) -> float:
    """The chance that a token is a new word: Good and Turing's share of words seen once, kept off 0 and 1."""
    uses, tokens = forum.lexicon.words.cells["uses"], forum.banquet.topic_tokens.sum()
    return (int(np.count_nonzero(uses == 1)) + 1) / (int(tokens + forum.status.words) + 1)


def spelling_log_probability(forum: Forum, words: Sequence[bytes]) -> float:
    """Of all these words, each byte and each end as likely as it is in the known words."""
    known = spelled(forum.lexicon, live_words(forum.lexicon), SEPARATOR)
    counts = 1 + np.bincount(np.frombuffer(known, np.uint8), minlength=256)
    return float(np.log(counts / counts.sum())[np.frombuffer(SEPARATOR.join([*words, b""]), np.uint8)].sum())
