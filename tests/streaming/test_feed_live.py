import asyncio
import gzip
import os
import shutil

import pytest

from imm import InfiniteMarkovModel
from streaming.helpers import Recorder, append, feeding, wait_until
from streams import Delete, MemoryLimitReached, Post, feed, read


def test_feed_learns_and_forgets_in_order_for_every_model():
    models = InfiniteMarkovModel(), InfiniteMarkovModel("chars")
    events = [Post("a", id=1), Post("b", id=2), Delete(1), Delete(9), Post("a", id="1"), "c", {"text": "d"}]
    tally = feed(events, *models)
    assert (tally.learned, tally.forgotten, tally.unmatched, tally.suppressed) == (4, 1, 1, 1)
    assert [(model.stats().messages, 1 in model) for model in models] == [(3, False)] * 2


def test_each_item_of_a_generator_is_learned_before_the_next_is_asked_for():
    model = Recorder()
    feed((f"after {len(model.texts)}" for _ in range(9)), model, stop=lambda: len(model.texts) == 3)
    assert model.texts == ["after 0", "after 1", "after 2"]


def test_an_async_iterable_is_held_back_and_may_use_its_own_loop():
    model, leads = Recorder(), []

    async def main():
        inbox = asyncio.Queue()

        async def messages():
            for number in range(20):
                leads.append(number - len(model.texts))
                yield await inbox.get()

        learning = asyncio.create_task(asyncio.to_thread(feed, read(messages()), model))
        for number in range(20):
            await asyncio.sleep(0)
            inbox.put_nowait(str(number))
        await learning

    asyncio.run(main())
    assert (model.texts, max(leads)) == (list(map(str, range(20))), 0)


def test_an_async_iterable_without_a_loop():
    async def messages():
        yield "a"
        await asyncio.sleep(0)
        yield Delete(1)

    assert list(read(messages())) == [Post("a"), Delete(1)]


def test_words_are_learned_before_their_line_ends():
    (exit_, entrance), model, whole = os.pipe(), InfiniteMarkovModel(), InfiniteMarkovModel()
    with feeding(read(f"/dev/fd/{exit_}", format="tokens"), model):
        os.write(entrance, b"hello, wor")
        wait_until(lambda: "," in model.vocabulary)
        os.write(entrance, b"ld\nbye ")
        wait_until(lambda: "bye" in model.vocabulary)
    os.close(entrance)
    os.close(exit_)
    whole.learn_many(["hello, world", "bye"])
    assert model.stats()[:2] == whole.stats()[:2]
    assert set(model.vocabulary) == set(whole.vocabulary)


def test_a_post_that_the_model_rejects_is_one_bad_record():
    model, errors = InfiniteMarkovModel(10), []
    tally = feed(read([[1, 2], [99], [3]], on_bad=errors.append), model)
    assert (tally.learned, tally.bad, model.stats().messages, len(errors)) == (2, 1, 2, 1)


def test_near_the_memory_limit_it_saves_and_names_the_window(tmp_path):
    model = Recorder()
    with pytest.raises(MemoryLimitReached, match="--window"):
        feed((f"w{n}" for n in range(10**6)), model, checkpoint=tmp_path / "model", max_memory=1)
    assert Recorder.load(tmp_path / "model").texts == model.texts != []


def rename(log):
    log.rename(f"{log}.1")


def copy_and_truncate(log):
    shutil.copy(log, f"{log}.1")
    log.write_text("")


def compress(log):
    log.with_name(f"{log.name}.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, compress])
@pytest.mark.parametrize("whole_folder", [False, True])
@pytest.mark.parametrize("while_down", [False, True])
def test_a_log_is_followed_across_rotation(tmp_path, rotate, whole_folder, while_down):
    log, model = tmp_path / "app.log", Recorder()
    log.write_text("same\nhal")

    def following(model):
        source = read(tmp_path if whole_folder else log, follow=True)
        return feeding(source, model, checkpoint=tmp_path / "model")

    def go_on():
        append(log, "f\nlast of the old\n")
        rotate(log)
        append(log, "same\nfirst of the new, and longer than the old\n")

    with following(model):
        wait_until(lambda: model.stats().messages == 1)
        if not while_down:
            append(log, "f\n")
            wait_until(lambda: model.stats().messages == 2)
            append(log, "hal")
            go_on()
            wait_until(lambda: "longer" in model.vocabulary)
    if while_down:
        go_on()
    append(log, "end\n")
    with following(model := Recorder()):
        wait_until(lambda: "end" in model.vocabulary)
    halves = ["half"] * (1 if while_down else 2)
    new = ["same", "first of the new, and longer than the old", "end"]
    assert model.texts == ["same", *halves, "last of the old", *new]


@pytest.mark.parametrize("copied", ["one\n", "one\ntwo\nthree\n"], ids=["begun", "done"])
@pytest.mark.parametrize("whole_folder", [False, True])
def test_a_restart_between_copying_and_truncating_doubles_nothing(tmp_path, copied, whole_folder):
    log, copy = tmp_path / "app.log", tmp_path / "app.log.1"
    log.write_text("one\ntwo\n")
    feed(read(log), Recorder(), checkpoint=tmp_path / "model")
    append(log, "three\n")
    copy.write_text(copied)
    source = read(tmp_path if whole_folder else log, follow=True)
    with feeding(source, model := Recorder(), checkpoint=tmp_path / "model"):
        wait_until(lambda: "three" in model.vocabulary)
        shutil.copy(log, copy)
        append(log, "not in the copy\n")
        wait_until(lambda: "copy" in model.vocabulary)
        log.write_text("one\nend\n")
        wait_until(lambda: "end" in model.vocabulary)
    feed(read(tmp_path), model := Recorder(), checkpoint=tmp_path / "model")
    assert model.texts == ["one", "two", "three", "not in the copy", "one", "end"]


def test_a_followed_file_that_is_edited_in_place_is_not_doubled(tmp_path):
    model, notes = Recorder(), tmp_path / "notes.txt"
    notes.write_text("one\ntwo\n")
    with feeding(read(notes, follow=True), model):
        wait_until(lambda: len(model.texts) == 2)
        with notes.open("r+") as file:
            file.write("new\none\ntwo\nend\n")
        wait_until(lambda: "end" in model.texts)
    assert model.texts == ["one", "two", "new", "end"]


def test_a_truncated_file_and_a_new_one_in_a_followed_folder(tmp_path):
    model = Recorder()
    (tmp_path / "a.jsonl").write_text('{"text": "one"}\nbad\n{"text": "two"}\n')
    with feeding((event for event in read(tmp_path, follow=True)), model):
        wait_until(lambda: len(model.texts) == 2)
        (tmp_path / "a.jsonl").write_text('{"text": "three"}\n')
        wait_until(lambda: len(model.texts) == 3)
        (tmp_path / "b.txt").write_text("four\n")
        wait_until(lambda: len(model.texts) == 4)
    assert model.texts == ["one", "two", "three", "four"]


def test_a_followed_file_that_an_editor_saves_anew_is_not_doubled(tmp_path):
    model, notes = Recorder(), tmp_path / "notes.txt"
    notes.write_text("one\n")
    with feeding(read(notes, follow=True), model):
        wait_until(lambda: model.texts)
        (tmp_path / "draft").write_text("one\ntwo\n")
        (tmp_path / "draft").replace(notes)
        wait_until(lambda: "two" in model.texts)
    assert model.texts == ["one", "two"]


def test_a_rotation_in_the_middle_of_catching_up_loses_nothing(tmp_path):
    log = tmp_path / "app.log"
    log.write_text("one\n")
    feed(read(log), Recorder(), checkpoint=tmp_path / "model")
    append(log, "two\n")
    rename(log)
    append(log, "three\n")

    reader = read(log, follow=True)
    reader.options.home = tmp_path
    reader.options.bookmarks = list(Recorder.load(tmp_path / "model").provenance.bookmarks)
    assert next(reader).text == "two"  # the source now waits for us
    (tmp_path / "app.log.1").rename(tmp_path / "app.log.2")
    rename(log)
    append(log, "four\n")
    assert [next(reader).text, next(reader).text] == ["three", "four"]
    reader.close()
