import csv
import json
import re
import sys
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from athdp import ATHDP, Simulation
from athdp.cli import main
from athdp.report import Report
from athdp.report.counts import Division
from athdp.report.periods import cut_into_periods
from athdp.report.trends import find_trends
from athdp.themes.tally import tally
from streams import Checkpoint, Post
from topics.report.forums import (
    AWKWARD,
    AWKWARD_POSTS,
    LATE_THEME,
    START,
    awkward_model,
    dated_model,
    learned,
)


@pytest.fixture(scope="module")
def tables():
    return Report(dated_model()).tables()


def mix(rows, kind, name):
    return {row.get("topic", row.get("theme")): row["share"] for row in rows if row[kind] == name}


def test_the_tables_agree_with_the_model(tables):
    model = dated_model()
    assert [(row["topic"], row["share"]) for row in tables["topics"]] == [t[:2] for t in model.topics()]
    for path in model.sections():
        expected = {topic.id: topic.weight for topic in model.section_topics(path)}
        assert mix(tables["section_topics"], "section", path) == pytest.approx(expected)
    for name in model.authors():
        expected = {topic.id: topic.weight for topic in model.author_topics(name)}
        assert mix(tables["author_topics"], "author", name) == pytest.approx(expected)
    assert [row["posts"] for row in tables["periods"]] == [35] * 20
    assert tables["sections"][0] == {
        "section": "",
        "posts": 700,
        "tokens": model.stats().tokens,
        "authors": 13,
    }


def test_only_the_late_theme_is_new_and_its_examples_are_about_it(tables):
    (new,) = [row for row in tables["topics"] if row["trend"] == "new"]
    assert set(new["label"].split()) < set(LATE_THEME.split())
    assert new["born"] == "2024-04-29"  # the Monday before post 600
    best = next(row["post"] for row in tables["examples"] if row["topic"] == new["topic"])
    (post,) = [row for row in tables["posts"] if row["post"] == best]
    assert (post["author"], post["topic"]) == ("potter", new["topic"])
    assert LATE_THEME in post["text"]


def test_every_post_is_exported_with_the_theme_that_assign_gives_it(tables):
    model = dated_model()
    themes = model.themes()
    assert [(row["theme"], row["probability"]) for row in tables["posts"]] == themes.assign(
        " ".join(post.tokens) for post in model.posts()
    )
    assert [(row["label"], row["share"]) for row in tables["themes"]] == [(t.label, t.weight) for t in themes]
    assert mix(tables["section_themes"], "section", "") == pytest.approx({t.id: t.weight for t in themes})
    assert [row["label"] for row in tables["topics"]] == [" ".join(topic.words) for topic in model.topics(4)]
    assert len(Report(model, themes=3).tables()["themes"]) == 3


def trend_of(counts):
    """Of a topic that has so many of each week's 100 posts, for 40 weeks."""
    is_in = (np.arange(100) < np.array(counts)[:, None]).ravel()
    periods = cut_into_periods([START + timedelta(weeks=number // 100) for number in range(4000)])
    trend = find_trends(Division("topic", "tokens", [0, 1], tally(np.arange(4000), is_in * 1)), periods)[1]
    return trend.trend, periods.names.index(trend.born)


def test_what_has_fallen_silent_is_not_rising_and_strays_are_no_birth():
    assert trend_of([2] * 32 + [20] * 8) == ("rising", 0)
    assert trend_of([2] * 32 + [40] * 3 + [0] * 5)[0] is None
    assert trend_of([0, 3, 0, 0, 2] * 2 + [0] * 23 + [20] * 7) == ("new", 33)
    assert trend_of([1, 0] * 3 + [30, 20] + [0] * 32) == (None, 6)


def test_bare_years_are_not_cut_into_months():
    assert cut_into_periods([START.replace(year=year) for year in (2010, 2012)]).names == [
        "2010",
        "2011",
        "2012",
    ]


def test_rising_fading_and_steady_topics_are_told_apart():
    def texts(chess, bread):
        return (
            ["pawn rook knight " * 5] * chess + ["rye flour oven " * 5] * bread + ["sail mast keel " * 5] * 5
        )

    model = learned(texts(1, 4) * 24 + texts(5, 0) * 6)
    model.resample(20)
    trends = {min(row["label"].split()[:3]): row["trend"] for row in Report(model).tables()["topics"][:3]}
    assert trends == {"knight": "rising", "flour": "fading", "keel": None}


@pytest.mark.parametrize(
    ("step", "unit", "first"),
    [
        (timedelta(seconds=20), "minute", "2024-01-01 00:00"),
        (timedelta(minutes=20), "hour", "2024-01-01 00:00"),
        (timedelta(hours=12), "day", "2024-01-01"),
        (timedelta(days=3), "week", "2024-01-01"),
        (timedelta(days=10), "month", "2024-01"),
        (timedelta(days=40), "quarter", "2024 Q1"),
        (timedelta(days=200), "year", "2024"),
    ],
)
def test_periods_suit_the_span_and_leave_strays_out(step, unit, first):
    times = [START + n * step for n in range(100)]
    periods = cut_into_periods([*times, None, START.replace(year=1900)])
    assert (periods.unit, periods.names[0]) == (unit, first)
    assert periods.of_post[[0, 99, 100, 101]].tolist() == [0, len(periods.names) - 1, -1, -1]


@pytest.mark.parametrize("time", [None, START])
def test_without_a_span_of_time_posts_go_by_their_order(time):
    periods = cut_into_periods([time] * 25)
    assert periods.names == ["posts 1–10", "posts 11–20", "posts 21–25"]
    assert np.bincount(periods.of_post).tolist() == [10, 10, 5]


@pytest.mark.parametrize("posts", [[], [""], ["rye"], ["", "the"] * 20 + ["rye"]])
def test_tiny_models_give_every_file(posts, tmp_path):
    report = Report(learned(posts))
    assert all(path.stat().st_size for name in ("a.html", "a.csv") for path in report.save(tmp_path / name))
    report.save(tmp_path / "a.json")
    saved = json.loads((tmp_path / "a.json").read_text(), parse_constant=pytest.fail)
    assert saved["summary"]["posts"] == len(posts)


def test_a_model_of_integer_ids_has_a_report():
    tables = Report(learned([[1, 2, 2]], tokens=5)).tables()
    assert {row["word"] for row in tables["topic_words"]} == {1, 2}
    assert tables["posts"][0]["text"] == "1 2 2"


def test_how_many_posts_are_quoted_is_up_to_the_user():
    assert {row["text"] for row in Report(dated_model(), examples=0).tables()["posts"]} == {None}
    quoted = [
        Report(dated_model(), **options).html().count('"thread')
        for options in ({"examples": 0}, {}, {"all_posts": True})
    ]
    assert quoted[0] < 5 < quoted[1] < 300 < 660 < quoted[2]
    with pytest.raises(ValueError, match="examples"):
        Report(dated_model(), examples=-1)


def test_a_forgotten_post_is_in_no_later_report():
    posts = [Post("rye flour", author="ann"), Post("swordfish", author="gone", section="hidden")]
    model = learned(posts)
    assert "swordfish" in Report(model).html()
    model.forget(author="gone")
    assert not re.search(r'swordfish|"gone"|"hidden"', Report(model, posts, all_posts=True).html())


def test_json_is_exact_and_no_csv_cell_is_a_formula(tmp_path):
    report = Report(awkward_model(), AWKWARD_POSTS)
    report.save(tmp_path / "t.json")
    saved = json.loads((tmp_path / "t.json").read_text())
    assert [row["author"] for row in saved["authors"]] == sorted(AWKWARD)
    for path, rows in zip(report.save(tmp_path / "t.csv"), report.tables().values(), strict=True):
        lines = path.read_text("utf-8-sig").splitlines()
        assert len(lines) == 1 + len(rows)
        cells = [cell for delimiter in ",;" for row in csv.reader(lines, delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]
    assert "'=1+1," in (tmp_path / "t.authors.csv").read_text("utf-8-sig")


def test_the_export_for_pyldavis_holds_distributions_in_the_order_of_the_topics(tmp_path):
    model = learned([*Simulation().posts(100), "", "</script> " * 3], tokens="whitespace")
    (path,) = Report(model).save(tmp_path / "topics.npz")
    saved = dict(np.load(path))
    assert saved["topic_term_dists"].shape == (model.stats().topics, len(saved["vocab"]))
    for rows in saved["topic_term_dists"], saved["doc_topic_dists"]:
        assert rows.sum(axis=1) == pytest.approx(1)
    tokens = saved["doc_lengths"] @ saved["doc_topic_dists"]
    assert tokens / saved["term_frequency"].sum() == pytest.approx([t.weight for t in model.topics()])
    assert not saved["sort_topics"]
    assert "<" not in "".join(saved["vocab"])
    with pytest.raises(ValueError, match="two topics"):
        Report(ATHDP()).pyldavis()


def test_pyldavis_accepts_the_export(tables, tmp_path):
    pyldavis = pytest.importorskip("pyLDAvis")
    (path,) = Report(dated_model()).save(tmp_path / "topics.npz")
    prepared = pyldavis.prepare(**np.load(path), n_jobs=1, lambda_step=0.5)
    shares = prepared.topic_coordinates["Freq"] / 100
    assert shares.tolist() == pytest.approx([row["share"] for row in tables["topics"]])


def test_the_notebook_display_lists_topics_as_text():
    assert " ".join(dated_model().topics(8)[0].words) in dated_model()._repr_html_()
    shown = learned([Post("<img>", author="<script>")], tokens="whitespace")._repr_html_()
    assert "<td>&lt;img&gt;</td><td>&lt;script&gt;</td>" in shown
    assert "0 topics" in ATHDP()._repr_html_()


@pytest.fixture
def report_command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    learned(replace(post, author=None) for post in Simulation().posts(40)).save("forum.athdp")

    def command(line):
        monkeypatch.setattr(sys, "argv", ["athdp", "report", "-m", "forum.athdp", *line.split()])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return command


def test_the_command_writes_private_files(report_command, tmp_path):
    assert report_command("")[:2] == (0, "Wrote forum.html.\n")
    assert report_command("-o a.json -o a.csv -o a.npz")[0] == 0
    for name in "forum.html", "a.json", "a.topics.csv", "a.npz":
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
    rows = [json.loads(line) for line in report_command("--json")[1].splitlines()]
    assert {"topics", "sections", "posts"} < {row["table"] for row in rows}


@pytest.mark.parametrize(
    ("output", "complaint"),
    [("forum.athdp", "must end in"), ("link.html", "model itself"), ("t.csv", "model itself")],
)
def test_the_command_never_writes_over_the_model(report_command, tmp_path, output, complaint):
    before = (tmp_path / "forum.athdp").read_bytes()
    for link in "link.html", "t.posts.csv":
        (tmp_path / link).symlink_to("forum.athdp")
    status, _, errors = report_command(f"-o first.html -o {output}")
    assert (status, complaint in errors) == (1, True)
    assert (tmp_path / "forum.athdp").read_bytes() == before
    assert not (tmp_path / "first.html").exists()


def test_the_command_quotes_its_sources_and_leaves_them_alone(report_command, tmp_path):
    source = tmp_path / "posts.json"
    source.write_text(written := json.dumps({"id": 1, "text": "The rye is in!"}) + "\n")
    learned([Post("The rye is in!", "posts.json#1")]).save("forum.athdp")
    assert "Name the sources" in report_command("")[2]
    assert report_command("posts.json")[0] == 0
    assert "The rye is in!" in (tmp_path / "forum.html").read_text()
    assert "one of the sources" in report_command("posts.json -o posts.json")[2]
    assert source.read_text() == written


def test_the_command_honours_a_forget_that_is_only_in_the_journal(report_command, tmp_path):
    with Checkpoint(tmp_path / "live", ATHDP()) as checkpoint:
        checkpoint.learn(Post("swordfish", id="secret"))
        checkpoint.save()
        checkpoint.forget(id="secret")
        checkpoint.learn(Post("oolong"))
        output = report_command("-m live --json")[1]
    assert "oolong" in output
    assert "swordfish" not in output
