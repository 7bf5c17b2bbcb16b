"""Files that an earlier version wrote open whole. saved_models/make.py wrote them."""

import json

import pytest
from saved_models.make import FOLDER, answers

from athdp import ATHDP
from imm import InfiniteMarkovModel
from streams import Post, feed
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
    assert answers(model) == [pytest.approx(part, 1e-4) if type(part) is float else part for part in recorded]
    assert feed([Post("", "gone")], model).suppressed == 1
    model.resample()
    assert (model.forget(author="ann"), model.forget(author="bo"), model.stats().tokens) == (4, 4, 0)
