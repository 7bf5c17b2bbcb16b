"""An actor takes a second or two to start, so each test checks much of one model."""

import json
import random

import pytest
from typer.testing import CliRunner

from cluster.helpers import kill_worker, on_disk
from imm import InfiniteMarkovModel
from imm.cli import app
from imm.cluster import ShardedLanguageModel, rounds
from streams import Post
from streams.cluster import ShardedCheckpoint
from streams.errors import ModelFileError
from streams.storage.modelfile import read_model, write_model


def sentences(count, seed):
    """A second-order chain over a few hundred words, which come up at very different rates."""
    chance = random.Random(seed)
    for _ in range(count):
        words = [0, 0]
        while chance.random() > 0.06:
            rank = int(chance.paretovariate(0.8))
            words.append((rank + (words[-1] * 7 + words[-2] % 2) * (rank < 4)) % 400)
        yield " ".join(f"w{word}" for word in words[2:])


TRAIN = [Post(text, str(number), f"a{number % 3}") for number, text in enumerate(sentences(3000, 1))]
TEST = [*sentences(400, 2), "w1 unheard of"]


def merged(lm, path):
    """Loading recounts the whole seating from the tokens."""
    lm.merge(path)
    return InfiniteMarkovModel.load(path)


def test_it_is_the_plain_model_in_pieces(tmp_path):
    plain = InfiniteMarkovModel("whitespace", adaptive=False)
    with ShardedLanguageModel(tmp_path / "lm", 3, "whitespace") as lm:
        assert lm.log_prob("new") == pytest.approx(plain.log_prob("new"))
        assert merged(lm, tmp_path / "empty").stats().tokens == 0
        for each in plain, lm:
            each.learn_many(TRAIN)
        assert lm.perplexity(TEST) == pytest.approx(plain.perplexity(TEST), rel=0.01)

        before = lm.log_prob(TEST[0])
        lm.learn_many(TRAIN[:500])
        with pytest.raises(TypeError):
            lm.learn_many(["fine", 5])
        assert lm.log_prob(TEST[0]) == before

        for each in plain, lm:
            assert each.forget(author="a1") == 1000
            assert each.learn("an edit", id=0) == "0"
            each.learn_many([Post("first", "auto:1"), "", Post("twice", "x"), Post("w1 " * 5000, "x")])
        assert ("1" in lm, "2" in lm, lm.forget(id="1")) == (False, True, 0)
        whole = merged(lm, tmp_path / "whole")
        assert set(whole.vocabulary) == set(plain.vocabulary)
        assert lm.stats()._replace(bytes=0) == whole.stats()._replace(bytes=0)
        assert lm.stats()[:2] == plain.stats()[:2]
        assert lm.perplexity(TEST) == pytest.approx(whole.perplexity(TEST), rel=1e-12)
        for context in "", "w1", "w8 w2", "unheard", "w1 " * 5000:
            assert lm.predict(context, 5) == whole.predict(context, 5)
            options = {"seed": 3, "max_tokens": 8, "min_tokens": 3, "blocked": ["w1"]}
            assert lm.generate(context, **options) == whole.generate(context, **options)

        for option in {"max_copy": 3}, {"author": "a0"}:
            with pytest.raises(ValueError, match="the whole history"):
                lm.generate(**option)
        with pytest.raises(TypeError, match=r"generate\(\) got an unexpected keyword 'temprature'"):
            lm.generate(temprature=0)

        lm.save()
        sizes = lm.shard_sizes()
        assert sum(size.tokens for size in sizes) == lm.stats().tokens
        assert min(size.cells for size in sizes) < lm.stats().tokens
        assert sum(lm.forget(author=author) for author in ("a0", "a2")) == 1999
        assert sum(lm.forget(id=id) for id in ("0", "x", "auto:1", "auto:2")) == 4
        lm.save()
        assert lm.stats()._replace(bytes=0) == (0, 0, 1, 0, 0)
        assert [size.cells for size in lm.shard_sizes()] == [4, 4, 4]  # the opening markers, and one gap


def test_killed_workers_and_a_crashed_save_change_nothing(tmp_path, monkeypatch):
    """With integer ids the root draws random numbers too, which its replicas must do alike."""
    monkeypatch.setattr(rounds, "MOST_VISITS", 1000)  # as if there were billions of tokens
    posts = [
        Post([int(word[1:]) for word in post.text.split()], post.id, post.author) for post in TRAIN[:600]
    ]

    def steps(lm):
        yield lm.learn_many(posts[:200])
        yield lm.forget(author="a0")
        yield lm.learn_many(posts[200:400])
        yield lm.learn_many(posts[400:])

    with ShardedLanguageModel(tmp_path / "calm", 2, 400) as lm:
        list(steps(lm))
        lm.merge(tmp_path / "expected")
    with ShardedLanguageModel(tmp_path / "rough", 2, 400) as lm:
        work = steps(lm)
        next(work), next(work)
        lm.save()
        next(work)
        with monkeypatch.context() as patch:
            # The driver writes its file after the shards have written theirs.
            patch.setattr("streams.base.model.write_model", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                lm.save()
    with ShardedLanguageModel.load(tmp_path / "rough") as lm:
        assert lm.stats().messages == 133
        change, rounds_done = lm.group.change, []

        def change_and_kill(*arguments):
            rounds_done.append(arguments[0])
            if len(rounds_done) == 9:  # in the middle of a message, and after a snapshot that is too
                kill_worker(lm.group, 1)
            return change(*arguments)

        lm.group.change, lm.group.log_limit = change_and_kill, 100_000
        lm.learn_many(posts[200:400])
        lm.learn_many(posts[400:])
        assert lm.group.recoveries == 1
        lm.merge(tmp_path / "found")
        lm.save()
    assert (tmp_path / "found").read_bytes() == (tmp_path / "expected").read_bytes()
    assert len(list((tmp_path / "rough").glob("shard.*"))) == 2


def test_the_commands(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "lm"

    def imm(line):
        result = CliRunner().invoke(
            app, [*line.split(), "-m", "lm", "--ray", address], catch_exceptions=False
        )
        return json.loads(result.stdout.splitlines()[0]) if "--json" in line else result.stdout

    (tmp_path / "a.csv").write_text("id,text\n1,the cat sat\n2,my password is xyzzy\n3,the cat ran\n")
    assert imm("learn a.csv --shards 1 --json")["messages"] == 3
    assert on_disk(folder, b"xyzzy")
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}

    checkpoint = ShardedCheckpoint(folder, lambda: ShardedLanguageModel.load(folder))
    assert imm("forget --id 2 --json") == {"forgotten": 1}  # through the running writer
    assert not on_disk(folder, b"xyzzy")
    with pytest.raises(OSError, match="another writer"):
        checkpoint.models[0].save()
    checkpoint.learn(Post("only in the journal", "j"))
    checkpoint._torn = True  # so that it ends without saving, as if killed
    checkpoint.close()

    assert imm("predict only --json")["token"] == "in"
    with open("a.csv", "a") as file:
        file.write("4,the dog sat\n")
    report = imm("learn a.csv --json")
    assert (report["learned"], report["messages"]) == (1, 4)
    imm("merge whole")
    whole = InfiniteMarkovModel.load("whole")
    expected = whole.perplexity(["the cat sat", "my password is xyzzy", "the cat ran", "the dog sat"])
    assert imm("eval a.csv --json")["perplexity"] == pytest.approx(expected)
    assert imm("info --json")["settings"] == {**whole.settings, "shards": 1}

    with pytest.raises(ValueError, match="needs --ray"):
        CliRunner().invoke(app, ["info", "-m", "lm"], catch_exceptions=False)
    driver = read_model(folder / "driver", ShardedLanguageModel.kind)
    driver.arrays["root.dishes"][0, 1] += 1
    write_model(folder / "driver", ShardedLanguageModel.kind, driver)
    with pytest.raises(ModelFileError, match="shard 0 is wrong"):
        imm("info")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"adaptive": True}, "only the plain"), ({"window": 9}, "no window"), ({"shards": 0}, "shards")],
)
def test_what_does_not_shard_is_refused(tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        ShardedLanguageModel(tmp_path / "lm", **settings)
    assert not list(tmp_path.iterdir())


def test_spacing_is_learned_edited_and_forgotten(tmp_path):
    code, chat = "if  C++ in /usr/bin:\n\trun -d --build\n", "well :) really :D"
    with ShardedLanguageModel(tmp_path / "lm", 2) as lm:
        lm.learn_many([code, chat] * 3 + [*sentences(50, 1)])
        lm.learn("zig\u2003zag", id="z")
        assert "if" + lm.generate("if", temperature=0) == code
        lm.learn("zig   zag", id="z")
        assert lm.generate("zig", temperature=0) == "   zag"
        lm.save()
    with ShardedLanguageModel.load(tmp_path / "lm") as lm:
        lm.forget(id="z")
        assert "well" + lm.generate("well", temperature=0) == chat
        whole = merged(lm, tmp_path / "whole")
    assert "if" + whole.generate("if", temperature=0) == code
    assert "\u2003".encode() not in (tmp_path / "whole").read_bytes()
