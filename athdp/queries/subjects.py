"""Bursts as a reader sees them: their words, authors and posts."""

from collections import Counter
from itertools import islice

import numpy as np

from athdp.forum.bursts import Bar, Burst, bursts_among, latest_posts, mentions_in
from athdp.forum.forum import Forum
from athdp.results import Subject
from athdp.themes.corpus import corpus_of
from athdp.themes.wording import Wording
from streams.kernels.arrays import Array
from streams.provenance.ledger import Ledger
from streams.text.vocabulary import live_words, spellings

SPANS = 32, 128, 512  # of the latest posts
_BURSTING = Bar(2, 2.5)
_FEWEST_WORDS, _FEWEST_POSTS, _WORDS_SHOWN = 4, 6, 10
_NEW = 0.5  # a subject is new if its posts have this share of all the uses of half its first words


def current_subjects(
    forum: Forum, ledger: Ledger, threshold: float, newest: bool, words_are_ids: bool
) -> list[Subject]:
    """See `ATHDP.subjects`."""
    found: list[tuple[Burst, Array]] = []
    for span in SPANS:
        if (last := len(posts := latest_posts(ledger, span)) - 1) < 0:
            break
        mentions = mentions_in(forum, posts, _BURSTING)
        seeds = mentions["word"][mentions["post"] == last] if newest else None
        if seeds is not None and len(seeds) < 2:
            continue
        for burst in bursts_among(mentions, _FEWEST_WORDS, _FEWEST_POSTS, seeds):
            if burst.surprise >= threshold and not (newest and burst.posts[-1] != last):
                found.append((burst._replace(posts=last - burst.posts), posts[burst.posts]))
    subjects, taken = [], np.empty(0, np.int64)
    for burst, nodes in sorted(found, key=lambda pair: -pair[0].surprise):
        if np.isin(nodes, taken).mean() < 0.5:  # or it is the same subject over another span
            subjects.append(_described(forum, ledger, burst, nodes, words_are_ids))
            taken = np.append(taken, nodes)
    return subjects


def _described(forum: Forum, ledger: Ledger, burst: Burst, nodes: Array, words_are_ids: bool) -> Subject:
    """Here `burst.posts` counts back from the newest."""
    latest = list(islice(reversed(ledger.entries.items()), burst.posts[0] + 1))
    ids, entries = zip(*(latest[age] for age in burst.posts), strict=True)
    corpus, live = corpus_of(forum, nodes), live_words(forum.lexicon)
    used, words = np.unique(corpus.words, return_inverse=True)
    spelled = spellings(forum.lexicon, live[used])
    wording = Wording(
        [*map(int, spelled)] if words_are_ids else spelled, lambda: corpus._replace(words=words)
    )
    terms = wording.terms(np.searchsorted(live[used], burst.words), _WORDS_SHOWN)
    authors = Counter(entry.author for entry in entries if entry.author is not None)
    first = [term.word for term in terms[:_FEWEST_WORDS]]
    shares = np.bincount(words)[first] / forum.lexicon.words.cells["uses"][live[used[first]]]
    return Subject(
        "new" if 2 * np.count_nonzero(shares >= _NEW) >= len(first) else "surging",
        burst.surprise,
        tuple(term.text for term in terms),
        tuple(name for name, _ in authors.most_common()),
        ids,
    )
