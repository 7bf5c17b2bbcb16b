"""The report's tables. The page, the CSV files and the JSON file are all made from these."""

from typing import Any, NamedTuple

import numpy as np

from athdp.report.counts import Counts, numbered
from athdp.report.examples import examples_of_topics, posts_of_names
from athdp.report.periods import Periods
from athdp.report.trends import Trend, find_trends
from athdp.results import Assignment
from athdp.themes.tally import ranked
from athdp.themes.wording import TERMS_A_LABEL, Wording, telling_words
from streams.kernels.arrays import Array

_WORDS_A_TOPIC = 50
_STRAY_WORD = 0.004  # of the count of a topic's commonest word; rarer ones are the sampler's noise
_LONGEST_TEXT = 2000


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def make_tables(counts: Counts, periods: Periods, examples: int, has_text: bool) -> dict[str, Table]:
    everyone = np.arange(len(counts.posts))
    return {
        **_theme_tables(counts, periods, examples),
        **_topic_tables(counts, periods),
        **_group_tables(counts, "section", counts.sections, *_sections_above(counts)),
        **_group_tables(counts, "author", counts.authors, everyone, counts.author_of),
        **_group_tables(counts, "period", periods.names, everyone, periods.of_post),
        "examples": _examples(counts, examples),
        "posts": _posts(counts, has_text),
    }


def quoted_posts(counts: Counts, tables: dict[str, Table], examples: int) -> Table:
    """The examples of themes and topics, and a few posts of each author and section."""
    ids = {row[1] for name in ("examples", "theme_examples") for row in tables[name].rows}
    ids |= {counts.posts[post].id for post in posts_of_names(counts, examples)}
    return tables["posts"]._replace(rows=[row for row in tables["posts"].rows if row[0] in ids])


def _theme_tables(counts: Counts, periods: Periods, most: int) -> dict[str, Table]:
    themes = Table(("theme", "label", "posts", "share", *Trend._fields), [])
    words, examples = Table(("theme", "word"), []), Table(("theme", "post"), [])
    sizes = np.bincount(counts.by_theme.cells.columns, minlength=len(counts.themes)).tolist()
    for theme, size, trend in zip(counts.themes, sizes, find_trends(counts.by_theme, periods), strict=True):
        themes.rows.append((theme.id, theme.label, size, theme.weight, *trend))
        words.rows.extend((theme.id, word) for word in theme.words)
        examples.rows.extend((theme.id, post) for post in theme.examples[:most])
    return {"themes": themes, "theme_words": words, "theme_examples": examples}


def _topic_tables(counts: Counts, periods: Periods) -> dict[str, Table]:
    columns = "topic", "rank", "label", "tokens", "share", "posts", *Trend._fields, "theme", "is_filler"
    topics, words = (
        Table(columns, []),
        Table(("topic", "word", "tokens", "share", "tokens_in_all_topics"), []),
    )
    _, word_of, tokens = counts.topic_words
    posts = np.bincount(counts.by_topic.cells.columns, minlength=len(counts.topics)).tolist()
    trends, wording = find_trends(counts.by_topic, periods), Wording(counts.words, lambda: counts.corpus)
    theme_of = {id: theme.id for theme in counts.themes for id in theme.topics}
    for k, cells in enumerate(telling_words(counts.topic_words, len(counts.topics))):
        topic, total = counts.topics[k], int(tokens[cells].sum())
        cells = cells[tokens[cells] >= _STRAY_WORD * tokens[cells].max()]
        uses = dict(zip(word_of[cells].tolist(), tokens[cells].tolist(), strict=True))
        terms = wording.terms(uses, _WORDS_A_TOPIC)
        for text, word in terms:
            words.rows.append((topic.id, text, uses[word], uses[word] / total, int(counts.word_tokens[word])))
        label = " ".join(str(text) for text, _ in terms[:TERMS_A_LABEL])
        trend = trends[k]._replace(trend=None) if topic.is_filler else trends[k]
        topics.rows.append(
            (
                topic.id,
                k + 1,
                label,
                total,
                topic.weight,
                posts[k],
                *trend,
                theme_of.get(topic.id),
                topic.is_filler,
            )
        )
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
    """The sizes, topics and themes of groups of posts, where `posts[i]` belongs to `groups[i]`."""
    columns = (kind, "posts", "tokens") if kind == "author" else (kind, "posts", "tokens", "authors")
    sizes, divisions = Table(columns, []), (counts.by_topic, counts.by_theme)
    mixes = {f"{kind}_{it.kind}s": Table((kind, it.kind, it.unit, "share"), []) for it in divisions}
    for name, positions in zip(names, ranked(groups, posts, len(names)), strict=True):
        members = posts[positions]
        authors = set(counts.author_of[members].tolist()) - {-1}
        sizes.rows.append(
            (name, len(members), int(counts.lengths[members].sum()), len(authors))[: len(columns)]
        )
        for division, table in zip(divisions, mixes.values(), strict=True):
            mix = division.totals(members)
            total = int(mix.sum())
            for k in np.argsort(-mix, kind="stable")[: np.count_nonzero(mix)]:
                table.rows.append((name, division.ids[k], int(mix[k]), int(mix[k]) / total))
    return {f"{kind}s": sizes, **mixes}


def _examples(counts: Counts, most: int) -> Table:
    post_of, _, tokens = counts.by_topic.cells
    examples = Table(("topic", "post", "share"), [])
    for id, cells in zip(counts.by_topic.ids, examples_of_topics(counts, most), strict=True):
        for post, count in zip(post_of[cells].tolist(), tokens[cells].tolist(), strict=True):
            examples.rows.append((id, counts.posts[post].id, count / int(counts.lengths[post])))
    return examples


def _posts(counts: Counts, has_text: bool) -> Table:
    columns = "post", "author", "section", "thread", "time", "topic", "text", "as_written"
    posts, filler = (
        Table((*columns, *Assignment._fields), []),
        {it.id for it in counts.topics if it.is_filler},
    )
    for post, assignment in zip(counts.posts, counts.assignments, strict=True):
        text = " ".join(map(str, post.tokens)) if post.text is None else post.text
        text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
        time = post.time and post.time.isoformat(timespec="seconds")
        topic = next((topic for topic in post.mix if topic not in filler), None)
        quote = (text, post.text is not None) if has_text else (None, False)
        posts.rows.append((post.id, post.author, post.section, post.thread, time, topic, *quote, *assignment))
    return posts
