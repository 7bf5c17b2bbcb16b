"""The report's tables. The page, the CSV files and the JSON file are all made from these."""

from typing import Any, NamedTuple

import numpy as np

from athdp.report.counts import Counts, numbered, ranked
from athdp.report.examples import examples_of_topics, posts_of_names
from athdp.report.periods import Periods
from athdp.report.trends import Trend, find_trends
from athdp.results import LearnedPost
from streams.kernels.arrays import Array

_WORDS_A_TOPIC, _WORDS_A_LABEL = 50, 4
_RELEVANCE = 0.6  # lambda of Sievert and Shirley's LDAvis
_STRAY_WORD = 0.004  # of the count of a topic's commonest word; rarer ones are the sampler's noise
_LONGEST_TEXT = 2000


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def make_tables(counts: Counts, periods: Periods, examples: int, all_posts: bool) -> dict[str, Table]:
    everyone = np.arange(len(counts.posts))
    return {
        **_topic_tables(counts, periods),
        **_group_tables(counts, "section", counts.sections, *_sections_above(counts)),
        **_group_tables(counts, "author", counts.authors, everyone, counts.author_of),
        **_group_tables(counts, "period", periods.names, everyone, periods.of_post),
        **_post_tables(counts, examples, all_posts),
    }


def _topic_tables(counts: Counts, periods: Periods) -> dict[str, Table]:
    """Words go by relevance, log p(word | topic) - (1 - lambda) log p(word), so common ones sink."""
    topics = Table(("topic", "rank", "label", "tokens", "share", "posts", *Trend._fields), [])
    words = Table(("topic", "word", "tokens", "share", "tokens_in_all_topics"), [])
    topic_of, word_of, tokens = counts.topic_words
    relevance = np.log(tokens) - (1 - _RELEVANCE) * np.log(counts.word_tokens[word_of])
    posts = np.bincount(counts.post_topics.columns, minlength=len(counts.topics)).tolist()
    trends = find_trends(counts, periods)
    for k, cells in enumerate(ranked(topic_of, relevance, len(counts.topics))):
        topic, total = counts.topics[k], int(counts.topic_tokens[k])
        best = cells[tokens[cells] >= _STRAY_WORD * tokens[cells].max()][:_WORDS_A_TOPIC]
        for word, count in zip(word_of[best].tolist(), tokens[best].tolist(), strict=True):
            words.rows.append(
                (topic.id, counts.words[word], count, count / total, int(counts.word_tokens[word]))
            )
        label = " ".join(str(counts.words[word]) for word in word_of[best[:_WORDS_A_LABEL]])
        topics.rows.append((topic.id, k + 1, label, total, topic.weight, posts[k], *trends[k]))
    return {"topics": topics, "topic_words": words}


def _sections_above(counts: Counts) -> tuple[Array, Array]:
    """Each post paired with its section, and with every section above that."""
    parent = numbered(
        (path.rpartition("/")[0] if path else None for path in counts.sections), counts.sections
    )
    posts, sections = [np.arange(len(counts.posts))], [counts.section_of]
    while len(posts[-1]):
        above = parent[sections[-1]]
        posts.append(posts[-1][above >= 0])
        sections.append(above[above >= 0])
    return np.concatenate(posts), np.concatenate(sections)


def _group_tables(
    counts: Counts, kind: str, names: list[str], posts: Array, groups: Array
) -> dict[str, Table]:
    """The sizes and the topics of groups of posts, where `posts[i]` belongs to `groups[i]`."""
    columns = (kind, "posts", "tokens") if kind == "author" else (kind, "posts", "tokens", "authors")
    sizes, mixes = Table(columns, []), Table((kind, "topic", "tokens", "share"), [])
    for name, positions in zip(names, ranked(groups, posts, len(names)), strict=True):
        members = posts[positions]
        mix, authors = counts.topics_of(members), set(counts.author_of[members].tolist()) - {-1}
        total = int(mix.sum())
        sizes.rows.append((name, len(members), total, len(authors))[: len(columns)])
        for k in np.argsort(-mix, kind="stable")[: np.count_nonzero(mix)]:
            mixes.rows.append((name, counts.ids[k], int(mix[k]), int(mix[k]) / total))
    return {f"{kind}s": sizes, f"{kind}_topics": mixes}


def _post_tables(counts: Counts, most: int, all_posts: bool) -> dict[str, Table]:
    post_of, _, tokens = counts.post_topics
    examples, shown = Table(("topic", "post", "share"), []), posts_of_names(counts, most)
    for id, cells in zip(counts.ids, examples_of_topics(counts, most), strict=True):
        for post, count in zip(post_of[cells].tolist(), tokens[cells].tolist(), strict=True):
            examples.rows.append((id, counts.posts[post].id, count / int(counts.lengths[post])))
            shown.add(post)
    posts = counts.posts if all_posts else [counts.posts[post] for post in sorted(shown)]
    columns = ("post", "author", "section", "thread", "time", "topic", "text", "as_written")
    return {"examples": examples, "posts": Table(columns, list(map(_post_row, posts)))}


def _post_row(post: LearnedPost) -> tuple[Any, ...]:
    text = " ".join(map(str, post.tokens)) if post.text is None else post.text
    text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
    time = post.time and post.time.isoformat(timespec="seconds")
    topic = next(iter(post.mix), None)
    return post.id, post.author, post.section, post.thread, time, topic, text, post.text is not None
