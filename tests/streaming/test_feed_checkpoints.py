import errno
import os
import shutil
import stat
import zlib

import pytest

from imm import InfiniteMarkovModel
from streaming.helpers import Recorder, append
from streams import BadRecord, Checkpoint, Post, WriterActive, feed, read
from streams.durable import snapshot
from streams.storage import sidecars


@pytest.fixture
def path(tmp_path):
    (tmp_path / "models").mkdir()
    return tmp_path / "models" / "model"


def crashed_copy(path):
    """The files as a kill at this moment would leave them."""
    return shutil.copytree(path.parent, path.parent.with_name("copy")) / path.name


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("forks", [True, False])
def test_a_grown_table_resumes_with_its_header(tmp_path, path, monkeypatch, forks):
    if not forks:
        monkeypatch.setattr(snapshot, "_fork", lambda: None)
    table = tmp_path / "a.csv"
    table.write_text("author;text\n")
    for row in "ann;one\n", "", 'bo;"two\nlines"\nann;one\n':
        append(table, row)
        feed(read(table), model := Recorder(), checkpoint=path)
    assert model.texts == Recorder.load(path).texts == ["one", "two\nlines", "one"]


def test_a_mended_file_resumes_at_its_bad_record(tmp_path, path):
    source = tmp_path / "a.txt"
    source.write_bytes(b"one\nsm\xf6r\nthree")
    with pytest.raises(BadRecord):
        feed(read(source), Recorder(), checkpoint=path)
    feed(read(source, encoding="latin-1"), model := Recorder.load(path), checkpoint=path)
    assert model.texts == ["one", "smör", "three"]


def test_a_replaced_file_is_read_from_its_start(tmp_path, path, caplog):
    for text in "monday\n", "tuesday\n":
        (tmp_path / "a.txt").write_text(text)
        feed(read(tmp_path / "a.txt"), model := Recorder(), checkpoint=path)
    assert model.texts == ["monday", "tuesday"]
    assert "has changed" in caplog.text


@pytest.mark.parametrize("suffix", ["txt", "jsonl"])
def test_an_edited_file_gives_only_its_new_messages(tmp_path, path, caplog, suffix):
    source = tmp_path / f"a.{suffix}"
    for words in "a b b c", "new a b c typo", "new a b b b c typo", "new a b b b c typo a":
        caplog.clear()
        source.write_text("".join(f'"{word}"\n' for word in words.split()))
        feed(read(source), model := Recorder(), checkpoint=path)
    assert " ".join(model.texts).replace('"', "") == "a b b c new typo b a"
    assert not caplog.text  # the last run found its place again


def test_an_edited_file_is_not_doubled_after_a_stop_half_way(tmp_path, path):
    source = tmp_path / "a.txt"
    source.write_text("one\ntwo\n")
    feed(read(source), Recorder(), checkpoint=path)
    source.write_bytes(b"new\none\nsm\xf6r\ntwo\n")
    with pytest.raises(BadRecord):
        feed(read(source), Recorder(), checkpoint=path)
    feed(read(source, encoding="latin-1"), model := Recorder(), checkpoint=path)
    assert model.texts == ["one", "two", "new", "smör"]


@pytest.mark.parametrize("other", [Recorder(window=5), Recorder("chars")], ids=["window", "tokens"])
def test_other_settings_are_refused(path, other):
    feed(["kept"], Recorder(), checkpoint=path)
    with pytest.raises(ValueError, match=r"window|tokens"):
        feed([], other, checkpoint=path)


def test_a_stale_model_does_not_overwrite_the_file(path):
    feed([Post("secret", id=1), "kept"], stale := Recorder(), checkpoint=path)
    with Checkpoint(path, InfiniteMarkovModel()) as checkpoint:
        checkpoint.forget(id=1)
    with pytest.raises(ValueError, match="later state"):
        feed([], stale, checkpoint=path)
    assert 1 not in Recorder.load(path)


def test_a_second_writer_is_refused(path):
    with Checkpoint(path, Recorder()), pytest.raises(WriterActive, match="another writer"):
        feed([], Recorder(), checkpoint=path)


def test_a_plain_save_is_refused_while_a_writer_runs(path):
    with Checkpoint(path, Recorder()) as checkpoint:
        checkpoint.learn(Post("kept", id="kept"))
        with pytest.raises(WriterActive):
            Recorder().save(path)
        copy = crashed_copy(path)
    assert Recorder.load(path).ids() == ["kept"]
    shutil.copy(path, sidecars.staged(copy))
    Recorder().save(copy)  # what the killed writer left must not come back
    assert not sidecars.all_beside(copy, "journal.*")
    with Checkpoint(copy, model := Recorder()):
        assert model.ids() == []


@pytest.mark.parametrize("saved_again", [False, True])
def test_load_gives_all_that_was_acknowledged_once(path, saved_again):
    with Checkpoint(path, Recorder()) as checkpoint:
        checkpoint.learn(Post("secret", id="secret"))
        checkpoint.save()
        checkpoint.forget(id="secret")
        checkpoint.learn(Post("one"))
        early = Recorder.load(path)
        checkpoint.learn(Post("two"))
        copy = crashed_copy(path)
    assert (early.ids(), Recorder.load(copy).ids()) == (["auto:1"], ["auto:1", "auto:2"])
    if saved_again:
        Recorder.load(copy).save(copy)
        with pytest.raises(ValueError, match="later state"):
            Checkpoint(copy, early)
    with Checkpoint(copy, Recorder() if saved_again else early) as checkpoint:
        checkpoint.learn(Post("three"))
        assert Recorder.load(copy).ids() == ["auto:1", "auto:2", "auto:3"]
        assert feed([Post("secret", id="secret")], checkpoint=checkpoint).suppressed == 1


def test_each_of_several_models_loads_with_the_journal(tmp_path):
    with Checkpoint(tmp_path / "both", Recorder(), Recorder("chars")) as checkpoint:
        checkpoint.learn(Post("one", id=1))
        assert [Recorder.load(path).ids() for path in checkpoint.paths] == [["1"], ["1"]]


def test_what_was_acknowledged_is_recovered_exactly(path):
    with Checkpoint(path, model := InfiniteMarkovModel()) as checkpoint:
        checkpoint.learn(Post("saved", author="ann"))
        checkpoint.save()
        with pytest.raises(TypeError):
            checkpoint.learn(Post(3.5))
        checkpoint.learn(Post("first try", id="x"))
        checkpoint.forget(id="x")
        checkpoint.learn(Post("half \ud83d", id="x"))
        checkpoint.forget(author="ann")
        last = checkpoint.learn(Post("last"))
        assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}
        copy = crashed_copy(path)
    append(*sidecars.all_beside(copy, "journal.*"), '[true, [["Post", "cut sh')
    with Checkpoint(copy, recovered := InfiniteMarkovModel()):
        assert ("x" in recovered, last in recovered, "saved" in recovered.vocabulary) == (True, True, False)
    assert recovered.predict("half") == model.predict("half")


def test_a_forgotten_secret_is_in_no_file_after_the_next_save(path):
    with Checkpoint(path, InfiniteMarkovModel()) as checkpoint:
        checkpoint.learn(Post("swordfish", id="leak"))
        checkpoint.save()
        checkpoint.learn(Post("swordfish again", id="leak"))
        checkpoint.forget(id="leak")
        sidecars.beside(sidecars.staged(path), "abcdefgh.partial").write_text("swordfish")
        checkpoint.save()
        written = b"".join(file.read_bytes() for file in path.parent.iterdir())
    assert b"swordfish" not in written
    assert b"leak" not in written


def test_the_journal_of_a_removed_model_is_not_replayed(path):
    with Checkpoint(path, Recorder()) as checkpoint:
        checkpoint.learn(Post("old"))
        copy = crashed_copy(path)
    copy.unlink()
    feed(["new"], model := Recorder(), checkpoint=copy)
    assert model.stats().messages == 1


def test_a_full_disk_leaves_the_last_good_file_and_loses_nothing(tmp_path, path, monkeypatch):
    source = tmp_path / "a.txt"
    source.write_text("one\n")
    feed(read(source), Recorder(), checkpoint=path)
    append(source, "two\n")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match="not saved: No space"):
            feed(read(source), Recorder(), checkpoint=path)
    assert Recorder.load(path).texts == ["one"]
    feed(read(source), model := Recorder(), checkpoint=path)
    assert model.texts == ["one", "two"]


def test_what_the_journal_cannot_take_is_not_learned(path, monkeypatch):
    with Checkpoint(path, model := Recorder()) as checkpoint, monkeypatch.context() as patch:
        patch.setattr(os, "write", full_disk)
        with pytest.raises(OSError, match="No space"):
            checkpoint.learn(Post("lost"))
    assert model.stats().messages == 0


@pytest.mark.parametrize(("staged", "texts"), [(0, ["one"]), (1, ["one", "two"])])
def test_several_models_agree_after_a_crash_in_a_save(tmp_path, staged, texts):
    folder = tmp_path / "both"
    feed(["one"], Recorder(), Recorder("chars"), checkpoint=folder)
    path = sorted(folder.glob("[01].*"))[staged]
    before = path.read_bytes()
    shutil.copytree(folder, tmp_path / "before")
    feed(["two"], Recorder(), Recorder("chars"), checkpoint=folder)
    path.rename(sidecars.staged(path))
    if staged:  # the first was moved into place, and the second not yet
        path.write_bytes(before)
    else:  # the first was written, and the second not yet
        shutil.copytree(tmp_path / "before", folder, dirs_exist_ok=True)
    feed([], *(models := (Recorder(), Recorder("chars"))), checkpoint=folder)
    assert [model.texts for model in models] == [texts, texts]


def test_a_new_line_is_not_taken_for_an_old_one_with_the_same_crc(tmp_path, path):
    source = tmp_path / "a.txt"
    assert zlib.crc32(b"None\nplumless") == zlib.crc32(b"None\nbuckeroo")
    for text in "plumless\nend\n", "buckeroo\nplumless\nend\n":
        source.write_text(text)
        feed(read(source), model := Recorder(), checkpoint=path)
    assert model.texts == ["plumless", "end", "buckeroo"]
