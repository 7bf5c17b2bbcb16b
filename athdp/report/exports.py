"""A report for other programs: pyLDAvis, and spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from athdp.report.counts import Counts
from athdp.report.tables import Table
from streams.errors import BadValue
from streams.text.escaping import printable

_LONGEST_WORD = 80  # every entry of an array of strings is as wide as the longest
# Where the list separator is a semicolon, a spreadsheet also starts a cell after each of those.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@－＝＋＠])')


def ldavis_arguments(counts: Counts) -> dict[str, Any]:
    """The arguments of `pyLDAvis.prepare`."""
    topics, spoken = len(counts.topics), counts.lengths > 0
    if topics < 2:
        raise BadValue(f"pyLDAvis needs two topics or more, and the model has {topics}")
    words = counts.topic_words.dense(topics, len(counts.words)) + counts.word_smoothing
    mixes = counts.by_topic.cells.dense(len(counts.posts), topics)[spoken]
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


def csv_file(table: Table) -> bytes:
    lines = map(csv_line, [table.columns, *table.rows])
    return "".join(lines).encode("utf-8-sig")  # without the mark, Excel takes it for a legacy encoding


def csv_line(cells: Iterable[Any]) -> str:
    """A row of CSV in which a spreadsheet finds no formula."""
    text = io.StringIO()
    csv.writer(text).writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()


def _as_text(cell: str) -> str:
    return _FORMULA.sub(r"\1'", printable(" ".join(cell.split())))
