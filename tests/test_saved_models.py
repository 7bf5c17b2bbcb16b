"""Files that an earlier version wrote open whole. saved_models/make.py wrote them."""

import gzip
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from saved_models.make import FOLDER, POSTS, answers
from streaming.helpers import append, held, new_model

from athdp import ATHDP
from imm import InfiniteMarkovModel
from streams import Post, feed, read
from streams.storage.modelfile import FORMAT_VERSION

RECORDS = sorted(FOLDER.glob("format*/*.json"))


def test_the_current_format_has_a_file_of_each_kind():
    names = {record.stem for record in RECORDS if record.parent.name == f"format{FORMAT_VERSION}"}
    assert names == {"plain.imm", "adaptive.imm", "ids.imm", "style.athdp"}


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: f"{record.parent.name}/{record.stem}")
def test_a_saved_model_gives_its_recorded_answers_and_can_forget_all(record):
    path = record.with_suffix("")
    model = (ATHDP if path.suffix == ".athdp" else InfiniteMarkovModel).load(path)
    recorded = json.loads(record.read_text())
    found = answers(model)
    if record == FOLDER / "format1" / "style.athdp.json":
        guesses = slice(-23, -5)  # its weights are learned again; topics/test_style.py checks the result
        del found[guesses], recorded[guesses]
    if record == FOLDER / "format1" / "adaptive.imm.json":  # it is learned again, by today's experts
        anew = InfiniteMarkovModel()
        anew.learn_many(POSTS)
        recorded[-12:] = [pytest.approx(part, 0.02) for part in answers(anew)[-12:]]
    assert found == [pytest.approx(part, 1e-4) if type(part) is float else part for part in recorded]
    assert feed([Post("", "gone")], model).suppressed == 1
    model.resample()
    assert (model.forget(author="ann"), model.forget(author="bo"), model.stats().tokens) == (4, 4, 0)


HELD = Counter(
    [f"post{n}" for n in range(40) if n not in (3, 23, 25)]
    + [f"line{n}" for n in range(40) if n not in (15, 35)]
    + ["direct"]
)


@pytest.fixture(params=sorted(FOLDER.glob("format*/killed")), ids=lambda folder: folder.parent.name)
def killed(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "killed"))


def resumed(*sources):
    models = new_model(), ATHDP("whitespace", style=False)
    tally = feed(read(list(map(Path, sources))), *models, checkpoint="models", scope=True)
    assert models[0].ids() == models[1].ids()
    return tally, held(models[0])


def test_a_killed_writers_models_open_with_their_journals_and_ids(killed):
    model = InfiniteMarkovModel.load("models/0.InfiniteMarkovModel")
    assert (held(model), model.notes) == (HELD, {})
    assert ATHDP.load("models/1.ATHDP").ids() == model.ids()
    assert [model.forget(id=id) for id in (4, "../posts.csv#24", "auto:1", 3)] == [1, 1, 1, 0]


def grown():
    append("posts.csv", "40,ann,new\n")
    return "posts.csv", "chat.log"


def rotated():
    append("chat.log", "new\n")
    Path("chat.log").rename("chat.log.1")
    Path("chat.log").touch()
    return "posts.csv", "chat.log"


def compressed():
    Path("all.csv.gz").write_bytes(gzip.compress(Path("posts.csv").read_bytes() + b"40,ann,new\n"))
    return "all.csv.gz", Path("chat.log").rename("talk.txt")


def edited():
    Path("chat.log").write_text(Path("chat.log").read_text().replace("line7\n", "line7\nnew\n"))
    Path("posts.csv").write_text(Path("posts.csv").read_text().replace(",", ";"))
    return "posts.csv", "chat.log"


def exported():
    header, *rows = Path("posts.csv").read_text().splitlines(keepends=True)
    Path("export.csv").write_text("".join([header, "40,ann,new\n", *reversed(rows)]))
    return ["export.csv"]


@pytest.mark.parametrize("handle", [grown, rotated, compressed, edited, exported])
def test_a_killed_writers_sources_resume_without_doubling(killed, handle):
    sources = handle()
    assert resumed(*sources)[1] == HELD + Counter(["new"])
    assert resumed(*sources)[0].learned == 0


def test_a_resumed_source_may_then_be_edited(killed):
    resumed("posts.csv", "chat.log")
    Path("chat.log").write_text("".join(f"line{n}\n" for n in range(25, 40) if n != 30))
    assert resumed("chat.log")[1] == HELD
