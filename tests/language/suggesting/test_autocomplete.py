import curses
import runpy
import sys
from pathlib import Path
from unittest.mock import Mock

from language.corpora import TEA


def test_the_demo_completes_and_learns(tmp_path, monkeypatch):
    (path := tmp_path / "tea.txt").write_text("\n".join(TEA))
    screen = Mock(spec=curses.window)
    screen.getmaxyx.return_value = 24, 80
    screen.get_wch.side_effect = [*"a ketx\x7f\tzebra\nze", curses.KEY_RESIZE, "\t", "\x04"]
    monkeypatch.setattr(sys, "argv", ["autocomplete.py", str(path)])
    monkeypatch.setattr(curses, "use_default_colors", lambda: None)
    monkeypatch.setattr(curses, "wrapper", lambda function, model: function(screen, model))
    runpy.run_path(str(Path(__file__).parents[3] / "demos" / "autocomplete.py"), run_name="__main__")
    typed = [call.args[2] for call in screen.addstr.call_args_list]
    assert "> a kettle zebra" in typed
    assert typed[-1] == "> zebra "
    assert "Learned: a kettle zebra" in [call.args[2] for call in screen.insstr.call_args_list]
