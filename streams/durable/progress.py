"""How far a model has come in its sources and in its journal, and bringing it up to date."""

from collections.abc import Iterable, Sequence
from typing import Any

from streams.durable.journal import Entry
from streams.events import Chunk
from streams.learner import Learner
from streams.repeats import Repeats

NOTE = "checkpoint"  # in a model's notes: the progress when a writer saved it
REPLAYED = "replayed"  # inside that note: the progress after the journal was replayed


class Progress:
    def __init__(self, models: Sequence[Any], note: dict[str, Any] | None = None) -> None:
        latest = note.get(REPLAYED, note) if note else {}
        self.positions: dict[str, Any] = dict(latest.get("positions", {}))
        self.repeats = Repeats(models, latest.get("checksums", {}))
        self.next_entry = next_entry(note)

    def move_past(self, chunk: Chunk) -> None:
        self.repeats.note(chunk)
        if chunk.source:
            self.positions[chunk.source] = chunk.position
        if chunk.scope:
            self.positions.setdefault(chunk.scope)  # so that an id is found without its scope

    def export(self, segment: int, line: int = 0) -> dict[str, Any]:
        sources = {"positions": dict(self.positions), "checksums": self.repeats.export()}
        return {"journal": segment, "line": line, **sources}


def next_entry(note: dict[str, Any] | None) -> tuple[int, int]:
    """The segment and the line of the journal's first entry that the model does not hold."""
    latest = note.get(REPLAYED, note) if note else {}
    return int(latest.get("journal", 0)), int(latest.get("line", 0))


def as_saved(note: dict[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (note or {}).items() if name != REPLAYED}


def catch_up(model: Any, entries: Iterable[Entry]) -> None:
    """Replay what a checkpoint's model does not hold yet. Doing it again changes nothing."""
    note = model.notes[NOTE]
    progress, learner, last = Progress([model], note), Learner([model]), None
    for entry in entries:
        if (entry.segment, entry.line) >= progress.next_entry:
            learner.redo(entry.chunk.events, entry.direct)
            progress.move_past(entry.chunk)
            last = entry
    if last:
        learner.end_message()
        learner.write_notes()
        model.notes[NOTE] = note | {REPLAYED: progress.export(last.segment, last.line + 1)}
