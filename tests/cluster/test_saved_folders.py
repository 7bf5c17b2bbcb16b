"""Folders of two shards that version 0.1.0 saved, after learning Ann's and Bo's posts."""

import shutil
from pathlib import Path

import pytest

from athdp.cluster import ShardedATHDP
from imm.cluster import ShardedLanguageModel

SAVED = Path(__file__).parents[1] / "saved_models/format1/sharded"


def test_a_language_model_opens_and_goes_on_to_learn_spacing(tmp_path):
    with ShardedLanguageModel.load(shutil.copytree(SAVED / "language", tmp_path / "lm")) as lm:
        assert lm.log_prob("the pot") == pytest.approx(-6.810035419999429)
        assert lm.generate("Warm the pot", temperature=0) == ", then pour."
        lm.learn_many(["C++ :D"] * 3)
        assert lm.forget(author="bo") == 1
        lm.save()
    with ShardedLanguageModel.load(tmp_path / "lm") as lm:
        assert lm.generate("C", temperature=0) == "++ :D"


def test_a_topic_model_opens(tmp_path):
    with ShardedATHDP.load(shutil.copytree(SAVED / "topics", tmp_path / "topics")) as model:
        assert (model.ids(), model.stats().tokens, model.forget(author="bo")) == (["a", "b"], 6, 1)
