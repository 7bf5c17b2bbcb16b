"""`imm eval --plot`, and the notebook display."""

import copy
import json
import sys

import numpy as np
import pytest

from imm import InfiniteMarkovModel
from imm.cli import main
from imm.plot import trace

LINES = [f"the {a} cat sat on the {b} mat" for a in ("red", "old", "fat") for b in ("wet", "new")] * 20


@pytest.fixture
def small():
    lm = InfiniteMarkovModel()
    lm.learn_many(["the dog sat on a log"] * 3)
    return lm


@pytest.mark.parametrize("learn", [False, True])
def test_a_curve_adds_up_to_the_perplexity(small, learn):
    expected = copy.deepcopy(small).perplexity(LINES, learn)
    curve = trace(small, LINES, learn)
    assert curve.perplexity == pytest.approx(expected)
    assert curve.tokens.sum() == 9 * len(LINES)
    assert curve.orders.sum() == pytest.approx(1)
    losses = curve.losses / curve.tokens
    assert (losses[-10:].mean() < losses[0] / 2) == learn


def test_the_histogram_shows_the_posterior_of_the_orders(small):
    plot = pytest.importorskip("imm.plot")
    curve = trace(small, ["the dog sat"], learn=False)
    first_order = np.mean([each.orders[0] for each in small.explain("the dog sat")])
    bars = [bar.get_height() for bar in plot.draw(curve, curve).axes[1].containers[0]]
    assert (bars[0], sum(bars)) == pytest.approx((first_order, 1))


@pytest.fixture
def evaluate(small, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    small.save("model.png")
    (tmp_path / "text.txt").write_text("\n".join(LINES))

    def command(options):
        monkeypatch.setattr(sys, "argv", f"imm eval text.txt -m model.png --json {options}".split())
        with pytest.raises(SystemExit) as end:
            main()
        output, errors = capsys.readouterr()
        return errors if end.value.code else json.loads(output)

    return command


@pytest.mark.parametrize(
    ("learn", "name", "magic"), [("", "a.png", b"\x89PNG"), ("--learn", "a.svg", b"<?xml")]
)
def test_plotting_leaves_the_figures_as_they_were(evaluate, tmp_path, learn, name, magic):
    pytest.importorskip("matplotlib")
    assert evaluate(f"{learn} --plot {name}") == pytest.approx(evaluate(learn))
    assert (tmp_path / name).read_bytes().startswith(magic)


def test_a_bad_target_is_refused(evaluate):
    pytest.importorskip("matplotlib")
    assert "must end in" in evaluate("--plot text.txt")
    assert "model itself" in evaluate("--plot model.png")


def test_the_missing_extra_is_named(evaluate, monkeypatch):
    monkeypatch.delitem(sys.modules, "imm.plot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    assert ".[report]" in evaluate("--plot a.png")


def test_the_notebook_display_shows_phrases_as_text():
    lm = InfiniteMarkovModel(tokens="whitespace")
    assert "0 messages" in lm._repr_html_()
    lm.learn_many(["<script> \ud800 alert"] * 20)
    shown = lm._repr_html_().encode()
    assert b"&lt;script&gt;" in shown
    assert b"<script>" not in shown
