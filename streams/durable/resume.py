"""Bringing the caller's model in line with the file that it is about to be saved over."""

from pathlib import Path
from typing import Any

from streams.durable.progress import NOTE, as_saved, next_entry
from streams.errors import BadValue
from streams.storage.modelfile import damage_reported, read_model


def resume(model: Any, path: Path) -> None:
    """An empty model takes on the saved one. Any other must have come from this very file."""
    if not model.stats().messages and NOTE not in model.notes:
        saved = type(model).load(path, tokens=model.tokenizer)
        apply_settings(saved, model.settings, path)
        model.take_on(saved)
        return
    facts, ours = read_model(path, model.kind).facts, model.notes.get(NOTE)
    with damage_reported(path):
        theirs = facts["notes"].get(NOTE)
        is_same = as_saved(theirs) == as_saved(ours) and next_entry(theirs) <= next_entry(ours)
        is_same = is_same and bool(theirs or all(id in model for id in facts["ledger"]["id"]))
    if not is_same:
        raise BadValue(
            f"{path} holds another model than the one given, or a later state of it: "
            "load that file, pass an empty model, or choose another path"
        )


def apply_settings(model: Any, wanted: dict[str, Any], path: Path) -> None:
    """Give a loaded model the wanted number of workers. No other setting can change."""
    model.workers = wanted.get("workers", model.workers)
    for name, value in wanted.items():
        held = model.settings.get(name)
        # A tokenizer is checked by `load`.
        is_plain = isinstance(value, str | int | float | tuple | list | None)
        if is_plain and _comparable(held) != _comparable(value):
            raise BadValue(
                f"{path} was made with {name}={held!r}, which cannot change to {value!r}: "
                "use the same setting, or another file"
            )


def _comparable(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
