"""Whatever is done to files between runs, each message is learned once, and a forgotten one stays out."""

import gzip
import io
import json
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from imm import InfiniteMarkovModel
from streaming.helpers import append, feeding, held, new_model, wait_until
from streams import Checkpoint, Delete, DeleteAuthor, Post, feed, read
from streams.provenance import provenance
from streams.sources import blocks

MODEL = Path("model")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def learn(*sources, path=MODEL, window=None, scope=True):
    """A run of the command, as from cron."""
    source = sources[0] if len(sources) == 1 else list(map(Path, sources))
    return feed(read(source), new_model(window=window), checkpoint=path, scope=scope)


def forget(**which):
    model = InfiniteMarkovModel.load(MODEL)
    count = model.forget(**which)
    model.save(MODEL)
    return count


def saved(path=MODEL):
    return held(InfiniteMarkovModel.load(path))


def words(start, stop=None):
    return [f"w{number}" for number in (range(start) if stop is None else range(start, stop))]


def write(name, lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text_of(lines))


def text_of(lines):
    return "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)


def posts(numbers, fields):
    whole = [
        {"text": f"w{n}", "id": n, "author": "eve" if n == 40 else f"u{n % 7}", "time": 1e9 + n}
        for n in numbers
    ]
    return [{name: post[name] for name in ("text", *fields)} for post in whole]


def compress(name, to=None):
    Path(to or f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    Path(name).unlink()
    return to or f"{name}.gz"


def without(lines, *left_out):
    return Counter(lines) - Counter(left_out)


def linked(_):
    Path("link").symlink_to("a.jsonl")
    return "link"


def exported(records, name="b.jsonl"):
    write(name, [{"likes": 3, **record} for record in records])
    return name


HANDLINGS = {
    "untouched": lambda _: "a.jsonl",
    "compressed": lambda _: compress("a.jsonl"),
    "renamed": lambda _: Path("a.jsonl").rename("b.jsonl"),
    "copied": lambda _: shutil.copy("a.jsonl", "b.jsonl"),
    "linked": linked,
    "exported anew": exported,
    "exported over it": lambda records: exported(records, "a.jsonl"),
    "newest first": lambda records: exported(records[::-1]),
    "sorted": lambda records: exported(sorted(records, key=lambda record: record["author"])),
    "piped": lambda records: io.StringIO(text_of(records)),
    "listed": lambda records: records,
    "through a generator": lambda _: (event for event in read("a.jsonl")),
}


@pytest.mark.parametrize("fields", [("author",), ("id", "author"), ("author", "time")], ids="+".join)
@pytest.mark.parametrize("handling", HANDLINGS)
def test_a_source_is_known_by_its_content(fields, handling):
    write("a.jsonl", records := posts(range(100), fields))
    learn("a.jsonl")
    assert forget(author="eve") == 1
    tally = learn(HANDLINGS[handling](records))
    assert (tally.learned, tally.known, tally.suppressed) == (0, 99, 1)
    assert saved() == without(words(100), "w40")
    assert b"w40" not in MODEL.read_bytes()


CHANGES = {
    "ids dropped": lambda n, record: record | {"id": None},
    "authors dropped": lambda n, record: record | {"author": None},
    "ids and authors dropped": lambda n, record: {"text": record["text"]},
    "a user renamed": lambda n, record: record | {"author": record["author"].replace("eve", "gone")},
    "rows renumbered": lambda n, record: record | {"id": n + (n > 10)},
}


@pytest.mark.parametrize("name", ["a.jsonl", "b.jsonl"])
@pytest.mark.parametrize("change", CHANGES)
def test_an_export_with_other_columns_is_known_by_its_texts(change, name):
    write("a.jsonl", records := posts(range(100), ["id", "author"]))
    learn("a.jsonl")
    forget(author="eve")
    write(name, [CHANGES[change](n, record) for n, record in enumerate(records)])
    assert (learn(name).learned, saved()) == (0, without(words(100), "w40"))


def test_a_row_number_that_comes_free_does_not_make_the_next_row_an_edit():
    for numbers in range(50), range(5, 50), range(5, 52):
        write("a.csv", ["id,text", *(f"{row},w{n}" for row, n in enumerate(numbers))])
        learn("a.csv")
    assert saved() == Counter(words(52))


@pytest.mark.parametrize(
    "kept", [slice(39, 42), slice(40, 42), slice(5, None, 7)], ids=["3", "2", "every 7th"]
)
def test_a_few_records_of_a_source_do_not_bring_a_forgotten_one_back(kept):
    write("a.jsonl", records := posts(range(42 if kept.stop else 100), ["author"]))
    learn("a.jsonl")
    forget(author="eve")
    assert learn(exported(records[kept])).suppressed == learn(iter(records[kept])).suppressed == 1
    assert "w40" not in saved()


def test_small_files_that_are_joined_are_known():
    for number in range(20):
        write(f"parts/{number:02}.txt", words(5 * number, 5 * number + 5))
    write("all.txt", words(100))
    assert learn("parts", "all.txt").learned == 100


@pytest.mark.parametrize("seed", range(10))
def test_a_trimmed_log_of_repeated_lines_gives_only_its_new_ones(seed):
    lines = random.Random(seed).choices(words(30), k=110)
    for part in lines[:100], lines[66:]:
        write("a.log", part)
        learn("a.log")
    assert saved() == Counter(lines)


@pytest.mark.parametrize("period", [1, 7])
def test_an_edit_in_a_log_that_only_repeats_itself_replaces_one_line(period):
    write("a.log", lines := words(period) * 70)
    learn("a.log")
    lines[33] = "edited"
    write("a.log", lines)
    assert (learn("a.log").learned, saved()) == (1, Counter(lines))


def test_short_files_on_one_pattern_do_not_replace_each_other():
    for number in range(10):
        write(f"chats/{number}.txt", ["hello", "welcome", f"w{number}", "thanks", "bye"])
    assert learn("chats").learned == saved().total() == 50


def test_under_a_window_a_new_day_between_the_old_banner_and_footer_is_learned(monkeypatch):
    monkeypatch.setattr(provenance, "_SPARE_ROWS", 50)
    for day in 1, 2:
        write("a.log", [*words(20), *words(1000 * day, 1000 * day + 500), *words(20, 40)])
        assert learn("a.log", window=200).learned >= 500


@pytest.mark.parametrize("first", [[], ["gone"]])
def test_a_rotation_is_read_though_the_log_was_empty_or_its_old_text_is_gone(first):
    write("app.log", first)
    learn("app.log")
    write("app.log.1", words(5))
    write("app.log", words(5, 10))
    assert learn("app.log").learned == 10


@pytest.mark.parametrize("author", ["", "ann"])
def test_many_tables_that_number_alike_are_all_held(author):
    for number in range(20):
        write(
            f"all/{number:02}.csv",
            ["id,author,text", *(f"{n},{author},w{20 * number + n}" for n in range(20))],
        )
    learn("all", scope=False)
    assert saved() == Counter(words(400))


def test_sorting_an_old_export_does_not_undo_a_later_edit():
    write("a.jsonl", records := posts(range(20), ["id", "author"]))
    write("b.jsonl", [records[3] | {"text": "edited"}])
    learn("a.jsonl", "b.jsonl")
    write("a.jsonl", records[::-1])
    learn("a.jsonl")
    assert saved() == without([*words(20), "edited"], "w3")


@pytest.mark.parametrize("fields", [(), ("id",)])
def test_a_model_in_another_folder_knows_its_sources_and_a_later_export(fields):
    write("a.jsonl", posts(range(100), fields))
    learn("a.jsonl")
    forget(id=40 if fields else "auto:41")
    Path("deep").mkdir()
    moved = shutil.copy(MODEL, "deep")
    assert learn("a.jsonl", path=moved).learned == 0
    assert learn(exported(posts(range(30, 120), fields)), path=moved).learned == 20
    assert saved(moved) == without(words(120), "w40")


def test_a_model_remembers_its_sources_without_a_checkpoint():
    write("a.txt", words(10))
    feed(read("a.txt"), model := new_model())
    append("a.txt", "w10\n")
    feed(read("a.txt"), model, other := new_model())
    assert held(model) == held(other) == Counter(words(11))


@pytest.mark.parametrize("block", [64, 2**18])
@pytest.mark.parametrize("edited", [0, 500, 2990])
def test_an_edit_under_a_window_brings_nothing_back(monkeypatch, edited, block):
    monkeypatch.setattr(provenance, "_SPARE_ROWS", 50)
    monkeypatch.setattr(blocks, "BLOCK", block)
    write("a.txt", lines := words(3000))
    learn("a.txt", window=200)
    assert forget(id="auto:2951") == 1
    before = saved()
    lines[edited] = "edited"
    write("a.txt", lines)
    learn("a.txt", window=200)
    assert saved() - before <= Counter(["edited"])
    assert (before - saved()).total() <= 1
    assert len(InfiniteMarkovModel.load(MODEL).provenance.transcripts) < 400


def test_under_a_window_a_forgotten_line_is_known_long_after_its_neighbours_have_gone(monkeypatch):
    monkeypatch.setattr(provenance, "_SPARE_ROWS", 50)
    write("a.txt", words(100))
    learn("a.txt", window=2000)
    forget(id="auto:51")
    learn(io.StringIO(text_of(words(100, 5000))), window=2000)
    write("b.txt", words(45, 55))
    assert learn("b.txt", window=2000).suppressed == 1
    assert "w50" not in saved()


@pytest.mark.parametrize("kept", [slice(66, None), slice(33), slice(30, 63)], ids=["end", "start", "middle"])
def test_a_followed_file_that_is_trimmed_doubles_nothing(kept):
    write("a.log", words(100))
    with feeding(read("a.log", follow=True), model := new_model()):
        wait_until(lambda: len(model.ids()) == 100)
        model.forget(id="auto:32")
        model.forget(id="auto:71")
        write("a.log", [*words(100)[kept], "end"])
        wait_until(lambda: "end" in model.vocabulary)
    assert held(model) == without([*words(100), "end"], "w31", "w70")


ROTATIONS = [
    "app.log.1",
    "app-2027-01-02.log",
    "app.1.log",
    "old/app.log.1",
    "app.log.old",
    "app.log-20270102",
]


@pytest.mark.parametrize("source", ["logs", "logs/app.log"])
@pytest.mark.parametrize("how", ["renamed", "compressed", "copied and truncated"])
@pytest.mark.parametrize("rotation", ROTATIONS)
def test_a_rotated_log_is_finished_under_its_new_name(rotation, how, source):
    log, rotated = Path("logs/app.log"), Path("logs", rotation)
    write(log, words(100))
    learn(source)
    append(log, text_of(words(100, 200)))
    rotated.parent.mkdir(exist_ok=True)
    {"renamed": log.rename, "compressed": lambda to: compress(log, f"{to}.gz")}.get(
        how, lambda to: shutil.copy(log, to)
    )(rotated)
    write(log, [])
    learn(source)
    append(log, text_of(words(200, 300)))
    assert learn(source).learned == 100
    assert learn("logs").learned == 0
    assert saved() == Counter(words(300))


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_a_followed_folder_is_read_once_through_a_rotation(rotation):
    write(log := Path("logs/app.log"), words(100))
    Path("logs/old").mkdir()
    with feeding(read("logs", follow=True), model := new_model()):
        wait_until(lambda: len(model.ids()) == 100)
        append(log, text_of(words(100, 200)))
        log.rename(Path("logs", rotation))
        write(log, words(200, 300))
        write("logs/z.log", ["end"])  # which the scan that finds the rotation finds too
        wait_until(lambda: {"end", "w299"} <= set(model.vocabulary))
    assert held(model) == Counter([*words(300), "end"])


def test_rotations_that_came_and_went_between_two_runs_are_read_but_no_other_file():
    write("app.log", words(10))
    learn("app.log")
    write("app.log.3", ["older"])
    write("app.log.2", words(20))
    write("app.log.1", words(20, 30))
    write("app-2.log", ["another"])
    write("app.log", words(30, 40))
    learn("app.log")
    assert saved() == Counter(words(40))


def templated(seed, kinds=5):
    return random.Random(seed).choices(words(kinds), [20] + [1] * (kinds - 1), k=200)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["ok"], ["ok"]),
        (["ok"] * 50, ["ok"] * 80),
        (templated(1), templated(2)),
        (words(100), [*words(8), *words(100, 150)]),
        (words(100), [*words(8), "w100"]),
        (words(100), ["w3", "w50", "w90"]),
        (words(100), random.Random(0).sample(words(100), 100)),
    ],
    ids=[
        "one line",
        "heartbeats",
        "templates",
        "banner",
        "little but the banner",
        "common lines",
        "another order",
    ],
)
def test_a_new_day_with_the_same_words_is_learned(first, second):
    write("monday.log", first)
    write("tuesday.log", second)
    learn("monday.log", "tuesday.log")
    assert saved() == Counter(first + second)


@pytest.mark.parametrize("kinds", [2, 3, 8, 30])
def test_a_log_that_is_overwritten_with_the_same_kinds_of_line_is_learned(kinds):
    for day in range(5):
        write("app.log", random.Random(day).choices(words(kinds), k=100))
        assert learn("app.log").learned == 100


@pytest.mark.parametrize("day", [words(50), ["ok"] * 50])
def test_a_log_that_repeats_the_one_it_replaced_is_learned(day):
    for number in range(1, 4):
        write("app.log", day)
        assert learn("app.log").learned == 50
        Path("app.log").rename(f"app.log-2027010{number}")
    assert learn("app.log*").learned == 0


def test_a_new_message_with_the_words_of_a_forgotten_one_is_learned():
    write("a.txt", words(10))
    learn("a.txt")
    forget(id="auto:5")
    append("a.txt", "w4\n")
    write("b.txt", ["hello", "w4", "bye"])
    learn("a.txt", "b.txt")
    assert saved()["w4"] == 2


def test_the_same_words_at_another_time_are_another_message():
    write("a.jsonl", records := posts(range(50), ["time"]))
    write("b.jsonl", [record | {"time": record["time"] + 86400} for record in records])
    assert learn("a.jsonl", "b.jsonl").learned == 100


def test_in_doubt_forgotten_words_stay_out_and_the_user_is_told(caplog):
    write("a.txt", words(50))
    learn("a.txt")
    forget(id="auto:5")
    write("b.txt", words(50)[::-1])
    assert learn("b.txt").suppressed == 1
    assert "w4" not in saved()
    assert "assumption" in caplog.text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "w0\nw1\nwhole\n"),
        ("a.csv", 'id,author,text\n1,ann,w0\n2,bo,w1\n17,cy,"whole"\n'),
        ("a.csv", "text,author,id\nw0,ann,1\nw1,bo,2\nwhole,cy,17\n"),
        ("a.csv", "author,text\nann,w0\nbo,w1\ncy,whole\n"),
        ("a.jsonl", '{"text": "w0"}\n{"text": "w1"}\n{"text": "whole"}\n'),
    ],
)
def test_a_half_written_line_becomes_one_whole_message(name, text):
    for cut in range(text.rindex("\n", 0, -1) + 1, len(text)):
        MODEL.unlink(missing_ok=True)
        for part in text[:cut], text[: cut + 1], text:
            Path(name).write_text(part)
            learn(name)
        assert (saved(), len(InfiniteMarkovModel.load(MODEL).ids())) == (Counter(["w0", "w1", "whole"]), 3), (
            cut
        )


def test_a_reworded_line_replaces_the_old_and_a_line_that_left_stays():
    versions = ["a b c d e", "a B c d e", "a B c e", "a B c new e", "a b c new e", "first b c new last"]
    expected = [
        "a b c d e",
        "a B c d e",
        "a B c d e",
        "a B c d new e",
        "a b c d new e",
        "first b c d new last",
    ]
    for version, words_held, replaced in zip(versions, expected, [0, 1, 0, 0, 1, 2], strict=True):
        write("a.txt", version.split())
        assert learn("a.txt").replaced == replaced
        assert saved() == Counter(words_held.split())


def test_a_stale_copy_does_not_undo_an_edit_and_a_forgotten_line_is_not_reworded_back():
    write("a.txt", lines := words(20))
    learn("a.txt")
    forget(id="auto:11")
    lines[5], lines[10] = "edited", "reworded"
    write("a.txt", lines)
    write("backup.txt", words(20))
    learn("a.txt", "backup.txt")
    assert saved() == without(lines, "reworded")


@pytest.mark.parametrize("scope", [False, True])
@pytest.mark.parametrize("piped", [False, True])
def test_sources_that_number_alike_are_kept_apart(scope, piped):
    for name, start in ("a.csv", 0), ("b.csv", 100):
        lines = ["id,text", *(f"{n},{'ok' if n == 7 else f'w{start + n}'}" for n in range(100))]
        write(f"exports/{name}", lines)
        tally = learn(io.StringIO(text_of(lines)) if piped else "exports", scope=scope)
        assert (tally.learned, tally.replaced) == (100, 0)
    assert len(InfiniteMarkovModel.load(MODEL).ids()) == saved().total() == 200


@pytest.mark.parametrize(
    ("first", "second", "is_edit"),
    [
        ({}, {}, False),
        ({"author": "ann"}, {"author": "ann"}, True),
        ({"author": "ann"}, {"author": "bo"}, False),
        ({"author": "ann"}, {}, False),
        ({"time": 17e8}, {"time": 17e8}, True),
        ({"author": "ann", "time": 17e8}, {"author": "ann", "time": 18e8}, False),
    ],
)
def test_an_id_in_another_file_is_an_edit_only_if_more_agrees(first, second, is_edit):
    write("a.jsonl", [{"id": 1, "text": "old", **first}])
    write("b.jsonl", [{"id": 1, "text": "new", **second}])
    assert learn("a.jsonl", "b.jsonl").replaced == is_edit
    assert set(saved()) == ({"new"} if is_edit else {"old", "new"})


def test_an_id_twice_in_one_file_is_counted_as_a_replacement():
    write("a.csv", ["id,author,text", "7,ann,w0", "7,bo,w1", "8,cy,w2"])
    assert (learn("a.csv").replaced, set(saved())) == (1, {"w1", "w2"})


@pytest.mark.parametrize("scope", [False, True])
def test_a_delete_reaches_the_one_message_that_has_its_id(scope, caplog):
    write("a.jsonl", posts([1, 2], ["id"]))
    write("b.jsonl", [{"id": 2, "text": "other"}])
    write("c.jsonl", [{"id": id, "deleted": True} for id in (1, 2)])
    learn("a.jsonl", "b.jsonl", scope=scope)
    tally = learn("c.jsonl")
    assert (tally.forgotten, tally.unmatched, set(saved())) == (1, 1, {"w2", "other"})
    assert "the delete of 2 was not carried out" in caplog.text


def test_a_sources_own_id_names_a_message_wherever_that_is_clear():
    write("a.jsonl", posts([1, 2], ["id"]))
    write("b.jsonl", [{"id": 2, "text": "other"}])
    learn("a.jsonl", "b.jsonl")
    model = InfiniteMarkovModel.load(MODEL)
    with pytest.raises(ValueError, match=r"a\.jsonl#2, b\.jsonl#2"):
        model.forget(id=2)
    assert (1 in model, model.forget(id="1"), 1 in model) == (True, 1, False)
    assert [model.forget(id=id) for id in ("b.jsonl#2", 2, 2)] == [1, 1, 0]


def test_a_forget_that_comes_first_holds_until_learn_lifts_it():
    new_model(window=1000).save(MODEL)
    assert forget(id=900) == 0
    write("a.jsonl", posts([899, 900], ["id"]))
    assert learn("a.jsonl", window=1000).suppressed == 1
    model = InfiniteMarkovModel.load(MODEL)
    assert feed([Post("w900", 900)], model).suppressed == 1
    model.learn("w900", id=900)
    model.learn_many(words(1000, 2000))
    assert (900 in model, feed([Post("again", 900)], model).learned) == (False, 1)


@pytest.mark.parametrize(("window", "back"), [(None, []), (100, ["oldest"])])
def test_forgotten_ids_are_saved_as_hashes_and_bounded_only_by_a_window(monkeypatch, window, back):
    monkeypatch.setattr(provenance, "FORGETS_UNDER_A_WINDOW", 2)
    ids, model = ["oldest", "middle", "newest"], new_model(window=window)
    feed(list(map(Delete, ids)), model)
    model.save(MODEL)
    assert b"newest" not in MODEL.read_bytes()
    feed([Post(id, id) for id in ids], model := InfiniteMarkovModel.load(MODEL))
    assert model.ids() == back


def test_two_models_hash_one_id_differently():
    models = new_model(), new_model()
    for model, text in zip(models, ["a", "b c"], strict=True):
        model.learn(text, id=1)
        model.forget(id=1)
    assert models[0].provenance.forgotten != models[1].provenance.forgotten


def test_the_deletion_of_an_account_gets_through_a_generator():
    model = new_model()
    feed((event for event in read([Post("a", 1, "ann"), Post("b", 2, "bo"), DeleteAuthor("ann")])), model)
    assert model.ids() == ["2"]


def test_one_id_means_one_message_in_all_the_models_of_a_checkpoint():
    ahead, behind = new_model(), new_model()
    ahead.learn("extra")
    with Checkpoint("both", ahead, behind) as checkpoint:
        id = checkpoint.learn(Post("secret"))
        feed(["kept", "fed"], checkpoint=checkpoint)
        assert checkpoint.forget(id=id) == checkpoint.forget(id=behind.ids()[-1]) == 1
    assert (set(held(ahead)), set(held(behind))) == ({"extra", "kept"}, {"kept"})


def test_a_rerun_opens_each_file_a_fixed_number_of_times(monkeypatch):
    for number in range(60):
        write(f"logs/app.log.{number}", ["header", *words(10 * number, 10 * number + number + 1)])
    learn("logs")
    for number in reversed(range(60)):
        Path(f"logs/app.log.{number}").rename(f"logs/app.log.{number + 1}")
    opened, whole = [], blocks.whole
    monkeypatch.setattr(blocks, "whole", lambda path: opened.append(path) or whole(path))
    assert learn("logs").learned == 0
    assert max(Counter(opened).values()) <= 3
