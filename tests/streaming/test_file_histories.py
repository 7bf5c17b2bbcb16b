"""Random histories of real files, against an oracle that simply knows which message each line is."""

import gzip
import json
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from support.fuzzing import ROUNDS

from imm import InfiniteMarkovModel
from streaming.helpers import held, new_model
from streams import Checkpoint, feed, read
from streams.provenance.provenance import LONG_RUN

CHOICE = st.integers(0, 999)
ROTATIONS = [
    "app.log.{}",
    "app-2027-01-{:02}.log",
    "app.{}.log",
    "old/app.log.{}",
    "app.log-202701{:02}",
    "kept{}",
]


@dataclass
class File:
    lines: list = field(default_factory=list)  # of (message, word)
    is_half_written: bool = False
    style: int = 0  # how an export spells its records
    is_read: bool = False  # as it is now


class Histories(RuleBasedStateMachine):
    """Each message is one word that no other has, and each file is long enough to be told from chance."""

    @initialize(fields=st.sampled_from([None, (), ("author",), ("id",), ("id", "author"), ("time",)]))
    def start(self, fields):
        self.root = Path(tempfile.mkdtemp())
        self.folder, self.path = self.root / "logs", self.root / "0" / "model"
        (self.folder / "old").mkdir(parents=True)
        self.path.parent.mkdir()
        self.fields, self.numbers = fields, count(1)
        self.files, self.wording, self.ids, self.forgotten = {}, {}, {}, set()
        self.begin_log()

    def teardown(self):
        if hasattr(self, "root"):
            self.rerun()
            shutil.rmtree(self.root)

    def new_lines(self, how_many):
        return [(number, f"w{number}.") for number in (next(self.numbers) for _ in range(how_many))]

    def begin_log(self):
        self.write("app.log", File(self.new_lines(LONG_RUN + 4)))

    def spelled(self, message, word, style):
        if self.fields is None:
            return word + ("\r\n" if style else "\n")
        whole = {"id": message, "author": f"u{message % 3}", "time": 1e9 + message}
        return json.dumps({"text": word, **{name: whole[name] for name in self.fields}, "v": style}) + "\n"

    def write(self, name, file):
        lines = [self.spelled(*line, file.style) for line in file.lines]
        if file.is_half_written:
            lines[-1] = lines[-1].rstrip()[:-1]
        data = "".join(lines).encode()
        (self.folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        self.files[name], file.is_read = file, False

    def source(self):
        return read(self.folder, format="text" if self.fields is None else "jsonl")

    def some_name(self, choice):
        return sorted(self.files)[choice % len(self.files)]

    def finish_line(self):
        if (log := self.files["app.log"]).is_half_written:
            log.is_half_written = False
            self.write("app.log", log)

    @rule(how_many=st.integers(1, 5), half=st.booleans())
    def append(self, how_many, half):
        log = self.files["app.log"]
        log.lines, log.is_half_written = log.lines + self.new_lines(how_many), half
        self.write("app.log", log)

    @rule(pattern=st.sampled_from(ROTATIONS), by_copy=st.booleans())
    def rotate(self, pattern, by_copy):
        self.finish_line()
        name = pattern.format(next(self.numbers))
        (shutil.copy if by_copy else shutil.move)(self.folder / "app.log", self.folder / name)
        self.files[name] = self.files["app.log"]
        self.begin_log()

    @rule(choice=CHOICE, how=st.sampled_from(["compress", "rename", "copy", "export", "link"]))
    def handle(self, choice, how):
        self.finish_line()
        old = self.some_name(choice)
        file, new = self.files[old], f"{'az'[choice % 2]}{next(self.numbers)}x" + ".gz" * old.endswith(".gz")
        if how == "link":
            (self.folder / new).symlink_to(self.folder / old)
            self.rerun()
            (self.folder / new).unlink()
        elif how == "rename" and old != "app.log":
            (self.folder / old).rename(self.folder / new)
            self.files[new] = self.files.pop(old)
        elif how == "compress" and old != "app.log" and not old.endswith(".gz"):
            (self.folder / old).unlink()
            self.write(f"{old}.gz", self.files.pop(old))
        else:
            self.write(new, File(list(file.lines), style=file.style + (how == "export")))

    @rule(choice=CHOICE, place=CHOICE, how=st.sampled_from(["reword", "remove", "insert", "trim"]))
    def edit(self, choice, place, how):
        """One edit between two runs, since of a removal and an insertion at one place no one can tell."""
        self.finish_line()
        self.rerun()
        file = self.files[name := self.some_name(choice)]
        lines, place = file.lines, 1 + place % (len(file.lines) - 2)
        message, word = lines[place]
        is_alone = sum(message in dict(other.lines) for other in self.files.values()) == 1
        if how == "reword" and is_alone and self.wording[message] == word:
            lines[place] = message, f"again{next(self.numbers)}."
            self.wording[message] = lines[place][1]
            self.ids[lines[place][1]] = self.ids.get(word)
        elif how == "insert":
            lines[place:place] = self.new_lines(1)
        elif how in ("remove", "trim") and len(lines) > LONG_RUN + 4:
            del lines[slice(place, place + 1) if how == "remove" else slice(len(lines) - LONG_RUN - 4)]
        self.write(name, file)
        self.rerun()

    @precondition(lambda self: self.ids)
    @rule(choice=CHOICE, by_writer=st.booleans())
    def forget(self, choice, by_writer):
        message = sorted(self.wording)[choice % len(self.wording)]
        model = InfiniteMarkovModel.load(self.path)
        id = message if "id" in (self.fields or ()) else self.ids[self.wording[message]]
        if by_writer:
            with Checkpoint(self.path, model) as checkpoint:
                assert checkpoint.forget(id=id) == (message not in self.forgotten)
        else:
            assert model.forget(id=id) == (message not in self.forgotten)
            model.save(self.path)
        self.forgotten.add(message)

    @rule(chunks=st.integers(0, 4), journal=st.booleans())
    def kill(self, chunks, journal):
        """Go on from the files as they were in the middle of a run, and in another folder."""
        turns, left = count(), self.root / str(next(self.numbers))
        with Checkpoint(self.path, new_model(), journal=journal) as checkpoint:
            feed(self.source(), checkpoint=checkpoint, scope=True, stop=lambda: next(turns) > chunks)
            self.path = shutil.copytree(self.path.parent, left) / "model"
        self.note(InfiniteMarkovModel.load(self.path) if self.path.exists() else new_model())

    @rule()
    def rerun(self):
        feed(self.source(), model := new_model(), checkpoint=self.path, scope=True)
        self.note(model)
        expected = Counter(word for message, word in self.wording.items() if message not in self.forgotten)
        for file in self.files.values():
            whole, half = file.lines[: len(file.lines) - file.is_half_written], file.lines[-1][1][:-1]
            assert all(message in self.wording for message, _ in whole)
            expected.update([half] * (file.is_half_written and self.fields is None))
        assert held(model) == expected

    def note(self, model):
        """The oracle takes in the whole lines that the model has, and learns their ids."""
        memory = model._memory
        for id, entry in model._ledger.entries.items():
            self.ids[memory.tokens(memory.history[entry.place : entry.place + 1])[0]] = id
        for file in self.files.values():
            for message, word in file.lines[: len(file.lines) - file.is_half_written]:
                if word in self.ids:
                    self.wording.setdefault(message, word)


TestHistories = Histories.TestCase
TestHistories.settings = settings(max_examples=40 * ROUNDS, stateful_step_count=20, phases=[Phase.generate])
