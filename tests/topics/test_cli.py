import csv
import json
import runpy
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from athdp import ATHDP, Simulation
from athdp.cli import main
from imm import InfiniteMarkovModel
from streams import Checkpoint, Post


def write_posts(path, posts):
    path.write_text("".join(json.dumps(asdict(post)) + "\n" for post in posts))


@pytest.fixture
def athdp(monkeypatch, capsys, tmp_path):
    """Run a command in a folder that holds a model, and return its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["athdp", *line.split()])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    forum = Simulation()
    write_posts(tmp_path / "train.jsonl", forum.posts(300))
    write_posts(tmp_path / "test.jsonl", forum.posts(5))
    assert command("learn train.jsonl -m model")[0] == 0
    return command


def records(result):
    status, output, errors = result
    assert status == 0, errors
    return [json.loads(line) for line in output.splitlines()]


def test_topics_as_json_are_the_models(athdp):
    model = ATHDP.load("model")
    for options, topics in [
        ("", model.topics()),
        ("--section /home/ --top 2", model.section_topics("home")[:2]),
        ("--author sim01 --words 3", model.author_topics("sim01", 3)),
    ]:
        found = records(athdp(f"topics -m model --json {options}"))
        assert [(topic["id"], tuple(topic["words"])) for topic in found] == [(t.id, t.words) for t in topics]
    assert [row["section"] for row in records(athdp("topics -m model --tree --json"))] == model.sections()


def test_attribute_eval_and_info(athdp):
    guesses = records(athdp("attribute test.jsonl -m model -k 2 --json"))
    assert [len(guess["authors"]) for guess in guesses] == [2] * 5
    (scores,) = records(athdp("eval test.jsonl -m model --json"))
    assert scores["posts"] == 5
    assert 1 < scores["perplexity"] < 100
    (facts,) = records(athdp("info -m model --json"))
    assert (facts["messages"], facts["settings"]["tokens"]) == (300, "content")


def test_resample_and_forget_change_the_file(athdp):
    before = ATHDP.load("model")
    assert athdp("resample -m model --sweeps 2")[0] == 0
    before.resample(2)
    assert ATHDP.load("model").topics() == before.topics()
    assert athdp("forget -m model --author sim01")[0] == 0
    assert "sim01" not in ATHDP.load("model").authors()


def test_learn_says_what_it_replaced_passed_over_and_held_back(athdp):
    posts = list(Simulation().posts(300))
    assert athdp(f"forget -m model --id {posts[5].id}")[1] == "Forgot 1 message.\n"
    shutil.copy("model", "twin")
    posts[9] = replace(posts[9], text="reworded walrus")
    write_posts(Path("export.jsonl"), posts)
    assert athdp("learn export.jsonl -m model")[1].startswith(
        "Learned 1 message, which replaced an earlier wording. Passed over 298 known messages. "
        "Held back 1 forgotten message. model holds 299 messages"
    )
    (tally,) = records(athdp("learn export.jsonl -m twin --json"))
    assert [tally[name] for name in ("learned", "replaced", "known", "suppressed")] == [1, 1, 298, 1]


def test_each_command_warns_once_of_a_missing_journal(athdp):
    with Checkpoint("model", ATHDP()):
        saved = Path("model").read_bytes()
    queries = "topics", "attribute test.jsonl", "similar sim01", "eval test.jsonl", "info", "report"
    for number, line in enumerate([*queries, "resample --sweeps 1", "learn test.jsonl", "forget --id 1"]):
        Path(f"copy{number}").write_bytes(saved)
        status, _, errors = athdp(f"{line} -m copy{number}")
        assert (status, errors.count(f"warning: the journal of copy{number} is missing")) == (0, 1), line


def test_a_bad_record_is_named_and_nothing_learned_is_lost(athdp):
    Path("more.jsonl").write_text('{"text": "walrus"}\n{"text": oops\n')
    status, _, errors = athdp("learn more.jsonl -m model")
    assert status == 1
    assert "more.jsonl" in errors
    assert "2" in errors
    assert ATHDP.load("model").stats().messages == 301


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("topics -m missing", "missing"),
        ("resample -m missing", "missing"),
        ("topics -m train.jsonl", "not a streamgram model"),
        ("topics -m model --section nowhere", "nowhere"),
        ("topics -m model --author nobody", "nobody"),
        ("topics -m model --author sim01 --tree", "--author"),
        ("learn test.jsonl -m model --author-weight 1", "author_weight"),
        ("attribute test.jsonl -m model --device abacus", "abacus"),
    ],
)
def test_a_mistake_gets_one_line(athdp, line, named):
    status, _, errors = athdp(line)
    assert (status, errors.count("\n")) == (1, 1)
    assert named in errors


def test_users_text_stays_text(athdp):
    odd = "\x1b[2J[bold]x\ud83d"
    write_posts(Path("odd.jsonl"), [Post(f"{odd} {odd}", odd, odd, odd)])
    assert athdp("learn odd.jsonl -m odd --tokens whitespace")[0] == 0
    for line in "topics", "topics --tree", "attribute odd.jsonl":
        status, output, _ = athdp(f"{line} -m odd")
        assert status == 0
        assert "\x1b" not in output
        assert "[bold]x" in output


def test_views_for_people(athdp):
    for line, shown in (
        ("info", "style=True"),
        ("eval test.jsonl", "perplexity"),
        ("topics --tree --section home", "garden"),
    ):
        assert shown in athdp(f"{line} -m model")[1]


def test_the_demo(athdp):
    status, output, _ = athdp("demo --posts 300")
    assert status == 0
    assert all(shown in output for shown in ("Topics after 300 posts", "espresso", "kitchen", "guess"))
    assert all(shown in output for shown in ("Its themes", "New subject: ", "kiln"))


def test_the_demo_script(athdp, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["forum_topics.py", "train.jsonl"])
    runpy.run_path(str(Path(__file__).parents[2] / "demos" / "forum_topics.py"), run_name="__main__")
    assert "posts of sim01" in capsys.readouterr().out


def test_attribute_says_why_and_similar_lists_authors(athdp):
    guesses = records(athdp("attribute test.jsonl -m model --why --strangers 0 --json"))
    assert all(clue["weight"] > 0 for guess in guesses for clue in guess["clues"])
    assert any(guess["clues"] for guess in guesses)
    name = guesses[0]["authors"][0]["author"]
    similar = records(athdp(f"similar {name} -m model -k 2 --json"))
    assert len({name, *(record["author"] for record in similar)}) == 3


def test_workers_and_a_device_reach_the_model(athdp):
    twin = ATHDP.load("model")
    twin.workers = 2
    twin.resample(2, "cpu")
    assert athdp("resample -m model --sweeps 2 --workers 2 --device cpu")[0] == 0
    assert (ATHDP.load("model").workers, ATHDP.load("model").topics()) == (2, twin.topics())
    scores = [records(athdp(f"eval test.jsonl -m model --json --workers {count}")) for count in (1, 3)]
    assert scores[0] == scores[1]
    assert athdp("learn test.jsonl -m model --workers 3")[0] == 0
    assert ATHDP.load("model").workers == 3


def test_themes_are_listed_and_opened(athdp):
    themes = ATHDP.load("model").themes(3)
    assert [row["label"] for row in records(athdp("themes -m model -n 3 --json"))] == [
        t.label for t in themes
    ]
    assert all(theme.label in athdp("themes -m model -n 3")[1] for theme in themes)
    opened = athdp("themes -m model -n 3 --theme 1")[1]
    assert all(
        part in opened for part in (themes[1].examples[0], themes[1].sections[0], themes[1].authors[0])
    )
    assert "there is no theme 3" in athdp("themes -m model -n 3 --theme 3")[2]


def test_assign_answers_every_row_under_its_own_id(athdp):
    Path("rows.csv").write_text("id,text\n007,rook pawn\n=1+1,\n,zebra\n")
    rows = list(csv.DictReader(athdp("assign rows.csv -m model")[1].splitlines()))
    assert [(row["id"], bool(row["theme"])) for row in rows] == [
        ("007", True),
        ("'=1+1", False),
        ("3", False),
    ]
    assert "pawn" in rows[0]["label"]
    reported = [row for row in records(athdp("report -m model --json")) if row["table"] == "posts"]
    assert [
        (f"train.jsonl#{row['id']}", row["theme"])
        for row in records(athdp("assign train.jsonl -m model --json"))
    ] == [(row["post"], row["theme"]) for row in reported]


def test_stop_words_come_from_a_file(athdp):
    Path("stop.txt").write_text("Bread\nchess\n")
    for _ in range(2):
        assert athdp("learn train.jsonl -m other --stop-words stop.txt")[0] == 0
    assert {"bread", "chess", "dough"} & set(ATHDP.load("other").vocabulary) == {"dough"}
    assert "cannot change" in athdp("learn train.jsonl -m model --stop-words stop.txt")[2]


def test_watch_prints_a_subject_once_even_across_runs(athdp):
    posts = [Post(f"Kiln, glaze, clay and wheel \x1b[{n}", f"k{n}", "potter") for n in range(12)]
    write_posts(Path("live.jsonl"), posts[:8])
    shutil.copy("model", "twin")
    (alert,) = records(athdp("watch live.jsonl -m model --json"))
    assert (alert["kind"], alert["authors"], alert["posts"][0]["text"]) == ("new", ["potter"], posts[0].text)
    write_posts(Path("live.jsonl"), posts)
    assert records(athdp("watch live.jsonl -m model --json")) == []
    assert ATHDP.load("model").stats().messages == 312
    output = athdp("watch live.jsonl -m twin")[1]
    assert (output.count("New subject: kiln"), "\x1b" in output) == (1, False)


def test_resample_reaches_a_running_writer(athdp):
    twin = ATHDP.load("model")
    twin.resample(3)
    with Checkpoint("model", ATHDP()) as checkpoint:
        assert "writer did 3 sweeps" in athdp("resample -m model --sweeps 3")[1]
        assert ATHDP.load("model").posts() == checkpoint.models[0].posts() == twin.posts()
        assert athdp("resample -m model --device nowhere")[0] == 1
        checkpoint.learn(Post("still learning"))
    with Checkpoint("chat", InfiniteMarkovModel(adaptive=False)):
        assert "not ATHDP" in athdp("resample -m chat")[2]
