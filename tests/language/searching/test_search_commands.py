"""`imm search`, `imm score` and `imm forget --containing`."""

import pytest
from typer.testing import CliRunner

from imm import InfiniteMarkovModel
from imm.cli import app
from language.corpora import TEA
from language.test_cli import imm, records
from streams import Checkpoint, Post
from streams.errors import BadValue


@pytest.fixture
def model(tmp_path):
    lm = InfiniteMarkovModel(adaptive=False)
    lm.learn_many([Post(text, f"m{number}", "ann") for number, text in enumerate(TEA)])
    lm.learn("the key\nis in \x1b[2J", id="odd")
    lm.save(tmp_path / "model")
    return "-m", tmp_path / "model"


def test_search_counts_and_shows_the_newest(model):
    assert imm("search", "is in", "-k", 2, *model).splitlines() == [
        "3 occurrences. The newest 2:",
        "odd        the key is in \\x1b[2J",
        "m2 by ann  the milk is in the jug",
    ]
    match = {"id": "m1", "author": "ann", "start": 8, "end": 21, "text": TEA[1]}
    assert records("search", "-", "--longest", *model, input="it is in the pot\n") == [{"matches": [match]}]
    assert imm("search", "walrus", "--longest", *model) == "No ending occurs.\n"
    assert records("search", "walrus", *model) == [{"count": 0, "matches": []}]


def test_search_lists_copies(model):
    arguments = "search", "So pour the tea and go", "--copied", *model
    assert imm(*arguments) == "No stretch of 6 tokens occurs in a message.\n"
    assert imm(*arguments, "--min-tokens", 3) == "3-19  m3  pour the tea and\n"


@pytest.mark.parametrize("is_being_written", [False, True])
def test_forget_containing(model, is_being_written):
    checkpoint = is_being_written and Checkpoint(model[1], InfiniteMarkovModel.load(model[1]))
    assert imm("forget", "--containing", "the milk", *model) == "Forgot 2 messages.\n"
    assert InfiniteMarkovModel.load(model[1]).ids() == ["m0", "m1", "odd"]
    assert not any(b"milk" in file.read_bytes() for file in model[1].parent.iterdir())
    if checkpoint:
        checkpoint.close()


def test_score_gives_a_row_for_each_message_and_filters(model, tmp_path):
    lines = [TEA[0], "stove the on walrus", TEA[1]]
    (source := tmp_path / "lines.txt").write_text("\n".join(lines))
    scores = InfiniteMarkovModel.load(model[1]).score_many(lines, end=False)
    assert records("score", source, "--no-end", *model) == [
        {"id": str(number), **score._asdict(), "text": line}
        for number, (score, line) in enumerate(zip(scores, lines, strict=True), 1)
    ]
    assert imm("score", source, "--max-perplexity", 20, "--text", *model).splitlines() == lines[::2]
    id, _, _, tokens, unknown, text = imm("score", source, "--min-perplexity", 20, *model).split("\t")
    assert (id, tokens, unknown, text) == ("2", "5", "1", f"{lines[1]}\n")
    (source := tmp_path / "posts.jsonl").write_text('{"id": "x7", "text": "the\\ttea\\nis"}\n')
    assert imm("score", source, *model).split("\t")[::5] == ["x7", "the tea is\n"]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["search", " "], "empty"),
        (["search", "tea", "--longest", "--copied"], "together"),
        (["forget", "--containing", ""], "empty"),
        (["score", "-", "--min-perplexity", "9", "--max-perplexity", "3"], "--max-perplexity"),
    ],
)
def test_mistakes_are_named(model, arguments, error):
    with pytest.raises(BadValue, match=error):
        CliRunner().invoke(app, [*arguments, *map(str, model)], catch_exceptions=False)
