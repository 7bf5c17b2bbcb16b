"""ATHDP on real actors. tests/topics/sampler/test_shards.py checks its counts without them."""

import json

import pytest
from typer.testing import CliRunner

from athdp import ATHDP, Simulation
from athdp.cli.app import app
from athdp.cluster import ShardedATHDP
from cluster.helpers import kill_worker, on_disk
from streams import Post

POSTS = list(Simulation().posts(300))


def test_a_killed_worker_comes_back_as_it_was(tmp_path):
    with ShardedATHDP(tmp_path / "forum", 2) as model:
        model.learn_many([*POSTS[:200], Post("xyzzy", "secret")])
        model.save()
        assert on_disk(model.folder, b"xyzzy")
        model.learn_many(POSTS[200:])
        model.forget("secret")
        model.resample(2)
        model.merge(tmp_path / "before")

        kill_worker(model.group, 1)
        model.merge(tmp_path / "after")
        assert model.group.recoveries == 1
        assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()
        model.resample()
        model.save()
        assert not on_disk(model.folder, b"xyzzy")
        assert model.stats().messages == len(ATHDP.load(tmp_path / "after").posts()) == 300


def test_the_commands(tmp_path, address, monkeypatch):
    def athdp(line):
        arguments = [*line.split(), "-m", "forum", "--ray", address]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    records = ({"id": post.id, "author": post.author, "text": post.text} for post in POSTS[:60])
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert json.loads(athdp("learn a.jsonl --shards 1 --json"))["messages"] == 60
    assert "topics" in athdp("resample --sweeps 3")
    athdp("merge whole")
    whole, topics = ATHDP.load("whole"), map(json.loads, athdp("topics --json").splitlines())
    assert [(topic["id"], topic["weight"]) for topic in topics] == [topic[:2] for topic in whole.topics()]
    with pytest.raises(ValueError, match="more shards"):
        athdp("resample --workers 2")
