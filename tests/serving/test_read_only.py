"""A read-only server keeps up with whatever writes its file."""

import json
import subprocess
import sys
from itertools import islice

import pytest

from imm import InfiniteMarkovModel
from imm.server.openai.choices import Choice
from serving.served import LINES, command, eventually, following
from streams import Checkpoint, Post

SECRETS = ["swordfish", "xyzzy", "plugh"]


@pytest.fixture
def path(tmp_path):
    lm = InfiniteMarkovModel()
    lm.learn_many([*(Post(secret, id=secret) for secret in SECRETS), *LINES])
    lm.save(tmp_path / "notes.imm")
    return tmp_path / "notes.imm"


def files_beside(path):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in path.parent.iterdir()}


def forget_and_save(path, id):
    lm = InfiniteMarkovModel.load(path)
    lm.forget(id)
    lm.save(path)


def test_a_forget_leaves_the_answers_however_it_was_made(path):
    def leaves(secret):
        files = files_beside(path)
        eventually(lambda: not server.knows(secret))
        assert server.call("/complete", typed=secret[:3]) == {"completions": []}
        assert files_beside(path) == files

    untouched = files_beside(path)
    with command("-m", path, "--read-only") as server:
        assert all(map(server.knows, SECRETS))
        assert files_beside(path) == untouched

        forget_and_save(path, "swordfish")
        leaves("swordfish")

        subprocess.run([sys.executable, "-m", "imm", "forget", "-m", path, "--id", "xyzzy"], check=True)
        leaves("xyzzy")

        with Checkpoint(path, InfiniteMarkovModel(), every=3600) as writer:
            writer.learn(Post("news"))
            eventually(lambda: server.knows("news"))
            writer.forget("plugh")
            leaves("plugh")
            assert b"plugh" in path.read_bytes()  # so it was the journal that told the server

        files = files_beside(path)
        server.process.terminate()
        server.process.wait()
    assert files_beside(path) == files


def test_a_stream_under_way_goes_on_in_the_newer_model(path):
    with following(path) as server:
        pieces = server.lm.generate_stream(max_tokens=400, min_tokens=400, temperature=5, seed=0)
        choice = Choice(server.live, "See you", logprobs=10)
        list(choice.read_prompt(echo=True))
        steps = choice.generate(400, (), min_tokens=400, temperature=5, seed=0)
        assert "swordfish" in "".join(islice(pieces, 200))
        assert "swordfish" in "".join(step.text for step in islice(steps, 200))

        forget_and_save(path, "swordfish")
        eventually(lambda: not server.knows("swordfish"))
        later = [*pieces, *(json.dumps(step) for step in steps)]
        assert len(later) >= 400
        assert not any("swordfish" in piece for piece in later)

        scored = server.call("/score", text="See you later")
        assert scored["log_prob"] == pytest.approx(InfiniteMarkovModel.load(path).log_prob("See you later"))
        assert [each["text"] for each in scored["tokens"]] == ["See", " you", " later", ""]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b"not a model"),
        lambda path: InfiniteMarkovModel("bytes").save(path),
    ],
    ids=["deleted", "overwritten", "another tokenizer"],
)
def test_a_file_that_cannot_be_followed_shows_in_the_health_check_until_it_is_mended(path, spoil, caplog):
    with following(path) as server:
        spoil(path)
        eventually(lambda: server.get("/health").status_code == 503)
        assert "cannot be followed" in server.get("/health").json()["error"]["message"]
        assert server.knows("swordfish")

        other = InfiniteMarkovModel(adaptive=False)
        other.learn("mended")
        other.save(path)
        eventually(lambda: server.get("/health").status_code == 200)
        assert (server.knows("mended"), server.knows("swordfish")) == (True, False)
    (record,) = caplog.records
    assert not record.exc_info
