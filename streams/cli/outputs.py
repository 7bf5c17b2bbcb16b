"""Keeping a command's output off the model that it was made from."""

from pathlib import Path

from streams.errors import BadValue


def check_is_not_model(target: Path, model: Path) -> None:
    if target.exists() and target.samefile(model):
        raise BadValue(f"{target} is the model itself: name another file")
