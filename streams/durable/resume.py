"""Bringing the caller's model in line with the file that it is about to be saved over."""

from pathlib import Path
from typing import Any

from streams.modelfile import read_model

NOTE = "checkpoint"


def resume(model: Any, path: Path) -> None:
    """An empty model takes on the saved one. Any other must have come from this very file."""
    if not model.stats().messages and NOTE not in model.notes:
        saved = type(model).load(path, tokens=model._tokenizer)
        apply_settings(saved, model.settings, path)
        with model.reading():
            # Whoever holds the model, or waits for its lock, must see the saved one from now on.
            vars(model).update(vars(saved), _lock=model._lock)
        return
    facts = read_model(path, model.kind).facts
    note = facts["notes"].get(NOTE)
    if note != model.notes.get(NOTE) or not (note or all(id in model for id in facts["ledger"]["id"])):
        raise ValueError(
            f"{path} holds another model than the one given, or a later state of it: "
            "load that file, pass an empty model, or choose another path"
        )


def apply_settings(model: Any, wanted: dict[str, Any], path: Path) -> None:
    """Give a loaded model the wanted number of workers. No other setting can change."""
    model.workers = wanted.get("workers", model.workers)
    for name, value in wanted.items():
        held = model.settings.get(name)
        is_plain = isinstance(
            value, str | int | float | tuple | list | None
        )  # a tokenizer is checked by load
        if is_plain and _comparable(held) != _comparable(value):
            raise ValueError(
                f"{path} was made with {name}={held!r}, which cannot change to {value!r}: "
                "use the same setting, or another file"
            )


def _comparable(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
