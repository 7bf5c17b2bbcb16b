import csv
import io
import json
import subprocess
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from streaming.helpers import Recorder, texts
from streams import BadRecord, Delete, Post, SourceError, feed, read
from streams.errors import InputError
from streams.formats.base import LONGEST_RECORD

MOMENT = datetime(2024, 3, 1, 12, tzinfo=UTC)


class Dribble(io.BytesIO):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, text, size):
        super().__init__(text.encode())
        self.size = size

    def read1(self, _):
        return self.read(self.size)


@pytest.mark.parametrize("data", ["å b\nc\u2028d\n", "\ufeffå b\r\n\r\n \r\nc\u2028d", "å b\rc\u2028d\r"])
def test_lines_however_they_are_saved(saved, data):
    assert list(read(saved("a.txt", data))) == [Post("å b"), Post("c\u2028d")]


@pytest.mark.parametrize("size", [1, 3, 99])
def test_paragraphs_are_unwrapped(size):
    book = Dribble("\none\r\n  two\r\n \r\n\r\nthree\r\nfour", size)
    assert texts(book, format="paragraphs") == ["one two", "three four"]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compressed_files_whole_and_cut_short(tmp_path, suffix):
    path = tmp_path / f"a.jsonl.{suffix}"
    with xopen(path, "w", threads=0) as file:
        file.write('{"text": "tea"}\n')
    assert texts(path) == ["tea"]
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(SourceError, match="cut short"):
        texts(path)


def test_folders_and_globs_are_read_in_order_without_hidden_files(saved, tmp_path):
    for name in "b.txt", "a[1].txt", "c/d.txt", ".hidden", "e.log":
        saved(name, name)
    assert texts(tmp_path) == ["a[1].txt", "b.txt", "c/d.txt", "e.log"]
    assert texts(f"{tmp_path}/**/*.txt") == ["a[1].txt", "b.txt", "c/d.txt"]
    assert texts([tmp_path / "b.txt", tmp_path / "a[1].txt"]) == ["b.txt", "a[1].txt"]
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "missing.txt")


@pytest.mark.parametrize(
    "time", ["2024-03-01T12:00:00Z", "2024-03-01 12:00", 1709294400, "1709294400000", 1709294400e6]
)
def test_usual_names_and_spellings(saved, time):
    record = {"ID": 7.0, "Body": "tea", "user": {"name": "ann"}, "category": ["a", "b"], "Created At": time}
    assert list(read(saved("posts", json.dumps(record)))) == [Post("tea", "7", "ann", "a/b", None, MOMENT)]


def test_fields_map_other_names_and_turn_usual_ones_off(saved):
    path = saved("a.jsonl", '{"id": 1, "a": {"b": ["half \\ud83d"]}}\n{"id": 2, "deleted": true}')
    assert list(read(path, fields={"text": "a.b.0"})) == [Post("half \ud83d", "1"), Delete("2")]
    assert next(read(path, fields={"text": "a.b.0", "id": ""})).id is None


@pytest.mark.parametrize(
    "data",
    [
        'id,text\n1,"a, ""b""\nc"\n2,5" disk\n',
        '\ufeffsep=;\r\nMy export;\r\n;\r\n ID ;TEXT\r\n1;"a, ""b""\r\nc"\r\n;\r\n2;5" disk',
        'id\ttext\t\n1\t"a, ""b""\nc"\t\nid\ttext\t\n2\t5" disk\t\n',
    ],
)
def test_tables_however_they_are_saved(saved, data):
    assert list(read(saved("a.csv", data))) == [Post('a, "b"\nc', "1"), Post('5" disk', "2")]


def test_a_whole_number_has_no_point(saved):
    assert [post.id for post in read(saved("a.csv", "id,text\n1.0,a\n1.10,b\n"))] == ["1", "1.10"]


def test_a_quote_in_unquoted_tsv_is_text(saved):
    assert texts(saved("a.tsv", 'id\ttext\n1\t"Hi" she said\n2\t"open\n3\tx')) == [
        '"Hi" she said',
        '"open',
        "x",
    ]


@given(st.lists(st.text('a,;\t"\nå', max_size=8)), st.sampled_from(",;\t"), st.integers(1, 9))
def test_a_table_reads_back_wherever_blocks_end(cells, delimiter, size):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([("id", "text"), *enumerate(cells)])
    assert texts(Dribble(table.getvalue(), size), format="csv") == cells


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl", '{"text": "ok"}\n\n{"text": \n', r"a.jsonl, line 3: it is not JSON"),
        ("a.jsonl", '{"text": "ok"}\n{"words": "x"}', r"line 2: .*words.*--field text="),
        ("a.jsonl", '{"text": "ok"}\n' + "[" * 100_000, "nested too deeply"),
        ("a.json", '{"text": "ok"}\n[{"text": "x"}]', "--format json"),
        ("a.jsonl", '{"text": "ok"}\n{"text": "", "section": "' + "a/" * 65 + '"}', "64 levels"),
        ("a.txt", b"ok\nsm\xf6r\n", "line 2: .*--encoding"),
        ("a.csv", "id,text\n1,ok\n2,a,b\n", "line 3: it has 3 cells"),
        ("a.csv", 'id,text\n1,ok\n2,"open\n', "line 3: its quotes"),
        ("a.csv", "id,text\n1,ok\n1.2E+17,x\n", "rounded by a spreadsheet"),
    ],
    ids=range(9),
)
def test_a_bad_record_is_named_after_the_good_ones(saved, name, data, message):
    reader, errors = read(saved(name, data)), []
    assert next(reader).text == "ok"
    with pytest.raises(BadRecord, match=message):
        next(reader)
    assert texts(saved(name, data), on_bad=errors.append) == ["ok"]
    assert len(errors) == 1


def test_a_table_without_a_text_column_is_refused(saved):
    with pytest.raises(SourceError, match=r"a\.csv: .*'x,y'.*--field text="):
        texts(saved("a.csv", "x,y\n1,2\n"))


def test_a_named_encoding(saved):
    assert texts(saved("a.txt", "smör\r\nå".encode("utf-16")), encoding="utf-16") == ["smör", "å"]


def test_an_endless_line_is_refused_and_a_long_one_can_be_skipped(saved):
    class Endless(io.RawIOBase):
        def read(self, size):
            return b"x" * size

    with pytest.raises(BadRecord, match="limit"):
        texts(Endless())
    errors = []
    path = saved("a.txt", "a\n" + "x" * (LONGEST_RECORD + 2**20) + "\nb")
    assert (texts(path, on_bad=errors.append), len(errors)) == (["a", "b"], 1)


@pytest.mark.parametrize(
    ("options", "named"),
    [({"format": "xml"}, "format"), ({"fields": {"txet": "a"}}, "fields"), ({"encoding": "hex"}, "encoding")],
)
def test_bad_options_are_named(options, named):
    with pytest.raises(ValueError, match=named):
        read([], **options)


def test_mbox(saved):
    mailbox = (
        b"From ann@example.org Fri Mar  1 12:00:00 2024\nFrom: Ann <Ann@example.org>\nMessage-ID: <1@x>\n"
        b"Date: Fri, 01 Mar 2024 12:00:00 +0000\nContent-Type: text/plain; charset=latin-1\n\n"
        b"sm\xf6r\n>From here\n\n"
        b"From bo at example.org  Fri Mar  1 12:00:00 2024\nFrom: bo at example.org (Bo)\nMessage-ID: <2@x>\n"
        b"In-Reply-To: <1@x>\nList-Id: Tea <tea.example.org>\n\n> quoted\n\xc3\xa5h\n-- \nsignature\n"
    )
    assert list(read(saved("inbox", mailbox))) == [
        Post("smör\nFrom here", "1@x", "ann@example.org", "", "1@x", MOMENT),
        Post("åh", "2@x", "bo@example.org", "tea.example.org", "1@x"),
    ]


def test_git_log_whole_and_resumed(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.org", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", "-C", tmp_path, *identity, *arguments], check=True, capture_output=True)

    git("init")
    assert texts(tmp_path, format="git") == []
    for message, names in ("First\n\nWhy.", ["å/b/1", "å/c/2"]), ("Second", ["3"]), ("Empty", []):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        git("add", ".")
        git("commit", "--allow-empty", "-m", message)
    assert [(post.text, post.author, post.section, len(post.id)) for post in read(tmp_path / ".git")] == [
        ("First\n\nWhy.", "Ann", "å", 40),
        ("Second", "Ann", "", 40),
        ("Empty", "Ann", "", 40),
    ]
    feed(read(tmp_path, format="git"), Recorder(), checkpoint=tmp_path / "model")
    git("commit", "--allow-empty", "-m", "Later")
    feed(read(tmp_path, format="git"), model := Recorder(), checkpoint=tmp_path / "model")
    assert model.texts[2:] == ["Empty", "Later"]


def test_git_with_a_mailmap_a_worktree_and_a_name_that_is_not_utf_8(tmp_path, saved):
    def git(*arguments, name="Ann"):
        identity = [
            "-c",
            f"user.name={name}",
            "-c",
            "user.email=ann@example.org",
            "-c",
            "commit.gpgsign=false",
        ]
        subprocess.run(["git", "-C", tmp_path / "a", *identity, *arguments], check=True, capture_output=True)

    saved("a/.mailmap", "Ann <ann@example.org>\n")
    git("init")
    for name, file in ("Ann", "a/x"), ("ann b", "a/sm\udcf6r/x"):
        saved(file, "")
        git("add", ".")
        git("commit", "-m", name, name=name)
    git("worktree", "add", "../b")
    for source in "a/.git", "b/.git":
        assert [(it.author, it.section) for it in read(tmp_path / source)] == [
            ("Ann", ""),
            ("Ann", "sm\ufffdr"),
        ]


def mail(number, headers, body):
    envelope = "From a Fri Mar  1 12:00:00 2024"
    return f"{envelope}\nMessage-ID: <{number}@x>\n{headers}\n\n".encode() + body + b"\n\n"


@pytest.mark.parametrize(
    ("label", "data", "text"),
    [
        ("iso-8859-1", b"It\x92s", "It’s"),
        ("gb2312", "镕".encode("gbk"), "镕"),
        ("iso-8859-8-i", b"\xf9", "ש"),
        ("unknown-8bit", "å".encode(), "å"),
    ],
)
def test_a_charset_means_what_it_does_in_a_browser(saved, label, data, text):
    assert texts(saved("a.mbox", mail(1, f"Content-Type: text/plain; charset={label}", data))) == [text]


def test_a_gmail_export_without_its_spam(saved):
    mails = mail(1, "X-Gmail-Labels: Unread,Spam", b"a"), mail(2, "From: Lund, Eva <eva@example.org>", b"b")
    assert [(post.text, post.author) for post in read(saved("a.mbox", b"".join(mails)))] == [
        ("b", "eva@example.org")
    ]


def test_the_text_after_a_huge_attachment_is_learned_once(saved, monkeypatch):
    monkeypatch.setattr("streams.sources.records.LONGEST_RECORD", 2**16)
    monkeypatch.setattr("streams.formats.mail._LONGEST_ENCODED", 2**10)
    picture = (
        b"--c\nContent-Type: image/png\nContent-Transfer-Encoding: base64\n\n" + (b"A" * 76 + b"\n") * 9000
    )
    huge = mail(1, "Content-Type: multipart/mixed; boundary=c", picture + b"--c\n\nsee this\n--c--")
    model = Recorder()
    for data in huge, huge, huge + mail(2, "", b"next"):
        feed(read(saved("a.mbox", data)), model)
    assert model.texts == ["see this", "next"]


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"%PDF-1.7\n1 0 obj\n", "Portable Document"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(20), "Portable Network"),
        (b"SQLite format 3\0" + bytes(99), "SQLite"),
        (b"PK\3\4" + bytes(30), "ZIP"),
        (bytes(range(255, -1, -2)) * 9, "binary data"),
    ],
    ids=range(5),
)
def test_a_binary_file_is_refused_by_what_it_is_and_left_out_of_a_folder(saved, data, kind, caplog):
    for source in saved("b", data), io.BytesIO(data):
        with pytest.raises(SourceError, match=kind):
            texts(source, encoding="latin-1")
    assert texts(saved("a.log", "\0" * 99 + "\nok").parent)[1:] == ["ok"]
    assert "not text" in caplog.text


def test_a_nul_in_a_path_is_a_bad_value():
    for call in read, Recorder.load, Recorder().save:
        with pytest.raises(InputError, match="NUL"):
            call("a\0b")
