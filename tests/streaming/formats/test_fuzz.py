"""Damaged input gives events or a clear error: never a crash, a hang or a huge allocation."""

import gzip
import json
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from random import Random

import pytest
from support.fuzzing import ROUNDS, capped, mutate_bytes, mutate_json

from imm import InfiniteMarkovModel
from streams import Checkpoint, Delete, ModelFileError, Post, SourceError, feed, read
from streams.journal.segments import signed
from streams.sources import blocks
from streams.storage import sidecars
from streams.storage.modelfile import read_model, write_model
from streams.text.tokenizers import from_utf8, make_tokenizer

INSERTIONS = [
    *(bytes([byte]) for byte in b"\n\r\t\0\"',;|{}[]<>:=@&\\ "),
    *(b"\n\n", b"\xef\xbb\xbf", b"\xff", b"\xed\xa0\x80", "²٣\u2028".encode(), b"\\ud800", b"9" * 5000),
    *(b"[" * 3000, b"(" * 3000, b"<![x", b"<!--", b"&#99999999999;", b"=?x?b?=?=", b"1e999", b"\nFrom "),
]
MAIL = """From ann@example.org Mon Jan  1 10:00:00 2024
From: Ann <ann@example.org>
Message-ID: <1@example.org>
Date: Mon, 1 Jan 2024 10:00:00 +0100
Content-Type: multipart/alternative; boundary="cut"

--cut
Content-Type: text/html; charset=iso-8859-1
Content-Transfer-Encoding: quoted-printable

<p>sm=F6r &amp; bread</p>
--cut--
"""
RECORDS = [
    {"id": 1, "text": "a", "user": {"name": "ann"}, "section": ["a", "b"], "time": "2024-01-01T10:00+01:00"},
    {"id": 1, "deleted": True, "time": 1704103200000},
    {
        "did": "did:a",
        "time_us": 1704103200000000,
        "kind": "commit",
        "commit": {
            "operation": "create",
            "collection": "app.bsky.feed.post",
            "rkey": "k",
            "record": {"text": "b"},
        },
    },
    {
        "stream": ["public"],
        "event": "update",
        "payload": {"id": "2", "content": "<p>c<br>d</p>", "account": {"acct": "bo"}, "in_reply_to_id": None},
    },
    {
        "subreddit": "tea",
        "id": "x",
        "title": "e",
        "selftext": "f",
        "author": "cy",
        "created_utc": "1704103200",
    },
    {"id": 3, "username": "di", "topic_id": 4, "cooked": "<p>g &lt; h</p>", "category_id": 5},
    {"reviewerID": "ed", "asin": "B0", "reviewText": "i", "unixReviewTime": "Mon, 1 Jan 2024 10:00:00 +0100"},
]
TABLE = 'Title\nid;author;text;time\n1;ann;"two\nlines ""here""";2024-01-01\n2;bo;smör;1704103200\n'
SAMPLES = {
    "text": "one\r\ntwo\n\nthree smör",
    "paragraphs": "one\ntwo\n \nthree",
    "jsonl": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "csv": TABLE,
    "tsv": TABLE.replace(";", "\t"),
    "mbox": MAIL * 2,
    "json": json.dumps(
        {"name": "a", "size": 1e30, "posts": [{"id": n, "text": "a b"} for n in range(40)]}, indent=1
    ),
    "whatsapp": 2 * "3/4/24, 9:01 AM - Ann: a\nb\n3/14/24, 9:02 PM - Bo left\n[3/14/24, 9:03:00] Bo: <b>\n",
    "irc": "--- Log opened Tue Mar 05 10:00:00 2024\n10:02 < ann> one\n10:03 -!- bo\n10:04 <@bo> two\n",
    "subtitles": "WEBVTT\n\n1\n00:01.000 --> 00:02.000\n<v Ann>a\nb\n\n00:03.000 --> 00:04.000\n<i>a</i>\n",
}


@pytest.fixture(autouse=True)
def _capped():
    with capped():
        yield


def events_in(source, **options):
    """The events, which must be fit for a model, or None if the whole source is refused."""
    with suppress(SourceError):
        events = list(read(source, on_bad=str, **options))
        for event in events:
            assert isinstance(event.id, str | None)
            assert isinstance(event, Delete) or type(event.text) is type(event.section) is str
        return events


@pytest.mark.parametrize("format", SAMPLES)
def test_a_damaged_file_reads_the_same_in_blocks_of_any_size(tmp_path, monkeypatch, format):
    draw, path, readable = Random(0), tmp_path / "sample", 0
    for _ in range(100 * ROUNDS):
        path.write_bytes(data := mutate_bytes(SAMPLES[format].encode(), draw, INSERTIONS))
        named = draw.choice([format, format, None])
        whole = events_in(path, format=named)
        with monkeypatch.context() as patch:
            patch.setattr(blocks, "BLOCK", draw.randint(1, 40) + len(data) // 50)
            assert events_in(path, format=named) == whole, data
        readable += bool(whole)
    assert readable > (10 if format == "json" else 50) * ROUNDS


def test_a_damaged_archive_is_refused_or_read_right(tmp_path):
    draw, path, packed = Random(0), tmp_path / "a.txt.gz", gzip.compress(b"one\ntwo\n", mtime=0)
    for _ in range(50 * ROUNDS):
        path.write_bytes(mutate_bytes(packed, draw, INSERTIONS))
        assert events_in(path) in (None, [], [Post("one"), Post("two")])


def test_markup_is_left_out_however_it_is_written():
    cooked = (
        '<!DOCTYPE html><P title="a>b">1 < 2 &amp; <b>so</b><!-- <p> --><br/>on<style>p>a{}</style><![x]>'
    )
    assert events_in([{"username": "a", "topic_id": 1, "cooked": cooked}])[0].text == "1 < 2 & so\non"


@pytest.mark.parametrize(
    "time",
    [
        "2024/01/15 10:00",
        "15 Jan 2024 10:00:00",
        "Mon, 15 Jan 2024 11:00:00 +0100",
        "Mon Jan 15 10:00:00 +0000 2024",
    ],
)
def test_a_time_is_read_if_it_has_one_meaning(time):
    clear, unclear = events_in([{"text": "a", "time": time}, {"text": "a", "time": "01/02/2024 10:00"}])
    assert (clear.time, unclear.time) == (datetime(2024, 1, 15, 10, tzinfo=UTC), "01/02/2024 10:00")


def test_odd_values_and_field_paths_in_records():
    draw, readable = Random(0), 0
    steps = ["text", "user", "name", "section", "payload", "0", "٣", "9" * 5000, ".", ".", "{", "}", " ", ""]
    for _ in range(500 * ROUNDS):
        record = json.loads(json.dumps(draw.choice(RECORDS)))
        mutate_json(record, draw)
        field = draw.choice(["text", "id", "author", "section", "thread", "time"])
        fields = {field: "".join(draw.choices(steps, k=draw.randint(1, 5)))}
        readable += bool(events_in([record], fields=draw.choice([None, fields])))
    assert readable > 200 * ROUNDS


@pytest.mark.parametrize(
    "unit",
    ["a", "a.", "a'", "1,", "http://", '"', '" ', "<", "<a ", "<!--", "\u0301", "🇸", "From a 1:11 ", " \n"],
)
def test_one_thing_repeated_takes_no_quadratic_time(tmp_path, unit):
    text = unit * (30_000 * min(ROUNDS, 10) // len(unit))
    assert "".join(make_tokenizer("words").pack(text)[1:].decode().split()) == "".join(text.split())
    make_tokenizer("content").pack(text)
    events_in([{"username": "a", "topic_id": 1, "cooked": text}])
    (tmp_path / "sample").write_text(MAIL.replace('"cut"', f'"cut"; {text}'), encoding="utf-8")
    events_in(tmp_path / "sample", format="mbox")
    for format in "csv", "mbox", "paragraphs":
        (tmp_path / "sample").write_text(SAMPLES[format] + text, encoding="utf-8")
        assert events_in(tmp_path / "sample", format=format)


@pytest.mark.kernels
@pytest.mark.parametrize("kind", ["words", "content", "whitespace", "chars"])
def test_the_splitter_gives_whole_characters_of_the_text(kind):
    draw, tokenizer = Random(0), make_tokenizer(kind)
    for _ in range(50 * ROUNDS):
        data = mutate_bytes("Don't, 日本語\u3000é\x85 👨‍👩‍👧".encode(), draw, INSERTIONS[:25])
        text = data.decode(errors="surrogateescape")
        batch = tokenizer.batch([tokenizer.pack(text), tokenizer.pack(text[::-1])])
        tokens = [from_utf8(batch.text[start:stop]) for start, stop in batch.tokens.tolist()]
        assert all(tokens)
        assert kind == "content" or "".join("".join(tokens).split()) == "".join((text + text[::-1]).split())


@pytest.mark.parametrize("part", ["journal", "facts", "arrays"])
def test_a_damaged_checkpoint_is_refused_or_goes_on(tmp_path, part):
    draw, source, good, refused = Random(0), tmp_path / "a.txt", tmp_path / "good", 0
    path = tmp_path / "live" / "model"
    path.parent.mkdir()
    source.write_text("one\n")
    with Checkpoint(path, InfiniteMarkovModel(adaptive=False)) as checkpoint:
        for text in "one\n", "one\ntwo\n":
            checkpoint.save()
            source.write_text(text)
            feed(read(source), checkpoint=checkpoint)
            checkpoint.forget(id=checkpoint.learn(Post("three", author="ann")))
            checkpoint.forget(author="ann")
            feed(read(["four "], format="tokens"), checkpoint=checkpoint)
        shutil.copytree(path.parent, good)
    for _ in range(40 * ROUNDS):
        shutil.rmtree(path.parent)
        shutil.copytree(good, path.parent)
        if part != "journal":
            contents = read_model(path, InfiniteMarkovModel.kind)
            if part == "facts":
                mutate_json({name: contents.facts[name] for name in ("provenance", "journal")}, draw)
            else:
                name = draw.choice([name for name in contents.arrays if name.startswith("transcripts")])
                column = contents.arrays[name] = contents.arrays[name].copy()
                column[draw.randrange(len(column))] = draw.choice([0, 1, 2, 3, 99])
            write_model(path, InfiniteMarkovModel.kind, contents)
        else:
            (journal,) = sidecars.all_beside(path, "journal.*")
            entries = [json.loads(line.partition(b" ")[2]) for line in journal.read_bytes().splitlines()]
            mutate_json(entries, draw)
            data = b"".join(signed(json.dumps(entry).encode()) for entry in entries)
            journal.write_bytes(draw.choice([data, data, mutate_bytes(data, draw, INSERTIONS)]))
        try:
            feed(read(source), model := InfiniteMarkovModel.load(path), checkpoint=path)
        except (ModelFileError, SourceError):
            refused += 1
        else:
            assert InfiniteMarkovModel.load(path).ids() == model.ids() != []
    assert 0 < refused < 40 * ROUNDS
