"""Chat exports, JSON documents and whole files: what they give, and that each message is learned once."""

import io
import json
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streaming.helpers import Recorder, append, feeding, texts, wait_until
from streams import Delete, Post, SourceError, feed, read
from streams.formats.base import FIRST_RELEASE
from streams.formats.choice import Reading
from streams.formats.documents import document_lines

EVENING = datetime(2024, 3, 14, 21, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "stamp",
    [
        "3/14/24, 9:05\u202fPM - ",
        "14/03/2024 21:05 - ",
        "14.03.24, 9:05 nachm. - ",
        "14/3/24, 9:05 p.\xa0m. - ",
        "14.3.2024 klo 21.05 - ",
        "2024/3/14 下午9:05 - ",
        "2024. 3. 14. 오후 9:05 - ",
        "١٤\u200f/٣\u200f/٢٠٢٤، ٩:٠٥ م - ",
        "[3/14/24, 9:05:00 PM] ",
        "\u200e[14-03-2024 21:05:00] ~\u202f",
        "[2024-03-14 21:05:00] ",
    ],
)
def test_whatsapp_from_both_phones_in_many_locales(saved, stamp):
    lines = [
        "Club: \u200eMessages are end-to-end encrypted.",
        "Eva :): note: one\n\nand two",
        'Bo changed the subject to "Plan: B"',
        "Bo: <Medien ausgeschlossen>",
        "Bo: \u200eimage omitted",
        "Bo: Diese Nachricht wurde gelöscht.",
        "Bo: IMG-20240314-WA0001.jpg (file attached)\nlook <3 <This message was edited>",
    ]
    path = saved("WhatsApp Chat.txt", "".join(f"{stamp}{line}\r\n" for line in lines))
    expected = [("note: one\n\nand two", "Eva :)"), ("look <3", "Bo")]
    assert list(read(path)) == [Post(text, None, author, time=EVENING) for text, author in expected]


@pytest.mark.parametrize(
    "line",
    [
        "2024-03-14 21:05 - went to the market",
        "2024-03-14 21:05:00 - worker: started",
        "[14/03/2024 21:05:00] local.ERROR: failed",
        "21:05:00 <info> link is up",
        "[1] see {a}",
    ],
)
def test_logs_and_diaries_stay_lines(saved, line):
    assert texts(saved("notes.txt", line)) == texts(io.StringIO(line)) == [line]


@pytest.mark.parametrize(
    "log",
    [
        "--- Log opened Thu Mar 14 09:00:00 2024\n21:04 -!- bo has joined\n21:05 <@eva> \x0304tea\x03 <3\n",
        "**** BEGIN LOGGING AT Thu Mar 14 09:00:00 2024\n\nMar 14 21:05:00 <eva>\ttea <3",
        "2024-03-14 21:04:00\t-->\tbo has joined\n2024-03-14 21:05:00\t+eva\ttea <3",
    ],
)
def test_irc_logs(saved, log):
    assert list(read(saved("a.log", log))) == [Post("tea <3", None, "eva", time=EVENING)]


def test_a_resumed_irc_log_knows_its_day(saved):
    path, model = (
        saved("a.log", "--- Day changed Thu Mar 14 2024\n21:05 <eva> a\n21:05 <eva> b\n"),
        Recorder(),
    )
    feed(read(path), model)
    append(path, "21:05 <eva> c\n")
    assert feed(read(path), model).learned == 1
    assert feed(read(saved("b.csv", "time,author,text\n2024-03-14 21:05,eva,c\n")), model).learned == 0


def test_subtitles(saved):
    srt = "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>one\ntwo</i>\n\n"
    srt += "2\n00:00:03,000 --> 00:00:04,000\n3 < 4\n"
    assert texts(saved("a.srt", srt)) == ["one two", "3 < 4"]
    vtt = "WEBVTT\n\nNOTE a\n\nintro\n00:01.000 --> 00:02.000 line:0\n<v.loud Eva>a &amp; b</v>\n\nNOTE b\n"
    assert list(read(saved("captions", vtt))) == [Post("a & b", author="Eva")]
    cues = [" \none<00:01.100><c> two</c>", "one two\n ", "one two\nthree"]
    rolling = "".join(f"00:01.000 --> 00:02.000 align:start position:0%\n{cue}\n\n" for cue in cues)
    assert texts(saved("a.vtt", "WEBVTT\n\n" + rolling)) == ["one two", "three"]


def test_a_pattern_of_ones_own(saved, caplog):
    path = saved("a.txt", "Act I\nEVA: one\ntwo\n(exit)\nBO: three\n")
    posts = read(path, pattern=r"(?P<author>[A-Z]+): (?P<text>.*)|\(")
    assert list(posts) == [Post("one\ntwo", author="EVA"), Post("three", author="BO")]
    assert "Act I" in caplog.text
    assert texts(path, pattern=r"(?P<author>BO):") == ["three"]
    for pattern in "(", "[A-Z]+:":
        with pytest.raises(ValueError, match="pattern"):
            read(path, pattern=pattern)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda records: records,
        lambda records: {"users": [{"id": 1}], "message": "ok", "data": {"posts": records}, "total": 2},
        lambda records: [{"page": page, "posts": [record]} for page, record in enumerate(records)],
    ],
)
def test_the_records_of_a_document_are_found(saved, wrap, indent):
    records = [{"text": "a", "author": float("nan"), "files": [{"text": "no"}]}, {"text": "b\ud83d"}]
    assert list(read(saved("a.json", json.dumps(wrap(records), indent=indent)))) == [
        Post("a"),
        Post("b\ud83d"),
    ]


VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text('a"\\]}'),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner, max_size=2),
)


@given(VALUES, st.lists(VALUES, max_size=3), st.integers(1, 9))
def test_a_document_reads_back_wherever_blocks_end(other, values, size):
    records = [{"text": "a", "more": value} for value in values]
    text = json.dumps({"before": 1.5e300, "posts": records, "after": other if records else 0}, indent=1)
    blocks = (text[at : at + size] for at in range(0, len(text), size))
    if records:
        assert list(map(json.loads, document_lines(blocks, Reading().mapper(), print, dict))) == records


def test_a_document_is_read_as_it_comes():
    class Endless(io.RawIOBase):
        start = b'{"posts": ['

        def read(self, size):
            block, self.start = self.start + b'{"text": "a"},' * 1000, b""
            return block

    assert next(read(Endless(), format="json")) == Post("a")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('[\n{"text": "ok"},\n{"text": "cu', "a.json: line 3: the JSON breaks off"),
        ('[\n{"text": "ok"}\n{"text": "b"}]', "line 3: it is not JSON: Expecting ','"),
        ('[{"text": "ok"}, ' + "[" * 100_000, "nested too deeply"),
        ('[{"text": "ok"}, {"text": {"a": 1}}]', "record 2: its text"),
    ],
    ids=range(4),
)
def test_a_damaged_document_gives_what_came_before(saved, data, message):
    reader = read(saved("a.json", data))
    assert next(reader) == Post("ok")
    with pytest.raises(ValueError, match=message):
        next(reader)


def test_a_record_that_leaves_its_text_out_is_an_empty_row(saved):
    records = [{"id": 1, "content": "hi"}, {"id": 2, "photos": []}, {"id": 1, "deleted": True}]
    events = list(read(saved("chat.json", json.dumps({"messages": records}))))
    assert events == [Post("hi", "1"), Post(""), Delete("1")]


def test_a_table_by_columns_is_refused_with_the_remedy(saved):
    with pytest.raises(ValueError, match='orient="records"'):
        list(read(saved("frame.json", '{"text":{"0":"hi","1":"ho"},"user":{"0":"ann","1":null}}')))


def test_an_older_iphone_ends_its_stamps_with_a_colon(saved):
    chat = "3/14/24, 9:05:00 PM: Ann: come at\n3/15/24 9:30: sharp\n14/03/2024, 21:05:00: Bob: fine\n"
    posts = [(post.author, post.text) for post in read(saved("_chat.txt", chat))]
    assert posts == [("Ann", "come at\n3/15/24 9:30: sharp"), ("Bob", "fine")]


def test_a_document_without_text_names_its_fields(saved):
    path = saved("a.json", '{\n"title": "T", "rows": [{"words": "a"}]}')
    with pytest.raises(SourceError, match="the fields are words"):
        texts(path)
    assert list(read(path, fields={"text": "words", "section": "outer.title"})) == [Post("a", section="T")]


def test_the_export_of_an_empty_channel_is_no_error_but_an_array_of_numbers_is(saved):
    assert texts(saved("a.json", '{\n"guild": {"id": "1"}, "messages": []}')) == []
    with pytest.raises(SourceError, match="no record"):
        texts(saved("a.json", "[1, 2]"))


def when(n):
    return EVENING + timedelta(days=n - 12)  # the first dates do not show whether the day comes first


def whatsapp(numbers):
    return {"_chat.txt": "".join(f"[{when(n):%d/%m/%Y, %H:%M:%S}] eva: word{n} & co\n" for n in numbers)}


def discord(numbers):
    messages = [{"id": "j", "type": "GuildMemberJoin", "content": "Joined."}] + [
        {
            "id": n,
            "type": "Default",
            "timestamp": str(when(n)),
            "content": f"word{n} & co",
            "author": {"name": "eva"},
        }
        for n in numbers
    ]
    return {"a.json": json.dumps({"guild": {"id": "1"}, "exportedAt": len(numbers), "messages": messages})}


def telegram(numbers):
    def message(n):
        text = [{"type": "bold", "text": f"word{n}"}, " & co"]
        return {
            "id": n // 2,
            "type": "message",
            "date": str(when(n)),
            "from": "eva",
            "from_id": "u",
            "text": text,
        }

    pin = {"id": 99, "type": "service", "date": "", "actor": "eva", "action": "pin_message", "text": ""}
    chats = [{"id": id, "messages": [pin, *(message(n) for n in numbers if n % 2 == id)]} for id in (0, 1)]
    return {
        "result.json": json.dumps({"about": "Telegram", "chats": {"list": chats}}, indent=1),
        "a.vcard": "x",
    }


def slack(numbers):
    members = {"users.json": '[{"id": "U1", "name": "eva"}]', "channels.json": "[]"}
    for n in numbers:
        message = {"type": "message", "user": "U1", "ts": f"{when(n).timestamp():.6f}"}
        day = [
            message | {"subtype": "channel_join", "text": "x"},
            message | {"text": f"<x:y|word{n}> &amp; co"},
        ]
        members[f"room{n % 2}/{when(n):%Y-%m-%d}.json"] = json.dumps(day, indent=4)
    return members


def twitter(numbers):
    def tweet(n, text):
        created = f"{when(n):%a %b %d %H:%M:%S +0000 %Y}"
        return {"tweet": {"id_str": str(n), "created_at": created, "full_text": text}}

    tweets = [tweet(99, "RT @bo: x"), *(tweet(n, f"word{n} &amp; co") for n in reversed(numbers))]
    return {
        "data/tweets.js": f"window.YTD.tweets.part0 = {json.dumps(tweets, indent=2)}",
        "data/like.js": "x",
    }


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("same_name", [False, True])
@pytest.mark.parametrize("service", [whatsapp, discord, telegram, slack, twitter])
def test_each_message_of_an_export_once(saved, tmp_path, service, same_name, is_zipped):
    def learn(numbers):
        source = tmp_path / ("export" if same_name else f"export{numbers.start}to{numbers.stop}")
        shutil.rmtree(source, ignore_errors=True)
        for name, text in service(numbers).items():
            saved(source / name, text)
        if is_zipped and service is not discord:
            source = shutil.make_archive(source, "zip", source)
        posts = sorted(read(source, dates="day-first"), key=lambda post: post.time)
        assert [(post.text, post.time) for post in posts] == [(f"word{n} & co", when(n)) for n in numbers]
        assert service is twitter or {post.author for post in posts} == {"eva"}
        return feed(read(source), model, scope=True).learned

    model = Recorder()
    assert [learn(range(8)), learn(range(8))] == [8, 0]
    assert model.forget(id=model.ids()[4]) == 1
    assert [learn(range(1, 14)), learn(range(20))] == [6, 6]
    assert (len(model.ids()), len(set(model.texts)), len(model.texts)) == (19, 20, 20)


def test_slack_mentions_have_names_and_other_records_with_a_ts_are_not_slacks(saved):
    message = {"type": "message", "ts": "1709632800.000100", "text": "<@U1> <!here> <#C1|tea> <https://a.b>"}
    saved("export/users.json", '[{"id": "U1", "name": "eva"}]')
    (post,) = read(saved("export/tea/2024-03-05.json", json.dumps([message])).parents[1])
    assert (post.text, post.section) == ("@eva @here #tea https://a.b", "tea")
    assert list(read([message | {"ts": 1, "text": "<@U1>"}])) == [Post("<@U1>")]


def test_a_damaged_or_unknown_zip_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("_chat.txt", whatsapp(range(200))["_chat.txt"])
    data = path.read_bytes()
    for damaged, message in (data.replace(b"word199", b"ward199"), "damaged"), (data[:-30], "ZIP archive"):
        path.write_bytes(damaged)
        with pytest.raises(SourceError, match=message):
            texts(path)


def test_a_followed_document_is_read_again_when_it_is_written_again(saved):
    path, model = saved("a.json", ""), Recorder()
    with feeding(read(path, follow=True), model):
        for count in 2, 3:
            path.write_text(discord(range(count))["a.json"])
            wait_until(lambda count=count: len(model.texts) == count)


def test_a_file_as_one_message(saved, tmp_path):
    essay, folder, model = "a <b>long</b> line\n" * 20 + "end", tmp_path / "essays", Recorder()
    path = saved("essays/old/Lund_Tea.txt", essay + "\n")
    saved("essays/new/Berg_Tea.txt", "short")
    for options in {"fields": {"author": "prefix"}}, {"pattern": r"(?P<author>\w+)_"}:
        posts = [(it.text, it.author, it.section) for it in read(folder, format="file", **options)]
        assert posts == [("short", "Berg", "new"), (essay, "Lund", "old")]
    feed(read(folder, format="file"), model)
    shutil.copy(path, folder / "copy.txt")
    saved("essays/new/Berg_Tea.txt", "short, and edited")
    tally = feed(read(folder, format="file"), model)
    assert (tally.learned, tally.replaced, len(model.ids())) == (1, 1, 2)


@pytest.mark.parametrize("format", ["text", FIRST_RELEASE])
def test_a_known_source_keeps_its_format(saved, format):
    path, model = saved("a.txt", whatsapp(range(5))["_chat.txt"]), Recorder()
    reader = read(path)
    reader.options.reading = reader.options.reading.defaulting_to(format)
    feed(reader, model)
    for name, numbers in ("a.txt", range(6)), ("b.txt", range(7)), ("b.txt", range(1, 8)):
        assert feed(read(saved(name, whatsapp(numbers)["_chat.txt"])), model).learned == 1
    assert all(text.startswith("[") for text in model.texts)


@pytest.mark.parametrize("seed", [0, 1, 2, 28, 52, 89, 98, 102])
def test_overlapping_exports_of_a_chat_full_of_ok(saved, seed):
    draw, lines = Random(seed), []
    moment = datetime(2024, draw.randint(1, 12), draw.randint(1, 12), 9)
    for n in range(120):
        moment += timedelta(minutes=draw.choice([0, 0, 1, 5, 900]))
        author, text = (
            draw.choice("AB"),
            draw.choice(["ok", "haha", "<Media omitted>", f"w{n}", f"w{n}\nmore"]),
        )
        lines.append(f"{moment:%d/%m/%Y, %H:%M} - {author}: {text}\n")
    model, stop, forgotten = Recorder(), 0, 0
    for letter in "abcd":
        start = draw.choice([0, 0, draw.randint(0, max(stop - 6, 0))])
        stop += draw.randint(3, 30)
        feed(read(saved(draw.choice(["c.txt", f"c{letter}.txt"]), "".join(lines[start:stop]))), model)
        ids = model.ids()
        assert len(ids) + forgotten == sum("Media" not in line for line in lines[:stop])
        forgotten += model.forget(id=draw.choice([ids[-1], draw.choice(ids)])) if ids else 0
