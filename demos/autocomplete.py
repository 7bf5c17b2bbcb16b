"""Suggestions as you type, from a model that learns each line:  python demos/autocomplete.py [FILE]

Tab takes the first suggestion, Enter teaches the line, and Ctrl-D ends. Needs a terminal with curses.
"""

import curses
import sys

from imm import InfiniteMarkovModel
from imm.sample_text import python_reference
from streams import read
from streams.text.escaping import printable


def type_lines(screen: curses.window, lm: InfiniteMarkovModel) -> None:
    curses.use_default_colors()
    typed, taught = "", ""
    while True:
        completions = lm.complete(typed, k=5)
        height, width = screen.getmaxyx()
        lines = ["Tab completes, Enter teaches, Ctrl-D ends.", taught, ""]
        lines += [f"  {each.probability:4.0%}  {each.text}" for each in completions]
        screen.erase()
        for row, line in enumerate(lines[:height]):
            screen.insstr(row, 0, printable(line), curses.A_DIM if row < 2 else curses.A_NORMAL)
        screen.addstr(min(2, height - 1), 0, f"> {printable(typed)[-max(1, width // 2 - 2) :]}")

        key = screen.get_wch()
        if key == "\x04":
            return
        if key == "\n":
            lm.learn(typed)
            typed, taught = "", f"Learned: {typed}"
        elif key == "\t" and completions:
            typed = typed[: completions[0].start] + completions[0].text + " "
        elif key in (curses.KEY_BACKSPACE, "\x7f", "\b"):
            typed = typed[:-1]
        elif isinstance(key, str) and key.isprintable():
            typed += key


print("Learning…")
model = InfiniteMarkovModel()
model.learn_many(read(sys.argv[1]) if len(sys.argv) > 1 else python_reference())
model.complete("th")  # compiles, on a first run
curses.wrapper(type_lines, model)
