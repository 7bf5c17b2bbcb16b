"""A model beside its writer: in another process, after a fork, and when files or room go missing."""

import errno
import os
import shutil
import threading
import time
import tracemalloc

import numpy as np
import pytest

from athdp import ATHDP
from imm import InfiniteMarkovModel
from streaming.helpers import held, new_model, wait_until
from streams import Checkpoint, Post, feed, read
from streams.base import model as base
from streams.storage.modelfile import Contents, read_model, write_model


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("kind", [InfiniteMarkovModel, ATHDP])
def test_refresh_follows_a_writer_and_loads_only_after_a_save(path, monkeypatch, kind):
    loads = []
    with Checkpoint(path, writer := kind()) as checkpoint:
        follower = kind.load(path)
        monkeypatch.setattr(base, "read_model", lambda *given: loads.append(1) or read_model(*given))
        for turn in range(4):
            checkpoint.learn(Post(f"kettle number {turn}", author="ann"))
            feed([Post("secret", id=turn), f"teapot {turn}"], checkpoint=checkpoint)
            checkpoint.forget(id=turn)
            if turn == 2:
                checkpoint.save()
            assert (follower.refresh(), follower.refresh(), writer.refresh()) == (True, False, False)
            assert (follower.ids(), follower.vocabulary, len(loads)) == (
                writer.ids(),
                writer.vocabulary,
                turn >= 2,
            )
    assert follower.perplexity(["kettle teapot"]) == writer.perplexity(["kettle teapot"])


def test_refresh_follows_plain_saves_and_keeps_cursors(path):
    (writer := new_model()).save(path)
    follower = InfiniteMarkovModel.load(path)
    cursor = follower.cursor("green")
    writer.learn_many(["green tea"] * 5)
    writer.save(path)
    assert follower.refresh()
    assert cursor.predict(1)[0].token == "tea"


def test_a_forget_is_seen_before_its_save_even_without_a_journal(path):
    (model := new_model()).learn("secret", id=1)
    model.save(path)
    with Checkpoint(path, new_model(), journal=False) as checkpoint:
        checkpoint.forget(id=1)
        assert (model.refresh(), model.ids()) == (True, [])


def test_refresh_loses_nothing_that_the_model_has_learned_itself(path):
    with pytest.raises(ValueError, match="no file"):
        new_model().refresh()
    with Checkpoint(path, new_model()) as checkpoint:
        follower = InfiniteMarkovModel.load(path)
        follower.learn("mine")
        assert not follower.refresh()
        checkpoint.learn(Post("theirs"))
        with pytest.raises(ValueError, match="would lose"):
            follower.refresh()
    assert set(held(follower)) == {"mine"}


def test_a_follower_drops_an_entry_that_the_writer_took_back(path, monkeypatch):
    with Checkpoint(path, writer := new_model()) as checkpoint:
        follower = InfiniteMarkovModel.load(path)
        with monkeypatch.context() as patch:
            patch.setattr(writer, "learn_many", lambda _: follower.refresh() and full_disk())
            with pytest.raises(OSError, match="No space"):
                checkpoint.learn(Post("failed"))
        checkpoint.learn(Post("learned"))
        follower.refresh()
    assert set(held(follower)) == {"learned"}


def test_a_stale_model_is_refused_after_a_plain_save_too(path):
    feed([Post("secret", id=1)], stale := new_model(), checkpoint=path)
    (model := InfiniteMarkovModel.load(path)).forget(id=1)
    model.save(path)
    with pytest.raises(ValueError, match="later state"):
        feed([], stale, checkpoint=path)


def test_a_file_that_was_moved_without_its_journal_says_so(path, tmp_path, caplog):
    with Checkpoint(path, new_model()) as checkpoint:
        checkpoint.learn(Post("saved"))
        checkpoint.save()
        assert InfiniteMarkovModel.load(path).ids()
        checkpoint.learn(Post("journaled"))
        shutil.copy(path, tmp_path / "alone")
    assert len(InfiniteMarkovModel.load(shutil.copy(path, tmp_path / "closed")).ids()) == 2
    assert not caplog.text
    assert set(held(InfiniteMarkovModel.load(tmp_path / "alone"))) == {"saved"}
    assert "journal" in caplog.text


def test_a_restored_backup_is_not_given_a_later_journal(tmp_path):
    (path := tmp_path / "live" / "model").parent.mkdir()
    with Checkpoint(path, new_model()) as checkpoint:
        backup = path.read_bytes()
        checkpoint.save()
        checkpoint.learn(Post("later"))
        crashed = shutil.copytree(path.parent, tmp_path / "crashed") / "model"
    crashed.write_bytes(backup)
    with Checkpoint(crashed, new_model()) as checkpoint:
        checkpoint.learn(Post("new"))
        assert set(held(InfiniteMarkovModel.load(crashed))) == {"new"}


def test_forgetting_does_not_wait_for_room_on_the_disk(path, monkeypatch):
    with Checkpoint(path, model := new_model()) as checkpoint:
        checkpoint.learn(Post("secret", id=1))
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", full_disk)
            with pytest.raises(OSError, match="not saved yet"):
                checkpoint.forget(id=1)
            assert model.ids() == []
        wait_until(lambda: not InfiniteMarkovModel.load(path).ids())


def test_a_message_that_is_learned_beside_a_feed_does_not_get_one_of_its_ids():
    model = new_model()
    feed(["fed"], model, portions=lambda posts: [posts] * bool(model.learn("direct")))
    assert set(held(model)) == {"fed", "direct"}


def test_a_post_that_a_replay_cannot_learn_is_reported(path, caplog):
    with Checkpoint(path, InfiniteMarkovModel(10, adaptive=False)) as checkpoint:
        feed(read([[1], [99]], on_bad=str), checkpoint=checkpoint)
        assert len(InfiniteMarkovModel.load(path).ids()) == 1
    assert "outside 0 to 9" in caplog.text


def test_a_fault_of_ours_is_not_taken_for_a_bad_post(monkeypatch):
    monkeypatch.setattr(InfiniteMarkovModel, "learn_many", lambda *_: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        feed(read(["fine"], on_bad=str), new_model())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_a_thread_learns_can_query():
    model, stop = new_model(window=20_000), threading.Event()
    model.predict("a")

    def learn():
        while not stop.is_set():
            model.learn_many(["a b c d e f g"] * 2000)

    (learner := threading.Thread(target=learn)).start()
    try:
        for _ in range(5):
            time.sleep(0.01)
            if not (child := os.fork()):
                threading.Timer(20, os._exit, [2]).start()
                os._exit(model.stats().tokens % 8 or not model.predict("a"))
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        learner.join()


def test_arrays_go_to_the_file_without_a_copy(path):
    contents = Contents(
        {}, {"large": np.arange(2**21), "small": np.ones(3, np.uint8), "none": np.ones((0, 2))}
    )
    tracemalloc.start()
    write_model(path, "kind", contents)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
    arrays = read_model(path, "kind").arrays
    assert all(np.array_equal(arrays[name], array) for name, array in contents.arrays.items())
