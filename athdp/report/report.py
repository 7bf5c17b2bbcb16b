"""The public class, and the files that it writes."""

import io
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from athdp.defaults import TITLE
from athdp.model import ATHDP
from athdp.report.counts import Counts
from athdp.report.exports import csv_file, ldavis_arguments
from athdp.report.page import page
from athdp.report.periods import cut_into_periods
from athdp.report.tables import make_tables, quoted_posts
from athdp.report.trends import first_recent_period
from streams import Post, checks
from streams.errors import BadType, BadValue
from streams.storage.modelfile import replace_file


class Report:
    """A model's themes, topics, sections, authors and trends, as they are now. The model may go on learning.

    It owns a copy of all that it shows, and keeps no hold on the model.

    >>> from athdp import Simulation
    >>> model, posts = ATHDP(), list(Simulation().posts(20))
    >>> model.learn_many(posts)
    >>> report = Report(model, posts)
    >>> report.summary["posts"], len(report.tables()["topics"]) == len(model.topics())
    (20, True)
    >>> report.html().lower().startswith("<!doctype html>")
    True

    Args:
        originals: the posts as they were written, to quote. The model itself keeps only their tokens.
        title: the page's heading.
        themes: how many; see `ATHDP.themes`.
        examples: posts to quote for each topic. With 0 the report quotes none.
        all_posts: put every post in the page, so that its search covers them all. The tables have them all.
    """

    def __init__(
        self,
        model: ATHDP,
        originals: Iterable[Post | str] = (),
        *,
        title: str = TITLE,
        themes: int | None = None,
        examples: int = 5,
        all_posts: bool = False,
    ) -> None:
        if not isinstance(model, ATHDP):
            raise BadType(f"model must be an ATHDP, not {type(model).__name__}")
        examples, all_posts = checks.integer("examples", examples), checks.flag("all_posts", all_posts)
        self._counts = counts = Counts(model, originals, themes)
        periods = cut_into_periods([post.time for post in counts.posts])
        split = first_recent_period(periods)
        times = [post.time for post, at in zip(counts.posts, periods.of_post, strict=True) if at >= 0]
        days = [time.date().isoformat() for time in times if time]
        self._tables = make_tables(counts, periods, examples, all_posts or examples > 0)
        self._quoted = self._tables["posts"] if all_posts else quoted_posts(counts, self._tables, examples)
        self.summary: dict[str, Any] = {
            "title": checks.label("title", title) or TITLE,
            "posts": len(counts.posts),
            "posts_with_text": sum(post.text is not None for post in counts.posts),
            "tokens": int(counts.lengths.sum()),
            "themes": len(counts.themes),
            "topics": len(counts.topics),
            "authors": len(counts.authors),
            "sections": len(counts.sections) - 1,
            "first_day": min(days, default=None),
            "last_day": max(days, default=None),
            "period": periods.unit,
            "recent_from": periods.names[split] if split else None,
            "posts_in_no_period": int((periods.of_post < 0).sum()),
        }

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """Each table as a list of records, which `pandas.DataFrame` accepts."""
        return {name: table.records() for name, table in self._tables.items()}

    def html(self) -> str:
        return page(self.summary, self._tables | {"posts": self._quoted})

    def pyldavis(self) -> dict[str, Any]:
        """For `pyLDAvis.prepare(**report.pyldavis())`. Its topic n is the one of rank n in the tables."""
        return ldavis_arguments(self._counts)

    def files(self, path: str | os.PathLike[str]) -> dict[Path, bytes]:
        """What `save` would write."""
        path = Path(path)
        match path.suffix.lower():
            case ".html" | ".htm":
                return {path: self.html().encode()}
            case ".json":
                return {path: json.dumps({"summary": self.summary, **self.tables()}).encode()}
            case ".csv":
                tables = self._tables.items()
                return {path.with_stem(f"{path.stem}.{name}"): csv_file(table) for name, table in tables}
            case ".npz":
                np.savez_compressed(archive := io.BytesIO(), **self.pyldavis())
                return {path: archive.getvalue()}
        raise BadValue(f"{path} must end in .html, .json, .csv, or .npz for pyLDAvis")

    def save(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write NAME.html, NAME.json, NAME.npz for pyLDAvis, or for NAME.csv, a NAME.TABLE.csv a table.

        The files hold learned text, so only their owner may read them. Return their paths.
        """
        files = self.files(path)
        for target, data in files.items():
            replace_file(target, data)
        return list(files)
