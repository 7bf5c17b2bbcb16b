"""Bringing the caller's model in line with the file that it is about to be saved over."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from streams.base.model import StreamModel
from streams.errors import BadValue
from streams.journal.follower import Follower
from streams.storage.modelfile import read_header


def resume(model: StreamModel, path: Path) -> Follower:
    """An empty model takes on the saved one. Any other must have come from this very file."""
    checksum = read_header(path).checksum
    if known := [follower for follower in model.files.values() if follower.checksum == checksum]:
        model.files = {path: replace(known[-1], path=path, is_writer=False)}
        model.refresh()
    elif not (model.stats().messages or model.provenance.forgotten):
        saved = type(model).load(path, tokens=model.tokenizer)
        apply_settings(saved, model.settings, path)
        model.take_on(saved)
    else:
        raise BadValue(
            f"{path} holds another model than the one given, or a later state of it: "
            "load that file, pass an empty model, or choose another path"
        )
    return model.files[path]


def apply_settings(model: StreamModel, wanted: dict[str, Any], path: Path) -> None:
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
