"""Data frames and spreadsheets, and the cells of any table: missing values, times and markup."""

import json
import time
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streaming.helpers import Recorder, new_model, texts
from streams import Post, SourceError, feed, read
from streams.formats.cleanup.cleaning import MARKUP

DAY = datetime(2024, 3, 1, tzinfo=UTC)
COLUMNS = {
    "id": [1, 2, None],
    "Author": ["ann", "bo", None],
    "text": ["a b", None, "c"],
    "date": [DAY, None, None],
}
POSTS = [Post("a b", "1", "ann", time=DAY), Post("", "2", "bo"), Post("c")]


class Dataset:
    """What a Hugging Face dataset shows of itself."""

    column_names = property(lambda self: list(self.columns))

    def __init__(self, columns):
        self.columns = columns

    def __iter__(self):
        return iter(pa.table(self.columns).to_pylist())


FRAMES = [pd.DataFrame, lambda columns: pd.DataFrame(columns).convert_dtypes(), pl.DataFrame, pa.table]


@pytest.mark.parametrize("make", [*FRAMES, pa.record_batch, Dataset])
def test_a_frame_is_read_learned_and_scored_by_its_rows(make, caplog):
    frame, model = make(COLUMNS), new_model()
    assert list(read(frame)) == POSTS
    model.learn_many(frame)
    assert (model.ids(), model.ids("ann"), model.stats().tokens) == (["1", "auto:1"], ["1"], 5)
    assert "1 row without text" in caplog.text
    assert model.perplexity(frame) == model.perplexity(["a b", "", "c"])
    tally = feed(frame, new_model())
    assert (tally.learned, tally.empty) == (2, 1)


@pytest.mark.parametrize("make", FRAMES)
def test_a_column_with_a_gap(make):
    column, model = make(COLUMNS)["text"], new_model()
    model.learn_many(column)
    assert (texts(column), model.stats().messages) == (["a b", "", "c"], 2)


def test_a_frame_without_a_column_of_text_teaches_nothing():
    frame, model = pd.DataFrame({"stars": [5], "words": ["fine"]}), new_model()
    with pytest.raises(ValueError, match=r"stars, words.*fields="):
        model.learn_many(frame)
    assert (model.ids(), texts(frame, fields={"text": 2})) == ([], ["fine"])


def test_a_row_without_text_is_passed_over_and_one_that_loses_its_text_goes(saved):
    model, path = Recorder(), saved("a.jsonl", '{"id": 1, "text": "a"}\n{"id": 2, "text": NaN}\n')
    assert (feed(read(path), model).empty, model.ids()) == (1, ["1"])
    feed(read(saved("a.jsonl", '{"id": 1, "text": " "}\n{"id": 2, "text": "b"}\n')), model)
    assert model.ids() == ["2"]
    (model := new_model()).learn_many(read(path))
    assert model.ids() == ["2"]


def parquet(path, rows):
    pq.write_table(pa.Table.from_pylist([row | {"picture": b"\xff"} for row in rows]), path)


def workbook(path, rows):
    book = openpyxl.Workbook()
    book.active.append(["A cover"])
    sheet = book.create_sheet()
    for row in ["A title"], [], list(rows[0]), *([*row.values(), "a note"] for row in rows):
        sheet.append([cell.replace(tzinfo=None) if cell == DAY else cell for cell in row])
    book.save(path)


@pytest.mark.parametrize("write", [parquet, workbook])
def test_a_spreadsheet_is_read_and_learned_once(tmp_path, write):
    path, rows, model = tmp_path / "table", pa.table(COLUMNS).to_pylist(), Recorder()
    write(path, rows)
    assert list(read(path)) == POSTS
    feed(read(path), model)
    model.forget(id=1)
    write(path, [*rows, rows[0] | {"id": 4, "text": 'd; "e"\nf'}])
    feed(read(path), model)
    assert model.texts == ["a b", "c", 'd; "e"\nf']
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(SourceError, match=r"damaged|not text"):
        texts(path)


@pytest.mark.parametrize(
    "data", ["x;a, b, c\n2;d\n", 'x,"a, b, c"\n2,d\n', "id\twords\nx\ta, b, c\n2\td", "0|1\nx|a, b, c\n2|d"]
)
def test_a_column_by_number(saved, data):
    number = "1" if data.startswith("0") else "2"  # a name comes before a number
    assert texts(saved("a.csv", data), fields={"text": number}) == ["a, b, c", "d"]


def test_a_spreadsheets_unicode_text(saved):
    assert texts(saved("a.txt", "id\ttext\r\n1\tå\r\n".encode("utf-16")), encoding="utf-16") == ["å"]


def times(saved, cells, **options):
    path = saved("a.csv", "text;date\n" + "".join(f"a;{cell}\n" for cell in cells))
    return [post.time for post in read(path, **options)]


@pytest.mark.parametrize(
    "cells",
    [
        ["01.03.2024"],
        ["45352"],
        ["3/1/24", "3/14/24"],
        ["14-03-2024", "01-03-2024"][::-1],
        ["3/1/2024 12:00:00 AM", "12/31/2024 1:00:00 PM"],
        ["March 1st, 2024"],
        ["01-Mar-24"],
        ["2024-03"],
    ],
    ids=str,
)
def test_a_date_that_its_file_settles(saved, cells, caplog):
    assert (times(saved, cells)[0], caplog.text) == (DAY, "")


def test_years_are_dates_and_counters_are_not(saved):
    assert times(saved, [2024]) == [DAY.replace(month=1)]
    assert times(saved, [7, 2024, 45352]) == [7, 2024, 45352]


def test_an_open_order_is_reported_once_and_can_be_named(saved, caplog):
    assert times(saved, ["01/03/24", "02/03/24"]) == ["01/03/24", "02/03/24"]
    assert ["--dates day-first" in message for message in caplog.messages] == [True]
    assert times(saved, ["01/03/24"], dates="day-first") == [DAY]
    assert next(read(pd.DataFrame({"text": "a", "date": ["3/1/24", "3/14/24"]}))).time == DAY


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("tea &amp; milk &lt;3", "tea & milk <3"),
        ("Good.<br /><br />Tea & milk <3", "Good.\nTea & milk <3"),
        ("<table><tr><td>left</td><td>right</td></tr></table>", "left right"),
        ('see <a href="x">this</a>, it&#x27;s <i>good</i>', "see this, it's good"),
        ("[quote=bo]no[/quote][b]yes[/b], [url=x]here[/url] a[0]", "yes, here a[0]"),
        ("\x1b[1;32mok\x1b[0m", "ok"),
    ],
)
def test_evident_markup_is_taken_out(cell, text):
    assert texts([{"text": cell}]) == [text]
    assert texts([{"text": cell}], markup="none") == [cell]


@pytest.mark.parametrize(
    "text",
    [
        "if a<b && c>d: x[i] = y[b]",
        "List<String> names; AT&T; ?a=1&copy=2",
        's.replace("&", "&amp;")',
        'print("<b>hi</b>")',
        "use <br> or `<p>a</p>`, and `[b]x[/b]`",
    ],
)
def test_code_stays_as_it_is(text):
    assert texts([{"text": text}]) == [text]


def test_declared_markup(saved):
    assert texts(saved("a.txt", "<b>a</b> &amp;")) == ["<b>a</b> &amp;"]
    assert texts(saved("a.txt", "<b>a</b> &amp;"), markup="html") == ["a &"]
    assert texts(saved("a.html", "<title>T</title><p>one\ntwo<p>three")) == ["one two", "three"]
    review = {"reviewerID": "A", "asin": "B", "reviewText": "a<br />&#34;b&#34; <c> [[VIDEOID:0a]]"}
    post = {"username": "a", "topic_id": 1, "raw": "[b]a[/b] <kbd>b</kbd> `<b>c</b>`"}
    assert texts(saved("a.jsonl", f"{json.dumps(review)}\n{json.dumps(post)}")) == [
        'a\n"b" <c>',
        "a b `<b>c</b>`",
    ]


@pytest.mark.parametrize("piece", ["<b>", "<p ", "[b]", "[code]", "`", "&a", "\x1b]", "<br", "\n    ", " "])
def test_markup_takes_linear_time(piece):
    start = time.process_time()
    for clean in MARKUP.values():
        clean("<p>[/b]" + piece * 30_000 + "</b>x")
    assert time.process_time() - start < 2
